//! Paths that must stay inside a volume.

use roadstead_model::validation::Format;

use crate::core::volume_source::NO_BACKSTEPS;

/// A path below some directory.
pub(super) const DESCENDING: Format = Format::new(
    |path| !path.starts_with('/') && NO_BACKSTEPS.accepts(path),
    "must be a relative path and must not contain '..'",
);

/// A file that the kubelet writes into a volume, where it keeps the names that start with `..` for itself.
pub(super) const PROJECTED: Format = Format::new(
    |path| DESCENDING.accepts(path) && !path.starts_with(".."),
    "must be a relative path, must not contain '..' and must not start with '..'",
);

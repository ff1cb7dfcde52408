//! Paths that must stay inside a volume.

use roadstead_model::validation::Format;

use crate::core::volume_source::NO_BACKSTEPS;

/// A path below some directory.
pub(super) const DESCENDING: Format = Format::in_parts(
    |path, found| {
        found.require(!path.starts_with('/'), RELATIVE);
        found.include("", path, NO_BACKSTEPS);
    },
    RELATIVE,
);

/// A file that the kubelet writes into a volume, where it keeps the names that start with `..` for itself.
pub(super) const PROJECTED: Format = Format::in_parts(
    |path, found| {
        found.include("", path, DESCENDING);
        found.require(!path.starts_with("..") || path.starts_with("../"), "must not start with '..'");
    },
    RELATIVE,
);

const RELATIVE: &str = "must be a relative path";

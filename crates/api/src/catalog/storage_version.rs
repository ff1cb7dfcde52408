//! The version in which a resource is stored, as discovery tells it to storage migrators.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Handler, Resource};

/// The resources that Kubernetes stores in a version which it does not serve by default, with the hashes that it gives
/// them. The hash is opaque, so Kubernetes' own is reported.
const STORED_OLDER: [(&str, &str); 6] = [
    ("customresourcedefinitions.apiextensions.k8s.io", "apiextensions.k8s.io/v1beta1"),
    ("deviceclasses.resource.k8s.io", "resource.k8s.io/v1beta2"),
    ("resourceclaims.resource.k8s.io", "resource.k8s.io/v1beta2"),
    ("resourceclaimtemplates.resource.k8s.io", "resource.k8s.io/v1beta2"),
    ("resourceslices.resource.k8s.io", "resource.k8s.io/v1beta2"),
    ("volumeattributesclasses.storage.k8s.io", "storage.k8s.io/v1beta1"),
];

impl Resource {
    /// `storageVersionHash`, which changes when the stored version does. `None` if nothing is stored.
    pub fn storage_version_hash(&self) -> Option<String> {
        let older = STORED_OLDER.iter().find(|(name, _)| self.stored_as == *name);
        let api_version = match (&self.custom, older, &self.view) {
            _ if !matches!(self.handler, Handler::Whole) => return None,
            (Some(custom), ..) => custom.storage_version(),
            (None, Some((_, api_version)), _) => api_version,
            (None, None, Some((_, stored))) => &stored.api_version,
            (None, None, None) => &self.form.api_version,
        };
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let hash = digest(&SHA256, format!("{group}/{version}/{}", self.form.kind).as_bytes());
        Some(BASE64_STANDARD.encode(&hash.as_ref()[..8]))
    }
}

//! The version in which a resource is stored, as discovery tells it to storage migrators.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::Release;

use super::{Handler, Resource};

/// The resources that Kubernetes stores in a version before `v1`, so that a cluster can go back by one release: the name in
/// the store, that version, and the last release that does so. The hash is opaque, so Kubernetes' own is reported.
const STORED_OLDER: &[(&str, &str, Release)] = &[
    ("clustertrustbundles.certificates.k8s.io", "v1beta1", Release::V1_37),
    ("customresourcedefinitions.apiextensions.k8s.io", "v1beta1", Release::V1_37),
    ("deviceclasses.resource.k8s.io", "v1beta2", Release::V1_34),
    ("devicetaintrules.resource.k8s.io", "v1alpha3", Release::V1_36),
    ("devicetaintrules.resource.k8s.io", "v1beta2", Release::V1_37),
    ("mutatingadmissionpolicies.admissionregistration.k8s.io", "v1alpha1", Release::V1_34),
    ("mutatingadmissionpolicies.admissionregistration.k8s.io", "v1beta1", Release::V1_36),
    ("mutatingadmissionpolicybindings.admissionregistration.k8s.io", "v1alpha1", Release::V1_34),
    ("mutatingadmissionpolicybindings.admissionregistration.k8s.io", "v1beta1", Release::V1_36),
    ("podcertificaterequests.certificates.k8s.io", "v1beta1", Release::V1_37),
    ("resourceclaims.resource.k8s.io", "v1beta2", Release::V1_34),
    ("resourceclaimtemplates.resource.k8s.io", "v1beta2", Release::V1_34),
    ("resourceslices.resource.k8s.io", "v1beta2", Release::V1_34),
    ("storageversionmigrations.storagemigration.k8s.io", "v1beta1", Release::V1_37),
    ("volumeattributesclasses.storage.k8s.io", "v1beta1", Release::V1_35),
];

impl Resource {
    /// `storageVersionHash`, which changes when the stored version does. `None` if nothing is stored.
    pub fn storage_version_hash(&self) -> Option<String> {
        if !matches!(self.handler, Handler::Whole) {
            return None;
        }
        let api_version = match &self.custom {
            Some(custom) => custom.storage_version(),
            None => &self.stored_form().api_version,
        };
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));

        let older = STORED_OLDER.iter().find(|(name, _, last)| self.stored_as == *name && self.release <= *last);
        let version = older.map_or(version, |(_, older, _)| older);
        let hash = digest(&SHA256, format!("{group}/{version}/{}", self.form.kind).as_bytes());
        Some(BASE64_STANDARD.encode(&hash.as_ref()[..8]))
    }
}

//! Where a volume's storage comes from.

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

use crate::core::volume_source::{self, NO_BACKSTEPS};

/// Every source. Of several in one volume, the first in this order is the one that counts.
const SOURCES: [&str; 22] = [
    "hostPath",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "glusterfs",
    "flocker",
    "nfs",
    "rbd",
    "quobyte",
    "cephfs",
    "iscsi",
    "cinder",
    "fc",
    "flexVolume",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "scaleIO",
    "local",
    "storageos",
    "csi",
];

/// The sources that take mount options from an annotation.
const WITH_MOUNT_OPTIONS: [&str; 13] = [
    "awsElasticBlockStore",
    "azureDisk",
    "azureFile",
    "cephfs",
    "cinder",
    "gcePersistentDisk",
    "glusterfs",
    "iscsi",
    "nfs",
    "photonPersistentDisk",
    "quobyte",
    "rbd",
    "vsphereVolume",
];

/// The sources that no longer work, with the release that deprecated each and the one that removed it.
const REMOVED: [(&str, &str, &str); 6] = [
    ("cephfs", "v1.28", "v1.31"),
    ("glusterfs", "v1.25", "v1.26"),
    ("photonPersistentDisk", "v1.11", "v1.16"),
    ("rbd", "v1.28", "v1.31"),
    ("scaleIO", "v1.16", "v1.22"),
    ("storageos", "v1.22", "v1.25"),
];

/// The references to Secrets that are validated in a CSI source. Kubernetes does not check `nodeStageSecretRef`.
const CSI_SECRETS: [&str; 4] =
    ["controllerExpandSecretRef", "controllerPublishSecretRef", "nodeExpandSecretRef", "nodePublishSecretRef"];

/// Validates that the spec has exactly one source, and that source itself. `name` is the volume's.
pub(super) fn validate(spec: Cursor<'_>, name: &str) {
    let mut present = SOURCES.into_iter().filter(|kind| spec.has(kind));
    match present.next() {
        Some(kind) => validate_source(spec, kind, name),
        None => spec.missing("must specify a volume type"),
    }
    for kind in present {
        match kind {
            // The one source that Kubernetes lets pass beside another.
            "flexVolume" => validate_source(spec, kind, name),
            "cephfs" => spec.field("cephFS").forbidden("may not specify more than 1 volume type"),
            _ => spec.field(kind).forbidden("may not specify more than 1 volume type"),
        }
    }
}

fn validate_source(spec: Cursor<'_>, kind: &str, name: &str) {
    let source =
        spec.field(if kind == "gcePersistentDisk" { "persistentDisk" } else { kind }).holding(&spec.value()[kind]);
    volume_source::validate(kind, source);
    match kind {
        "azureFile" if source.has("secretNamespace") => {
            source.field("secretNamespace").required();
        }
        "cinder" | "storageos" if source.has("secretRef") => {
            source.field("secretRef.namespace").required();
        }
        "csi" => validate_csi(source),
        "glusterfs" if source.has("endpointsNamespace") => {
            let namespace = source.field("endpointsNamespace");
            let rule = "if the endpointnamespace is set, it must be a valid namespace name";
            if namespace.check(!namespace.is_zero(), rule) {
                namespace.is(DNS_LABEL);
            }
        }
        "iscsi" => {
            volume_source::validate_iscsi_names(source, "");
            volume_source::validate_initiator_length(
                source.field("targetportal").holding(&source["targetPortal"]),
                name,
                &source,
            );
            if source.has("secretRef") {
                source.field("secretRef.name").required();
            }
        }
        "local" => {
            if source.field("path").required() {
                source.field("path").is(NO_BACKSTEPS);
            }
            spec.field("nodeAffinity").needed_set("Local volume requires node affinity");
        }
        _ => {}
    }
}

fn validate_csi(source: Cursor<'_>) {
    let driver = source.field("driver");
    volume_source::validate_driver_name(driver);

    source.field("volumeHandle").required();
    for secret in CSI_SECRETS.into_iter().filter_map(|field| source.field(field).present()) {
        for (field, format) in [("name", DNS_SUBDOMAIN), ("namespace", DNS_LABEL)] {
            if secret.field(field).required() {
                secret.field(field).is(format);
            }
        }
    }
}

/// Whether the source is the stored one. A CSI volume may gain the secret that expanding it needs.
pub(super) fn is_unchanged(spec: &Value, old: &Value) -> bool {
    let mut spec = spec.clone();
    if !old.has("csi.controllerExpandSecretRef") {
        spec.take("csi.controllerExpandSecretRef");
    }
    SOURCES.into_iter().all(|kind| spec[kind] == old[kind])
}

pub(super) fn takes_mount_options(spec: &Value) -> bool {
    WITH_MOUNT_OPTIONS.into_iter().any(|kind| spec.has(kind))
}

pub(super) fn warn_of_removed(spec: Cursor<'_>) {
    for (kind, deprecated, removed) in REMOVED.into_iter().filter(|(kind, ..)| spec.has(kind)) {
        spec.field(if kind == "storageos" { "storageOS" } else { kind })
            .warn(format_args!("deprecated in {deprecated}, non-functional in {removed}+"));
    }
}

//! A pod's volumes.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::validation::{Quoted, meta};
use roadstead_model::{Cursor, Value};

use super::certificates::{self, CERTIFICATE_FILES};
use super::env;
use super::paths::{DESCENDING, PROJECTED};
use crate::core::persistent_volume_claim;
use crate::core::pod::seen::Seen;
use crate::core::volume_source::{self, token_lifetime};

/// The volumes without a fault, by name. Only these can be mounted.
pub(super) type Volumes<'a> = HashMap<&'a str, &'a Value>;

/// The volume sources. If several are set, the first in this order counts and the others are errors.
const SOURCES: [&str; 30] = [
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
    "image",
];

/// A longer name is refused in any case, and is not worth copying whole for each volume.
const MAX_POD_NAME: usize = 253;

/// `needs_references` is whether each image volume must name its image.
pub(super) fn validate_all<'a>(volumes: &Cursor<'a>, pod: Option<&Value>, needs_references: bool) -> Volumes<'a> {
    let mut sound = Volumes::new();
    let pod_name = pod.map(Value::name).filter(|name| !name.is_empty());
    let pod_name = pod_name.map(|name| &name[..name.floor_char_boundary(MAX_POD_NAME)]);
    // The claim that is made for an ephemeral volume.
    let claim_of = |volume: &Value| {
        pod_name.filter(|_| volume.has("ephemeral")).map(|pod| format!("{pod}-{}", volume["name"].str()))
    };
    let made: HashSet<_> = volumes.items().iter().filter_map(claim_of).collect();
    for (volume, value) in volumes.each().zip(volumes.value().items()) {
        let faults = volume.report().count();
        sources(volume, needs_references);
        let name = volume.field("name");
        if name.required() {
            name.is(DNS_LABEL);
            if let Some(claim) = claim_of(value) {
                for objection in DNS_SUBDOMAIN.objections(&claim) {
                    name.invalid(format_args!("PVC name {}: {objection}", Quoted(&claim)));
                }
            }
        }
        if sound.contains_key(name.str()) {
            name.duplicate();
        }
        if volume.report().count() == faults {
            sound.insert(value["name"].str(), value);
        }
        let claim = volume.field("persistentVolumeClaim.claimName");
        claim.check(!made.contains(claim.str()), "must not reference a PVC that gets created for an ephemeral volume");
        if pod.is_some_and(|pod| pod.at("spec.serviceAccountName").is_zero()) {
            for projection in volume.field("projected.sources").each() {
                projection
                    .field("serviceAccountToken")
                    .absent("must not be specified when serviceAccountName is not set");
            }
        }
    }
    sound
}

/// Whether an image volume of the spec names no image.
pub(super) fn lacks_reference(spec: &Value) -> bool {
    spec["volumes"].items().iter().any(|volume| volume.has("image") && volume.at("image.reference").is_zero())
}

fn sources(volume: Cursor<'_>, needs_references: bool) {
    let present = || volume.each_field().map(|(kind, _)| kind).filter(|kind| *kind != "name");
    let Some(first) = present().min_by_key(|kind| SOURCES.iter().position(|known| known == kind)) else {
        return volume.missing("must specify a volume type");
    };
    for extra in present().filter(|kind| *kind != first) {
        let blamed = match extra {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            other => other,
        };
        volume.field(blamed).forbidden("may not specify more than 1 volume type");
    }
    let blamed = if first == "gcePersistentDisk" { "persistentDisk" } else { first };
    source(first, volume.field(blamed).holding(&volume[first]));
    if first == "image" && needs_references {
        volume.field("image.reference").required();
    }
    volume_source::validate_initiator_length(volume.field("name"), volume["name"].str(), &volume["iscsi"]);
}

fn source(kind: &str, source: Cursor<'_>) {
    source.field("defaultMode").present().into_iter().for_each(mode);
    match kind {
        "configMap" => keys(source, "name"),
        "csi" => {
            volume_source::validate_driver_name(source.field("driver"));
            let secret = source.field("nodePublishSecretRef.name");
            if source.has("nodePublishSecretRef") && secret.required() {
                source.field("name").holding(&secret).is(DNS_SUBDOMAIN);
            }
        }
        "downwardAPI" => downward_files(source),
        "emptyDir" if source["sizeLimit"].quantity().is_negative() => {
            source.field("sizeLimit").forbidden("SizeLimit field must be a valid resource quantity");
        }
        "ephemeral" => claim_template(source.field("volumeClaimTemplate")),
        "gitRepo" => {
            source.field("repository").required();
            source.field("directory").is(DESCENDING);
        }
        "image" => {
            let policy = source.field("pullPolicy");
            if policy.required() {
                policy.one_of(&["Always", "IfNotPresent", "Never"]);
            }
        }
        "iscsi" => {
            volume_source::validate(kind, source);
            volume_source::validate_iscsi_names(source, " starting with iqn, eui, or naa");
        }
        "persistentVolumeClaim" => _ = source.field("claimName").required(),
        "projected" => projected(source),
        "secret" => keys(source, "secretName"),
        _ => volume_source::validate(kind, source),
    }
}

/// The files from a ConfigMap or Secret, which is named in the field `name`.
fn keys(source: Cursor<'_>, name: &str) {
    source.field(name).required();
    for item in source.field("items").each() {
        item.field("key").required();
        file(item);
    }
}

fn file(file: Cursor<'_>) {
    let path = file.field("path");
    if path.required() {
        path.is(PROJECTED);
    }
    mode(file.field("mode"));
}

fn mode(mode: Cursor<'_>) {
    mode.check((0..=0o777).contains(&mode.int()), "must be a number between 0 and 0777 (octal), both inclusive");
}

/// Validates the files of a downward API source. Kubernetes reports the errors of its items at the source.
fn downward_files(source: Cursor<'_>) {
    for item in source["items"].items().iter().map(|item| source.holding(item)) {
        file(item);
        match (item.field("fieldRef").present(), item.field("resourceFieldRef").present()) {
            (Some(reference), other) => {
                env::field_reference(reference, env::FILE_FIELDS);
                if other.is_some() {
                    item.invalid_showing(
                        "resource",
                        "fieldRef and resourceFieldRef can not be specified simultaneously",
                    );
                }
            }
            (None, Some(reference)) if reference.field("containerName").required() => {
                env::resource_reference(reference)
            }
            (None, Some(reference)) => env::divisor(reference),
            (None, None) => item.missing("one of fieldRef and resourceFieldRef is required"),
        }
    }
}

fn projected(volume: Cursor<'_>) {
    let projections = volume.field("sources");
    let mut paths = Seen::default();
    for projection in projections.each() {
        for (kind, source) in projection.each_field() {
            match kind {
                "clusterTrustBundle" => certificates::trust_bundle(source),
                "downwardAPI" => downward_files(source),
                "podCertificate" => certificates::pod_certificate(source),
                "serviceAccountToken" => {
                    token_lifetime(source.field("expirationSeconds"));
                    file(volume.holding(source.value()));
                }
                _ => keys(source, "name"),
            }
            for path in projection.value()[kind]["items"].items().iter().map(|item| &item["path"]) {
                if !path.is_zero() && !paths.insert(path.str()) {
                    volume.invalid_showing(source.get("name").unwrap_or(path), "conflicting duplicate paths");
                }
            }
            for path in certificate_paths(kind, &projection.value()[kind]) {
                if !paths.insert(path) {
                    volume.invalid_showing(path, "conflicting duplicate paths");
                }
            }
        }
        if projection.each_field().count() > 1 {
            projection.forbidden("may not specify more than 1 volume type per source");
        }
    }
}

/// The files of a projection that holds certificates.
fn certificate_paths<'a>(kind: &str, source: &'a Value) -> Vec<&'a str> {
    match kind {
        "clusterTrustBundle" => vec![source["path"].str()],
        "podCertificate" => CERTIFICATE_FILES.iter().filter_map(|(field, _)| source[*field].as_str()).collect(),
        _ => Vec::new(),
    }
}

fn claim_template(template: Cursor<'_>) {
    if !template.required_set() {
        return;
    }
    meta::no_empty_lists(template.field("metadata"));
    for (name, field) in template.field("metadata").each_field() {
        match name {
            "annotations" => meta::annotations(field),
            "labels" => meta::labels(field),
            "uid" => template.field("metadata.uID").forbidden("cannot be set"),
            _ => field.forbidden("cannot be set"),
        }
    }
    persistent_volume_claim::validate_spec(template.field("spec"), None);
}

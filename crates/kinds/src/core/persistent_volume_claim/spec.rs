//! What a claim asks for. Ephemeral volumes and StatefulSets embed this too.

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Fault, FaultReason, Quantity, Value};

use crate::core::resources;

/// Each access mode with its short name, in the order in which tables show them.
pub(in crate::core) const ACCESS_MODES: [(&str, &str); 4] =
    [("ReadWriteOnce", "RWO"), ("ReadOnlyMany", "ROX"), ("ReadWriteMany", "RWX"), ("ReadWriteOncePod", "RWOP")];

pub(in crate::core) const VOLUME_MODES: &[&str] = &["Block", "Filesystem"];

/// Fills in a `PersistentVolumeClaimSpec`.
pub fn default_spec(spec: &mut Value) {
    spec.set_default("volumeMode", "Filesystem");
    for path in ["resources.limits", "resources.requests"] {
        spec.at_mut(path).into_iter().for_each(resources::round);
    }
}

/// Drops the data sources that cannot be used, and makes `dataSource` and `dataSourceRef` mirror each other. Kubernetes
/// does this for claims only, not for their templates.
pub(super) fn prepare_spec(spec: &mut Value, old: Option<&Value>) {
    let had = |field| old.is_some_and(|old| old.has(field));
    // CrossNamespaceVolumeDataSource is off.
    if !spec.at("dataSourceRef.namespace").is_zero() && !had("dataSourceRef") {
        spec.take("dataSourceRef");
    }
    let source = &spec["dataSource"];
    let reference = &spec["dataSourceRef"];
    if source.is_set() && reference.is_null() {
        let is_well_known = matches!(
            (source["apiGroup"].str(), source["kind"].str()),
            ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
        );
        if is_well_known || had("dataSource") || had("dataSourceRef") {
            spec.set("dataSourceRef", source.clone());
        } else {
            spec.take("dataSource");
        }
    } else if source.is_null() && reference["namespace"].is_zero() {
        spec.set("dataSource", reference.clone());
        spec.take("dataSource.namespace");
    }
}

/// The rules for a `PersistentVolumeClaimSpec`. An update passes the stored one.
pub fn validate_spec(spec: Cursor<'_>, old: Option<&Value>) {
    spec.field("accessModes").needed("at least 1 access mode is required");
    validate_access_modes(spec.field("accessModes"));
    meta::label_selector(spec.field("selector"));
    let resources = spec.field("resources");
    let storage = resources.key("storage").holding(resources.value().at("requests.storage"));
    if storage.required_set() {
        storage.check(storage.quantity() > Quantity::ZERO, "must be greater than zero");
    }
    spec.field("storageClassName").is_empty_or(DNS_SUBDOMAIN);
    spec.field("volumeAttributesClassName").is_empty_or(DNS_SUBDOMAIN);
    spec.field("volumeMode").absent_or_one_of(VOLUME_MODES);

    let source = spec.field("dataSource");
    let reference = spec.field("dataSourceRef");
    let had_group = old.is_some_and(|old| old.has("dataSource.apiGroup") || old.has("dataSourceRef.apiGroup"));
    for source in [source, reference].into_iter().filter_map(Cursor::present) {
        validate_data_source(source);
        if !had_group {
            source.field("apiGroup").is_empty_or(DNS_SUBDOMAIN);
        }
    }
    if source.is_set() && !reference["namespace"].is_zero() {
        blame_source(spec, "may not be specified when dataSourceRef.namespace is specified");
    } else if source.is_set() && reference.is_set() {
        let same = ["apiGroup", "kind", "name"].into_iter().all(|field| source[field] == reference[field]);
        if !same {
            blame_source(spec, "must match dataSourceRef");
        }
    }
}

/// Reports an error in `dataSource` as Kubernetes does: at the spec, and without a value.
fn blame_source(spec: Cursor<'_>, rule: &str) {
    spec.report().add(|| Fault::new(FaultReason::Invalid, spec.path(), rule).showing(&Value::object()));
}

/// The `accessModes` of a claim or a volume.
pub(in crate::core) fn validate_access_modes(modes: Cursor<'_>) {
    let mut known = ACCESS_MODES.map(|(name, _)| name);
    known.sort_unstable();
    for mode in modes.items() {
        modes.holding(mode).one_of(&known);
    }
    let is_exclusive = |mode: &str| mode == "ReadWriteOncePod";
    if modes.strs().any(is_exclusive) && modes.strs().any(|mode| !is_exclusive(mode) && known.contains(&mode)) {
        modes.forbidden("may not use ReadWriteOncePod with other access modes");
    }
}

fn validate_data_source(source: Cursor<'_>) {
    source.field("name").required();
    source.field("kind").required();
    source.field("namespace").is_empty_or(DNS_LABEL);
    let is_known = !source["apiGroup"].is_zero() || source["kind"] == "PersistentVolumeClaim";
    let rule = "must be 'PersistentVolumeClaim' when referencing the default apiGroup";
    source.holding(&source["kind"]).check(is_known, rule);
}

//! PersistentVolume.

mod sources;
#[cfg(test)]
mod tests;

use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, FaultReason, Quantity, Value, value};

use super::persistent_volume_claim::{
    self as claim, ATTRIBUTES_CLASS, CLASS, CLASS_ANNOTATION, PHASE, VOLUME_MODE, VOLUME_MODES,
};
use super::{node_selector, resources, volume_source};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MOUNT_OPTIONS_ANNOTATION: &str = "volume.beta.kubernetes.io/mount-options";

const TRANSITION_TIME: &str = "status.lastPhaseTransitionTime";

/// The node labels that were renamed, which is the one change that a volume's node affinity may follow.
const RENAMED_LABELS: [(&str, &str); 5] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
];

pub(super) struct PersistentVolume;

impl Strategy for PersistentVolume {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, volume: &mut Value) {
        volume.set_default("status.phase", "Pending");
        let spec = volume.entry("spec");
        spec.set_default("persistentVolumeReclaimPolicy", "Retain");
        spec.set_default("volumeMode", "Filesystem");
        default_source(spec);
    }

    fn prepare_create(&self, volume: &mut Value, context: &Context<'_>) {
        volume.set("status", value!({"phase": "Pending", "lastPhaseTransitionTime": context.now}));
    }

    fn prepare_status(&self, volume: &mut Value, old: &Value, context: &Context<'_>) {
        if !volume.has(TRANSITION_TIME) {
            volume.copy_from(old, TRANSITION_TIME);
        }
        if volume.at("status.phase") != old.at("status.phase") && volume.at(TRANSITION_TIME) == old.at(TRANSITION_TIME)
        {
            volume.set(TRANSITION_TIME, context.now);
        }
    }

    fn validate(&self, volume: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = volume.field("spec");
        validate_spec(spec, volume.name());
        validate_capacity(spec.field("capacity"));
        if let Some(class) = spec.field("volumeAttributesClassName").present() {
            if class.needed("an empty string is disallowed") {
                class.is(DNS_SUBDOMAIN);
            }
            spec.field("csi").needed_set("has to be specified when using volumeAttributesClassName");
        }
        spec.field("storageClassName").is_empty_or(DNS_SUBDOMAIN);
        spec.field("volumeMode").one_of(VOLUME_MODES);
        let policy = spec.field("persistentVolumeReclaimPolicy");
        policy.one_of(&["Delete", "Recycle", "Retain"]);
        if *policy == "Recycle" {
            policy.warn(
                "The Recycle reclaim policy is deprecated. \
                 Instead, the recommended approach is to use dynamic provisioning.",
            );
            if is_root(spec.at("hostPath.path").str()) {
                policy.forbidden("may not be 'recycle' for a hostPath mount of '/'");
            }
        }
        let required = spec.field("nodeAffinity.required");
        if spec.has("nodeAffinity") && required.needed_set("must specify required node constraints") {
            let stored = |old: &Value| node_selector::has_invalid_value(old.at("spec.nodeAffinity.required"));
            node_selector::validate_sparing(required, old.is_some_and(stored));
            required.field("nodeSelectorTerms").each().for_each(node_selector::warn_of_term);
        }
        if volume.annotation(MOUNT_OPTIONS_ANNOTATION).is_some() && !sources::takes_mount_options(&spec) {
            let annotations = volume.field("metadata.annotations");
            annotations.field(MOUNT_OPTIONS_ANNOTATION).forbidden("may not specify mount options for this volume type");
        }
        claim::warn_of_annotation(volume, CLASS_ANNOTATION, "v1.8", "storageClassName");
        claim::warn_of_annotation(volume, MOUNT_OPTIONS_ANNOTATION, "v1.31", "mountOptions");
        sources::warn_of_removed(spec);
    }

    fn validate_update(&self, volume: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let spec = volume.field("spec");
        let old = &old["spec"];
        if !sources::is_unchanged(&spec, old) {
            spec.field("persistentvolumesource").forbidden("spec.persistentvolumesource is immutable after creation");
        }
        volume.field("volumeMode").holding(&spec["volumeMode"]).unchanged(&old["volumeMode"]);
        let affinity = volume.field("nodeAffinity").holding(&spec["nodeAffinity"]);
        if old.has("nodeAffinity") && *affinity != following_renames(&old["nodeAffinity"], &affinity) {
            let rule = "field is immutable, except for updating from beta label to GA";
            affinity.fault_showing_as(FaultReason::Invalid, "io.k8s.api.core.v1.VolumeNodeAffinity", rule);
        }
        if old.has("volumeAttributesClassName") && !spec.has("volumeAttributesClassName") {
            spec.field("volumeAttributesClassName").forbidden("update from non-nil value to nil is forbidden");
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Capacity", "Its size.", Cell::TextOr("spec.capacity.storage", "0")),
            Column::text(
                "Access Modes",
                "How it can be mounted.",
                Cell::Of(|volume| claim::short_access_modes(volume.at("spec.accessModes"))),
            ),
            Column::text(
                "Reclaim Policy",
                "What happens to it when its claim goes.",
                Cell::Text("spec.persistentVolumeReclaimPolicy"),
            ),
            PHASE,
            Column::text("Claim", "The claim that it is bound to.", Cell::Of(claim_cell)),
            CLASS,
            ATTRIBUTES_CLASS,
            Column::text("Reason", "Why it failed.", Cell::Text("status.reason")),
            AGE,
            VOLUME_MODE,
        ];
        COLUMNS
    }
}

/// The defaults that a `PersistentVolumeSpec` has wherever it appears.
pub fn default_source(spec: &mut Value) {
    volume_source::apply_defaults(spec);
    spec.at_mut("capacity").into_iter().for_each(resources::round);
}

/// The rules for the `PersistentVolumeSpec` that a VolumeAttachment holds in place of a volume's name.
pub fn validate_inline_spec(spec: Cursor<'_>) {
    const INLINE: &str = "in the context of inline volumes";
    validate_spec(spec, "");
    spec.field("csi").needed_set(format_args!("has to be specified {INLINE}"));
    for field in ["capacity", "claimRef", "nodeAffinity", "storageClassName"] {
        spec.field(field).absent(format_args!("may not be specified {INLINE}"));
    }
    for (field, only, rule) in [
        ("persistentVolumeReclaimPolicy", "Retain", "may only be"),
        ("volumeMode", "Filesystem", "may not specify volumeMode other than"),
    ] {
        if spec.has(field) && spec[field] != only {
            spec.field(field).forbidden(format_args!("{rule} {only} {INLINE}"));
        }
    }
}

/// The rules that a volume and an inline spec share.
fn validate_spec(spec: Cursor<'_>, name: &str) {
    spec.field("accessModes").required();
    claim::validate_access_modes(spec.field("accessModes"));
    sources::validate(spec, name);
}

fn validate_capacity(capacity: Cursor<'_>) {
    capacity.required();
    if !capacity.entries().keys().eq(["storage"]) {
        capacity.fault_showing(FaultReason::NotSupported, &capacity, r#"supported values: "storage""#);
    }
    for (_, amount) in capacity.each_entry() {
        claim::not_negative(amount);
        amount.check(amount.quantity() > Quantity::ZERO, "must be greater than zero");
    }
}

/// Whether a path leads to `/`.
fn is_root(path: &str) -> bool {
    let depth = path.split('/').fold(0usize, |depth, part| match part {
        "" | "." => depth,
        ".." => depth.saturating_sub(1),
        _ => depth + 1,
    });
    path.starts_with('/') && depth == 0
}

/// The stored node affinity, with the renames of labels applied that the new one has made.
fn following_renames(old: &Value, new: &Value) -> Value {
    const TERMS: &str = "required.nodeSelectorTerms";
    let mut allowed = old.clone();
    for (term, new) in allowed.each_mut(TERMS).iter_mut().zip(new.at(TERMS).items()) {
        for (expression, new) in term.each_mut("matchExpressions").iter_mut().zip(new["matchExpressions"].items()) {
            // Kubernetes takes an empty key for the new name of any other label, and refuses it only for being empty.
            let renamed = RENAMED_LABELS.iter().find(|(old, _)| expression["key"] == *old);
            if new["key"] == renamed.map_or("", |(_, new)| *new) {
                expression.copy_from(new, "key");
            }
        }
    }
    allowed
}

fn claim_cell(volume: &Value) -> Value {
    let claim = volume.at("spec.claimRef");
    if claim.is_null() { "".into() } else { format!("{}/{}", claim["namespace"].str(), claim["name"].str()).into() }
}

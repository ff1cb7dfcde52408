//! PersistentVolumeClaim.

mod spec;
#[cfg(test)]
mod tests;
mod update;

use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Value};
use spec::prepare_spec;
pub(super) use spec::{VOLUME_MODES, validate_access_modes};
pub use spec::{default_spec, validate_spec};

use super::resources;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

/// Where claims and volumes named their class before there was a field for it. It still takes precedence.
pub const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

const RESIZE_STATUSES: &[&str] = &[
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
];

pub(super) struct PersistentVolumeClaim;

impl Strategy for PersistentVolumeClaim {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, claim: &mut Value) {
        apply_defaults(claim);
    }

    fn prepare_create(&self, claim: &mut Value, _: &Context<'_>) {
        claim.set("status.phase", "Pending");
        prepare_spec(claim.entry("spec"), None);
    }

    fn prepare_update(&self, claim: &mut Value, old: &Value, _: &Context<'_>) {
        prepare_spec(claim.entry("spec"), Some(&old["spec"]));
    }

    fn validate(&self, claim: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        validate_spec(claim.field("spec"), old.map(|old| &old["spec"]));
        warn_of_annotation(claim, CLASS_ANNOTATION, "v1.8", "storageClassName");
        warn_of_fractional_bytes(claim.field("spec"));
    }

    fn validate_update(&self, claim: Cursor<'_>, old: &Value, _: &Context<'_>) {
        update::validate(claim, old);
    }

    fn validate_status(&self, claim: Cursor<'_>, _: &Value, _: &Context<'_>) {
        for (_, amount) in claim.field("status.capacity").each_entry() {
            not_negative(amount);
        }
        let allocated = claim.field("status.allocatedResources");
        for (name, amount) in allocated.each_entry() {
            if is_resizable(allocated, name) {
                not_negative(amount);
            }
        }
        let statuses = claim.field("status.allocatedResourceStatuses");
        for (name, status) in statuses.entries().iter() {
            is_resizable(statuses, name);
            if !RESIZE_STATUSES.contains(&status.str()) {
                statuses.holding(&name.into()).unsupported(RESIZE_STATUSES);
            }
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            PHASE,
            Column::text("Volume", "The volume that it is bound to.", Cell::Text("spec.volumeName")),
            Column::text(
                "Capacity",
                "The size of its volume.",
                Cell::Of(|claim| if_bound(claim, table::or(claim.at("status.capacity.storage").str(), "0"))),
            ),
            Column::text(
                "Access Modes",
                "How its volume can be mounted.",
                Cell::Of(|claim| if_bound(claim, short_access_modes(claim.at("status.accessModes")))),
            ),
            CLASS,
            ATTRIBUTES_CLASS,
            AGE,
            VOLUME_MODE,
        ];
        COLUMNS
    }
}

/// Fills in a whole claim, which may be a StatefulSet's template.
pub(crate) fn apply_defaults(claim: &mut Value) {
    default_spec(claim.entry("spec"));
    claim.set_default("status.phase", "Pending");
    for path in ["status.capacity", "status.allocatedResources"] {
        claim.at_mut(path).into_iter().for_each(resources::round);
    }
}

/// Warns of sizes such as `100m`, which are nearly always a slip for `100M`.
pub(crate) fn warn_of_fractional_bytes(spec: Cursor<'_>) {
    for list in ["resources.requests", "resources.limits"] {
        warn_of_fraction(spec.field(list).key("storage"));
    }
}

/// Requires the size of a volume not to be negative. Kubernetes shows it in bytes.
pub(super) fn not_negative(size: Cursor<'_>) -> bool {
    let amount = size.quantity();
    size.holding(&amount.units().into()).check(!amount.is_negative(), "must be a valid resource quantity")
}

fn warn_of_fraction(size: Cursor<'_>) {
    if !size.quantity().is_whole() {
        size.warn(format_args!("fractional byte value {} is invalid, must be an integer", *size));
    }
}

pub(super) fn warn_of_annotation(object: Cursor<'_>, key: &str, since: &str, successor: &str) {
    if let Some(annotation) = object.field("metadata.annotations").key(key).present() {
        annotation.warn(format_args!("deprecated since {since}; use {successor:?} attribute instead"));
    }
}

/// Of Kubernetes' own resources, only storage can be allocated to a claim.
fn is_resizable(map: Cursor<'_>, name: &str) -> bool {
    map.text_is(name, QUALIFIED_NAME) && (!resources::is_native(name) || map.holding(&name.into()).one_of(&["storage"]))
}

fn if_bound(claim: &Value, cell: Value) -> Value {
    if claim.at("spec.volumeName").is_zero() { "".into() } else { cell }
}

pub(super) fn short_access_modes(modes: &Value) -> Value {
    let listed = spec::ACCESS_MODES.iter().filter(|(name, _)| modes.strs().any(|mode| mode == *name));
    table::join(listed.map(|(_, short)| short)).into()
}

/// The storage class of a claim or a volume, or `""`.
pub fn class_of(object: &Value) -> &str {
    object.annotation(CLASS_ANNOTATION).unwrap_or(object.at("spec.storageClassName").str())
}

pub(super) const PHASE: Column = Column::text(
    "Status",
    "Its phase.",
    Cell::Of(|object| if object.is_deleting() { "Terminating" } else { object.at("status.phase").str() }.into()),
);

pub(super) const CLASS: Column =
    Column::text("StorageClass", "Its storage class.", Cell::Of(|object| class_of(object).into()));

pub(super) const ATTRIBUTES_CLASS: Column = Column::text(
    "VolumeAttributesClass",
    "Its class of volume attributes.",
    Cell::Of(|object| object.at("spec.volumeAttributesClassName").as_str().unwrap_or("<unset>").into()),
);

pub(super) const VOLUME_MODE: Column =
    Column::text("VolumeMode", "A file system or a block device.", Cell::TextOr("spec.volumeMode", "<unset>")).wide();

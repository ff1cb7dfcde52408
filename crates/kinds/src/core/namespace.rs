//! Namespace.

use roadstead_model::time::Timestamp;
use roadstead_model::validation::format::{DNS_LABEL, QUALIFIED_NAME};
use roadstead_model::{Cursor, Value, value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Part, Selectable, Strategy, Traits};

/// Lets selectors pick a namespace by its name.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Holds a namespace until its contents are gone.
const CONTENTS_FINALIZER: &str = "kubernetes";

pub(super) struct Namespace;

impl Strategy for Namespace {
    fn traits(&self) -> Traits {
        Traits { names: DNS_LABEL, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, namespace: &mut Value) {
        label_with_name(namespace);
        namespace.set_default("status.phase", "Active");
    }

    fn prepare_create(&self, namespace: &mut Value, _: &Context<'_>) {
        namespace.set("status", value!({"phase": "Active"}));
        if !namespace.at("spec.finalizers").strs().any(|name| name == CONTENTS_FINALIZER) {
            namespace.push("spec.finalizers", CONTENTS_FINALIZER);
        }
    }

    fn prepare_update(&self, namespace: &mut Value, old: &Value, _: &Context<'_>) {
        namespace.copy_from(old, "spec.finalizers");
    }

    fn validate(&self, namespace: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let finalizers = namespace.field("spec.finalizers");
        finalizers.items().iter().for_each(|name| finalizer(finalizers.holding(name)));
    }

    fn validate_status(&self, namespace: Cursor<'_>, _: &Value, _: &Context<'_>) {
        let (wanted, when) = if namespace.is_deleting() { ("Terminating", "not empty") } else { ("Active", "empty") };
        let phase = namespace.field("status.Phase").holding(namespace.value().at("status.phase"));
        phase.check(phase.str() == wanted, format_args!("may only be '{wanted}' if `deletionTimestamp` is {when}"));
    }

    /// Sets the name label again, as a generated name is not known when defaults are applied.
    fn finish(&self, namespace: &mut Value) {
        label_with_name(namespace);
    }

    fn parts(&self) -> &[Part] {
        &[Part {
            name: "finalize",
            unowned: &["status"],
            prepare: |namespace, old, _| namespace.copy_from(old, "status"),
            validate: |namespace, _, _| namespace.field("spec.finalizers").each().for_each(finalizer),
        }]
    }

    fn begin_deletion(&self, namespace: &mut Value, _: Timestamp) {
        namespace.set("status.phase", "Terminating");
    }

    fn holds_deletion(&self, namespace: &Value) -> bool {
        !namespace.at("spec.finalizers").is_zero()
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] =
            &[NAME, Column::text("Status", "Active, or Terminating.", Cell::Text("status.phase")), AGE];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Text("status.phase")]
    }
}

fn label_with_name(namespace: &mut Value) {
    if !namespace.name().is_empty() {
        let name = namespace.name().to_owned();
        namespace.set_label(NAME_LABEL, &name);
    }
}

fn finalizer(name: Cursor<'_>) {
    name.is(QUALIFIED_NAME);
    let known = name.str().contains('/') || [CONTENTS_FINALIZER, "orphan", "foregroundDeletion"].contains(&name.str());
    name.check(known, "name is neither a standard finalizer name nor is it fully qualified");
}

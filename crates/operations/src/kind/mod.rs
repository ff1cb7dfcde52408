//! Operation: long-running work that the server does for a user.

mod action;
mod checkpoint;
mod clusters;
mod written;

use roadstead_kinds::roadstead::reference::{validate_kind, validate_reference};
use roadstead_kinds::settled::Goal;
use roadstead_kinds::table::{self, Cell, Column};
use roadstead_kinds::{CompiledKind, Context, Selectable, Strategy, Traits};
use roadstead_model::{Cursor, Selector, Value, value};

pub use self::action::OperationAction;
pub(crate) use self::checkpoint::{AwaitedObject, Checkpoint};
pub(crate) use self::clusters::{acts_in_members, max_concurrent};
pub(crate) use self::written::Written;

/// The name of Operations in the store.
pub const OPERATIONS: &str = "operations.roadstead.dev";

/// The selectable field that names an operation's owner.
pub const CREATOR: &str = "status.creator.username";

/// Where an operation names the caller who impersonated its creator.
pub const IMPERSONATOR: &str = "status.impersonator";

/// The selectable field that is `Running` until an operation ends.
pub const PHASE: &str = "status.phase";

/// `spec.timeoutSeconds` by default, and that of a wait.
pub const DEFAULT_TIMEOUT_SECONDS: i64 = 600;

/// The longest that an operation or a wait may take.
pub const MAX_TIMEOUT_SECONDS: i64 = 7 * 24 * 3600;

const MAX_SELECTOR_BYTES: usize = 4096;

/// The kind Operation.
pub const KIND: CompiledKind = CompiledKind {
    api_version: roadstead_kinds::roadstead::API_VERSION,
    kind: "Operation",
    plural: "operations",
    short_names: &["op"],
    namespaced: false,
    schema: include_str!("schema.yaml"),
    strategy: &Operation,
};

struct Operation;

impl Strategy for Operation {
    fn traits(&self) -> Traits {
        Traits { status_ignores: Traits::SPEC_AND_METADATA, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, operation: &mut Value) {
        operation.set_default("spec.timeoutSeconds", DEFAULT_TIMEOUT_SECONDS);
        // This annotation would show `spec.object` to every reader.
        if OperationAction::of(operation) == Some(OperationAction::Replace) {
            operation.remove_annotation("kubectl.kubernetes.io/last-applied-configuration");
        }
    }

    fn prepare_create(&self, operation: &mut Value, context: &Context<'_>) {
        if operation.name().is_empty() {
            // The uid is a random UUID that the server has just made.
            operation.set("metadata.name", operation.uid().to_owned());
        }
        operation.set("status", value!({"phase": "Running", "creator": context.user.to_value()}));
    }

    fn prepare_status(&self, operation: &mut Value, old: &Value, _: &Context<'_>) {
        operation.copy_from(old, "status.creator");
        operation.copy_from(old, IMPERSONATOR);
    }

    fn validate(&self, operation: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        // Anyone may create an operation, and these would let them hold up its expiry, or the deletion of other objects.
        let (owners, finalizers) =
            (operation.field("metadata.ownerReferences"), operation.field("metadata.finalizers"));
        if !owners.is_zero() {
            owners.forbidden("an operation cannot have owners");
        }
        if finalizers.strs().any(|name| old.is_none_or(|old| !old.has_finalizer(name))) {
            finalizers.forbidden("an operation cannot have finalizers");
        }
        if old.is_none() {
            validate_spec(operation.field("spec"));
        }
    }

    fn validate_update(&self, operation: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let (spec, old) = (operation.field("spec"), &old["spec"]);
        let names = spec.value().entries().keys().chain(old.entries().keys());
        for name in names.filter(|name| *name != "cancel" && spec[*name] != old[*name]) {
            spec.field(name).forbidden("field is immutable: only spec.cancel can change");
        }
        spec.field("cancel").check(spec["cancel"].is_true() || !old["cancel"].is_true(), "cannot be taken back");
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            table::NAME,
            Column::text("Action", "What it does.", Cell::Text("spec.action")),
            Column::text("Target", "What it acts on.", Cell::Of(|operation| describe_target(operation).into())),
            Column::text("Phase", "Whether it has ended, and how.", Cell::Text(PHASE)),
            Column::text("Progress", "How much is done.", Cell::Of(progress_cell)),
            table::AGE,
            Column::text("Creator", "Whose rights it has.", Cell::Text(CREATOR)).wide(),
            Column::text("Message", "What it waits for, or how it ended.", Cell::Text("status.message")),
        ];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[
            Selectable::Text("spec.action"),
            Selectable::Text("spec.target.cluster"),
            Selectable::Text("spec.target.kind"),
            Selectable::Text("spec.target.name"),
            Selectable::Text("spec.target.namespace"),
            Selectable::Text(CREATOR),
            Selectable::Text(PHASE),
        ]
    }
}

fn validate_spec(spec: Cursor<'_>) {
    let target = spec.field("target");
    let action = OperationAction::named(spec["action"].str());
    if action == Some(OperationAction::MigrateStorage) {
        validate_collection(target)
    } else {
        validate_reference(target)
    }
    spec.field("timeoutSeconds").within(1..=MAX_TIMEOUT_SECONDS);
    spec.field("toRevision").at_least(0);
    spec.field("gracePeriodSeconds").at_least(0);
    if let Some(version) = spec.field("toResourceVersion").present() {
        version.check(version.str().parse::<u64>().is_ok(), "must be a resourceVersion from the target's history");
    }
    spec.field("skipWaitForDeleteTimeoutSeconds").at_least(0);
    if let Some(selector) = spec.field("podSelector").present()
        && selector.max_bytes(MAX_SELECTOR_BYTES)
        && let Err(why) = Selector::parse(selector.str())
    {
        selector.invalid(why);
    }
    if let Some(goal) = spec.field("waitFor").present()
        && goal.max_bytes(512)
        && let Err(why) = goal.str().parse::<Goal>()
    {
        goal.invalid(why);
    }

    let name = spec.field("action");
    let Some(action) = action else {
        if name.required() {
            name.unsupported(&OperationAction::ALL.map(OperationAction::name));
        }
        return;
    };
    if let Some((api_version, kinds)) = action.targets()
        && target.field("kind").one_of(kinds)
    {
        target.field("apiVersion").one_of(&[api_version]);
    }
    for other in OperationAction::ALL.into_iter().filter(|other| *other != action) {
        for option in other.options().iter().filter(|option| !spec[**option].is_zero()) {
            spec.field(option).forbidden(format_args!("is only for the action {}", other.name()));
        }
    }
    clusters::validate(spec, action);
    let object = spec.field("object");
    if action == OperationAction::Replace && object.required() {
        for (own, theirs) in [
            ("apiVersion", "apiVersion"),
            ("kind", "kind"),
            ("metadata.name", "name"),
            ("metadata.namespace", "namespace"),
        ] {
            let field = object.field(own);
            field.check(field.is_zero() || *field == target[theirs], format_args!("must be spec.target.{theirs}"));
        }
    }
}

/// The rules for a target that stands for many objects: a kind, or the CRD of one.
fn validate_collection(target: Cursor<'_>) {
    let name = target.field("name");
    if name.is_zero() {
        validate_kind(target);
    } else if target["kind"] == "CustomResourceDefinition" && target["apiVersion"] == "apiextensions.k8s.io/v1" {
        validate_reference(target);
    } else {
        name.forbidden("every object of the kind is migrated: give no name, or that of a CustomResourceDefinition");
    }
}

/// An operation's target, as `deployment/shop/web`, `node/one` or `node/one@eu`.
pub fn describe_target(operation: &Value) -> String {
    let target = operation.at("spec.target");
    let parts =
        [&*target["kind"].str().to_lowercase(), target["namespace"].str(), target["name"].str()].map(String::from);
    let object = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
    object + &clusters::describe(&operation["spec"])
}

fn progress_cell(operation: &Value) -> Value {
    match operation.at("status.progress") {
        Value::Null => "".into(),
        progress => format!("{}/{}", progress["done"].int(), progress["total"].int()).into(),
    }
}

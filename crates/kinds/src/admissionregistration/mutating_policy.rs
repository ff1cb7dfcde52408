//! MutatingAdmissionPolicy.

use roadstead_model::{Cursor, Value};

use super::{Compiler, Purpose, REINVOCATION_POLICIES, expression, matching, policy, reserved};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct MutatingPolicy;

impl Strategy for MutatingPolicy {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn apply_defaults(&self, object: &mut Value) {
        policy::apply_defaults(object);
    }

    fn validate(&self, object: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        reserved::validate_name(object, old);
        let spec = object.field("spec");
        let compiler = policy::validate_common(spec, old);
        matching::validate_mutable(spec.field("matchConstraints"));

        let mutations = spec.field("mutations");
        mutations.needed("mutations must contain at least one item");
        mutations.each().for_each(|mutation| validate_mutation(mutation, &compiler));

        let reinvocation = spec.field("reinvocationPolicy");
        if reinvocation.required() {
            reinvocation.one_of(REINVOCATION_POLICIES);
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer(
                "Mutations",
                "How many patches it makes.",
                Cell::Of(|policy| policy.at("spec.mutations").items().len().into()),
            ),
            Column::text("ParamKind", "The kind of its parameters.", Cell::Of(policy::param_kind)),
            AGE,
        ];
        COLUMNS
    }
}

fn validate_mutation(mutation: Cursor<'_>, compiler: &Compiler) {
    let patch_type = mutation.field("patchType");
    if !patch_type.required() || !patch_type.one_of(&["ApplyConfiguration", "JSONPatch"]) {
        return;
    }
    let patch_type = patch_type.str();
    let (purpose, own, other) = match patch_type {
        "JSONPatch" => (Purpose::JsonPatch, "jsonPatch", "applyConfiguration"),
        _ => (Purpose::ApplyConfiguration, "applyConfiguration", "jsonPatch"),
    };

    let patch = mutation.field(own);
    if patch.needed_set(format_args!("must be specified when patchType is {patch_type}")) {
        expression::validate(patch.field("expression"), purpose, compiler);
    }
    if let Some(stray) = mutation.field(other).present() {
        stray.invalid_showing(
            format!("{{{other}}}"),
            format_args!("must not be specified when patchType is {patch_type}"),
        );
    }
}

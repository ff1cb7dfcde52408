//! MutatingAdmissionPolicyBinding and ValidatingAdmissionPolicyBinding.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use super::{matching, reserved};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct Binding {
    pub(super) mutating: bool,
}

impl Strategy for Binding {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn apply_defaults(&self, binding: &mut Value) {
        binding.at_mut("spec.matchResources").map(matching::apply_defaults);
    }

    fn validate(&self, binding: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        reserved::validate_name(binding, old);
        let spec = binding.field("spec");
        let policy = spec.field("policyName");
        if policy.required() {
            policy.is(DNS_SUBDOMAIN);
        }
        spec.field("paramRef").present().map(validate_param_ref);
        spec.field("matchResources").present().map(matching::validate);
        if self.mutating {
            matching::validate_mutable(spec.field("matchResources"));
        } else {
            validate_actions(spec.field("validationActions"));
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("PolicyName", "The policy that it puts in force.", Cell::Text("spec.policyName")),
            Column::text("ParamRef", "Where the policy's parameters are.", Cell::Of(param_ref)),
            AGE,
        ];
        COLUMNS
    }
}

fn validate_actions(actions: Cursor<'_>) {
    actions.needed("at least one validation action is required");
    let mut seen = HashSet::new();
    for action in actions.each() {
        action.one_of(&["Audit", "Deny", "Warn"]);
        action.unique(&mut seen);
    }
    actions.check(!(seen.contains("Deny") && seen.contains("Warn")), "must not contain both Deny and Warn");
}

fn validate_param_ref(param: Cursor<'_>) {
    let name = param.field("name");
    let selector = param.field("selector");
    name.is(PATH_SEGMENT);
    meta::label_selector(selector);
    match (name.is_zero(), selector.is_null()) {
        (true, true) => param.missing("one of name or selector must be specified"),
        (false, false) => {
            [name, selector].iter().for_each(|it| it.forbidden("name and selector are mutually exclusive"))
        }
        _ => {}
    }
    let action = param.field("parameterNotFoundAction");
    if action.required() {
        action.one_of(&["Deny", "Allow"]);
    }
}

fn param_ref(binding: &Value) -> Value {
    let param = binding.at("spec.paramRef");
    match (param["namespace"].str(), param["name"].str()) {
        _ if param.is_null() => "<unset>".into(),
        (_, "") => go_selector(&param["selector"]).into(),
        ("", name) => format!("*/{name}").into(),
        (namespace, name) => format!("{namespace}/{name}").into(),
    }
}

/// A selector as Go prints its struct, which is what Kubernetes shows in this column.
fn go_selector(selector: &Value) -> String {
    let labels = selector["matchLabels"].entries().iter().map(|(key, value)| format!("{key}: {},", value.str()));
    let expressions = selector["matchExpressions"].items().iter().map(|expression| {
        let key = expression["key"].str();
        let operator = expression["operator"].str();
        let values = Vec::from_iter(expression["values"].strs()).join(" ");
        format!("LabelSelectorRequirement{{Key:{key},Operator:{operator},Values:[{values}],}},")
    });
    let (labels, expressions): (String, String) = (labels.collect(), expressions.collect());
    format!(
        "&LabelSelector{{MatchLabels:map[string]string{{{labels}}},\
         MatchExpressions:[]LabelSelectorRequirement{{{expressions}}},}}"
    )
}

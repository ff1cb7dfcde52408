//! ValidatingAdmissionPolicy, and what a MutatingAdmissionPolicy shares with it.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::validation::{Format, meta};
use roadstead_model::{Cursor, Value};

use super::{Compiler, FAILURE_POLICIES, Purpose, expression, matching, reserved};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MAX_AUDIT_ANNOTATIONS: usize = 20;

const RESERVED_WORDS: &str = "as break const continue else false for function if import in let loop namespace null \
                              package return true var void while";

const IDENTIFIER: Format = Format::new(
    |text| {
        text.starts_with(|first: char| !first.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !RESERVED_WORDS.split(' ').any(|word| word == text)
    },
    "must be a valid CEL identifier",
);

pub(super) struct Policy;

impl Strategy for Policy {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn apply_defaults(&self, policy: &mut Value) {
        apply_defaults(policy);
    }

    fn validate(&self, policy: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        reserved::validate_name(policy, old);
        let spec = policy.field("spec");
        let compiler = validate_common(spec, old);
        let validations = spec.field("validations");
        let annotations = spec.field("auditAnnotations");
        if validations.is_zero() && annotations.is_zero() {
            const RULE: &str = "validations or auditAnnotations must contain at least one item";
            validations.missing(RULE);
            annotations.missing(RULE);
        }
        validations.each().for_each(|validation| validate_validation(validation, &compiler));
        validate_audit_annotations(annotations, policy.name(), &compiler);
    }

    fn validate_status(&self, policy: Cursor<'_>, _: &Value, _: &Context<'_>) {
        for warning in policy.field("status.typeChecking.expressionWarnings").each() {
            warning.field("warning").required();
            let reference = warning.field("fieldRef");
            if reference.str().trim().is_empty() {
                reference.missing("");
            }
        }
        meta::conditions(policy.field("status.conditions"));
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer(
                "Validations",
                "How many rules it has.",
                Cell::Of(|policy| policy.at("spec.validations").items().len().into()),
            ),
            Column::text("ParamKind", "The kind of its parameters.", Cell::Of(param_kind)),
            AGE,
        ];
        COLUMNS
    }
}

pub(super) fn apply_defaults(policy: &mut Value) {
    policy.set_default("spec.failurePolicy", "Fail");
    policy.at_mut("spec.matchConstraints").map(matching::apply_defaults);
}

/// Validates the fields that both kinds of policy have. Returns the compiler for their other expressions.
pub(super) fn validate_common(spec: Cursor<'_>, old: Option<&Value>) -> Compiler {
    spec.field("failurePolicy").one_of(FAILURE_POLICIES);
    spec.field("paramKind").present().map(validate_param_kind);
    let constraints = spec.field("matchConstraints");
    if constraints.required_set() {
        matching::validate(constraints);
        constraints.field("resourceRules").required();
    }
    let mut compiler = Compiler::for_policy(&spec).for_write(spec.features(), old);
    expression::validate_match_conditions(spec.field("matchConditions"), &compiler);
    spec.field("variables").each().for_each(|variable| validate_variable(variable, &mut compiler));
    compiler
}

fn validate_param_kind(param: Cursor<'_>) {
    let api_version = param.field("apiVersion");
    let kind = param.field("kind");
    if api_version.required() {
        let text = api_version.str();
        let (group, version) = text.split_once('/').unwrap_or(("", text));
        if api_version.check(!version.contains('/'), format_args!("unexpected GroupVersion string: {text}")) {
            if !group.is_empty() {
                in_one_fault(api_version, group, "", DNS_SUBDOMAIN.objections(group));
            }
            if api_version.check(!version.is_empty(), "version must be specified") {
                in_one_fault(api_version, version, "", DNS_1035_LABEL.objections(version));
            }
        }
    }
    if kind.required() {
        let lead = "may have mixed case, but should otherwise match: ";
        in_one_fault(kind, kind.str(), lead, DNS_1035_LABEL.objections(&kind.str().to_lowercase()));
    }
}

/// Reports all objections to `text` as one fault. Returns whether there are none.
fn in_one_fault(at: Cursor<'_>, text: &str, lead: &str, objections: Vec<String>) -> bool {
    at.holding(&text.into()).check(objections.is_empty(), format_args!("{lead}{}", objections.join(",")))
}

fn validate_variable(variable: Cursor<'_>, compiler: &mut Compiler) {
    let name = variable.field("name");
    if name.str().trim().is_empty() {
        name.missing("name is not specified");
    } else {
        name.is(IDENTIFIER);
    }
    expression::validate_variable(variable.field("expression"), name.str(), compiler);
}

fn validate_validation(validation: Cursor<'_>, compiler: &Compiler) {
    expression::validate(validation.field("expression"), Purpose::Validation, compiler);
    expression::validate(validation.field("messageExpression"), Purpose::Message, compiler);
    let message = validation.field("message");
    let text = message.str().trim();
    message.check(message.is_zero() || !text.is_empty(), "must be non-empty if specified");
    message.check(!text.contains(['\n', '\r']), "must not contain line breaks");
    validation.field("reason").absent_or_one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

/// In the audit log a key follows the policy's name, and the two must make a qualified name.
fn validate_audit_annotations(annotations: Cursor<'_>, policy: &str, compiler: &Compiler) {
    let few = annotations.items().len() <= MAX_AUDIT_ANNOTATIONS;
    annotations.check(few, format_args!("must not have more than {MAX_AUDIT_ANNOTATIONS} auditAnnotations"));
    // A longer name is refused in any case, and is not worth copying whole for each key.
    let policy = &policy[..policy.floor_char_boundary(1024)];
    let mut keys = HashSet::new();
    for annotation in annotations.each() {
        let key = annotation.field("key");
        if key.check(!policy.is_empty(), "requires metadata.name be non-empty") {
            key.text_is(&format!("{policy}/{}", key.str()), QUALIFIED_NAME);
        }
        key.unique(&mut keys);
        expression::validate(annotation.field("valueExpression"), Purpose::AuditValue, compiler);
    }
}

pub(super) fn param_kind(policy: &Value) -> Value {
    match policy.at("spec.paramKind") {
        Value::Null => "<unset>".into(),
        param => format!("{}/{}", param["apiVersion"].str(), param["kind"].str()).into(),
    }
}

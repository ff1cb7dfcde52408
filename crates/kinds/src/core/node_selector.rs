//! Choosing nodes, as pods, volumes and devices do.

use roadstead_model::selector::Requirement;
use roadstead_model::validation::format::{DNS_SUBDOMAIN, LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

/// The one field that `matchFields` may name.
const NAME_FIELD: &str = "metadata.name";

/// A `NodeSelector`.
pub fn validate(selector: Cursor<'_>) {
    validate_sparing(selector, false);
}

/// Validates a `NodeSelector`. With `any_values`, its values need not be valid label values.
pub fn validate_sparing(selector: Cursor<'_>, any_values: bool) {
    let terms = selector.field("nodeSelectorTerms");
    if terms.is_zero() {
        terms.missing("must have at least one node selector term");
    }
    terms.each().for_each(|term| validate_term_sparing(term, any_values));
}

/// A `NodeSelectorTerm`.
pub fn validate_term(term: Cursor<'_>) {
    validate_term_sparing(term, false);
}

/// Validates a `NodeSelectorTerm`. With `any_values`, its values need not be valid label values.
pub fn validate_term_sparing(term: Cursor<'_>, any_values: bool) {
    for expression in term.field("matchExpressions").each() {
        let values = expression.field("values");
        match (expression["operator"].str(), values.items().len()) {
            ("In" | "NotIn", 0) => values.missing(meta::NEEDS_VALUES),
            ("Exists" | "DoesNotExist", 1..) => values.forbidden(meta::TAKES_NO_VALUES),
            ("Gt" | "Lt", 0 | 2..) => values.missing("must be specified single value when `operator` is 'Lt' or 'Gt'"),
            ("In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt", _) => {}
            _ => expression.field("operator").invalid("not a valid selector operator"),
        }
        expression.field("key").is(QUALIFIED_NAME);
        for value in values.each().filter(|_| !any_values) {
            value.is(LABEL_VALUE);
        }
    }
    for expression in term.field("matchFields").each() {
        let values = expression.field("values");
        let known = matches!(expression["operator"].str(), "In" | "NotIn");
        if expression.field("operator").check(known, "not a valid selector operator") && values.items().len() != 1 {
            values.missing("must be only one value when `operator` is 'In' or 'NotIn' for node field selector");
        }
        if expression.field("key").check(expression["key"] == NAME_FIELD, "not a valid field selector key") {
            for value in values.each() {
                value.is(DNS_SUBDOMAIN);
            }
        }
    }
}

/// Whether a required term of the selector holds a value that no label can have.
pub fn has_invalid_value(selector: &Value) -> bool {
    let mut expressions =
        selector["nodeSelectorTerms"].items().iter().flat_map(|term| term["matchExpressions"].items());
    expressions.any(|expression| !expression["values"].strs().all(|value| LABEL_VALUE.accepts(value)))
}

/// Whether a node matches any term of a `NodeSelector`.
pub fn matches(selector: &Value, node: &Value) -> bool {
    selector["nodeSelectorTerms"].items().iter().any(|term| term_matches(term, node))
}

/// Whether a node matches a `NodeSelectorTerm`. An empty or malformed one matches no node.
pub fn term_matches(term: &Value, node: &Value) -> bool {
    let labels = term["matchExpressions"].items();
    let fields = term["matchFields"].items();
    let label_holds = |expression: &Value| {
        Requirement::from_expression(expression).is_ok_and(|wanted| wanted.accepts(node.label(wanted.key())))
    };
    let field_holds = |expression: &Value| {
        let named = expression["values"].strs().any(|name| name == node.name());
        expression["key"] == NAME_FIELD && expression["operator"] == if named { "In" } else { "NotIn" }
    };
    labels.len() + fields.len() > 0 && labels.iter().all(label_holds) && fields.iter().all(field_holds)
}

/// Warns of what in a `NodeSelectorTerm` is deprecated, or can match no node.
pub fn warn_of_term(term: Cursor<'_>) {
    for expression in term.field("matchExpressions").each() {
        warn_of_key(expression.field("key"));
        for value in expression.field("values").each() {
            for objection in LABEL_VALUE.objections(value.str()) {
                value.warn(format_args!("{} is invalid, {objection}", value.str()));
            }
        }
    }
}

/// Warns if this is the key of a deprecated label.
pub fn warn_of_key(key: Cursor<'_>) {
    if let Some(advice) = deprecated_label(key.str()) {
        key.warn(format_args!("{} is {advice}", key.str()));
    }
}

/// Why nodes should no longer be chosen by this label, if they should not.
pub fn deprecated_label(key: &str) -> Option<&'static str> {
    Some(match key {
        "beta.kubernetes.io/arch" => r#"deprecated since v1.14; use "kubernetes.io/arch" instead"#,
        "beta.kubernetes.io/os" => r#"deprecated since v1.14; use "kubernetes.io/os" instead"#,
        "beta.kubernetes.io/instance-type" => {
            r#"deprecated since v1.17; use "node.kubernetes.io/instance-type" instead"#
        }
        "failure-domain.beta.kubernetes.io/region" => {
            r#"deprecated since v1.17; use "topology.kubernetes.io/region" instead"#
        }
        "failure-domain.beta.kubernetes.io/zone" => {
            r#"deprecated since v1.17; use "topology.kubernetes.io/zone" instead"#
        }
        "node-role.kubernetes.io/master" => r#"use "node-role.kubernetes.io/control-plane" instead"#,
        _ => return None,
    })
}

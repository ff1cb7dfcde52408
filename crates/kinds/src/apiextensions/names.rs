//! What a definition and its resource are called.

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

const APPROVAL: &str = "api-approved.kubernetes.io";
const PROTECTED_DOMAINS: [&str; 2] = ["k8s.io", "kubernetes.io"];

pub(super) fn apply_defaults(names: &mut Value) {
    let kind = names["kind"].str().to_owned();
    if !kind.is_empty() {
        names.set_default("singular", kind.to_lowercase());
        names.set_default("listKind", kind + "List");
    }
}

pub(super) fn validate(definition: Cursor<'_>, old: Option<&Value>) {
    let (group, names) = (definition.field("spec.group"), definition.field("spec.names"));
    if group.required() && group.is(DNS_SUBDOMAIN) {
        group.check(group.str().contains('.'), "should be a domain with at least one dot");
    }
    for name in ["plural", "singular", "kind", "listKind"] {
        names.field(name).required();
    }
    validate_formats(names);
    if old.is_none() {
        let expected = format!("{}.{}", names["plural"].str(), group.str());
        for given in [definition.field("metadata.generateName"), definition.field("metadata.name")] {
            given.check(given.is_zero() || given.str() == expected, r#"must be spec.names.plural+"."+spec.group"#);
        }
    }
    let is_within = |domain| group.str().strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    if PROTECTED_DOMAINS.into_iter().any(is_within) {
        validate_approval(definition.field("metadata.annotations").key(APPROVAL));
    }
}

/// For the names that are asked for, and those that were accepted.
pub(super) fn validate_formats(names: Cursor<'_>) {
    names.field("plural").is_empty_or(DNS_1035_LABEL);
    names.field("singular").is_empty_or(DNS_1035_LABEL);
    let (kind, list_kind) = (names.field("kind"), names.field("listKind"));
    for kind in [kind, list_kind].into_iter().filter(|kind| !kind.is_zero()) {
        let holds = DNS_1035_LABEL.accepts(&kind.str().to_lowercase());
        kind.check(holds, format_args!("may have mixed case, but otherwise {}", DNS_1035_LABEL.rule()));
    }
    list_kind.check(kind.is_zero() || *kind != *list_kind, "kind and listKind may not be the same");
    for list in ["shortNames", "categories"] {
        for name in names.field(list).each() {
            name.is(DNS_1035_LABEL);
        }
    }
}

fn validate_approval(approval: Cursor<'_>) {
    let rule = format_args!("protected groups must have approval annotation {APPROVAL:?}");
    if approval.is_zero() {
        return approval.missing(rule);
    }
    let is_url = url::Url::parse(approval.str()).is_ok_and(|url| url.has_host()) && approval.str().contains("://");
    approval.check(
        is_url || approval.str().starts_with("unapproved"),
        format_args!("{rule} with either a URL or a reason starting with \"unapproved\""),
    );
}

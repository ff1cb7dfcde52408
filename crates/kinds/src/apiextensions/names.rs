//! The names of a CRD and of its resource.

use roadstead_model::structural::validate_kind;
use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

const APPROVAL: &str = "api-approved.kubernetes.io";
const APPROVAL_POLICY: &str = "https://github.com/kubernetes/enhancements/pull/1111";
const PROTECTED_DOMAINS: [&str; 2] = ["k8s.io", "kubernetes.io"];

pub(super) fn apply_defaults(names: &mut Value) {
    let kind = names["kind"].str().to_owned();
    if !kind.is_empty() {
        names.set_default("singular", kind.to_lowercase());
        names.set_default("listKind", kind + "List");
    }
}

/// Validates the `metadata.name` of the CRD itself.
pub(super) fn validate_own(crd: Cursor<'_>) {
    let expected = format!("{}.{}", crd.at("spec.names.plural").str(), crd.at("spec.group").str());
    for given in [crd.field("metadata.generateName"), crd.field("metadata.name")] {
        given.check(given.is_zero() || given.str() == expected, r#"must be spec.names.plural+"."+spec.group"#);
    }
}

pub(super) fn validate_group(group: Cursor<'_>) {
    if group.required() && has_format(group, DNS_SUBDOMAIN) {
        group.check(group.str().contains('.'), "should be a domain with at least one dot");
    }
}

pub(super) fn validate(names: Cursor<'_>) {
    for name in ["plural", "singular", "kind", "listKind"] {
        names.field(name).required();
    }
    validate_formats(names);
}

/// Validates the formats in `spec.names` or `status.acceptedNames`.
pub(super) fn validate_formats(names: Cursor<'_>) {
    for name in [names.field("plural"), names.field("singular")].into_iter().filter(|name| !name.is_zero()) {
        has_format(name, DNS_1035_LABEL);
    }
    let kind = names.field("kind");
    let list_kind = names.field("listKind");
    [kind, list_kind].into_iter().filter(|kind| !kind.is_zero()).for_each(validate_kind);
    list_kind.check(kind.is_zero() || *kind != *list_kind, "kind and listKind may not be the same");
    for list in ["shortNames", "categories"] {
        for name in names.field(list).each() {
            has_format(name, DNS_1035_LABEL);
        }
    }
}

/// Validates one name. In a CRD, Kubernetes joins all that is wrong with a name into one fault.
pub(super) fn has_format(name: Cursor<'_>, format: Format) -> bool {
    let objections = format.objections(name.str());
    name.holding(&name.str().into()).check(objections.is_empty(), objections.join(","))
}

/// What the `api-approved.kubernetes.io` annotation of a CRD amounts to.
#[derive(PartialEq)]
enum Approval {
    Missing,
    Malformed,
    Given,
}

impl Approval {
    fn of(crd: &Value) -> Self {
        let text = crd.at("metadata.annotations")[APPROVAL].str();
        let is_url = url::Url::parse(text).is_ok_and(|url| url.has_host()) && text.contains("://");
        match text {
            "" => Self::Missing,
            _ if is_url || text.starts_with("unapproved") => Self::Given,
            _ => Self::Malformed,
        }
    }
}

/// Validates the approval annotation. An update may leave an invalid one as it is.
pub(super) fn validate_approval(crd: Cursor<'_>, old: Option<&Value>) {
    let group = crd.at("spec.group").str();
    let is_within = |domain| group.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    let approval = Approval::of(&crd);
    if !PROTECTED_DOMAINS.into_iter().any(is_within) || old.is_some_and(|old| Approval::of(old) == approval) {
        return;
    }
    let annotations = crd.field("metadata.annotations");
    let rule = format_args!("protected groups must have approval annotation {APPROVAL:?}");
    match approval {
        Approval::Missing => annotations.key(APPROVAL).missing(format_args!("{rule}, see {APPROVAL_POLICY}")),
        Approval::Malformed => annotations.key(APPROVAL).invalid(format_args!(
            "{rule} with either a URL or a reason starting with \"unapproved\", see {APPROVAL_POLICY}"
        )),
        Approval::Given => {}
    }
}

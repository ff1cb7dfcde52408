//! What stored webhooks and policies cannot have: the names of static manifests, and a say in reviews.

use roadstead_model::{Cursor, Gate, Release, Value};

use crate::wildcard::ANY;

/// How the name of every webhook configuration, policy and binding in a static manifest ends.
pub const STATIC_SUFFIX: &str = ".static.k8s.io";

/// The resources through which other servers ask about their callers, by group. Admission that failed on them could
/// lock everyone out.
const REVIEWS: [(&str, &str); 6] = [
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
];

/// Whether a resource is one of the token and access reviews.
pub fn is_review(group: &str, resource: &str) -> bool {
    REVIEWS.contains(&(group, resource))
}

/// The reviews that a webhook's rule names, as `RESOURCE.GROUP`. A rule with a wildcard may not mean them.
pub fn reviews_named_by(rule: &Value) -> Vec<String> {
    let lists = |list: &Value, wanted: &str| list.strs().any(|item| item == wanted);
    let (groups, resources) = (&rule["apiGroups"], &rule["resources"]);
    if lists(groups, ANY) || lists(resources, ANY) {
        return Vec::new();
    }
    let named = REVIEWS.iter().filter(|(group, resource)| lists(groups, group) && lists(resources, resource));
    named.map(|(group, resource)| format!("{resource}.{group}")).collect()
}

pub(super) fn warn_of_reviews(rule: Cursor<'_>) {
    if rule.features().is_on(Gate::ExcludeAdmissionWebhookVirtualResources) {
        for review in reviews_named_by(&rule) {
            rule.warn(format_args!("{review} is excluded from admission webhooks; this rule will have no effect"));
        }
    }
}

/// Keeps new objects from passing for static ones in metrics and audit logs. One that is stored can still be changed.
pub(super) fn validate_name(object: Cursor<'_>, old: Option<&Value>) {
    let name = object.field("metadata.name");
    let features = object.features();
    if !name.str().ends_with(STATIC_SUFFIX) || !features.since(Release::V1_36) {
        return;
    }

    let rule = format!(
        "names ending with {STATIC_SUFFIX:?} are reserved for static manifest-based configurations and cannot be \
         managed via the API"
    );
    if old.is_none() && features.is_on(Gate::ManifestBasedAdmissionControlConfig) {
        name.invalid(rule);
    } else {
        name.warn(rule);
    }
}

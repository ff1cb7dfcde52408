//! The rights that every authenticated user has with no binding.

use std::sync::LazyLock;

use roadstead_model::{User, value};

use super::rbac::Rule;
use super::{Attributes, Mode};
use crate::{Api, operations};

/// Each of the created kinds checks its caller's rights over what it reads or changes. The other verbs reach only the
/// user's own operations.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let group = "roadstead.dev";
    let created = vec!["manifestrequests", "operations", "orphanreviews", "propagationplans"];
    let owners_verbs = vec!["delete", "deletecollection", "get", "list", "patch", "update", "watch"];

    Rule::all_in(&value!({"rules": [
        {"verbs": ["create"], "apiGroups": [group], "resources": created},
        {"verbs": owners_verbs, "apiGroups": [group], "resources": ["operations"]},
        {"verbs": ["get"], "apiGroups": [group], "resources": ["operations/status"]},
    ]}))
});

/// The rules that hold for this user beside those of their bindings.
pub(super) fn rules(api: &Api, user: &User) -> &'static [Rule] {
    let applies = api.settings().authorization_mode.has(Mode::Rbac) && user.is_in(User::AUTHENTICATED);
    if applies { &RULES } else { &[] }
}

/// Whether they allow a request. On a collection of operations it then has to be [confined](Api::confine).
pub(super) fn allows(api: &Api, user: &User, asked: &Attributes<'_>) -> bool {
    rules(api, user).iter().any(|rule| rule.allows(asked))
        && (asked.verb == "create" || !operations::is_somebody_elses(api, user, asked.name))
}

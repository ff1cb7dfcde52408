//! Role-based access control.
//!
//! Bindings are found through an index by subject. Roles need none: each is read from the store's snapshot, and parsed once
//! for each version.

mod binding;
mod coverage;
mod index;
mod rule;
pub mod standard;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use roadstead_model::{GroupResource, Status, User, go};
use roadstead_store::{Record, Revision, Snapshot, stored};

pub use binding::RoleRef;
pub(super) use binding::explain;
pub use coverage::{TooMany, describe, uncovered};
pub(crate) use index::BindingIndex;
pub use rule::PolicyRule;

use self::index::{Grant, GrantsBySubject};
use super::{Attributes, Remark};

/// The group of roles and bindings.
pub const GROUP: &str = "rbac.authorization.k8s.io";

const ROLES: &str = "roles.rbac.authorization.k8s.io";
const CLUSTER_ROLES: &str = "clusterroles.rbac.authorization.k8s.io";
const BINDINGS: &str = "rolebindings.rbac.authorization.k8s.io";
const CLUSTER_BINDINGS: &str = "clusterrolebindings.rbac.authorization.k8s.io";

/// How many missing roles a refusal names.
const MAX_MISSING_ROLES: usize = 8;

/// The roles and bindings at one revision.
pub struct Rbac {
    index: Arc<GrantsBySubject>,
    snapshot: Snapshot,
}

/// The last revision that changed a role or a binding.
pub fn changed_at(snapshot: &Snapshot) -> Revision {
    let revisions = [ROLES, CLUSTER_ROLES, BINDINGS, CLUSTER_BINDINGS].map(|resource| snapshot.changed_at(resource));
    revisions.into_iter().max().unwrap_or_default()
}

impl Rbac {
    /// The roles and bindings of an earlier snapshot. Each call indexes all bindings anew.
    pub fn of(snapshot: Snapshot) -> Self {
        Self { index: Arc::new(GrantsBySubject::new(&snapshot)), snapshot }
    }

    /// Whether a binding allows a request.
    pub fn allows(&self, user: &User, asked: &Attributes<'_>) -> bool {
        self.authorize(user, asked).is_ok()
    }

    /// The binding that allows a request.
    pub(super) fn authorize(&self, user: &User, asked: &Attributes<'_>) -> Result<Record, Remark> {
        let allows = |rules: &[PolicyRule]| rules.iter().any(|rule| rule.allows(asked));
        let mut grants = self.index.grants(user, asked.namespace);
        match grants.find(|grant| self.rules_of(&grant.role, asked.namespace).is_some_and(allows)) {
            Some(grant) => Ok(grant.binding().clone()),
            None => Err(self.explain_missing_roles(user, asked.namespace).map(|missing| format!("RBAC: {missing}"))),
        }
    }

    /// Whether a binding that holds in a namespace gives a user this ClusterRole, and that exists.
    pub(super) fn is_bound_to(&self, user: &User, cluster_role: &str, namespace: &str) -> bool {
        let is_it = |role: &RoleRef| !role.namespaced && role.name == cluster_role && self.rules_of(role, "").is_some();
        self.index.grants(user, namespace).any(|grant| is_it(&grant.role))
    }

    /// A role's rules, if it exists. `namespace` is that of the binding which refers to it.
    pub fn rules_of(&self, role: &RoleRef, namespace: &str) -> Option<&[PolicyRule]> {
        Self::rules_in(&self.snapshot, role, namespace)
    }

    /// A role's rules in any snapshot, such as one with staged writes.
    pub fn rules_in<'s>(snapshot: &'s Snapshot, role: &RoleRef, namespace: &str) -> Option<&'s [PolicyRule]> {
        let (resource, namespace) = if role.namespaced { (ROLES, namespace) } else { (CLUSTER_ROLES, "") };
        let record = snapshot.find(resource, namespace, &role.name)?;
        // What cannot be read grants nothing.
        Some(record.digest(|record| PolicyRule::all_in(&stored::decode_lean(record).unwrap_or_default())).as_slice())
    }

    /// The rules that hold for a user in a namespace, in the order of their bindings.
    pub fn held(&self, user: &User, namespace: &str) -> Vec<&PolicyRule> {
        let mut grants: Vec<&Grant> = self.index.grants(user, namespace).collect();
        grants.sort_unstable_by_key(|grant| grant.binding().key());
        grants.dedup_by_key(|grant| grant.binding().key());
        grants.into_iter().filter_map(|grant| self.rules_of(&grant.role, namespace)).flatten().collect()
    }

    /// The roles that a user is bound to and that do not exist, in the order of their bindings.
    pub fn missing_roles(&self, user: &User, namespace: &str) -> Vec<RoleRef> {
        let grants = self.index.grants(user, namespace);
        let mut grants: Vec<_> = grants.filter(|grant| self.rules_of(&grant.role, namespace).is_none()).collect();
        grants.sort_unstable_by_key(|grant| grant.binding().key());

        let mut roles = Vec::new();
        for grant in grants {
            if roles.len() < MAX_MISSING_ROLES && !roles.contains(&grant.role) {
                roles.push(grant.role.clone());
            }
        }
        roles
    }

    /// A message that names the roles which a user is bound to and which do not exist, if there are any.
    pub fn explain_missing_roles(&self, user: &User, namespace: &str) -> Option<String> {
        let sentence = |role: &RoleRef| {
            let kind = GroupResource::new(GROUP, &role.kind().to_lowercase());
            Status::not_found(&kind, &role.name).message.clone()
        };
        let sentences: Vec<_> = self.missing_roles(user, namespace).iter().map(sentence).collect();
        (!sentences.is_empty()).then(|| go::aggregate(&sentences))
    }
}

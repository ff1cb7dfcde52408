//! Rights that a feature gives without a RoleBinding.

use roadstead_model::{GroupResource, Str, User, Value, value};
use roadstead_store::{Record, Snapshot};

use super::Attributes;
use super::rbac::PolicyRule;

/// Rules that hold for some users, whatever roles and bindings are stored.
pub struct ImplicitGrant {
    /// The one user who has the rules. `None` for every authenticated user.
    holder: Option<Str>,
    /// The ClusterRole to which a user must be bound, where they ask, to have the rules.
    role: Option<&'static str>,
    rules: Vec<PolicyRule>,
    /// The selectable field that names the user to whom an object belongs.
    owner_field: Option<&'static str>,
}

impl ImplicitGrant {
    /// Gives every authenticated user these `rules` of a ClusterRole, if the authorization mode has RBAC.
    pub fn to_everyone(rules: Value) -> Self {
        Self { holder: None, role: None, rules: PolicyRule::all_in(&value!({"rules": rules})), owner_field: None }
    }

    /// Gives these `rules` of a ClusterRole to one of the server's [own identities](crate::identities). A client of the
    /// same name gains nothing.
    pub fn to_identity(user: &User, rules: Value) -> Self {
        Self { holder: Some(user.name.clone()), ..Self::to_everyone(rules) }
    }

    /// Gives these `rules` to whoever is bound to a ClusterRole, wherever that binding holds. Unlike aggregation, it leaves
    /// the role as Kubernetes has it.
    pub fn to_holders_of(role: &'static str, rules: Value) -> Self {
        Self { role: Some(role), ..Self::to_everyone(rules) }
    }

    /// Limits the rules to the objects in which this selectable field has the user's name.
    ///
    /// A request for a collection is allowed, and whoever carries it out must [narrow](super::Authorizer::confinement) it.
    #[must_use]
    pub fn only_own_objects(self, owner_field: &'static str) -> Self {
        Self { owner_field: Some(owner_field), ..self }
    }

    pub(super) fn rules(&self) -> &[PolicyRule] {
        &self.rules
    }

    pub(super) fn role(&self) -> Option<&'static str> {
        self.role
    }

    pub(super) fn is_held_by(&self, user: &User, has_rbac: bool) -> bool {
        match &self.holder {
            Some(name) => user.is_built_in && user.name == *name,
            None => has_rbac && user.is_in(User::AUTHENTICATED),
        }
    }

    /// If a rule covers the request but only for the user's own objects, which those are.
    pub(super) fn own_objects(&self, user: &User, asked: &Attributes<'_>) -> Option<OwnObjects> {
        let field = self.owner_field.filter(|_| self.covers(asked))?;
        Some(OwnObjects { field, user: user.name.clone() })
    }

    pub(super) fn allows(&self, user: &User, asked: &Attributes<'_>, snapshot: &Snapshot) -> bool {
        let Some(own) = self.own_objects(user, asked) else { return self.covers(asked) };
        let resource = GroupResource::new(asked.group, asked.resource).to_string();
        snapshot.find(&resource, asked.namespace, asked.name).is_none_or(|record| own.include(record))
    }

    fn covers(&self, asked: &Attributes<'_>) -> bool {
        self.rules.iter().any(|rule| rule.allows(asked))
    }
}

/// The objects of a resource that belong to one user.
#[derive(Clone, Debug)]
pub struct OwnObjects {
    /// The selectable field that names an object's user.
    pub field: &'static str,
    /// The user's name.
    pub user: Str,
}

impl OwnObjects {
    /// Whether this record belongs to the user.
    pub fn include(&self, record: &Record) -> bool {
        record.field(self.field) == Some(&self.user)
    }
}

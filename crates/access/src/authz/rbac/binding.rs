//! What a RoleBinding or ClusterRoleBinding says.

use roadstead_kinds::roadstead::propagation::is_members_only;
use roadstead_model::{Str, User, Value};
use roadstead_store::{Record, stored};

const ACCOUNT_PREFIX: &str = "system:serviceaccount:";

/// The role that a binding grants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RoleRef {
    /// Whether it is a Role, and not a ClusterRole.
    pub namespaced: bool,
    /// The role's name.
    pub name: Str,
}

impl RoleRef {
    /// The `roleRef` of a binding.
    pub fn of(binding: &Value) -> Self {
        Self { namespaced: binding["roleRef"]["kind"] == "Role", name: binding["roleRef"]["name"].str().into() }
    }

    /// `Role` or `ClusterRole`.
    pub fn kind(&self) -> &'static str {
        if self.namespaced { "Role" } else { "ClusterRole" }
    }

    /// `roles` or `clusterroles`.
    pub fn resource(&self) -> &'static str {
        if self.namespaced { "roles" } else { "clusterroles" }
    }
}

/// A group, or a user. A service account is a user with a name of a certain form.
pub(super) struct BindingSubject {
    pub is_group: bool,
    pub name: Str,
    is_account: bool,
}

impl BindingSubject {
    fn read(subject: &Value, binding_namespace: &str) -> Option<Self> {
        let (kind, name) = (subject["kind"].str(), subject["name"].str());
        let name = match kind {
            "User" | "Group" => name.into(),
            "ServiceAccount" => {
                let namespace =
                    [subject["namespace"].str(), binding_namespace].into_iter().find(|it| !it.is_empty())?;
                [ACCOUNT_PREFIX, namespace, ":", name].concat().into()
            }
            _ => return None,
        };
        Some(Self { is_group: kind == "Group", name, is_account: kind == "ServiceAccount" })
    }

    fn includes(&self, user: &User) -> bool {
        if self.is_group { user.is_in(&self.name) } else { user.name == self.name }
    }

    fn describe(&self) -> String {
        let account = self.name.strip_prefix(ACCOUNT_PREFIX).and_then(|rest| rest.split_once(':'));
        match account.filter(|_| self.is_account) {
            Some((namespace, name)) => format!("ServiceAccount \"{name}/{namespace}\""),
            None => format!("{} {:?}", if self.is_group { "Group" } else { "User" }, self.name),
        }
    }
}

pub(super) struct ParsedBinding {
    pub role: RoleRef,
    pub subjects: Box<[BindingSubject]>,
}

impl ParsedBinding {
    pub fn of(record: &Record) -> &Self {
        record.digest(|record| {
            // What cannot be read binds nobody.
            let binding = stored::decode_lean(record).unwrap_or_default();
            let listed =
                if is_members_only(&record.key().resource, &binding) { &[] } else { binding["subjects"].items() };
            let subjects = listed.iter().filter_map(|it| BindingSubject::read(it, binding.namespace()));
            Self { role: RoleRef::of(&binding), subjects: subjects.collect() }
        })
    }
}

/// How a binding comes to allow a user's request. Tools that read audit logs parse this form.
pub(in crate::authz) fn explain(record: &Record, user: &User) -> String {
    let (key, ParsedBinding { role, subjects }) = (record.key(), ParsedBinding::of(record));
    let binding = match key.namespace.as_str() {
        "" => format!("ClusterRoleBinding {:?}", key.name),
        namespace => format!("RoleBinding {:?}", format!("{}/{namespace}", key.name)),
    };
    let subject =
        subjects.iter().find(|subject| subject.includes(user)).map(BindingSubject::describe).unwrap_or_default();
    format!("RBAC: allowed by {binding} of {} {:?} to {subject}", role.kind(), role.name)
}

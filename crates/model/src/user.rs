//! Who is calling.

use std::collections::BTreeMap;

use crate::{Map, Str, Value, value};

/// An authenticated identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct User {
    /// The name that RBAC subjects refer to.
    pub name: Str,
    /// Tells apart users who had the same name at different times. May be empty.
    pub uid: Str,
    /// The groups that RBAC subjects refer to.
    pub groups: Vec<Str>,
    /// Whatever else the authenticator knows.
    pub extra: BTreeMap<Str, Vec<Str>>,
    /// Whether this is a part of the server itself, such as a controller. No credential or impersonation can claim that.
    pub is_built_in: bool,
}

impl User {
    /// The group whose members may do anything.
    pub const MASTERS: &str = "system:masters";
    /// The group of everyone who showed valid credentials.
    pub const AUTHENTICATED: &str = "system:authenticated";
    /// The group of a caller who showed none.
    pub const UNAUTHENTICATED: &str = "system:unauthenticated";
    /// The name of a caller who showed none.
    pub const ANONYMOUS: &str = "system:anonymous";

    /// A user with only a name and groups.
    pub fn new(name: &str, groups: &[&str]) -> Self {
        Self { name: name.into(), groups: groups.iter().copied().map(Str::from).collect(), ..Self::default() }
    }

    /// Whether the user belongs to this group.
    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// As a `UserInfo`.
    pub fn to_value(&self) -> Value {
        let extra: Map = self.extra.iter().map(|(key, values)| (key.clone(), Value::from_iter(values))).collect();
        let mut info = value!({"username": &self.name, "uid": &self.uid, "groups": Value::from_iter(&self.groups), "extra": extra});
        info.make_object().retain(|_, field| !field.is_zero());
        info
    }

    /// From a `UserInfo`.
    pub fn from_value(info: &Value) -> Self {
        let texts = |list: &Value| list.strs().map(Str::from).collect();
        Self {
            name: info["username"].str().into(),
            uid: info["uid"].str().into(),
            groups: texts(&info["groups"]),
            extra: info["extra"].entries().iter().map(|(key, values)| (key.into(), texts(values))).collect(),
            is_built_in: false,
        }
    }
}

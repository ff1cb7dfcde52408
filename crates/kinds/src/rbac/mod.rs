//! The `rbac.authorization.k8s.io` group. Who may grant what is the authorizer's concern, not these rules'.

mod binding;
mod role;
#[cfg(test)]
mod tests;

use roadstead_model::validation::format::PATH_SEGMENT;

use self::binding::Binding;
use self::role::Role;
use crate::{Kinds, Traits};

pub(crate) const KINDS: Kinds = &[
    ("v1", "ClusterRole", &Role { namespaced: false }),
    ("v1", "ClusterRoleBinding", &Binding { namespaced: false }),
    ("v1", "Role", &Role { namespaced: true }),
    ("v1", "RoleBinding", &Binding { namespaced: true }),
];

const TRAITS: Traits = Traits { names: PATH_SEGMENT, create_on_update: true, ..Traits::DEFAULT };

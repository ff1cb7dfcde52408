//! The users as which the server and its controllers write, to which no credential leads; and users as other clusters see
//! them.

use std::sync::Arc;

use roadstead_model::{Str, User};

use crate::authn::service_account;

/// The user of a built-in controller: the service account of this name in `kube-system`. It needs no ServiceAccount object.
pub fn controller_account(name: &str) -> Arc<User> {
    built_in(service_account::user("kube-system", name))
}

/// A part of the server that goes by a plain user name.
pub fn component(name: &str) -> Arc<User> {
    built_in(User::new(name, &[]))
}

/// The API server itself, which keeps CRDs and APIServices.
pub fn server() -> Arc<User> {
    component("system:apiserver")
}

/// A user of this cluster as its members and its virtual clusters are told of them.
///
/// `system:` names get the prefix `roadstead:`, or this cluster's service accounts and nodes would pass for the other's
/// own. The uid and extras stay behind: each would need a right of its own to impersonate.
pub fn as_others_see(user: &User) -> User {
    let prefixed =
        |name: &Str| if name.starts_with("system:") { format!("roadstead:{name}").into() } else { name.clone() };
    let group = |group: &Str| if group == User::MASTERS { group.clone() } else { prefixed(group) };
    let others = user.groups.iter().filter(|group| *group != User::AUTHENTICATED).map(group);
    // A member adds this group when it impersonates, but not in an access review.
    User { name: prefixed(&user.name), groups: others.chain([User::AUTHENTICATED.into()]).collect(), ..User::default() }
}

fn built_in(mut user: User) -> Arc<User> {
    user.groups.push(User::AUTHENTICATED.into());
    user.is_built_in = true;
    Arc::new(user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hubs_system_names_do_not_pass_for_a_members() {
        let account = User::new("system:serviceaccount:a:b", &["system:serviceaccounts", "dev", User::MASTERS]);
        let groups = ["roadstead:system:serviceaccounts", "dev", User::MASTERS, User::AUTHENTICATED];
        assert_eq!(as_others_see(&account), User::new("roadstead:system:serviceaccount:a:b", &groups));
    }
}

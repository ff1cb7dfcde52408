//! The users as which the server and its controllers write. No credential leads to one of them.

use std::sync::Arc;

use roadstead_model::User;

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

fn built_in(mut user: User) -> Arc<User> {
    user.groups.push(User::AUTHENTICATED.into());
    user.is_built_in = true;
    Arc::new(user)
}

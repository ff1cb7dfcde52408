//! What etcd's limits and settings mean for clients and operators.

mod authentication;
mod sizes;
mod space;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

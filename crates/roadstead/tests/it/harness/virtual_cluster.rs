//! Virtual clusters of a server.

use super::{Endpoint, Value, value};

/// The VirtualClusters of the namespace `default`.
pub const VIRTUAL_CLUSTERS: &str = "/apis/roadstead.dev/v1/namespaces/default/virtualclusters";

/// A VirtualCluster object.
pub fn virtual_cluster(name: &str, spec: Value) -> Value {
    value!({"apiVersion": "roadstead.dev/v1", "kind": "VirtualCluster", "metadata": {"name": name}, "spec": spec})
}

impl Endpoint {
    /// Makes a virtual cluster in the namespace `default` as `admin`, and returns the way into it.
    #[track_caller]
    pub fn create_virtual(&self, name: &str, spec: Value) -> Endpoint {
        self.admin().post(VIRTUAL_CLUSTERS, &virtual_cluster(name, spec)).ok();
        self.inside(name)
    }

    /// The way into a virtual cluster of the namespace `default`, for the same users.
    pub fn inside(&self, name: &str) -> Endpoint {
        self.under(&format!("/virtual/default/{name}"))
    }
}

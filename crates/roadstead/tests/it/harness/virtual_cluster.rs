//! Virtual clusters of a server.

use super::{Endpoint, Value, value};

/// The VirtualClusters of the namespace `default`.
pub const VIRTUAL_CLUSTERS: &str = "/apis/roadstead.dev/v1/namespaces/default/virtualclusters";

const EVERYONE_ENTERS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: enter}
rules: [{apiGroups: [roadstead.dev], resources: [virtualclusters/proxy], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: enter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: enter}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:authenticated'}]
";

/// Whether every server leads its clients into a virtual cluster, as under `cargo xtask inside`.
pub fn runs_inside() -> bool {
    std::env::var_os("INSIDE_VIRTUAL_CLUSTER").is_some()
}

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

    /// From now on leads every client into a durable virtual cluster that has the nodes and controllers of these flags.
    /// That is how `cargo xtask inside` runs tests that know nothing of virtual clusters.
    pub(super) fn move_inside(&mut self, flags: &[&str]) {
        let flag = |name: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(name)?.strip_prefix('='));
        let nodes: i64 = flag("--simulated-nodes").map_or(0, |count| count.parse().unwrap());
        let spec = value!({"simulatedNodes": nodes, "controllers": flag("--controllers").unwrap_or("*")});
        self.lead_to("");
        self.kubectl_with_input("apply --server-side -f -", EVERYONE_ENTERS).ok();
        let path = format!("{VIRTUAL_CLUSTERS}/test?fieldManager=test");
        self.admin().patch("apply", &path, &virtual_cluster("test", spec)).ok();
        self.lead_to("/virtual/default/test");
    }

    /// The way into a virtual cluster of the namespace `default`, for the same users.
    pub fn inside(&self, name: &str) -> Endpoint {
        self.under(&format!("/virtual/default/{name}"))
    }
}

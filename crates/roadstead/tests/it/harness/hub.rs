//! A server as the hub of a fleet.

use roadstead_model::{Value, value};

use super::{ADMIN_TOKEN, Endpoint, Server};

pub const CLUSTERS: &str = "/apis/roadstead.dev/v1/clusters";

/// A kubeconfig that names no file.
pub fn standalone_kubeconfig(url: &str, trust: &str, token: &str) -> Value {
    use base64::prelude::{BASE64_STANDARD, Engine};
    value!({
        "clusters": [{"name": "it", "cluster": {"server": url, "certificate-authority-data": BASE64_STANDARD.encode(trust)}}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    })
}

impl Endpoint {
    /// A kubeconfig for this server that names no file.
    pub fn standalone_kubeconfig(&self, token: &str) -> Value {
        standalone_kubeconfig(&self.url(), &std::fs::read_to_string(&self.trust).unwrap(), token)
    }
}

impl Server {
    /// Adds a member with its administrator's credential, and waits until it is ready.
    #[track_caller]
    pub fn join(&self, name: &str, member: &Endpoint, labels: Value) {
        self.store_kubeconfig(name, &member.standalone_kubeconfig(ADMIN_TOKEN));
        self.add_cluster(name, labels);
        self.admin().get(&format!("{CLUSTERS}/{name}?waitFor=ready&timeoutSeconds=50")).ok();
    }

    /// Creates or replaces the Secret of the member of that name, in the default namespace.
    #[track_caller]
    pub fn store_kubeconfig(&self, name: &str, kubeconfig: &Value) {
        let secret = value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"kubeconfig": kubeconfig.to_string()}});
        let path = format!("/api/v1/namespaces/default/secrets/{name}?fieldManager=test&force=true");
        self.admin().send("PATCH", &path, "application/apply-patch+yaml", secret.to_string()).ok();
    }

    /// Creates the Cluster for such a Secret.
    #[track_caller]
    pub fn add_cluster(&self, name: &str, labels: Value) {
        let spec = value!({"kubeconfigSecret": {"namespace": "default", "name": name}});
        self.admin().post(CLUSTERS, &value!({"metadata": {"name": name, "labels": labels}, "spec": spec})).ok();
    }
}

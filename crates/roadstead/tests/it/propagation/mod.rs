//! A hub with two members that have simulated nodes: `eu` (env=prod) and `us` (env=test).

mod apply;
mod bounds;
mod brakes;
mod change_sets;
mod claims;
mod deletion;
mod dependencies;
mod draining;
mod going_back;
mod helm_release;
mod living;
mod model;
mod moving_data;
mod on_the_hub;
mod orphans;
mod placement;
mod plan;
mod readiness;
mod real_member;
mod rehearsal;
mod removal;
mod rights;
mod rolled_back;
mod staged_release;
mod stages;
mod status;
mod values;

use crate::harness::{CLUSTERS, Client, Endpoint, Reply, Server, Value, eventually, eventually_some, value};

const POLICIES: &str = "/apis/roadstead.dev/v1/namespaces/shop/propagations";
const CLUSTER_POLICIES: &str = "/apis/roadstead.dev/v1/clusterpropagations";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";
const WEB: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const MAPS: &str = "/api/v1/namespaces/shop/configmaps";
const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

struct Fleet {
    hub: Server,
    eu: Server,
    us: Server,
    admin: Client,
}

impl Fleet {
    fn start() -> Self {
        Self::start_with(&[])
    }

    /// With further flags for the hub.
    fn start_with(flags: &[&str]) -> Self {
        let (hub, [eu, us]) =
            (Server::start_with(flags), [(); 2].map(|()| Server::start_with(&["--simulated-nodes=2"])));
        hub.join("eu", &eu, value!({"env": "prod"}));
        hub.join("us", &us, value!({"env": "test"}));
        let admin = hub.admin();
        add_namespace(&hub);
        Self { hub, eu, us, admin }
    }

    /// Creates a Propagation. Its `resources` are written as `apps/v1 Deployment web`, with or without the name.
    #[track_caller]
    fn propagate(&self, name: &str, resources: &[&str], spec: Value) {
        self.admin.post(POLICIES, &policy(name, resources, spec)).ok();
    }

    #[track_caller]
    fn change(&self, path: &str, patch: Value) {
        self.admin.patch("merge", path, &patch).ok();
    }

    #[track_caller]
    fn relabel(&self, cluster: &str, env: &str) {
        self.change(&format!("{CLUSTERS}/{cluster}"), value!({"metadata": {"labels": {"env": env}}}));
    }

    /// Creates a ConfigMap, and waits until it is on all its clusters.
    #[track_caller]
    fn spread_map(&self, name: &str) -> String {
        self.admin.post(MAPS, &map(name, "1")).ok();
        let path = format!("{MAPS}/{name}");
        self.settle(&path);
        path
    }

    #[track_caller]
    fn settle(&self, path: &str) -> Value {
        self.wait(path, 50).ok()
    }

    fn wait(&self, path: &str, seconds: u32) -> Reply {
        self.admin.get(&format!("{path}?waitFor=ready&timeoutSeconds={seconds}"))
    }

    /// Waits until a policy has a cluster in this phase, and returns that cluster's entry.
    #[track_caller]
    fn await_phase(&self, policy: &str, cluster: &str, phase: &str) -> Value {
        eventually_some(&format!("{cluster} is {phase}"), || {
            let policy = self.admin.get(&format!("{POLICIES}/{policy}")).ok();
            let is_current = policy.at("status.observedGeneration").int() == policy.generation();
            let mut entries = policy.at("status.clusters").items().iter();
            entries.find(|it| is_current && it["name"] == cluster && it["phase"] == phase).cloned()
        })
    }

    /// Waits until a policy's `Ready` condition has this reason, and returns the policy.
    #[track_caller]
    fn await_reason(&self, policy: &str, reason: &str) -> Value {
        eventually_some(&format!("the policy is {reason}"), || {
            let policy = self.admin.get(&format!("{POLICIES}/{policy}")).ok();
            let is_current = policy.at("status.observedGeneration").int() == policy.generation();
            (is_current && policy.condition("Ready")?["reason"] == reason).then_some(policy)
        })
    }

    /// Takes an unrelated object to every member and back. The hub has dealt with all earlier changes by then, so a copy
    /// that is still there is meant to stay.
    #[track_caller]
    fn catch_up(&self) {
        let (accounts, name) = ("/api/v1/namespaces/default/serviceaccounts", "marker");
        let (marker, policies) = (format!("{accounts}/{name}"), POLICIES.replace("shop", "default"));
        self.admin.post(&policies, &policy(name, &["v1 ServiceAccount marker"], value!({}))).ok();
        self.admin.post(accounts, &value!({"metadata": {"name": name}})).ok();
        self.settle(&marker);
        self.admin.delete(&marker).ok();
        eventually("the marker is gone", || self.have(&marker) == [false, false]);
        self.admin.delete(&format!("{policies}/{name}")).ok();
    }

    /// Whether each member has an object.
    fn have(&self, path: &str) -> [bool; 2] {
        [&self.eu, &self.us].map(|member| on(member, path)).map(|it| it.is_set() && !it.is_deleting())
    }

    #[track_caller]
    fn await_replicas(&self, wanted: [Option<i64>; 2]) {
        let replicas = || [&self.eu, &self.us].map(|member| on(member, WEB).at("spec.replicas").as_int());
        eventually(&format!("the replicas are {wanted:?}"), || replicas() == wanted);
    }
}

/// A server's object, or null.
fn on(server: &Endpoint, path: &str) -> Value {
    let reply = server.admin().get(path);
    if reply.code == 404 { Value::Null } else { reply.ok() }
}

/// Lets alice use these verbs on a resource such as `deployments.apps`, in every namespace of a server. Returns the path of
/// the binding.
#[track_caller]
fn allow(server: &Endpoint, verbs: &str, resource: &str) -> String {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let (admin, verbs) = (server.admin(), Value::from_iter(verbs.split(',')));
    let rule = value!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let role = value!({"metadata": {"generateName": "alice-"}, "rules": [rule]});
    let role = admin.post(&format!("{RBAC}/clusterroles"), &role).ok();
    admin.post(&format!("{RBAC}/clusterrolebindings"), &binding(role.name(), role.name())).ok();
    format!("{RBAC}/clusterrolebindings/{}", role.name())
}

/// A ClusterRoleBinding for alice.
fn binding(name: &str, role: &str) -> Value {
    let (role, alice) = (value!({"kind": "ClusterRole", "name": role}), value!({"kind": "User", "name": "alice"}));
    value!({"metadata": {"name": name}, "roleRef": role, "subjects": [alice]})
}

fn add_namespace(server: &Endpoint) {
    server.admin().post("/api/v1/namespaces", &value!({"metadata": {"name": "shop"}})).ok();
}

fn policy(name: &str, resources: &[&str], mut spec: Value) -> Value {
    for resource in resources {
        let mut words = resource.split(' ');
        spec.push("resources", value!({"apiVersion": words.next(), "kind": words.next(), "name": words.next()}));
    }
    value!({"metadata": {"name": name}, "spec": spec})
}

fn selecting(env: &str) -> Value {
    value!({"matchLabels": {"env": env}})
}

fn map(name: &str, content: &str) -> Value {
    value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": content}})
}

fn claim(name: &str) -> Value {
    let spec = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    value!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

/// An object as a backup tool would create it elsewhere.
fn exported(mut object: Value) -> Value {
    for path in ["metadata.uid", "metadata.resourceVersion", "metadata.managedFields", "spec.volumeName", "status"] {
        object.take(path);
    }
    object
}

fn web(replicas: i64) -> Value {
    let template =
        value!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let spec = value!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    value!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

fn image(workload: &Value) -> &str {
    workload.at("spec.template.spec.containers")[0]["image"].str()
}

/// An override that gives the pods of the test cluster a simulated fate.
fn simulating(fate: &str) -> Value {
    let patch = value!([{"op": "add", "path": "/spec/template/metadata/annotations", "value": {"roadstead.dev/simulate": fate}}]);
    value!([{"clusterSelector": selecting("test"), "patch": patch}])
}

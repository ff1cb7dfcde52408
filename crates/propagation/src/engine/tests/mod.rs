//! The whole engine on a hub in memory, with fake members and a paused clock. All durations here are simulated.

mod members;
mod pausing;
mod placing;
mod removal;
mod revisions;
mod stages;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MappedMutexGuard;
use roadstead_api::{Api, Builder, Call, DeleteOptions, Patch, Settings, Target};
use roadstead_fleet::{Fleet, Outage};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::PROPAGATIONS;
use roadstead_model::time::Timestamp;
use roadstead_model::{Clock, Value, value};
use roadstead_outbound::{ApiClient, Kubeconfig};
use roadstead_store::{Options, Store, stored};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use self::members::{FakeMember, FakeMembers};
use crate::Duty;

const START: &str = "2030-01-01T00:00:00Z";

/// Longer than any delay, backoff or grace period of the engine.
const LONG: Duration = Duration::from_secs(300);

/// Where members have the copies of the ConfigMap `prices` and the Deployment `web`.
const PRICES: &str = "/api/v1/namespaces/shop/configmaps/prices";
const WEB: &str = "/apis/apps/v1/namespaces/shop/deployments/web";

const CONFIG_MAPS: &str = "configmaps";
const DEPLOYMENTS: &str = "deployments.apps";

/// No call is made with it.
const KUBECONFIG: &[u8] = b"
current-context: fake
contexts: [{name: fake, context: {cluster: fake, user: fake}}]
clusters: [{name: fake, cluster: {server: 'https://member.invalid', insecure-skip-tls-verify: true}}]
users: [{name: fake, user: {token: fake}}]
";

/// A hub with the namespace `shop`, and the members `eu` and `us`. Its one policy is called `shop`.
struct TestHub {
    api: Api,
    fleet: Fleet,
    members: Arc<FakeMembers>,
    engine: Option<JoinHandle<()>>,
}

impl TestHub {
    async fn start() -> Self {
        let start = START.parse::<Timestamp>().unwrap();
        let began = Instant::now();
        let settings = Settings {
            clock: Clock::from_fn(move || start + began.elapsed()),
            authorization_mode: "AlwaysAllow".parse().unwrap(),
            ..Settings::default()
        };
        let mut builder = Builder::new(Store::in_memory(Options::default()), settings);
        roadstead_fleet::install(&mut builder, Default::default(), false);
        crate::install(&mut builder, Duty::Requests);
        let api = builder.build().unwrap();
        api.start().await.unwrap();

        let mut hub = Self { fleet: Fleet::of(&api).unwrap(), api, members: Arc::default(), engine: None };
        for name in ["kube-system", "shop"] {
            hub.create("namespaces", name, value!({})).await;
        }
        for name in ["eu", "us"] {
            let secret = value!({"namespace": "kube-system", "name": "none"});
            hub.create(CLUSTERS, name, value!({"spec": {"kubeconfigSecret": secret}})).await;
            until(|| hub.fleet.member(name).is_some_and(|member| !member.is_untried())).await;
            hub.connect(name);
        }
        hub.start_engine();
        hub
    }

    /// A hub whose policy has brought the ConfigMap `prices` to these clusters.
    async fn with_prices_on(clusters: &[&str]) -> Self {
        let hub = Self::start().await;
        hub.create_prices().await;
        hub.create_policy(clusters).await;
        until(|| hub.reason() == "Ready").await;
        hub
    }

    fn start_engine(&mut self) {
        let metrics = crate::metrics(&self.api).unwrap();
        self.engine =
            Some(tokio::spawn(super::run(self.api.clone(), self.fleet.clone(), self.members.clone(), metrics)));
    }

    /// Ends the engine as a crash would: all that it had in memory is lost.
    async fn stop_engine(&mut self) {
        let engine = self.engine.take().unwrap();
        engine.abort();
        engine.await.unwrap_err();
    }

    fn connect(&self, cluster: &str) {
        let client = ApiClient::new(&Kubeconfig::stored(KUBECONFIG, &[]).unwrap()).unwrap();
        self.fleet.set_contact(cluster, Ok(client));
    }

    fn disconnect(&self, cluster: &str) {
        let outage = Outage { since: self.api.now(), reason: "Unreachable", message: "it is cut off".into() };
        self.fleet.set_contact(cluster, Err(outage));
    }

    fn member(&self, cluster: &str) -> MappedMutexGuard<'_, FakeMember> {
        self.members.member(cluster)
    }

    fn has_copy(&self, cluster: &str, path: &str) -> bool {
        self.member(cluster).object(path).is_set()
    }

    fn price_on(&self, cluster: &str) -> Value {
        self.member(cluster).object(PRICES)["data"]["tea"].clone()
    }

    /// Does what a member's controllers would once the Deployment's pods are up.
    fn roll_out_on(&self, cluster: &str) {
        self.member(cluster).edit(WEB, |web| {
            let count = web.at("spec.replicas").int();
            let status = value!({
                "observedGeneration": web.generation(),
                "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
            });
            web.set("status", status);
        });
    }

    fn target(&self, resource: &str, name: &str) -> Target {
        let resource = self.api.builtin(resource);
        let namespace = if resource.namespaced { "shop" } else { "" };
        Target::new(resource, namespace, name)
    }

    async fn create(&self, resource: &str, name: &str, mut object: Value) {
        object.set("metadata.name", name);
        let collection = self.target(resource, "");
        collection.resource.form.stamp(&mut object);
        self.api.create(&by_admin(), &collection, object.into()).await.unwrap();
    }

    async fn patch(&self, resource: &str, name: &str, patch: Value) {
        self.api.patch(&by_admin(), &self.target(resource, name), Patch::Merge, patch.into()).await.unwrap();
    }

    async fn delete(&self, resource: &str, name: &str) {
        self.api.delete(&by_admin(), &self.target(resource, name), &DeleteOptions::default()).await.unwrap();
    }

    fn read(&self, resource: &str, name: &str) -> Value {
        let key = self.target(resource, name).key();
        stored::decode(&self.api.snapshot().get(&key).unwrap()).unwrap()
    }

    async fn create_prices(&self) {
        self.create(CONFIG_MAPS, "prices", value!({"data": {"tea": "3"}})).await;
    }

    async fn set_price(&self, price: &str) {
        self.patch(CONFIG_MAPS, "prices", value!({"data": {"tea": price}})).await;
    }

    /// Creates the Deployment `web`, whose pods read the ConfigMap `prices`.
    async fn create_web(&self, replicas: i64) {
        let container = value!({"name": "web", "image": "web:1", "envFrom": [{"configMapRef": {"name": "prices"}}]});
        let template = value!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}});
        let spec = value!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template});
        self.create(DEPLOYMENTS, "web", value!({"spec": spec})).await;
    }

    /// Creates the policy, for all ConfigMaps and Deployments.
    async fn create_policy(&self, clusters: &[&str]) {
        self.create(PROPAGATIONS, "shop", value!({"spec": policy_spec(clusters)})).await;
    }

    async fn edit_policy(&self, spec: Value) {
        self.patch(PROPAGATIONS, "shop", value!({"spec": spec})).await;
    }

    fn policy(&self) -> Value {
        self.read(PROPAGATIONS, "shop")
    }

    /// The reason of the policy's `Ready` condition. Empty while its status is about an earlier spec.
    fn reason(&self) -> String {
        let policy = self.policy();
        match policy.condition("Ready") {
            Some(ready) if policy.at("status.observedGeneration").int() == policy.generation() => {
                ready["reason"].str().into()
            }
            _ => String::new(),
        }
    }
}

/// Not the server's own call: what only the server has written is never propagated.
fn by_admin() -> Call {
    Call::new(Call::by_server().user, "kubectl")
}

fn policy_spec(clusters: &[&str]) -> Value {
    let names: Value = clusters.iter().map(|name| Value::from(*name)).collect();
    value!({
        "resources": [
            {"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": {}},
            {"apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": {}},
        ],
        "clusterSelector": {"matchExpressions": [{"key": "roadstead.dev/cluster", "operator": "In", "values": names}]},
    })
}

/// Waits for a condition, and returns how long that took.
#[track_caller]
fn until(holds: impl Fn() -> bool) -> impl Future<Output = Duration> {
    let caller = std::panic::Location::caller();
    async move {
        let began = Instant::now();
        while !holds() {
            assert!(began.elapsed() < LONG, "the condition at {caller} never holds");
            sleep(Duration::from_millis(10)).await;
        }
        began.elapsed()
    }
}

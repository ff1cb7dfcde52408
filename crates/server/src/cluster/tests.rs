//! Clusters in one process, with no server.

use roadstead_model::time::Timestamp;
use roadstead_model::{Clock, Status, Value, value};

use super::*;
use crate::admission::{Plugin, Request};
use crate::controller::{Controller, Key, Plan, Registration, Trigger, World, Write};
use crate::kind::{CompiledKind, Strategy, View};

async fn cluster_at(time: &str) -> Cluster {
    let now: Timestamp = time.parse().unwrap();
    let mut config = ClusterConfig::default();
    config.api.clock = Clock::from_fn(move || now);
    config.control.simulated_nodes = 1;
    Cluster::start(config).await.unwrap()
}

/// Waits for an object of a kind, in `default`, that is as wanted.
async fn await_object(cluster: &Cluster, api_version: &str, kind: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let mut watch = cluster.client().objects(api_version, kind, "default").watch("").await.unwrap();
    loop {
        let (_, object) = watch.next().await.unwrap().unwrap();
        if is_wanted(&object) {
            return object;
        }
    }
}

async fn roll_out(cluster: &Cluster, replicas: i64) {
    let template = value!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": "nginx"}]},
    });
    let spec = value!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    let deployments = cluster.client().objects("apps/v1", "Deployment", "default");
    deployments.apply(value!({"metadata": {"name": "web"}, "spec": spec})).await.unwrap();
    await_object(cluster, "apps/v1", "Deployment", |it| it.at("status.readyReplicas").int() == replicas).await;
}

#[tokio::test]
async fn two_clusters_in_one_process_have_their_own_objects_controllers_and_clocks() {
    let times = ["2030-01-01T00:00:00Z", "2040-06-01T12:00:00Z"];
    let (one, two) = tokio::join!(cluster_at(times[0]), cluster_at(times[1]));
    tokio::join!(roll_out(&one, 1), roll_out(&two, 3));

    for (cluster, time, count) in [(&one, times[0], 1), (&two, times[1], 3)] {
        let pods = cluster.client().objects("v1", "Pod", "").list("app=web").await.unwrap();
        assert_eq!(pods.len(), count);
        assert_eq!(*pods[0].at("metadata.creationTimestamp"), time);
        assert_eq!(pods[0].condition("Ready").unwrap()["lastTransitionTime"], time);
    }

    let mut watch = one.client().objects("v1", "Secret", "").watch("").await.unwrap();
    drop(one);
    assert!(watch.next().await.unwrap().is_none());
    roll_out(&two, 2).await;
}

#[tokio::test]
async fn a_token_of_one_cluster_is_void_in_another() {
    let (one, two) = tokio::join!(cluster_at("2030-01-01T00:00:00Z"), cluster_at("2030-01-01T00:00:00Z"));
    let account = await_object(&one, "v1", "ServiceAccount", |_| true).await;
    let token = one.api().authenticator().issuer().secret_token(&account, "key").unwrap();

    for (cluster, is_accepted) in [(&one, true), (&two, false)] {
        let secret = value!({"metadata": {"name": "key"}, "stringData": {"token": &token}});
        cluster.client().objects("v1", "Secret", "default").create(secret).await.unwrap();
        let reviews = cluster.client().objects("authentication.k8s.io/v1", "TokenReview", "");
        let review = reviews.create(value!({"spec": {"token": &token}})).await.unwrap();
        assert_eq!(review.at("status.authenticated").is_true(), is_accepted);
    }
}

#[tokio::test]
async fn a_client_has_only_its_users_rights() {
    let cluster = Cluster::start(ClusterConfig::default()).await.unwrap();
    let secrets = cluster.client().as_user("alice", &[]).objects("v1", "Secret", "default");

    assert_eq!(secrets.list("").await.unwrap_err().code, 403);
    assert_eq!(secrets.get("missing").await.unwrap_err().code, 403);
    assert_eq!(secrets.watch("").await.err().unwrap().code, 403);
    assert_eq!(secrets.create(value!({"metadata": {"name": "a"}})).await.unwrap_err().code, 403);
}

/// Tries to delete each ConfigMap.
struct Sweeper;

impl Controller for Sweeper {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself("configmaps")]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        world.snapshot.get(key).iter().map(|record| Write::delete(record, Default::default())).collect()
    }
}

#[tokio::test]
async fn a_controller_has_only_its_rules_and_no_client_of_its_name_has_them() {
    let rules = value!([{"verbs": ["delete"], "apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["a"]}]);
    let mut config = ClusterConfig::default();
    config.control.controllers = "sweeper".parse().unwrap();
    config.control.extra.push(Registration::new("sweeper", || Sweeper).with_rules(rules));
    let cluster = Cluster::start(config).await.unwrap();

    let maps = cluster.client().objects("v1", "ConfigMap", "default");
    let mut watch = maps.watch("").await.unwrap();
    for name in ["a", "b"] {
        maps.create(value!({"metadata": {"name": name}})).await.unwrap();
    }
    while watch.next().await.unwrap().unwrap().0 != crate::EventType::Deleted {}
    await_object(&cluster, "v1", "Event", |event| *event.at("involvedObject.name") == "b").await;
    assert_eq!(maps.list("").await.unwrap().len(), 1);

    let namesake = cluster.client().as_user("system:serviceaccount:kube-system:roadstead-sweeper", &[]);
    assert_eq!(namesake.objects("v1", "ConfigMap", "default").delete("a").await.unwrap_err().code, 403);
}

struct Stored;

impl Strategy for Stored {}

struct ViewOfV3;

impl Strategy for ViewOfV3 {
    fn view(&self) -> Option<&View> {
        Some(&View { group: "example.com", version: "v3", to_stored: |_| {}, from_stored: |_| {} })
    }
}

const BOAT: CompiledKind = CompiledKind {
    api_version: "example.com/v1",
    kind: "Boat",
    plural: "boats",
    short_names: &[],
    namespaced: true,
    schema: "type: object",
    strategy: &Stored,
};

#[tokio::test]
async fn versions_that_do_not_fit_together_stop_the_start() {
    let v1 = BOAT;
    let v2 = CompiledKind { api_version: "example.com/v2", ..v1 };
    for (second, expected) in [
        (v1, "its plural is taken"),
        (v2, "must have a view"),
        (CompiledKind { strategy: &ViewOfV3, ..v2 }, "must be of the stored version, which is example.com/v1"),
        (CompiledKind { strategy: &ViewOfV3, namespaced: false, ..v2 }, "the name and the scope"),
        (CompiledKind { api_version: "networking.k8s.io/v1", ..v1 }, "one of Kubernetes'"),
        (CompiledKind { plural: "Ships", ..v1 }, "in lower case"),
        (CompiledKind { schema: "{type: object, propertes: {}}", ..v2 }, "unknown keyword propertes"),
        (CompiledKind { schema: "{type: object, properties: {size: {type: interger}}}", ..v2 }, "\"interger\" at size"),
    ] {
        let mut config = ClusterConfig::default();
        config.api.kinds.extend([v1, second]);
        let error = Cluster::start(config).await.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_build_that_would_misread_stored_objects_does_not_start() {
    let store = Store::in_memory(Default::default());
    let assemble = |kind| {
        let mut config = ClusterConfig::default();
        config.api.kinds.push(kind);
        Cluster::assemble(store.clone(), config, ServerFacts::default())
    };
    let first = assemble(BOAT).unwrap();
    first.run(|| {}).await.unwrap();
    let boats = first.client().objects("example.com/v1", "Boat", "default");
    boats.create(value!({"metadata": {"name": "ark"}})).await.unwrap();
    drop(first);
    assert_eq!(boats.get("ark").await.unwrap_err().code, 503);

    let refusal = |kind| assemble(kind).err().unwrap().to_string();
    assert!(refusal(CompiledKind { api_version: "example.com/v2", ..BOAT }).contains("stored in example.com/v1"));
    assert!(refusal(CompiledKind { namespaced: false, ..BOAT }).contains("the other scope"));
    assert!(assemble(BOAT).is_ok());
}

struct Careless;

impl Plugin for Careless {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.target.resource.name.is("", "secrets")
    }

    fn mutate(&self, _: &Request<'_>, secret: &mut Value) -> Result<(), Status> {
        secret.set("immutable", "yes");
        Ok(())
    }
}

impl Controller for Careless {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself("deployments")]
    }

    fn decide(&self, _: &World, _: &Key) -> Plan {
        Plan::default()
    }
}

#[tokio::test]
async fn a_plugin_cannot_store_a_value_of_the_wrong_type() {
    let mut config = ClusterConfig::default();
    config.admission.plugins.push(std::sync::Arc::new(Careless));
    let cluster = Cluster::start(config).await.unwrap();
    let created = cluster.client().objects("v1", "Secret", "default").create(value!({"metadata": {"name": "a"}})).await;
    assert!(created.unwrap_err().message.contains("has made immutable invalid"));
}

#[tokio::test]
async fn a_trigger_for_no_resource_stops_the_start() {
    let mut config = ClusterConfig::default();
    config.control.extra.push(Registration::new("careless", || Careless));
    assert!(Cluster::start(config).await.err().unwrap().to_string().contains("no resource \"deployments\""));
}

//! Imports that are refused, cut short, or taken up again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::commands::{command, run_virtual};
use super::imports::{CONFIG_MAPS, items, outcome_of};
use crate::harness::{
    Etcd, Mock, Process, Server, VIRTUAL_CLUSTERS, Value, eventually, standalone_kubeconfig, value, virtual_cluster,
};

#[test]
fn a_member_cannot_be_imported_without_a_fleet() {
    let host = Server::start_with(&["--fleet=false"]);
    let cluster = virtual_cluster("copy", value!({"from": {"cluster": "eu"}}));
    host.admin().post(VIRTUAL_CLUSTERS, &cluster).refused(422, "the fleet is switched off");
}

#[test]
fn an_import_that_passes_its_quota_fails_and_is_never_served() {
    let (origin, host) = (Server::start(), Server::start());
    for name in ["a", "b", "c"] {
        let map = value!({"metadata": {"name": name}, "data": {"text": "x".repeat(900_000)}});
        origin.admin().post(CONFIG_MAPS, &map).ok();
    }
    let line = format!("create copy --storage-quota 2Mi --import {}", origin.kubeconfig().display());
    run_virtual(&host, &line).fails("quota");
    assert!(items(&host.admin(), VIRTUAL_CLUSTERS).is_empty());

    host.join("eu", &origin, Value::object());
    let copy = host.create_virtual("copy", value!({"from": {"cluster": "eu"}, "storageQuota": "2Mi"}));
    let ready = outcome_of(&host, "copy");
    assert!(ready["reason"] == "ImportFailed" && ready["message"].str().contains("quota"), "{ready}");
    copy.admin().get(CONFIG_MAPS).refused(503, "import");
}

/// A cluster of Kubernetes 1.99 that has only ConfigMaps, and answers their lists by the query.
fn mock_origin(list: impl Fn(&str) -> (u16, Value) + Send + Sync + 'static) -> Mock {
    Mock::start(move |request| match request.uri().path() {
        "/version" => (200, value!({"gitVersion": "v1.99.0"})),
        "/api" => (200, value!({"versions": ["v1"]})),
        "/apis" => (200, value!({"groups": []})),
        "/api/v1" => (200, value!({"resources": [{"name": "configmaps", "namespaced": true, "verbs": ["list"]}]})),
        "/api/v1/configmaps" => list(request.uri().query().unwrap_or_default()),
        _ => (404, value!({"kind": "Status", "code": 404})),
    })
}

fn page(name: &str, token: &str) -> (u16, Value) {
    let map = value!({"metadata": {"namespace": "default", "name": name}, "novelty": 1});
    (200, value!({"kind": "ConfigMapList", "metadata": {"continue": token}, "items": [map]}))
}

fn kubeconfig_of(mock: &Mock) -> Value {
    standalone_kubeconfig(&mock.url, &mock.ca_bundle, "token")
}

#[test]
fn a_list_outlasts_expired_tokens_and_a_newer_origin_is_said_to_be_so() {
    let beginnings = AtomicUsize::new(0);
    let expired = |token: &str| (410, value!({"kind": "Status", "code": 410, "metadata": {"continue": token}}));
    let origin = mock_origin(move |query| match query.split_once("continue=").map_or("", |(_, token)| token) {
        "" if beginnings.fetch_add(1, Ordering::SeqCst) == 0 => page("a", "lost"),
        "" => page("a", "stale"),
        "lost" => expired(""),
        "stale" => expired("fresh"),
        _ => page("b", ""),
    });
    let host = Server::start();
    host.dir.write("origin", &kubeconfig_of(&origin).to_string());

    let made = run_virtual(&host, "create copy --import origin");
    assert!(made.stderr.contains("1.99, which is newer") && made.stderr.contains("the field novelty"), "{made:?}");
    host.inside("copy").kubectl("get configmap a b").ok();
}

/// An origin whose list has the ConfigMap `early` and does not end, until `ends` is set. Then it has only `late`.
fn endless_origin() -> (Mock, Arc<AtomicBool>) {
    let (ends, pages) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let has_ended = ends.clone();
    let origin = mock_origin(move |_| match has_ended.load(Ordering::SeqCst) {
        true => page("late", ""),
        false => page("early", &pages.fetch_add(1, Ordering::SeqCst).to_string()),
    });
    (origin, ends)
}

fn until_loading(host: &Server) {
    let admin = host.admin();
    let is_loading = |cluster: &Value| cluster.condition("Ready").unwrap()["message"] == "reading configmaps";
    eventually("objects arrive", || items(&admin, VIRTUAL_CLUSTERS).iter().any(is_loading));
}

#[test]
fn an_interrupted_command_leaves_no_cluster() {
    let (host, (origin, _)) = (Server::start(), endless_origin());
    host.dir.write("origin", &kubeconfig_of(&origin).to_string());
    let importing = Process::spawn(&mut command(&host, "create copy --import origin"));
    until_loading(&host);
    importing.signal("INT");
    importing.finish().fails("interrupted");
    assert!(items(&host.admin(), VIRTUAL_CLUSTERS).is_empty());
}

#[test]
fn the_import_of_a_member_begins_again_from_nothing_after_a_kill() {
    let (mut host, (origin, ends)) = (Server::start(), endless_origin());
    host.store_kubeconfig("eu", &kubeconfig_of(&origin));
    host.add_cluster("eu", Value::object());
    let copy = host.create_virtual("copy", value!({"from": {"cluster": "eu"}}));
    until_loading(&host);
    copy.admin().get(CONFIG_MAPS).refused(503, "import");

    host.kill();
    ends.store(true, Ordering::SeqCst);
    host.restart();
    assert_eq!(outcome_of(&host, "copy")["reason"], "Imported");
    copy.admin().get(&format!("{CONFIG_MAPS}/late")).ok();
    copy.admin().get(&format!("{CONFIG_MAPS}/early")).refused(404, "not found");
}

#[test]
fn the_next_leader_takes_over_the_import_of_a_member() {
    let (etcd, (origin, ends)) = (Etcd::start(1), endless_origin());
    let mut first = etcd.replica(0, &[]);
    first.store_kubeconfig("eu", &kubeconfig_of(&origin));
    first.add_cluster("eu", Value::object());
    first.create_virtual("copy", value!({"from": {"cluster": "eu"}}));
    until_loading(&first);

    let second = etcd.replica(0, &[]);
    first.stop("TERM").ok();
    ends.store(true, Ordering::SeqCst);
    assert_eq!(outcome_of(&second, "copy")["reason"], "Imported");
    second.inside("copy").admin().get(&format!("{CONFIG_MAPS}/late")).ok();
}

fn batch(api_version: &str, resource: &str, item: Value) -> Value {
    value!({"apiVersion": api_version, "resource": resource, "items": [item]})
}

#[test]
fn an_upload_is_the_creators_alone_and_stores_only_what_a_cluster_could_have() {
    let host = Server::start();
    host.kubectl("create role guest --verb get --resource virtualclusters/proxy").ok();
    host.kubectl("create rolebinding guest --role guest --user alice").ok();
    let copy = host.create_virtual("copy", value!({"from": {"upload": true}}));
    let (admin, finished) = (copy.admin(), value!({"finished": true}));
    copy.alice().post("/import", &finished).refused(403, "only its creator");
    copy.bob().post("/import", &finished).refused(403, "virtualclusters/proxy");
    admin.post("/import", &value!([1])).refused(400, "apiVersion");
    admin.send("POST", "/import", "application/json", vec![b' '; 4 << 20]).refused(413, "too large");

    let named = |name: &str| value!({"metadata": {"namespace": "default", "name": name}});
    let crd =
        value!({"metadata": {"name": "pods"}, "status": {"conditions": [{"type": "Established", "status": "True"}]}});
    for unfit in [
        batch("v1", "roadstead:node-ports", named("1")),
        batch("v1", "componentstatuses", value!({"metadata": {"name": "a"}})),
        batch("authentication.k8s.io/v1", "tokenreviews", value!({"metadata": {"name": "a"}})),
        batch("roadstead.dev/v1", "virtualclusters", named("a")),
        batch("v1", "configmaps", named("a/b")),
        batch("v1", "configmaps", named("")),
        batch("v1", "configmaps", value!({"metadata": {"name": "a"}})),
        batch("v1", "configmaps", value!({"metadata": 1})),
        batch("v1", "secrets", value!("text")),
        batch("v1", "nodes", named("a")),
        batch("v1", "pods", named("a")),
        batch("apps/v1", "deployments", named("a")),
        batch("networking.k8s.io/v1", "servicecidrs", value!({"metadata": {"name": "kubernetes"}})),
        batch("apiextensions.k8s.io/v1", "customresourcedefinitions", crd),
    ] {
        assert!(admin.post("/import", &unfit).ok()["notes"][0].str().starts_with("left out"), "{unfit}");
    }

    assert!(admin.post("/import", &batch("v1", "configmaps", named("fit"))).ok()["notes"].is_zero());
    admin.get(CONFIG_MAPS).refused(503, "import");
    admin.post("/import", &finished).ok();
    assert_eq!(outcome_of(&host, "copy")["reason"], "Imported");
    admin.get(&format!("{CONFIG_MAPS}/fit")).ok();
    admin.post("/import", &batch("v1", "configmaps", named("late"))).refused(409, "not waiting");
}

#[tokio::test]
async fn an_upload_that_is_abandoned_fails() {
    let mut config = roadstead_server::Config::default();
    config.virtual_clusters.upload_patience = Duration::from_millis(100);
    let host = roadstead_server::Server::start(config).await.unwrap();
    let clusters = host.client().objects("roadstead.dev/v1", "VirtualCluster", "default");
    clusters.create(virtual_cluster("copy", value!({"from": {"upload": true}}))).await.unwrap();

    let failure = async {
        loop {
            let ready = clusters.get("copy").await.unwrap().condition("Ready").unwrap().clone();
            if ready["reason"] == "ImportFailed" {
                return ready;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let ready = tokio::time::timeout(Duration::from_secs(60), failure).await.unwrap();
    assert!(ready["message"].str().contains("has sent nothing"), "{ready}");
    host.shutdown().await;
}

#[test]
fn any_replica_takes_any_part_of_an_upload() {
    let etcd = Etcd::start(1);
    let replicas = [etcd.replica(0, &[]), etcd.replica(0, &[])];
    replicas[0].create_virtual("copy", value!({"from": {"upload": true}}));
    let inside = replicas.each_ref().map(|replica| replica.inside("copy").admin());

    for (part, client) in inside.iter().enumerate() {
        let map = |n| value!({"metadata": {"namespace": "shop", "name": format!("m{part}-{n}")}, "data": {"k": "x".repeat(2000)}});
        let maps: Value = (0..1000).map(map).collect();
        client.post("/import", &value!({"apiVersion": "v1", "resource": "configmaps", "items": maps})).ok();
    }
    inside[1].post("/import", &value!({"finished": true})).ok();

    for (replica, client) in replicas.iter().zip(&inside) {
        assert_eq!(outcome_of(replica, "copy")["reason"], "Imported");
        let maps = items(client, "/api/v1/namespaces/shop/configmaps");
        assert_eq!(maps.iter().filter(|map| map.name().starts_with('m')).count(), 2000);
    }
}

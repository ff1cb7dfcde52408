//! Clusters: their status, their credentials, and who may write them.

mod connections;
mod plugins;
mod proxies;

use super::{Fleet, MAPS, await_reason, grant, map, rule};
use crate::harness::{ADMIN_TOKEN, CLUSTERS, Mock, Server, standalone_kubeconfig, value};

#[test]
fn a_cluster_shows_its_health_and_leaves_at_once_even_when_dead() {
    let mut fleet = Fleet::start();
    let table = fleet.hub.kubectl("get clusters eu").ok();
    assert!(["READY", "True", "v1.37", "Caller"].iter().all(|part| table.contains(part)), "{table}");
    fleet.us.admin().post(MAPS, &map("kept", "1")).ok();
    fleet.us.kill();
    await_reason(&fleet.hub, "us", "Unreachable");
    fleet.hub.admin().get("/clusters/us/version").refused(503, r#"cluster "us" is unreachable since"#);
    fleet.hub.kubectl("delete cluster us").ok();
    fleet.hub.admin().get("/clusters/us/version").refused(404, "us");
    fleet.us.restart();
    fleet.us.admin().get(&format!("{MAPS}/kept")).ok();
}

#[test]
fn the_same_cluster_under_another_name_is_refused_until_the_first_leaves() {
    let mut fleet = Fleet::start();
    fleet.hub.store_kubeconfig("again", &fleet.eu.standalone_kubeconfig(ADMIN_TOKEN));
    fleet.hub.add_cluster("again", value!({}));
    assert_eq!(await_reason(&fleet.hub, "again", "Duplicate"), r#"it is the same cluster as "eu""#);
    fleet.hub.restart();
    fleet.hub.admin().get("/clusters/eu/version").ok();
    fleet.hub.admin().get("/clusters/again/version").refused(404, "again");
    fleet.hub.kubectl("delete cluster eu").ok();
    await_reason(&fleet.hub, "again", "Reachable");
}

#[test]
fn a_refusal_by_a_proxy_is_not_taken_for_a_cluster() {
    let hub = Server::start();
    for code in [403, 404] {
        let front = Mock::start(move |request| match request.uri().path() {
            "/api/v1/namespaces/kube-system" => (code, value!({"message": "no route"})),
            _ => (200, value!({})),
        });
        let name = format!("behind-{code}");
        hub.store_kubeconfig(&name, &standalone_kubeconfig(&front.url, &front.ca_bundle, ADMIN_TOKEN));
        hub.add_cluster(&name, value!({}));
        let message = await_reason(&hub, &name, "Unreachable");
        assert!(message.contains(&format!("something other than the API server answered {code}")), "{message}");
    }
}

#[test]
fn credentials_rotate_without_a_restart() {
    let Fleet { hub, eu, us: _us } = Fleet::start();
    hub.store_kubeconfig("eu", &eu.standalone_kubeconfig("withdrawn"));
    await_reason(&hub, "eu", "Unauthorized");
    hub.store_kubeconfig("eu", &eu.standalone_kubeconfig(ADMIN_TOKEN));
    await_reason(&hub, "eu", "Reachable");
    hub.admin().get("/clusters/eu/api/v1/namespaces").ok();
}

#[test]
fn writing_a_cluster_needs_the_right_to_read_its_secret() {
    let hub = Server::start();
    grant(&hub, "clusters", rule("roadstead.dev", "clusters", "*"));
    let cluster =
        value!({"metadata": {"name": "eu"}, "spec": {"kubeconfigSecret": {"namespace": "default", "name": "eu"}}});
    hub.alice().post(CLUSTERS, &cluster).refused(403, r#"cannot get resource "secrets""#);
    grant(&hub, "secrets", rule("", "secrets", "get"));
    hub.alice().post(CLUSTERS, &cluster).ok();
    hub.admin()
        .post(CLUSTERS, &value!({"metadata": {"name": "a@b"}, "spec": {"identity": "Me"}}))
        .refused(422, "spec.identity");
}

#[test]
fn the_fleet_can_be_switched_off() {
    let mut fleet = Fleet::start();
    fleet.hub.restart_with(&["--fleet=false"]);
    for path in ["/clusters/eu/version", "/fleet/api"] {
        assert_eq!(fleet.hub.admin().get(path).code, 404);
    }
}

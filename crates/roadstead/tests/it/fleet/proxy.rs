//! `/clusters/{name}`.

use super::{Fleet, MAPS, grant, map, passage, revoke, rule};
use crate::harness::{CLUSTERS, eventually, value};

#[test]
fn a_members_path_is_that_member() {
    let Fleet { hub, eu, us } = Fleet::start();
    let mut watch = hub.admin().watch(&format!("/clusters/eu{MAPS}?watch=true"));
    hub.kubectl(&format!("--server {}/clusters/eu create configmap a", hub.url())).ok();
    assert_eq!(watch.event()["object"], eu.admin().get(&format!("{MAPS}/a")).ok());
    assert_eq!(us.admin().get(&format!("{MAPS}/a")).code, 404);

    let accepted =
        hub.admin().with_header("prefer", "respond-async").post(&format!("/clusters/eu{MAPS}"), &map("b", "1"));
    assert_eq!(hub.admin().get(accepted.header("location")).ok()["kind"], "Operation");
}

#[test]
fn the_hub_decides_first_and_then_the_member_about_the_caller() {
    let Fleet { hub, eu, us: _us } = Fleet::start();
    let (alice, path) = (hub.alice(), format!("/clusters/eu{MAPS}"));
    alice.get(&path).refused(403, "clusters/proxy");
    grant(&hub, "eu", passage(&["eu"]));
    alice.get(&path).refused(403, r#"User "alice" cannot list resource "configmaps""#);
    grant(&eu, "maps", rule("", "configmaps", "list,watch"));
    alice.get(&path).ok();
    alice.get("/clusters/us/version").refused(403, "clusters/proxy");
    for way_out in ["/../us/version", "/%2e%2e/us/version", "/..%2fus/version", "/api/v1/namespaces//secrets"] {
        alice.get(&format!("/clusters/eu{way_out}")).refused(400, "segment");
    }
    alice.get("/clusters/eu%2f..%2fus/version").refused(403, "clusters/proxy");

    let mut watch = alice.watch(&format!("{path}?watch=true"));
    revoke(&hub, "eu");
    assert_eq!(watch.next_unless_broken(), None);
}

#[test]
fn the_hubs_service_accounts_are_not_the_members() {
    let Fleet { hub, eu: _eu, us: _us } = Fleet::start();
    let rbac = "create clusterrolebinding account --clusterrole=cluster-admin --serviceaccount=kube-system:a";
    hub.kubectl(rbac).ok();
    let line = format!("--server {}/clusters/eu --as system:serviceaccount:kube-system:a auth whoami", hub.url());
    hub.kubectl(&line).prints("roadstead:system:serviceaccount:kube-system:a");
}

#[test]
fn with_a_shared_identity_the_hubs_rbac_decides() {
    let Fleet { hub, eu: _eu, us: _us } = Fleet::start();
    hub.admin().patch("merge", &format!("{CLUSTERS}/eu"), &value!({"spec": {"identity": "Shared"}})).ok();
    grant(&hub, "eu", passage(&["eu"]));
    let (alice, path) = (hub.alice(), format!("/clusters/eu{MAPS}"));
    alice.get(&path).refused(403, "configmaps");
    grant(&hub, "maps", rule("", "configmaps", "list"));
    eventually("the member is no longer asked", || alice.get(&path).code == 200);

    grant(&hub, "paths", value!({"verbs": ["get"], "nonResourceURLs": ["*"]}));
    alice.get("/clusters/eu/metrics").ok();
    for path in ["/clusters/eu/backup", "/clusters/eu/b%61ckup"] {
        alice.get(path).refused(403, "a backup needs the right to list every resource");
    }

    let group = "rbac.authorization.k8s.io";
    let roles = format!("/clusters/eu/apis/{group}/v1/clusterroles");
    grant(&hub, "roles", rule(group, "*", "create"));
    alice.post(&roles, &value!({"metadata": {"name": "all"}})).refused(403, "cannot escalate");
    alice.post(&roles.replace("roles", "rolebindings"), &value!({})).refused(403, "cannot bind");
    grant(&hub, "escalate", rule(group, "clusterroles", "escalate"));
    alice.post(&roles, &value!({"metadata": {"name": "all"}})).ok();
}

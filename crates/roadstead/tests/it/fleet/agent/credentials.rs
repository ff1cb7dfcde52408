//! What an agent's credential can do, and how it is renewed and revoked.

use std::fs;

use super::{await_contact, await_log, bare_server, join, start_agent, through_edge, token_in};
use crate::fleet::{MAPS, await_reason, grant, names, rule};
use crate::harness::{CLUSTERS, Endpoint, Reply, Value, eventually, eventually_some, value};

fn renew(hub: &Endpoint, token: &str) -> Reply {
    hub.anonymous().with_token(token).post("/agent/credential", &Value::object())
}

#[track_caller]
fn await_renewal(file: &str, old: &str) -> String {
    eventually_some("the credential is renewed", || Some(token_in(file)).filter(|token| token != old))
}

#[test]
fn the_credential_is_that_of_one_agent_and_of_no_user() {
    let hub = bare_server();
    let token = token_in(&join(&hub, ""));
    hub.roadstead("join other --agent").ok();
    hub.kubectl("create clusterrolebinding all --clusterrole=cluster-admin --group=system:authenticated").ok();

    let agent = hub.anonymous().with_token(&token);
    for path in ["/version", "/api", "/healthz", CLUSTERS, "/fleet/api", "/clusters/edge/api", "/replica/agents"] {
        assert_eq!(agent.get(path).code, 401, "{path}");
    }
    assert_eq!(agent.whoami(), None);
    assert_eq!(hub.admin().get("/agent/tunnel").code, 401);
    agent.get("/agent/tunnel").refused(400, "WebSocket");

    let renewed = renew(&hub, &token).ok()["token"].str().to_owned();
    renew(&hub, &renewed).ok();
    let mut postdated: Vec<_> = renewed.split('~').collect();
    postdated[3] = "9999999999";
    for wrong in [token.replace("~edge~", "~other~"), renewed.replace("~edge~", "~other~"), postdated.join("~")] {
        assert_eq!(renew(&hub, &wrong).code, 401);
    }
}

#[test]
fn joining_again_and_deleting_the_cluster_revoke_it_and_end_the_tunnel() {
    let (hub, edge) = (bare_server(), bare_server());
    let file = join(&hub, "--label env=far --identity Shared");
    let first = token_in(&file);
    let agent = start_agent(&file, &edge);
    await_contact(&hub);
    let renewed = await_renewal(&file, &first);
    let mut watch = hub.admin().watch(&through_edge(&format!("{MAPS}?watch=true")));

    let printed = hub.roadstead("join edge --agent").ok();
    assert_eq!(watch.next_unless_broken(), None);
    await_log(&agent, "does not accept the credential");
    assert_eq!([&first, &renewed].map(|token| renew(&hub, token).code), [401, 401]);

    fs::write(&file, printed).unwrap();
    await_contact(&hub);
    let mut cluster = hub.admin().get(&format!("{CLUSTERS}/edge")).ok();
    assert_eq!((cluster.label("env"), cluster.at("spec.identity").str()), (Some("far"), "Shared"));

    hub.kubectl("delete cluster edge").ok();
    eventually("the tunnel ends", || agent.stderr().matches("disconnected").count() == 2);
    cluster.set("metadata", value!({"name": "edge"}));
    hub.admin().post(CLUSTERS, &cluster).ok();
    let unrenewed = token_in(&file).split('~').take(3).collect::<Vec<_>>().join("~");
    assert_eq!([token_in(&file), unrenewed].map(|token| renew(&hub, &token).code), [401, 401]);
}

#[test]
fn the_renewed_credential_outlasts_the_first_a_restart_and_a_restore() {
    let (mut hub, edge) = (bare_server(), bare_server());
    let file = join(&hub, "--credential-lifetime 8s");
    let first = token_in(&file);
    fs::write(&file, format!("\u{feff}# mine\n{}", fs::read_to_string(&file).unwrap()).replace('\n', "\r\n")).unwrap();
    let agent = start_agent(&file, &edge);
    let backup = hub.dir.file("backup");
    hub.back_up(&backup, &[]).ok();
    assert!(fs::read(&backup).unwrap().starts_with(b"roadstead backup format=2 "));

    eventually("the first credential expires", || renew(&hub, &first).text().contains("expired"));
    assert!(!agent.stderr().contains("disconnected"), "a renewal must not break the tunnel");
    assert!(fs::read_to_string(&file).unwrap().starts_with("\u{feff}# mine\r\n"));
    await_renewal(&file, &token_in(&file));
    drop(agent);

    hub.restore_in_place(&backup).ok();
    hub.restart();
    let _agent = start_agent(&file, &edge);
    await_contact(&hub);
}

#[test]
fn a_member_changes_between_a_kubeconfig_and_an_agent() {
    let (hub, edge) = (bare_server(), bare_server());
    let directly = format!("join edge --from {}", edge.kubeconfig().display());
    hub.roadstead(&directly).ok();
    let file = join(&hub, "");
    assert_eq!(names(&hub.admin().get("/api/v1/secrets").ok()), "");
    await_reason(&hub, "edge", "Unreachable");
    let agent = start_agent(&file, &edge);
    await_reason(&hub, "edge", "Reachable");

    hub.roadstead(&directly).ok();
    await_log(&agent, "does not accept the credential");
    await_contact(&hub);
}

#[test]
fn an_earlier_state_of_the_cluster_revives_no_credential_and_revokes_none() {
    let hub = crate::harness::Server::start();
    let path = format!("{CLUSTERS}/edge");
    let set_agent = |agent: &Value| hub.admin().patch("merge", &path, &value!({"spec": {"agent": agent}})).ok();
    let joined = |flags| (token_in(&join(&hub, flags)), hub.admin().get(&path).ok().take("spec.agent"));
    let codes = |tokens: [&String; 2]| tokens.map(|token| renew(&hub, token).code);

    let (old, old_agent) = joined("--credential-lifetime 1h");
    let (new, new_agent) = joined("--credential-lifetime 2h");
    hub.roadstead("undo cluster/edge").ok();
    assert_eq!(codes([&old, &new]), [401, 200]);
    assert_eq!(*set_agent(&old_agent).at("spec.agent"), new_agent);
    assert_eq!(codes([&old, &new]), [401, 200]);

    let renewed = renew(&hub, &new).ok()["token"].str().to_owned();
    let mut removal = Value::object();
    removal.make_object().insert("credentialHash", Value::Null);
    set_agent(&removal);
    set_agent(&new_agent);
    assert_eq!(codes([&new, &renewed]), [401, 401]);
}

#[test]
fn a_longer_lifetime_revives_no_credential() {
    let hub = bare_server();
    let token = token_in(&join(&hub, "--credential-lifetime 5s"));
    eventually("it expires", || renew(&hub, &token).code == 401);
    let longer = value!({"spec": {"agent": {"credentialLifetimeSeconds": 3600}}});
    hub.admin().patch("merge", &format!("{CLUSTERS}/edge"), &longer).ok();
    renew(&hub, &token).refused(401, "expired");
}

#[test]
fn a_kubeconfig_revokes_the_credential_once_the_hub_has_used_it() {
    let (hub, edge) = (bare_server(), bare_server());
    let token = token_in(&join(&hub, ""));
    let spec = hub.admin().get(&format!("{CLUSTERS}/edge")).ok().take("spec");
    let set_spec = |spec: &Value| {
        let patch = value!([{"op": "replace", "path": "/spec", "value": spec}]);
        hub.admin().patch("json", &format!("{CLUSTERS}/edge"), &patch).ok()
    };

    set_spec(&value!({"kubeconfigSecret": {"namespace": "default", "name": "absent"}}));
    await_reason(&hub, "edge", "BadKubeconfig");
    set_spec(&spec);
    renew(&hub, &token).ok();

    hub.roadstead(&format!("join edge --from {}", edge.kubeconfig().display())).ok();
    assert!(set_spec(&spec).has("spec.kubeconfigSecret"));
    assert_eq!(renew(&hub, &token).code, 401);
}

#[test]
fn a_new_credential_is_not_ready_by_the_old_ones_tunnel() {
    let (hub, edge) = (bare_server(), bare_server());
    let _agent = start_agent(&join(&hub, ""), &edge);
    hub.roadstead("wait cluster/edge").ok();
    hub.roadstead("join edge --agent").ok();
    assert_eq!(hub.roadstead("wait cluster/edge --timeout 2s").status.code(), Some(3));
}

#[test]
fn a_join_that_could_not_delete_the_stored_credential_changes_nothing() {
    let (hub, edge) = (bare_server(), bare_server());
    hub.roadstead(&format!("join edge --from {}", edge.kubeconfig().display())).ok();
    grant(&hub, "join", rule("roadstead.dev", "clusters", "list,create,patch"));
    for verb in ["get", "delete"] {
        hub.roadstead("join edge --agent --as alice").fails(&format!("cannot {verb}"));
        assert!(hub.admin().get(&format!("{CLUSTERS}/edge")).ok().has("spec.kubeconfigSecret"));
        grant(&hub, verb, rule("", "secrets", verb));
    }
    hub.roadstead("join edge --agent --as alice").ok();
    assert_eq!(names(&hub.admin().get("/api/v1/secrets").ok()), "");
}

//! A policy does only what its author could, as of now.

use super::*;

#[test]
fn each_right_is_needed_and_is_checked_as_the_policy_runs() {
    let fleet = Fleet::start();
    let (alice, path) = (fleet.hub.alice(), format!("{MAPS}/a"));
    let await_refusal = |cluster: &str, part: &str| {
        eventually(part, || fleet.await_phase("maps", cluster, "Failed")["message"].str().contains(part));
    };
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    allow(&fleet.hub, "patch", "propagations/status.roadstead.dev");
    let mut forged = policy("maps", &["v1 ConfigMap"], value!({}));
    forged.set("status.author", value!({"username": "admin", "groups": ["system:masters"]}));
    assert_eq!(*alice.post(POLICIES, &forged).ok().at("status.author.username"), "alice");
    assert_eq!(
        *alice.patch("merge", &format!("{POLICIES}/maps/status"), &forged).ok().at("status.author.username"),
        "alice"
    );
    let refused = fleet.await_reason("maps", "Failed");
    assert!(refused.condition("Ready").unwrap()["message"].str().contains("cannot list resource \"configmaps\""));

    let reader = allow(&fleet.hub, "*", "configmaps");
    fleet.await_reason("maps", "NoClusters");
    allow(&fleet.hub, "*", "clusters/proxy.roadstead.dev");
    await_refusal("eu", "User \"alice\" cannot get resource \"configmaps\"");
    add_namespace(&fleet.eu);
    allow(&fleet.eu, "*", "configmaps");
    fleet.await_phase("maps", "eu", "Ready");
    assert_eq!(on(&fleet.us, &path), Value::Null);

    fleet.admin.delete(&reader).ok();
    fleet.change(&path, map("a", "secret"));
    await_refusal("eu", "cannot list");
    fleet.change(&format!("{POLICIES}/maps"), value!({"metadata": {"labels": {"seen": "yes"}}}));
    assert_eq!(*on(&fleet.eu, &path).at("data.k"), "1");
    assert_eq!(*on(&fleet.hub, &format!("{POLICIES}/maps")).at("status.author.username"), "alice");

    fleet.change(&format!("{POLICIES}/maps"), value!({"spec": {"onConflict": "Adopt"}}));
    fleet.settle(&path);
    assert_eq!(*on(&fleet.us, &path).at("data.k"), "secret");
}

#[test]
fn taking_a_workload_off_the_hub_needs_update_on_it_and_a_member_to_write_to() {
    let fleet = Fleet::start_with(&["--simulated-nodes=1"]);
    let pods = || on(&fleet.hub, "/api/v1/namespaces/shop/pods")["items"].items().len();
    let scale = |replicas: i64| {
        fleet.change(WEB, web(replicas));
        fleet.settle(WEB);
        assert_eq!(pods(), replicas as usize);
    };
    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    fleet.hub.alice().post(POLICIES, &policy("web", &["apps/v1 Deployment"], value!({}))).ok();
    fleet.admin.post(DEPLOYMENTS, &web(1)).ok();
    scale(1);
    let editor = allow(&fleet.hub, "get,list,update", "deployments.apps");
    scale(2);

    fleet.admin.delete(&editor).ok();
    allow(&fleet.hub, "get,list", "deployments.apps");
    allow(&fleet.hub, "*", "clusters/proxy.roadstead.dev");
    scale(3);
    allow(&fleet.hub, "update", "deployments.apps");
    eventually("the hub gives it up", || pods() == 0);
}

#[test]
fn neither_a_status_nor_a_plan_names_what_its_reader_may_not_see() {
    let fleet = Fleet::start();
    let rule = value!({"apiGroups": ["roadstead.dev"], "resources": ["clusters/proxy"], "resourceNames": ["eu"], "verbs": ["*"]});
    fleet.admin.post(&format!("{RBAC}/clusterroles"), &value!({"metadata": {"name": "eu"}, "rules": [rule]})).ok();
    fleet.admin.post(&format!("{RBAC}/clusterrolebindings"), &binding("eu", "eu")).ok();
    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    add_namespace(&fleet.eu);
    [&fleet.hub, &fleet.eu].into_iter().for_each(|server| drop(allow(server, "*", "configmaps")));
    fleet.hub.alice().post(POLICIES, &policy("maps", &["v1 ConfigMap"], value!({}))).ok();
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    eventually("the copy is ready", || fleet.await_phase("maps", "eu", "Ready")["readyObjects"].int() == 1);
    let status = fleet.await_reason("maps", "Failed").take("status");
    assert!(status["clusters"].items().len() == 1 && !status.to_string().contains("us\\\""), "{status}");

    fleet.propagate("secrets", &["v1 Secret"], value!({}));
    fleet.hub.kubectl("-n shop create secret generic merger-plans").ok();
    fleet.settle(&format!("{POLICIES}/secrets"));
    let mut narrowed = policy("secrets", &["v1 Secret"], value!({"clusterSelector": selecting("test")}));
    narrowed.set("apiVersion", "roadstead.dev/v1");
    narrowed.set("kind", "Propagation");
    let plan =
        |user: &str| fleet.hub.roadstead_with_input(&format!("plan -n shop -f - {user}"), &narrowed.to_string()).ok();
    assert!(plan("").contains("merger-plans"));
    let shown = plan("--as=alice --exit-zero");
    assert!(!shown.contains("merger-plans") && !shown.contains("cluster us"), "{shown}");
}

#[test]
fn under_a_shared_identity_the_hub_decides_for_the_member() {
    let fleet = Fleet::start();
    fleet.change(&format!("{CLUSTERS}/eu"), value!({"spec": {"identity": "Shared"}}));
    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    allow(&fleet.hub, "*", "clusters/proxy.roadstead.dev");
    for line in
        ["role reader --verb=get,list,patch --resource=configmaps", "rolebinding reader --role=reader --user=alice"]
    {
        fleet.hub.kubectl(&format!("-n shop create {line}")).ok();
    }
    add_namespace(&fleet.eu);
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    fleet
        .hub
        .alice()
        .post(POLICIES, &policy("maps", &["v1 ConfigMap"], value!({"clusterSelector": selecting("prod")})))
        .ok();
    eventually("it is refused", || {
        fleet.await_phase("maps", "eu", "Failed")["message"].str().contains("cannot create")
    });
    allow(&fleet.hub, "*", "configmaps");
    fleet.settle(&format!("{MAPS}/a"));
}

#[test]
fn a_removal_that_its_author_cannot_make_is_listed_and_passes_to_the_next_policy() {
    let fleet = Fleet::start();
    for resource in ["propagations.roadstead.dev", "clusters/proxy.roadstead.dev", "configmaps"] {
        allow(&fleet.hub, "*", resource);
    }
    add_namespace(&fleet.eu);
    allow(&fleet.eu, "get,create,patch", "configmaps");
    let prod = || value!({"clusterSelector": selecting("prod")});
    fleet.hub.alice().post(POLICIES, &policy("hers", &["v1 ConfigMap"], prod())).ok();
    let path = fleet.spread_map("a");
    fleet.admin.delete(&path).ok();
    fleet.admin.delete(&format!("{POLICIES}/hers")).ok();
    fleet.hub.roadstead("orphans").prints("its removal has yet to succeed");

    fleet.propagate("next", &["v1 ConfigMap"], prod());
    fleet.admin.post(MAPS, &map("a", "2")).ok();
    fleet.settle(&path);
    assert_eq!(*on(&fleet.eu, &path).at("data.k"), "2");
}

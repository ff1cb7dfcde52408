//! A policy does only what its author could, as of now.

use super::*;

/// Lets alice do something on a server, in the namespace `shop` or, with an empty one, anywhere.
fn grant(server: &Endpoint, name: &str, namespace: &str, group: &str, resource: &str) {
    let (admin, rbac) = (server.admin(), "/apis/rbac.authorization.k8s.io/v1");
    let rule = value!({"apiGroups": [group], "resources": [resource], "verbs": ["*"]});
    admin.post(&format!("{rbac}/clusterroles"), &value!({"metadata": {"name": name}, "rules": [rule]})).ok();
    let kind = if namespace.is_empty() { "clusterrolebinding" } else { "-n shop rolebinding" };
    server.kubectl(&format!("create {kind} {name} --clusterrole={name} --user=alice")).ok();
}

#[test]
fn each_right_is_needed_and_is_checked_as_the_policy_runs() {
    let fleet = Fleet::start();
    let (alice, path) = (fleet.hub.alice(), format!("{MAPS}/a"));
    let await_refusal = |cluster: &str, part: &str| {
        eventually(part, || fleet.await_phase("maps", cluster, "Failed")["message"].str().contains(part));
    };
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    grant(&fleet.hub, "policies", "shop", "roadstead.dev", "*");
    let mut forged = policy("maps", &["v1 ConfigMap"], value!({}));
    forged.set("status.author", value!({"username": "admin", "groups": ["system:masters"]}));
    assert_eq!(*alice.post(POLICIES, &forged).ok().at("status.author.username"), "alice");
    assert_eq!(
        *alice.patch("merge", &format!("{POLICIES}/maps/status"), &forged).ok().at("status.author.username"),
        "alice"
    );
    await_refusal("eu", "cannot list resource \"configmaps\"");

    grant(&fleet.hub, "maps", "shop", "", "configmaps");
    await_refusal("eu", "clusters/proxy");
    grant(&fleet.hub, "members", "", "roadstead.dev", "clusters/proxy");
    await_refusal("eu", "User \"alice\" cannot get resource \"configmaps\"");
    add_namespace(&fleet.eu);
    grant(&fleet.eu, "maps", "shop", "", "configmaps");
    fleet.await_phase("maps", "eu", "Ready");
    assert_eq!(on(&fleet.us, &path), Value::Null);

    fleet.hub.kubectl("-n shop delete rolebinding maps").ok();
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
fn a_policy_whose_author_may_not_read_a_workload_does_not_stop_it() {
    let fleet = Fleet::start_with(&["--simulated-nodes=1"]);
    grant(&fleet.hub, "policies", "shop", "roadstead.dev", "*");
    fleet.hub.alice().post(POLICIES, &policy("web", &["apps/v1 Deployment"], value!({}))).ok();
    fleet.admin.post(DEPLOYMENTS, &web(1)).ok();
    fleet.settle(WEB);
    grant(&fleet.hub, "workloads", "shop", "apps", "deployments");
    eventually("the hub gives it up", || on(&fleet.hub, "/api/v1/namespaces/shop/pods")["items"].is_zero());
}

#[test]
fn under_a_shared_identity_the_hub_decides_for_the_member() {
    let fleet = Fleet::start();
    fleet.change(&format!("{CLUSTERS}/eu"), value!({"spec": {"identity": "Shared"}}));
    grant(&fleet.hub, "policies", "shop", "roadstead.dev", "*");
    grant(&fleet.hub, "members", "", "roadstead.dev", "clusters/proxy");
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
    grant(&fleet.hub, "maps", "shop", "", "configmaps");
    fleet.settle(&format!("{MAPS}/a"));
}

//! `includeDependencies`: what workloads name travels with them.

use super::*;

const SECRETS: &str = "/api/v1/namespaces/shop/secrets";
const ACCOUNTS: &str = "/api/v1/namespaces/shop/serviceaccounts";

/// A Deployment whose pods mount a ConfigMap.
fn mounting(name: &str, map: &str) -> Value {
    let mut workload = web(1);
    workload.set("metadata.name", name);
    workload.set("spec.template.spec.volumes", value!([{"name": "settings", "configMap": {"name": map}}]));
    workload
}

fn including(env: &str) -> Value {
    value!({"includeDependencies": true, "clusterSelector": selecting(env)})
}

#[test]
fn dependencies_come_with_a_workload_and_go_once_it_has_rolled_out_without_them() {
    let fleet = Fleet::start();
    let [first, second, unused] = ["first", "second", "unused"].map(|name| {
        fleet.admin.post(MAPS, &map(name, "1")).ok();
        format!("{MAPS}/{name}")
    });
    fleet.hub.kubectl("-n shop create serviceaccount runner").ok();
    let mut workload = mounting("web", "first");
    workload.set("spec.template.spec.serviceAccountName", "runner");
    workload.set("spec.template.spec.imagePullSecrets", value!([{"name": "late"}]));
    fleet.admin.post(DEPLOYMENTS, &workload).ok();
    fleet.propagate("web", &["apps/v1 Deployment"], including("prod"));
    fleet.settle(&format!("{POLICIES}/web"));
    assert_eq!([&first, &format!("{ACCOUNTS}/runner"), &unused].map(|it| fleet.have(it)[0]), [true, true, false]);

    fleet.hub.kubectl("-n shop create secret generic late").ok();
    eventually("a late one follows", || fleet.have(&format!("{SECRETS}/late")) == [true, false]);

    let mut stuck = mounting("web", "second");
    stuck.set("spec.template.metadata.annotations", value!({"roadstead.dev/simulate": "crash"}));
    fleet.change(WEB, stuck);
    fleet.settle(&second);
    fleet.catch_up();
    assert_eq!(fleet.have(&first), [true, false], "the old pods still mount it");
    fleet.change(WEB, value!({"spec": {"template": {"metadata": {"annotations": null}}}}));
    eventually("the old one goes", || fleet.have(&first) == [false, false]);

    fleet.admin.delete(WEB).ok();
    eventually("the rest go with the workload", || fleet.have(&second) == [false, false]);
}

#[test]
fn a_typo_that_drops_a_workload_takes_none_of_its_dependencies() {
    let fleet = Fleet::start();
    fleet.admin.post(MAPS, &map("settings", "1")).ok();
    fleet.admin.post(DEPLOYMENTS, &mounting("web", "settings")).ok();
    fleet.propagate("web", &["apps/v1 Deployment web"], including("prod"));
    fleet.settle(&format!("{POLICIES}/web"));

    fleet.change(&format!("{POLICIES}/web"), policy("web", &["apps/v1 Deployment wbe"], value!({})));
    fleet.await_reason("web", "Held");
    fleet.catch_up();
    assert_eq!(fleet.have(&format!("{MAPS}/settings")), [true, false]);
    fleet.hub.roadstead("approve propagation/web -n shop").ok();
    eventually("it follows its workload", || fleet.have(&format!("{MAPS}/settings")) == [false, false]);
}

#[test]
fn an_edit_that_drops_what_a_staying_workload_uses_is_held() {
    let fleet = Fleet::start();
    let (policy, settings) = (format!("{POLICIES}/web"), format!("{MAPS}/settings"));
    fleet.admin.post(MAPS, &map("settings", "1")).ok();
    fleet.admin.post(DEPLOYMENTS, &mounting("web", "settings")).ok();
    fleet.propagate("web", &["apps/v1 Deployment web"], including("prod"));
    fleet.settle(&policy);

    let edit = fleet.admin.patch("merge", &policy, &value!({"spec": {"includeDependencies": false}}));
    assert!(edit.header("warning").contains("they are held"));
    fleet.await_reason("web", "Held");
    fleet.catch_up();
    assert_eq!(fleet.have(&settings), [true, false]);
    fleet.hub.roadstead("approve propagation/web -n shop").ok();
    eventually("it goes once that is approved", || fleet.have(&settings) == [false, false]);
}

#[test]
fn a_shared_dependency_reaches_the_clusters_of_both_policies_with_the_overrides_of_each() {
    let fleet = Fleet::start();
    let path = format!("{MAPS}/settings");
    fleet.admin.post(MAPS, &map("settings", "1")).ok();
    for (name, env) in [("a", "prod"), ("b", "test")] {
        fleet.admin.post(DEPLOYMENTS, &mounting(name, "settings")).ok();
        let mut spec = including(env);
        spec.set("overrides", value!([{"kind": "ConfigMap", "strategicMergePatch": {"data": {"by": name}}}]));
        fleet.propagate(name, &[&format!("apps/v1 Deployment {name}")], spec);
    }
    for name in ["a", "b"] {
        fleet.settle(&format!("{POLICIES}/{name}"));
    }
    let keepers = || [&fleet.eu, &fleet.us].map(|member| on(member, &path).at("data.by").str().to_owned());
    assert_eq!(keepers(), ["a", "b"]);

    let uid = on(&fleet.eu, &path).uid().to_owned();
    fleet.change(&format!("{POLICIES}/b"), value!({"spec": {"clusterSelector": {"matchLabels": null}}}));
    fleet.settle(&format!("{POLICIES}/b"));
    fleet.admin.delete(&format!("{DEPLOYMENTS}/a")).ok();
    eventually("the other policy takes over", || keepers() == ["b", "b"]);
    assert_eq!(on(&fleet.eu, &path).uid(), uid);

    fleet.admin.delete(&path).ok();
    eventually("its deletion reaches both", || fleet.have(&path) == [false, false]);
}

#[test]
fn a_dependency_needs_its_authors_right_and_is_never_a_kubeconfig() {
    let fleet = Fleet::start();
    for resource in ["propagations.roadstead.dev", "clusters/proxy.roadstead.dev", "deployments.apps"] {
        allow(&fleet.hub, "*", resource);
    }
    add_namespace(&fleet.eu);
    allow(&fleet.eu, "*", "*.*");
    fleet.hub.kubectl("-n shop create secret generic password --from-literal=k=1").ok();
    fleet.hub.kubectl("-n shop create secret generic member --from-literal=kubeconfig=1").ok();
    let spec = value!({"kubeconfigSecret": {"namespace": "shop", "name": "member"}});
    fleet.admin.post(CLUSTERS, &value!({"metadata": {"name": "third"}, "spec": spec})).ok();
    let mut workload = web(1);
    workload.set("spec.template.spec.imagePullSecrets", value!([{"name": "password"}, {"name": "member"}]));
    fleet.admin.post(DEPLOYMENTS, &workload).ok();
    let have = || ["password", "member"].map(|name| fleet.have(&format!("{SECRETS}/{name}"))[0]);

    fleet.hub.alice().post(POLICIES, &policy("web", &["apps/v1 Deployment"], including("prod"))).ok();
    let refused = fleet.await_reason("web", "Failed");
    assert!(refused.condition("Ready").unwrap()["message"].str().contains("cannot get resource \"secrets\""));
    fleet.settle(WEB);
    assert_eq!(have(), [false, false]);

    let reader = allow(&fleet.hub, "get", "secrets");
    fleet.await_reason("web", "Ready");
    assert_eq!(have(), [true, false]);

    fleet.admin.delete(&reader).ok();
    fleet.await_reason("web", "Failed");
    fleet.change(WEB, value!({"spec": {"replicas": 2}}));
    fleet.settle(WEB);
    assert_eq!(have(), [true, false], "a lost right removes nothing");
}

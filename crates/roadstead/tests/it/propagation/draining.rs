//! `placement` with real members and rights, `drain cluster/NAME`, and what a namespace's admin sees.

use super::*;

pub(super) fn database() -> Value {
    let mut database = web(1);
    database.set("kind", "StatefulSet");
    database.set("metadata.name", "db");
    database.set("spec.selector.matchLabels.app", "db");
    database.set("spec.template.metadata.labels.app", "db");
    database.push("spec.volumeClaimTemplates", claim("data"));
    database
}

#[test]
fn a_drain_moves_what_can_move_names_the_rest_and_can_be_ended() {
    let fleet = Fleet::start();
    let sets = "/apis/apps/v1/namespaces/shop/statefulsets";
    fleet.hub.roadstead("cordon cluster/us").prints("cluster/us cordoned");
    fleet.admin.post(sets, &database()).ok();
    fleet.propagate("db", &["apps/v1 StatefulSet"], value!({"placement": {"count": 1}}));
    fleet.propagate("one", &["v1 ConfigMap a"], value!({"placement": {"count": 1}}));
    let single = fleet.spread_map("a");
    fleet.await_phase("db", "eu", "Ready");
    fleet.hub.roadstead("uncordon cluster/us").prints("cluster/us uncordoned");
    fleet.propagate("all", &["v1 ConfigMap b"], value!({}));
    let everywhere = fleet.spread_map("b");
    fleet.propagate("web", &["apps/v1 Deployment"], value!({"replicas": {"mode": "Divide"}}));
    fleet.admin.post(DEPLOYMENTS, &web(4)).ok();
    fleet.settle(WEB);

    let plan = fleet.hub.roadstead("drain cluster/eu --dry-run");
    for part in ["# create us/configmap/shop/a", "# delete eu/deployment/shop/web", "statefulsets.apps/db has a claim"]
    {
        assert!(plan.stdout.contains(part), "{plan:#?}");
    }
    plan.fails("would not move everything");
    fleet.hub.roadstead("drain cluster/eu cluster/typo").fails("not found");
    fleet.hub.roadstead("drain cluster/eu --force").fails("moveClaims");
    assert!(!on(&fleet.hub, &format!("{CLUSTERS}/eu")).has("spec.unschedulable"));

    let drain = fleet.hub.roadstead("drain cluster/eu");
    for part in ["propagation/one in shop moved from eu to us", "propagation/all in shop stays on eu"] {
        assert!(drain.stdout.contains(part), "{}", drain.stdout);
    }
    drain.fails("propagation/db in shop cannot move from eu: statefulsets.apps/db has a claim");
    assert_eq!([&single, WEB].map(|path| fleet.have(path)), [[false, true]; 2]);
    assert_eq!((fleet.have(&everywhere), fleet.have(&format!("{sets}/db"))), ([true, true], [true, false]));
    assert_eq!(on(&fleet.us, WEB).at("status.readyReplicas").int(), 4);

    fleet.change(&format!("{POLICIES}/db"), value!({"spec": {"failover": {"moveClaims": true}}}));
    fleet.hub.roadstead("drain cluster/eu --dry-run").ok();
    fleet.hub.roadstead("drain cluster/eu").prints("cluster/eu drained");
    fleet.hub.roadstead("uncordon cluster/eu").ok();
    fleet.await_replicas([Some(2), Some(2)]);
    assert_eq!(fleet.have(&single), [false, true]);
}

#[test]
fn a_cluster_that_the_author_may_not_reach_is_no_candidate_and_is_not_named() {
    let fleet = Fleet::start();
    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    allow(&fleet.hub, "*", "configmaps");
    let rule = value!({"apiGroups": ["roadstead.dev"], "resources": ["clusters/proxy"], "verbs": ["*"], "resourceNames": ["us"]});
    fleet.admin.post(&format!("{RBAC}/clusterroles"), &value!({"metadata": {"name": "us"}, "rules": [rule]})).ok();
    fleet.admin.post(&format!("{RBAC}/clusterrolebindings"), &binding("us", "us")).ok();
    add_namespace(&fleet.us);
    allow(&fleet.us, "*", "configmaps");
    fleet.hub.alice().post(POLICIES, &policy("maps", &["v1 ConfigMap"], value!({"placement": {"count": 2}}))).ok();
    assert_eq!(fleet.have(&fleet.spread_map("a")), [false, true]);

    fleet.hub.roadstead("drain cluster/us").fails("no other cluster can take it");
    let policy = on(&fleet.hub, &format!("{POLICIES}/maps"));
    assert!(!policy["status"].to_string().contains("eu"), "{policy}");

    fleet.hub.roadstead("uncordon cluster/us").ok();
    fleet.admin.delete(&format!("{RBAC}/clusterrolebindings/us")).ok();
    await_placed(&fleet, "maps", "Forbidden");
}

#[track_caller]
pub(super) fn await_placed(fleet: &Fleet, policy: &str, reason: &str) {
    eventually(&format!("Placed has the reason {reason}"), || {
        on(&fleet.hub, &format!("{POLICIES}/{policy}")).condition("Placed").is_some_and(|it| it["reason"] == reason)
    });
}

#[test]
fn a_cluster_that_an_override_fails_for_is_no_spare_and_is_chosen_last() {
    let fleet = Fleet::start();
    let label = |words: &str| fleet.hub.kubectl(&format!("label clusters.roadstead.dev {words}")).ok();
    label("eu tier=gold");
    let patch = value!([{"op": "add", "path": "/data/tier", "expression": "cluster.metadata.labels.tier"}]);
    for name in ["a", "b", "c", "d", "e"] {
        let spec = value!({"placement": {"count": 1}, "overrides": [{"patch": &patch}]});
        fleet.propagate(name, &[&format!("v1 ConfigMap {name}")], spec);
        assert_eq!(fleet.have(&fleet.spread_map(name)), [true, false]);
    }
    fleet.hub.roadstead("drain cluster/eu").fails("have what its overrides read");
    label("us tier=gold");
    fleet.hub.roadstead("drain cluster/eu").prints("cluster/eu drained");

    label("us tier-");
    await_placed(&fleet, "a", "CopyNotMade");
}

#[test]
fn the_admin_of_a_namespace_reads_its_policies_and_changes_none() {
    let (hub, path) = (Server::start(), format!("{POLICIES}/maps"));
    let (admin, alice) = (hub.admin(), hub.alice());
    add_namespace(&hub);
    admin.post(POLICIES, &policy("maps", &["v1 ConfigMap"], value!({}))).ok();
    let bindings = format!("{RBAC}/namespaces/shop/rolebindings");
    admin.post(&bindings, &binding("edit", "edit")).ok();
    alice.get(&path).refused(403, "cannot get");

    admin.post(&bindings, &binding("admin", "admin")).ok();
    eventually("she sees why it is stuck", || {
        alice.get(&path).ok().condition("Ready").is_some_and(|ready| ready["reason"] == "NoClusters")
    });
    assert_eq!(alice.get(POLICIES).ok()["items"].items().len(), 1);
    alice.get(&POLICIES.replace("shop", "default")).refused(403, "cannot list");
    alice.get(CLUSTER_POLICIES).refused(403, "cannot list");
    alice.patch("merge", &path, &value!({"spec": {"paused": true}})).refused(403, "cannot patch");
    assert!(!on(&hub, &format!("{RBAC}/clusterroles/admin")).to_string().contains("roadstead.dev"));
}

#[test]
fn mistakes_in_a_placement_are_refused_or_warned_of() {
    let hub = Server::start();
    add_namespace(&hub);
    let post = |spec| hub.admin().post(&format!("{POLICIES}?dryRun=All"), &policy("maps", &["v1 ConfigMap"], spec));
    post(value!({"placement": {"count": 0}})).refused(422, "spec.placement.count");
    post(value!({"placement": {"count": 1, "spreadBy": "a b"}})).refused(422, "spec.placement.spreadBy");
    post(value!({"failover": {"afterSeconds": -1}})).refused(422, "spec.failover.afterSeconds");
    assert_eq!(post(value!({"failover": {}})).ok().at("spec.failover.afterSeconds").int(), 300);

    let manifest = "{apiVersion: roadstead.dev/v1, kind: Cluster, metadata: {name: eu}, \
                    spec: {kubeconfigSecret: {namespace: shop, name: eu}, drain: true}}";
    hub.kubectl_with_input("create -f -", &format!("---\n{manifest}")).fails("needs spec.unschedulable");
}

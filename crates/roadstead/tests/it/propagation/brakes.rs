//! Held removals, and pausing.

use super::*;

const POLICY: &str = "/apis/roadstead.dev/v1/namespaces/shop/propagations/maps";

fn select(fleet: &Fleet, clusters: Value) -> Reply {
    let patch = value!([{"op": "add", "path": "/spec/clusterSelector", "value": clusters}]);
    fleet.admin.patch("json", POLICY, &patch)
}

#[test]
fn a_typo_in_a_selector_removes_nothing_until_it_is_approved() {
    let mut fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    let copy = on(&fleet.eu, &path);
    fleet.hub.roadstead("approve propagation/maps -n shop").fails("holds no removal back");

    let reply = select(&fleet, selecting("prdo"));
    assert!(reply.header("warning").contains("roadstead approve propagation/maps -n shop"), "{reply:?}");
    assert_eq!(fleet.await_reason("maps", "Held").at("status.held.copies").int(), 2);
    fleet.hub.restart();
    fleet.catch_up();
    fleet.await_phase("maps", "eu", "Held");
    select(&fleet, value!({})).ok();
    assert!(!fleet.await_reason("maps", "Ready").has("status.held"));
    assert_eq!(on(&fleet.eu, &path), copy);

    select(&fleet, selecting("none")).ok();
    fleet.hub.roadstead("approve propagation/maps -n shop").prints("it gives up 2 copies, and keeps 0");
    eventually("the copies are gone", || fleet.have(&path) == [false, false]);

    // An approval is good for one removal.
    select(&fleet, value!({})).ok();
    fleet.await_reason("maps", "Ready");
    select(&fleet, selecting("none")).ok();
    fleet.await_reason("maps", "Held");
    assert_eq!(fleet.have(&path), [true, true]);
}

#[test]
fn one_command_that_relabels_every_cluster_is_one_edit() {
    let fleet = Fleet::start();
    fleet.relabel("us", "prod");
    fleet.propagate("maps", &["v1 ConfigMap"], value!({"clusterSelector": selecting("prod")}));
    let path = fleet.spread_map("a");
    let relabelling = fleet.hub.kubectl("label clusters --all --overwrite env=prdo");
    assert!(relabelling.stderr.contains("they are held"), "{relabelling:?}");
    assert_eq!(fleet.await_reason("maps", "Held").at("status.held.copies").int(), 2);
    assert_eq!(fleet.have(&path), [true, true]);
}

#[test]
fn losing_more_than_half_of_ten_copies_is_held_and_losing_half_is_not() {
    let fleet = Fleet::start();
    let rules = ["a", "b", "c", "d", "e", "f"].map(|name| format!("v1 ConfigMap {name}"));
    let keeping =
        |count: usize| policy("maps", &rules[..count].iter().map(String::as_str).collect::<Vec<_>>(), value!({}));
    fleet.admin.post(POLICIES, &keeping(6)).ok();
    let paths = ["a", "b", "c", "d", "e", "f"].map(|name| fleet.spread_map(name));

    fleet.change(POLICY, keeping(2));
    assert_eq!(fleet.await_reason("maps", "Held").at("status.held.remaining").int(), 4);
    assert!(paths.iter().all(|path| fleet.have(path) == [true, true]));
    fleet.change(POLICY, keeping(3));
    fleet.await_reason("maps", "Ready");
    assert_eq!(
        paths.map(|path| fleet.have(&path)),
        [[true; 2], [true; 2], [true; 2], [false; 2], [false; 2], [false; 2]]
    );
}

#[test]
fn clusters_are_selected_by_name_in_every_selector() {
    let fleet = Fleet::start();
    let named = |names: &[&str]| value!({"matchExpressions": [{"key": "roadstead.dev/cluster", "operator": "In", "values": names.to_vec()}]});
    let patch = value!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:us"}]);
    let spec = value!({
        "clusterSelector": named(&["eu", "us"]),
        "replicas": {"mode": "Divide", "weights": [{"clusterSelector": named(&["eu"]), "weight": 3}]},
        "overrides": [{"clusterSelector": named(&["us"]), "patch": patch}],
    });
    fleet.propagate("web", &["apps/v1 Deployment web"], spec);
    fleet.admin.post(DEPLOYMENTS, &web(4)).ok();
    fleet.await_replicas([Some(3), Some(1)]);
    assert_eq!([image(&on(&fleet.eu, WEB)), image(&on(&fleet.us, WEB))], ["app:1", "app:us"]);
}

#[test]
fn what_is_paused_is_not_written_to_and_catches_up_when_resumed() {
    for (target, us_is_paused) in [("propagation/maps -n shop", true), ("cluster/eu", false), ("--all", true)] {
        let fleet = Fleet::start();
        fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
        let [changed, deleted] = ["a", "b"].map(|name| fleet.spread_map(name));
        fleet.hub.roadstead(&format!("pause {target}")).prints("paused");
        fleet.admin.delete(&deleted).ok();
        fleet.change(&changed, map("a", "2"));
        fleet.await_phase("maps", "eu", "Paused");
        fleet.await_phase("maps", "us", if us_is_paused { "Paused" } else { "Ready" });
        fleet.wait(&changed, 1).refused(504, "paused");
        assert_eq!(*on(&fleet.eu, &changed).at("data.k"), "1");
        assert_eq!(fleet.have(&deleted), [true, us_is_paused]);

        fleet.hub.roadstead(&format!("resume {target} --yes")).prints("resumed");
        fleet.await_reason("maps", "Ready");
        assert_eq!(*on(&fleet.eu, &changed).at("data.k"), "2");
        eventually("the copies are gone", || fleet.have(&deleted) == [false, false]);
    }
}

#[test]
fn pausing_and_approving_need_update_and_leave_the_author_as_it_is() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    select(&fleet, selecting("none")).ok();
    let commands = ["pause", "approve", "resume"].map(|verb| format!("{verb} propagation/maps -n shop --as=alice"));

    allow(&fleet.hub, "get", "propagations.roadstead.dev");
    commands[..2].iter().for_each(|line| fleet.hub.roadstead(line).fails("cannot update resource"));
    allow(&fleet.hub, "update", "propagations.roadstead.dev");
    commands.iter().for_each(|line| drop(fleet.hub.roadstead(line).ok()));
    eventually("the copies are gone", || fleet.have(&path) == [false, false]);
    assert_eq!(*on(&fleet.hub, POLICY).at("status.author.username"), "admin");
}

#[test]
fn a_typo_in_one_entry_is_held_although_others_remain() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["apps/v1 Deployment web", "v1 ConfigMap"], value!({}));
    fleet.admin.post(DEPLOYMENTS, &web(1)).ok();
    fleet.spread_map("a");
    fleet.settle(WEB);
    let misnamed = policy("maps", &["apps/v1 Deployment wbe", "v1 ConfigMap"], value!({}));
    let mut mislabelled = policy("maps", &["apps/v1 Deployment", "v1 ConfigMap"], value!({}));
    mislabelled.each_mut("spec.resources")[0].set("labelSelector.matchLabels.app", "wbe");
    assert!(fleet.admin.patch("merge", POLICY, &misnamed).header("warning").contains("they are held"));
    fleet.await_reason("maps", "Held");
    fleet.change(POLICY, mislabelled);
    fleet.await_reason("maps", "Held");
    assert_eq!(fleet.have(WEB), [true, true]);
    fleet.hub.roadstead("approve propagation/maps -n shop").ok();
    eventually("the copies are gone", || fleet.have(WEB) == [false, false]);

    let patch = value!([{"op": "add", "path": "/data/k", "value": "2"}]);
    let reply =
        fleet.admin.patch("merge", POLICY, &value!({"spec": {"overrides": [{"kind": "configmap", "patch": patch}]}}));
    assert!(reply.header("warning").contains("spec.overrides[0] changes nothing"), "{reply:?}");
}

#[test]
fn the_removals_that_a_paused_policy_holds_up_end_with_it_or_its_namespace() {
    for deletion in ["-n shop delete propagation maps", "delete namespace shop"] {
        let fleet = Fleet::start();
        fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
        let path = fleet.spread_map("a");
        fleet.hub.roadstead("pause propagation/maps -n shop").ok();
        fleet.admin.delete(&path).ok();
        fleet.hub.kubectl(deletion).ok();
        fleet.catch_up();
        assert_eq!(fleet.have(&path), [true, true]);
        assert_eq!(fleet.hub.roadstead("orphans").ok().matches("its policy was deleted").count(), 2);
    }
}

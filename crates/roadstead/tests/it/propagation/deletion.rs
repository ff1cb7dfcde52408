//! Only our own copies are removed, only when that is meant, and then whatever happens.

use std::collections::BTreeMap;

use super::*;
use crate::harness::Etcd;

/// The contents of a server's ConfigMaps, by name.
fn maps(server: &Endpoint) -> BTreeMap<String, Value> {
    let list = on(server, MAPS);
    list["items"]
        .items()
        .iter()
        .filter(|it| it.has("data.k"))
        .map(|it| (it.name().into(), it["data"].clone()))
        .collect()
}

#[test]
fn copies_stay_when_their_policy_or_the_hubs_namespace_goes() {
    let fleet = Fleet::start();
    fleet.admin.post(CLUSTER_POLICIES, &policy("spaces", &["v1 Namespace shop"], value!({}))).ok();
    fleet.propagate("a", &["v1 ConfigMap a"], value!({}));
    fleet.propagate("b", &["v1 ConfigMap b"], value!({}));
    let [a, _] = ["a", "b"].map(|name| fleet.spread_map(name));
    fleet.admin.delete(&format!("{POLICIES}/a")).ok();
    fleet.admin.delete(&a).ok();
    fleet.hub.kubectl("delete namespace shop").ok();

    // With a new policy over the same kind, the hub has looked at every copy again by the time that this has settled.
    add_namespace(&fleet.hub);
    fleet.propagate("b", &["v1 ConfigMap"], value!({}));
    fleet.spread_map("c");
    fleet.settle(&format!("{POLICIES}/b"));
    assert_eq!(maps(&fleet.eu).into_keys().collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[test]
fn a_deletion_outlasts_its_policy_a_crash_and_the_members_absence() {
    let mut fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let [doomed, spared] = ["doomed", "spared"].map(|name| fleet.spread_map(name));
    let mut clone = on(&fleet.us, &doomed);
    clone.set("metadata.name", "clone");
    clone.take("metadata.resourceVersion");
    fleet.us.admin().post(MAPS, &clone).ok();
    fleet.us.kill();
    for path in [&doomed, &format!("{POLICIES}/maps"), &spared] {
        fleet.admin.delete(path).ok();
    }
    fleet.hub.restart();
    fleet.us.restart();
    eventually("the copies are gone", || on(&fleet.eu, &doomed).is_null() && on(&fleet.us, &doomed).is_null());
    assert_eq!(maps(&fleet.us).into_keys().collect::<Vec<_>>(), ["clone", "spared"]);
}

#[test]
fn what_a_policy_drops_is_removed_unless_one_of_its_rules_cannot_be_followed() {
    let mut fleet = Fleet::start();
    let path = format!("{POLICIES}/all");
    fleet.propagate("all", &["v1 ConfigMap", "v1 Secret"], value!({}));
    let copy = fleet.spread_map("a");
    fleet.change(&path, policy("all", &["v1 ConfigMapp", "v1 Secret"], value!({})));
    fleet.await_phase("all", "eu", "Failed");
    fleet.hub.kubectl("-n shop create secret generic later").ok();
    fleet.settle("/api/v1/namespaces/shop/secrets/later");
    assert!(on(&fleet.eu, &copy).is_set());

    fleet.us.kill();
    fleet.change(&path, policy("all", &["v1 Secret"], value!({})));
    fleet.hub.restart();
    fleet.us.restart();
    eventually("the copies are gone", || fleet.have(&copy) == [false, false]);
}

#[test]
fn a_source_that_is_replaced_has_its_copies_replaced() {
    let mut fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    fleet.change(&path, value!({"immutable": true}));
    fleet.settle(&path);
    fleet.us.kill();
    fleet.admin.delete(&path).ok();
    fleet.admin.post(MAPS, &map("a", "2")).ok();
    fleet.us.restart();
    fleet.settle(&path);
    assert_eq!(*on(&fleet.us, &path).at("data.k"), "2");
}

#[test]
fn crashes_amid_changes_neither_leak_a_copy_nor_delete_a_wrong_one() {
    let (mut fleet, mut random) = (Fleet::start(), fastrand::Rng::with_seed(7));
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let steady = fleet.spread_map("steady");
    let before = on(&fleet.eu, &steady);
    fleet.eu.admin().post(MAPS, &value!({"metadata": {"name": "own"}})).ok();
    for round in 0..8 {
        let admin = fleet.hub.admin();
        for _ in 0..random.usize(5..30) {
            let name = format!("m{}", random.u8(..12));
            match random.bool() {
                true => drop(
                    admin
                        .patch("apply", &format!("{MAPS}/{name}?fieldManager=me"), &map(&name, &round.to_string()))
                        .ok(),
                ),
                false => drop(admin.delete(&format!("{MAPS}/{name}"))),
            }
        }
        fleet.hub.restart();
    }
    let sources = maps(&fleet.hub);
    eventually("the members have exactly the sources", || maps(&fleet.eu) == sources && maps(&fleet.us) == sources);
    assert_eq!(on(&fleet.eu, &steady), before);
    assert!(on(&fleet.eu, &format!("{MAPS}/own")).is_set());
}

#[test]
fn a_replica_that_does_not_lead_waits_for_copies_and_orders_their_removal() {
    let (etcd, member) = (Etcd::start(1), Server::start());
    let (mut leader, follower) = (etcd.replica(0, &[]), etcd.replica(0, &["--controllers=none"]));
    let (admin, path) = (follower.admin(), format!("{MAPS}/a"));
    follower.join("eu", &member, value!({}));
    add_namespace(&follower);
    admin.post(POLICIES, &policy("maps", &["v1 ConfigMap"], value!({}))).ok();
    admin.post(MAPS, &map("a", "1")).ok();
    admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=50")).ok();
    assert!(on(&member, &path).is_set());

    leader.stop("TERM").ok();
    admin.delete(&path).ok();
    admin.delete(&format!("{POLICIES}/maps")).ok();
    let _successor = etcd.replica(0, &[]);
    eventually("the copy is gone", || on(&member, &path).is_null());
}

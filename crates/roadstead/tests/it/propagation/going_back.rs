//! A hub that has gone back in time pauses itself.

use super::*;
use crate::harness::{Etcd, copy_store};

fn await_pause(hub: &Endpoint, policy: &str) {
    eventually("the policy says that the hub is paused", || {
        on(hub, &format!("{POLICIES}/{policy}")).condition("Paused").is_some_and(|it| it["reason"] == "HubWentBack")
    });
}

#[test]
fn a_restored_hub_changes_nothing_until_it_is_resumed_and_then_removes_nothing() {
    let mut fleet = Fleet::start();
    let backup = fleet.hub.dir.file("backup");
    fleet.propagate("all", &["v1 ConfigMap", "v1 PersistentVolumeClaim"], value!({}));
    let path = fleet.spread_map("a");
    fleet.hub.back_up(&backup, &[]).ok();
    fleet.change(&path, map("a", "2"));
    fleet.admin.post(CLAIMS, &claim("data")).ok();
    let newer = [fleet.spread_map("b"), format!("{CLAIMS}/data")];
    fleet.settle(&format!("{POLICIES}/all"));

    fleet.hub.restore_in_place(&backup).prints("roadstead resume --all");
    fleet.hub.restart();
    assert!(fleet.hub.process().stderr().contains("restored from a backup"));
    fleet.hub.restart();
    await_pause(&fleet.hub, "all");
    fleet.await_phase("all", "eu", "Paused");

    let declined = fleet.hub.roadstead_with_input("resume --all", "n\n");
    assert!(declined.stdout.contains("-  k: \"2\"\n+  k: \"1\"\n") && !declined.status.success(), "{declined:#?}");
    assert_eq!(*on(&fleet.eu, &path).at("data.k"), "2");
    fleet.hub.roadstead_with_input("resume --all", "y\n").ok();
    assert!(fleet.await_reason("all", "Ready").condition("Paused").is_none());
    assert_eq!(*on(&fleet.eu, &path).at("data.k"), "1");

    fleet.hub.restart();
    fleet.catch_up();
    assert_eq!(newer.map(|path| fleet.have(&path)), [[true; 2]; 2]);
    let orphans = fleet.hub.roadstead("orphans -n shop").ok();
    assert_eq!([orphans.matches("configmap/b").count(), orphans.matches("/data").count()], [2, 2], "{orphans}");
}

#[test]
fn a_copy_of_the_directory_does_not_fight_the_live_hub() {
    let (mut fleet, mut twin) = (Fleet::start(), Server::stopped());
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    fleet.hub.kill();
    copy_store(&fleet.hub.data_dir(), &twin.data_dir());
    fleet.hub.restart();
    fleet.change(&path, map("a", "2"));
    fleet.settle(&path);
    let copy = on(&fleet.eu, &path);

    twin.restart();
    await_pause(&twin, "maps");
    assert!(twin.process().stderr().contains("newer than the hub's own state"));
    assert_eq!(on(&fleet.eu, &path), copy);
    fleet.change(&path, map("a", "3"));
    fleet.settle(&path);
    assert!(fleet.await_reason("maps", "Ready").condition("Paused").is_none());
}

#[test]
fn a_new_leader_does_not_take_its_predecessors_copies_for_newer() {
    let (etcd, member) = (Etcd::start(1), Server::start());
    let (mut first, path) = (etcd.replica(0, &[]), format!("{MAPS}/a"));
    first.join("eu", &member, value!({}));
    add_namespace(&first);
    first.admin().post(POLICIES, &policy("maps", &["v1 ConfigMap"], value!({}))).ok();
    first.admin().post(MAPS, &map("a", "1")).ok();
    eventually("the copy is there", || on(&member, &path).is_set());
    first.stop("TERM").ok();

    let second = etcd.replica(0, &[]);
    second.admin().patch("merge", &path, &map("a", "2")).ok();
    eventually("the copy follows", || *on(&member, &path).at("data.k") == "2");
}

#[test]
fn whoever_can_patch_a_copy_cannot_pause_the_hub() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    let forged = value!({"roadstead.dev/written": "future.999999.4102444800000000.forged"});
    fleet.eu.admin().patch("merge", &path, &value!({"metadata": {"annotations": forged}, "data": {"k": "drift"}})).ok();
    eventually("the drift is undone", || *on(&fleet.eu, &path).at("data.k") == "1");
}

#[test]
fn a_restored_source_does_not_take_the_copies_of_its_successor_with_it() {
    let mut fleet = Fleet::start();
    let (backup, path) = (fleet.hub.dir.file("backup"), format!("{CLAIMS}/data"));
    fleet.propagate("claims", &["v1 PersistentVolumeClaim"], value!({}));
    let created = fleet.admin.post(CLAIMS, &claim("data")).ok().take("metadata.creationTimestamp");
    fleet.settle(&path);
    fleet.hub.back_up(&backup, &[]).ok();
    eventually("a later source has taken its place", || {
        fleet.hub.kubectl("-n shop delete pvc data").ok();
        *fleet.admin.post(CLAIMS, &claim("data")).ok().at("metadata.creationTimestamp") != created
    });
    fleet.settle(&path);
    let copy = on(&fleet.eu, &path);

    fleet.hub.restore_in_place(&backup).ok();
    fleet.hub.restart();
    fleet.await_phase("claims", "eu", "Paused");
    fleet.hub.kubectl("-n shop delete pvc data").ok();
    fleet.hub.roadstead("resume --all --yes").ok();
    fleet.catch_up();
    assert_eq!(on(&fleet.eu, &path), copy);
}

#[test]
fn resuming_shows_both_halves_of_a_replacement() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let path = fleet.spread_map("a");
    fleet.hub.roadstead("pause --all").ok();
    fleet.admin.delete(&path).ok();
    fleet.admin.post(MAPS, &map("a", "2")).ok();
    fleet.hub.roadstead("resume --all --yes").prints("# cluster eu: 1 to create, 1 to delete");
}

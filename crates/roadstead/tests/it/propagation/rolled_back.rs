//! What commands say about clusters that are kept at another revision than the hub's sources.

use super::*;

const APP: &str = "/apis/roadstead.dev/v1/namespaces/shop/propagations/app";

#[track_caller]
fn await_revision(fleet: &Fleet, number: i64, phase: &str) {
    eventually(&format!("revision {number} is {phase}"), || {
        let rollout = on(&fleet.hub, APP).take("status.rollout");
        rollout["revision"].int() == number && rollout["phase"] == phase
    });
}

/// Has the ConfigMaps `a` and `b` with the value 1 in a complete first revision.
fn with_first_revision() -> Fleet {
    let fleet = Fleet::start();
    for name in ["a", "b"] {
        fleet.admin.post(MAPS, &map(name, "1")).ok();
    }
    fleet.propagate("app", &["v1 ConfigMap"], value!({}));
    await_revision(&fleet, 1, "Complete");
    fleet
}

#[test]
fn a_paused_rollback_is_no_success_and_resuming_previews_its_revision() {
    let fleet = with_first_revision();
    let [a, b, c] = ["a", "b", "c"].map(|name| format!("{MAPS}/{name}"));
    fleet.change(&a, map("a", "2"));
    fleet.admin.delete(&b).ok();
    fleet.admin.post(MAPS, &map("c", "2")).ok();
    await_revision(&fleet, 2, "Complete");

    fleet.hub.roadstead("pause propagation/app -n shop").ok();
    for flags in ["", "", " --detach"] {
        fleet.hub.roadstead(&format!("rollback propagation/app -n shop{flags}")).fails("waits for `roadstead resume`");
    }
    let shown = fleet.hub.roadstead("resume --all --yes").ok();
    for part in ["# cluster eu: 1 to create, 1 to change, 1 to delete", "# delete eu/configmap/shop/c", "rolled back"] {
        assert!(shown.contains(part), "{shown}");
    }
    eventually("it is as shown", || fleet.have(&b) == [true, true] && fleet.have(&c) == [false, false]);
    fleet.hub.roadstead("rollback propagation/app -n shop").prints("is at revision 1");

    fleet.hub.roadstead("pause cluster/eu").ok();
    fleet.hub.roadstead("resume --all --yes").prints("# cluster eu: 2 unchanged\n");
    let ending = fleet.hub.roadstead_with_input("plan -n shop -f -", &map("d", "3").to_string()).ok();
    assert!(ending.contains("# change eu/configmap/shop/a"), "{ending}");
}

#[test]
fn resuming_announces_nothing_that_waits_for_a_later_stage() {
    let fleet = with_first_revision();
    let stages = value!([{"name": "canary", "clusterSelector": selecting("test")}, {"name": "prod", "approval": true}]);
    fleet.change(APP, value!({"spec": {"rollout": {"stages": stages}}}));
    fleet.settle(APP);
    fleet.change(&format!("{MAPS}/a"), map("a", "2"));
    fleet.admin.delete(&format!("{MAPS}/b")).ok();
    await_revision(&fleet, 2, "AwaitingApproval");

    fleet.hub.roadstead("pause cluster/eu").ok();
    let shown = fleet.hub.roadstead("resume --all --yes").ok();
    for part in ["# cluster eu: 2 unchanged\n", "revision 2 changes it", "revision 2 drops it"] {
        assert!(shown.contains(part), "{shown}");
    }
}

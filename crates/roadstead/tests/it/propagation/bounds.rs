//! What one policy can do to the copies of another, and to the hub.

use super::*;

#[test]
fn a_policy_outranks_another_only_if_it_can_write_and_removes_only_with_its_authors_rights() {
    let fleet = Fleet::start();
    allow(&fleet.hub, "*", "propagations.roadstead.dev");
    allow(&fleet.hub, "*", "configmaps");
    let first = policy("first", &["v1 ConfigMap a"], value!({"clusterSelector": selecting("prod")}));
    fleet.hub.alice().post(POLICIES, &first).ok();
    fleet.propagate("second", &["v1 ConfigMap"], value!({}));
    let [copy, _] = ["a", "b"].map(|name| fleet.spread_map(name));
    fleet.await_reason("second", "Ready");

    allow(&fleet.eu, "*", "configmaps");
    allow(&fleet.hub, "*", "clusters/proxy.roadstead.dev");
    fleet.await_phase("first", "eu", "Ready");
    fleet.await_phase("second", "us", "Conflict");
    eventually("the member has refused the removal", || {
        fleet.us.admin().get("/metrics").text().lines().any(|it| it.contains("configmaps") && it.contains("\"403\""))
    });
    assert_eq!(fleet.have(&copy), [true, true]);
    allow(&fleet.us, "*", "configmaps");
    eventually("the copy is gone", || fleet.have(&copy) == [true, false]);
}

#[test]
fn the_operations_on_one_copy_are_limited() {
    let fleet = Fleet::start();
    let patch = vec![value!({"op": "copy", "from": "/data/k", "path": "/data/l"}); 256];
    let overrides = vec![value!({"clusterSelector": selecting("test"), "patch": patch}); 5];
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({"overrides": overrides}));
    assert!(fleet.await_phase("maps", "us", "Failed")["message"].str().contains("1024 operations in all"));
    fleet.await_phase("maps", "eu", "Ready");
}

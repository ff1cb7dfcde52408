//! What one policy can do to the copies of another, and to the hub.

use super::*;

#[test]
fn a_policy_that_comes_first_removes_anothers_copies_only_with_its_own_authors_rights() {
    let fleet = Fleet::start();
    let grant = |server: &Endpoint, name: &str, group: &str, resources: &[&str]| {
        let rule = value!({"apiGroups": [group], "resources": resources.to_vec(), "verbs": ["*"]});
        let role = value!({"metadata": {"name": name}, "rules": [rule]});
        server.admin().post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).ok();
        server.kubectl(&format!("create clusterrolebinding {name} --clusterrole={name} --user=alice")).ok();
    };
    grant(&fleet.hub, "policies", "roadstead.dev", &["propagations"]);
    grant(&fleet.hub, "maps", "", &["configmaps"]);
    let (alice, nowhere) = (fleet.hub.alice(), || value!({"clusterSelector": selecting("none")}));
    alice.post(POLICIES, &policy("first", &["v1 ConfigMap other"], nowhere())).ok();
    fleet.propagate("second", &["v1 ConfigMap"], value!({}));
    let copy = fleet.spread_map("a");

    alice.patch("merge", &format!("{POLICIES}/first"), &policy("first", &["v1 ConfigMap a"], nowhere())).ok();
    fleet.await_phase("second", "eu", "Conflict");
    fleet.spread_map("later");
    assert!(on(&fleet.eu, &copy).is_set());

    grant(&fleet.eu, "maps", "", &["configmaps"]);
    grant(&fleet.hub, "members", "roadstead.dev", &["clusters/proxy"]);
    eventually("the copy is gone", || on(&fleet.eu, &copy).is_null());
    assert!(on(&fleet.us, &copy).is_set());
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

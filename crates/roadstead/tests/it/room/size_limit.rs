//! An object that has grown as large as it can.

use super::*;
use crate::harness::{Server, eventually};

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";

/// Adds to a Role with these finalizers until not even a few bytes more fit, and returns its path.
fn grow(client: &Client, name: &str, finalizers: &[&str]) -> String {
    let path = format!("{ROLES}/{name}");
    let rule = value!({"verbs": ["get"], "apiGroups": [""], "resources": ["pods"], "resourceNames": ["a"]});
    client.post(ROLES, &value!({"metadata": {"name": name, "finalizers": finalizers.to_vec()}, "rules": [rule]})).ok();
    for size in (3..=21).rev().map(|power| 1 << power) {
        let addition = value!({"op": "add", "path": "/rules/0/resourceNames/-", "value": "x".repeat(size)});
        let reply = client.patch("json", &path, &value!([addition]));
        assert!(matches!(reply.code, 200 | 413), "{reply:?}");
    }
    let label = value!({"metadata": {"labels": {"no-room-for": "this-label"}}});
    client.patch("merge", &path, &label).refused(413, "");
    path
}

fn check_deletion(server: &Server) {
    let admin = server.admin();
    let path = grow(&admin, "held", &["example.com/a", "example.com/b"]);
    assert!(admin.delete(&format!("{path}?propagationPolicy=Foreground")).ok().is_deleting());
    eventually("the collector is done", || admin.get(&path).ok().finalizers().count() == 2);
    for _ in 0..2 {
        admin.patch("json", &path, &value!([{"op": "remove", "path": "/metadata/finalizers/0"}])).ok();
    }
    admin.get(&path).refused(404, "not found");
}

#[test]
fn an_object_at_the_size_limit_can_be_deleted_through_its_finalizers() {
    check_deletion(&Server::start_with(&["--in-memory"]));
}

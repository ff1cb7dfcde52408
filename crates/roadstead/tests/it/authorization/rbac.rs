//! Roles, bindings, reviews and modes.

use super::{CORE, RBAC, binding, grant, role};
use crate::harness::{Server, Value, eventually, run, value};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1";

#[test]
fn a_grant_and_its_end_count_from_the_next_request() {
    let server = Server::start();
    let (admin, alice) = (server.admin(), server.alice());
    let (own, maps) = (format!("{RBAC}/namespaces/default"), format!("{CORE}/configmaps"));
    for _ in 0..20 {
        admin.put(&format!("{own}/roles/r"), &role("r", &["list core configmaps"])).ok();
        admin.post(&format!("{own}/rolebindings"), &binding("b", "Role", "r", "alice")).ok();
        alice.get(&maps).ok();
        alice.get("/api/v1/configmaps").refused(403, "at the cluster scope");
        admin.put(&format!("{own}/roles/r"), &role("r", &["get core configmaps"])).ok();
        alice.get(&maps).refused(403, "cannot list");
        alice.get(&format!("{maps}/absent")).refused(404, "not found");
        admin.delete(&format!("{own}/rolebindings/b")).ok();
        alice.get(&format!("{maps}/absent")).refused(403, "cannot get");
    }
}

#[test]
fn reviews_say_what_is_allowed_and_why() {
    let server = Server::start();
    grant(&server, "reader", &["get core pods web"]);
    let asked = |name| value!({"verb": "get", "resource": "pods", "namespace": "default", "name": name});
    let review = |name| value!({"spec": {"user": "alice", "resourceAttributes": asked(name)}});
    let reason = r#"RBAC: allowed by ClusterRoleBinding "reader" of ClusterRole "reader" to User "alice""#;
    for path in ["subjectaccessreviews", "namespaces/default/localsubjectaccessreviews"] {
        let status = |name| server.admin().post(&format!("{REVIEWS}/{path}"), &review(name)).ok().take("status");
        assert_eq!(status("web"), value!({"allowed": true, "reason": reason}));
        assert_eq!(status("db"), value!({"allowed": false}));
    }
    let elsewhere = format!("{REVIEWS}/namespaces/other/localsubjectaccessreviews");
    server.admin().post(&elsewhere, &review("web")).refused(422, "spec.resourceAttributes.namespace");
    let own = server.bob().post(&format!("{REVIEWS}/selfsubjectaccessreviews"), &review("web")).ok();
    assert_eq!(own["status"], value!({"allowed": false}));

    server.kubectl("--token alice-token auth can-i get pods/web").prints("yes");
    server.kubectl("--token alice-token auth can-i --list").prints("[web]");
}

#[test]
fn the_standard_roles_are_aggregated() {
    let server = Server::start();
    server
        .admin()
        .post(&format!("{RBAC}/namespaces/default/rolebindings"), &binding("b", "ClusterRole", "admin", "alice"))
        .ok();
    eventually("admin includes view", || server.alice().get(&format!("{CORE}/pods")).code == 200);
}

#[test]
fn a_restart_mends_the_standard_roles_unless_they_opt_out() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let path = |rest| format!("{RBAC}/{rest}");
    let (admin, extra) = (server.admin(), value!({"kind": "User", "name": "bob"}));
    let opt_out = value!({"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}});
    admin.patch("merge", &path("clusterroles/system:discovery"), &value!({"rules": null})).ok();
    admin.patch("merge", &path("clusterrolebindings/system:discovery"), &value!({"subjects": [extra]})).ok();
    admin
        .patch(
            "merge",
            &path("clusterrolebindings/system:public-info-viewer"),
            &value!({"metadata": opt_out, "subjects": null}),
        )
        .ok();
    admin.delete(&path("clusterroles/cluster-admin")).ok();
    server.alice().get("/apis").refused(403, "cannot get");

    server.restart();
    server.alice().get("/apis").ok();
    server.anonymous().get("/version").refused(403, "cannot get");
    server.admin().get(&path("clusterroles/cluster-admin")).ok();
    let subjects = server.admin().get(&path("clusterrolebindings/system:discovery")).ok().take("subjects");
    assert_eq!(subjects.items().iter().map(|it| it["name"].str()).collect::<Vec<_>>(), ["bob", "system:authenticated"]);

    let all = |server: &Server| -> [Value; 2] {
        ["clusterroles", "clusterrolebindings"].map(|list| server.admin().get(&path(list)).ok().take("items"))
    };
    let before = all(&server);
    server.restart();
    assert!(all(&server) == before, "a second restart wrote again");
}

#[test]
fn the_mode_decides_who_is_asked() {
    let mut server = Server::start_with(&["--authorization-mode=AlwaysAllow"]);
    server.alice().get("/api/v1/secrets").ok();
    server.anonymous().get("/api/v1/secrets").refused(401, "Unauthorized");
    server.restart_with(&["--authorization-mode=AlwaysDeny"]);
    server.alice().get("/apis").refused(403, "Everything is forbidden");
    server.admin().get("/api/v1/secrets").ok();
    for (modes, complaint) in [("Node,ABAC", "no mode \"ABAC\""), ("RBAC,RBAC", "twice"), ("", "no mode")] {
        run(&mut Server::stopped().serve(&[&format!("--authorization-mode={modes}")])).fails(complaint);
    }
}

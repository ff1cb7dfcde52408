//! Writes that race, are cut short, or are malformed.

use std::thread;

use crate::harness::{Server, Value, eventually, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[test]
fn racing_patches_all_count_and_racing_creates_have_one_winner() {
    let server = Server::start();
    let race = |name: char| {
        let admin = server.admin();
        let created = admin.post(MAPS, &value!({"metadata": {"name": "shared"}})).code;
        admin.patch("merge", &format!("{MAPS}/shared"), &value!({"data": {(name.to_string()): "here"}})).ok();
        created
    };
    let mut codes = thread::scope(|scope| {
        ['a', 'b', 'c', 'd', 'e', 'f'].map(|name| scope.spawn(move || race(name))).map(|it| it.join().unwrap())
    });
    codes.sort_unstable();
    assert_eq!(codes, [201, 409, 409, 409, 409, 409]);
    assert_eq!(server.admin().get(&format!("{MAPS}/shared")).ok()["data"].entries().len(), 6);
}

#[test]
fn what_was_acknowledged_before_a_kill_is_there_after_it() {
    let mut server = Server::start();
    let (admin, clients) = (server.admin(), [(); 4].map(|()| server.admin()));
    let acknowledged = thread::scope(|scope| {
        let writers = clients.each_ref().map(|client| {
            let create = || client.try_send("POST", MAPS, "", r#"{"metadata":{"generateName":"load-"}}"#).ok();
            scope.spawn(move || {
                std::iter::from_fn(create).filter(|reply| reply.code == 201).map(|reply| reply.body).collect::<Vec<_>>()
            })
        });
        eventually("there is load", || admin.get(MAPS).ok()["items"].items().len() > 100);
        server.kill();
        writers.map(|writer| writer.join().unwrap()).concat()
    });
    server.restart();
    let admin = server.admin();
    assert!(acknowledged.len() > 90);
    for object in acknowledged {
        assert_eq!(admin.get(&format!("{MAPS}/{}", object.name())).ok(), object);
    }
}

#[test]
fn runaway_input_is_refused_with_its_limit() {
    let server = Server::start();
    let (admin, path) = (server.admin(), format!("{MAPS}/a"));
    admin.post(MAPS, &value!({"metadata": {"name": "a"}, "data": {"k": "x".repeat(100_000)}})).ok();
    admin.send("POST", MAPS, "application/json", vec![b' '; 3 * 1024 * 1024 + 1]).refused(413, "limit is 3145728");
    admin.send("POST", MAPS, "application/json", "[".repeat(1_000_000)).refused(400, "200 levels");
    let laughs: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    admin.send("POST", MAPS, "application/yaml", format!("a0: &a0 ha\n{laughs}")).refused(400, "alias");
    let doubling: Value =
        (0..40).map(|step| value!({"op": "copy", "from": "/data", "path": format!("/data/{step}")})).collect();
    admin.patch("json", &path, &doubling).refused(422, "copy");
    assert_eq!(admin.get(&path).ok()["data"].entries().len(), 1);
}

#[test]
fn a_dry_run_in_the_url_counts_beside_a_body() {
    let server = Server::start();
    let admin = server.admin();
    admin.post(MAPS, &value!({"metadata": {"name": "a"}})).ok();
    admin
        .send("DELETE", &format!("{MAPS}/a?dryRun=All"), "application/json", r#"{"propagationPolicy":"Background"}"#)
        .ok();
    admin.get(&format!("{MAPS}/a")).ok();
}

#[test]
fn a_warning_cannot_break_out_of_its_header() {
    let server = Server::start();
    let reply = server.admin().post(MAPS, &value!({"metadata": {"name": "a"}, "x\r\nSet-Cookie: \"\u{1b}[2J": 1}));
    assert_eq!(reply.header("warning"), r#"299 - "unknown field \"x\\r\\nSet-Cookie: \\\"\\u{1b}[2J\"""#);
}

#[test]
fn a_system_namespace_comes_back() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, path) = (server.admin(), "/api/v1/namespaces/kube-node-lease");
    let mut going = admin.delete(path).ok();
    going.take("spec.finalizers");
    admin.put(&format!("{path}/finalize"), &going).ok();
    eventually("it is made again", || admin.get(path).body.at("status.phase") == "Active");
}

#[test]
fn a_required_list_that_is_sent_empty_has_an_owner() {
    const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";
    let server = Server::start();
    let (admin, mut role) = (server.admin(), value!({"metadata": {"name": "r"}, "rules": []}));
    let created = admin.post(ROLES, &role).ok();
    assert_eq!(created.at("metadata.managedFields").items()[0]["fieldsV1"], value!({"f:rules": {}}));
    assert!(created["rules"].is_null());
    assert_eq!(admin.put(&format!("{ROLES}/r"), &role).ok(), created);

    role.set("apiVersion", "rbac.authorization.k8s.io/v1");
    role.set("kind", "Role");
    role.push("rules", value!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}));
    admin.patch("apply", &format!("{ROLES}/r?fieldManager=other"), &role).refused(409, ".rules");
}

//! Lists and watches, in every mode and encoding.

use std::io::Read;

use roadstead_model::{json, protobuf, schema, yaml};

use crate::harness::{Client, Server, Value, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn start() -> Server {
    Server::start_with(&["--controllers=none"])
}

fn create(client: &Client, name: &str, bytes: usize) -> Value {
    client.post(MAPS, &value!({"metadata": {"name": name}, "data": {"fill": "x".repeat(bytes)}})).ok()
}

fn names(list: &Value) -> String {
    list["items"].items().iter().map(Value::name).collect()
}

fn brief(event: &Value) -> String {
    format!("{} {}", event["type"].str(), event["object"].name())
}

#[test]
fn pages_come_from_one_snapshot_and_count_what_remains() {
    let server = start();
    let admin = server.admin();
    for name in ["a", "b", "c", "d", "e"] {
        create(&admin, name, 1);
    }
    let first = admin.get(&format!("{MAPS}?limit=2")).ok();
    admin.delete(&format!("{MAPS}/c")).ok();
    let next =
        |page: &Value| admin.get(&format!("{MAPS}?limit=2&continue={}", page.at("metadata.continue").str())).ok();
    let second = next(&first);
    let pages =
        [&first, &second, &next(&second)].map(|page| (names(page), page.at("metadata.remainingItemCount").as_int()));
    assert_eq!(pages, [("ab".into(), Some(3)), ("cd".into(), Some(1)), ("e".into(), None)]);
    let at = |how| {
        names(
            &admin.get(&format!("{MAPS}?resourceVersion={}&resourceVersionMatch={how}", first.resource_version())).ok(),
        )
    };
    assert_eq!([at("Exact"), at("NotOlderThan")], ["abcde", "abde"]);
}

#[test]
fn what_history_no_longer_has_is_gone_and_nothing_else() {
    let mut server = start();
    let old = create(&server.admin(), "a", 1);
    create(&server.admin(), "b", 1);
    let token = server.admin().get(&format!("{MAPS}?limit=1")).ok().take("metadata.continue");
    create(&server.admin(), "c", 1);
    server.restart();
    let admin = server.admin();
    let events: Vec<_> = admin.watch(&format!("{MAPS}?watch=1&resourceVersion={}", old.resource_version())).collect();
    assert_eq!(
        events.iter().map(|event| (event["type"].str(), event.at("object.code").int())).collect::<Vec<_>>(),
        [("ERROR", 410)]
    );
    let expired = admin.get(&format!("{MAPS}?continue={}", token.str())).refused(410, "too old");
    assert_eq!(names(&admin.get(&format!("{MAPS}?continue={}", expired.at("metadata.continue").str())).ok()), "bc");
}

#[test]
fn initial_events_end_in_a_marked_bookmark() {
    let server = start();
    let admin = server.admin();
    let made = create(&admin, "a", 1);
    let mut watch = admin.watch(&format!(
        "{MAPS}?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
    ));
    assert_eq!(brief(&watch.event()), "ADDED a");
    let mark = watch.event().take("object");
    assert_eq!(
        (mark.annotation("k8s.io/initial-events-end"), mark.resource_version()),
        (Some("true"), made.resource_version())
    );
    admin.delete(&format!("{MAPS}/a")).ok();
    assert_eq!(brief(&watch.event()), "DELETED a");
    admin.get(&format!("{MAPS}?watch=1&sendInitialEvents=true")).refused(422, "resourceVersionMatch");
}

#[test]
fn an_object_enters_and_leaves_a_selection() {
    let server = start();
    let admin = server.admin();
    create(&admin, "a", 1);
    let mut watch = admin.watch(&format!("{MAPS}?watch=1&labelSelector=tier%3Dweb"));
    let relabel =
        |tier: &str| admin.patch("merge", &format!("{MAPS}/a"), &value!({"metadata": {"labels": {"tier": tier}}})).ok();
    let changes = ["db", "web", "api"].map(relabel);
    let (entered, left) = (watch.event(), watch.event());
    assert_eq!([brief(&entered), brief(&left)], ["ADDED a", "DELETED a"]);
    assert_eq!(
        (left["object"].label("tier"), left["object"].resource_version()),
        (Some("web"), changes[2].resource_version())
    );
}

#[test]
fn a_long_list_is_the_same_in_every_encoding() {
    let server = start();
    let admin = server.admin();
    for name in 'a'..='l' {
        create(&admin, &name.to_string(), if name == 'c' { 1 } else { 900_000 });
    }
    let plain = admin.get(MAPS).ok();
    assert_eq!(names(&plain), "abcdefghijkl");
    let accepting = |media_type| admin.with_header("accept", media_type).get(MAPS).bytes;
    assert!(yaml::parse(&accepting("application/yaml")).unwrap().value == plain);

    let shape = schema::of_kind("", "v1", "ConfigMapList").unwrap();
    let mut decoded =
        protobuf::decode(&accepting("application/vnd.kubernetes.protobuf"), |_, _| Some(shape.clone())).unwrap();
    schema::canonicalize(&shape, &mut decoded);
    assert!(decoded == plain);

    let (zipped, mut unzipped) =
        (admin.with_header("accept-encoding", "gzip").get(&format!("{MAPS}?pretty=true")), Vec::new());
    flate2::read::GzDecoder::new(&*zipped.bytes).read_to_end(&mut unzipped).unwrap();
    assert!(json::parse(&unzipped).unwrap().value == plain);
}

#[test]
fn a_list_shows_each_object_as_a_get_does_in_every_view() {
    let server = start();
    let admin = server.admin();
    let metadata = value!({"name": "a", "annotations": {"managedFields": "\"}],\\"}});
    admin.post(MAPS, &value!({"metadata": metadata, "data": {"k": "v"}})).ok();
    let view = |kind, path: &str| {
        admin.with_header("accept", &format!("application/json;as={kind};g=meta.k8s.io;v=v1")).get(path).ok()
    };
    let one = format!("{MAPS}/a");
    assert_eq!(view("PartialObjectMetadataList", MAPS)["items"][0], view("PartialObjectMetadata", &one));
    let [listed, got] = [MAPS, &one].map(|path| view("Table", path).take("rows")[0].clone());
    assert_eq!((&listed["object"], &listed["cells"].items()[..2]), (&got["object"], &got["cells"].items()[..2]));

    let shape = schema::of_kind("", "v1", "ConfigMap").unwrap();
    for round in ["first", "first", "second"] {
        let written = admin.patch("merge", &one, &value!({"data": {"k": round}})).ok();
        let bytes = admin.with_header("accept", "application/vnd.kubernetes.protobuf").get(&one).bytes;
        let mut decoded = protobuf::decode(&bytes, |_, _| Some(shape.clone())).unwrap();
        schema::canonicalize(&shape, &mut decoded);
        assert_eq!(decoded, written);
    }
}

#[test]
fn a_group_that_is_switched_off_vanishes_and_keeps_its_objects() {
    let mut server = start();
    let leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
    server.admin().post(leases, &value!({"metadata": {"name": "kept"}})).ok();
    server.restart_with(&["--runtime-config=coordination.k8s.io/v1=false,apps/v1/daemonsets=false"]);
    server.admin().get(leases).refused(404, "page not found");
    for document in ["/apis", "/apis/apps/v1", "/openapi/v2", "/openapi/v3", "/openapi/v3/apis/apps/v1"] {
        let text = server.admin().get(document).text();
        assert!(
            text.contains("apps") && !text.contains("coordination.k8s.io/v1\"") && !text.contains("daemonsets\""),
            "{document}"
        );
    }
    server.restart_with(&[]);
    assert_eq!(names(&server.admin().get(leases).ok()), "kept");
}

#[test]
fn a_list_in_the_unnamed_namespace_is_one_of_all_and_needs_that_right() {
    let server = Server::start_with(&["--controllers=none"]);
    let listed = server.admin().get("/api/v1/namespaces//services").ok();
    assert_eq!(listed["items"].items()[0].name(), "kubernetes");
    server.alice().get("/api/v1/namespaces//services").refused(403, "at the cluster scope");
}

#[test]
fn a_timeout_without_a_unit_is_refused_rather_than_ignored() {
    let server = Server::start();
    server.admin().get("/api/v1/pods?timeout=5").refused(400, "such as 30s");
    server.admin().get("/api/v1/pods?timeout=50s").ok();
}

#[test]
fn a_scale_has_columns_of_its_own() {
    let server = Server::start_with(&["--controllers=none"]);
    server.kubectl("create deployment web --image=web --replicas=3").ok();
    let shown = server.kubectl("get deployment web --subresource=scale").ok();
    let words: Vec<_> = shown.split_whitespace().take(7).collect();
    assert_eq!(words, ["NAME", "DESIRED", "AVAILABLE", "AGE", "web", "3", "0"]);
}

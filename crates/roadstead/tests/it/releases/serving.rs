//! What later releases change about requests as such.

use std::io::{BufRead, BufReader, Read, Write};

use flate2::bufread::MultiGzDecoder;
use roadstead_store::{Backup, Envelope, Key};

use super::custom::in_each_release;
use crate::harness::{ADMIN_TOKEN, Client, Reference, Reply, Server, Value, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const UNSAFE: &str = "ignoreStoreReadErrorWithClusterBreakingPotential";
const INFORMER: &str = "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";

fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

fn delete(client: &Client, path: &str, options: &Value) -> Reply {
    client.send("DELETE", path, "application/json", options.to_string())
}

/// Gives `alice` a verb on ConfigMaps.
fn grant(admin: &Client, verb: &str) {
    let rule = value!({"apiGroups": [""], "resources": ["configmaps"], "verbs": [verb]});
    admin.post(&format!("{RBAC}/clusterroles"), &value!({"metadata": {"name": verb}, "rules": [rule]})).ok();
    let binding = value!({
        "metadata": {"name": verb},
        "roleRef": {"kind": "ClusterRole", "name": verb},
        "subjects": [{"kind": "User", "name": "alice"}],
    });
    admin.post(&format!("{RBAC}/clusterrolebindings"), &binding).ok();
}

/// A server of the newest release that has been restored from a backup with this ConfigMap in it.
fn restored_with(name: &str, body: &[u8]) -> Server {
    let source = Server::start_with(&["--controllers=none"]);
    let mut backup = Backup::read(&source.admin().get("/backup").bytes[..]).unwrap();
    let envelope = Envelope { version: "v1", uid: "1", body, ..Envelope::default() };
    backup.add(Key::new("configmaps", "default", name), &envelope.encode());
    let mut server = Server::stopped();
    std::fs::create_dir_all(server.data_dir()).unwrap();
    backup.restore_to_directory(&server.data_dir(), |_| {}).unwrap();
    server.restart_with(&["--controllers=none"]);
    server
}

#[test]
fn delete_options_that_cannot_be_decoded_get_400_from_1_35() {
    let codes = in_each_release(|client| {
        [(format!("{MAPS}/a"), "{"), (MAPS.to_owned(), r#"{"gracePeriodSeconds": "soon"}"#)]
            .map(|(path, body)| client.send("DELETE", &path, "application/json", body).code)
    });
    assert_eq!(codes, [[500; 2], [400; 2], [400; 2], [400; 2]]);
}

#[test]
fn statusz_and_flagz_are_served_and_listed_from_1_36() {
    let found = in_each_release(|client| {
        let listed = client.get("/").text();
        ["/statusz", "/flagz"].map(|path| {
            let code = client.with_header("accept", "application/json, */*").get(path).code;
            assert_eq!(listed.contains(path), code == 200);
            code
        })
    });
    assert_eq!(found, [[404; 2], [404; 2], [200; 2], [200; 2]]);
}

#[test]
fn statusz_is_text_unless_its_object_is_asked_for_by_name() {
    let server = Server::at("1.36", &["--feature-gates=ComponentFlagz=false"]);
    let get = |accepted| server.admin().with_header("accept", accepted).get("/statusz");
    assert!(get("text/plain").text().contains("Emulation version: 1.36"));
    assert_eq!(get("application/json").code, 406);
    assert_eq!(get("application/json;g=config.k8s.io;v=v1beta1;as=Flagz").code, 406);
    assert!(get("application/yaml;g=config.k8s.io;v=v1beta1;as=Statusz").text().contains("kind: Statusz"));
    assert!(get("application/json;g=config.k8s.io;v=v1alpha1;as=Statusz").header("warning").contains("deprecated"));

    let status = get("application/json;g=config.k8s.io;v=v1beta1;as=Statusz").ok();
    assert!(status["apiVersion"] == "config.k8s.io/v1beta1" && status["startTime"].time().is_some(), "{status}");
    assert_eq!(status["paths"], value!(["/healthz", "/livez", "/metrics", "/readyz", "/statusz", "/version"]));
    assert_eq!(server.alice().get("/statusz").code, 403);
}

#[test]
fn flagz_shows_given_and_default_values_and_no_secret() {
    let server = Server::start_with(&[
        "--controllers=none",
        "--fleet-allow-exec=/bin/login --password=hunter2",
        "--service-account-jwks-uri=https://127.0.0.1/keys?token=hunter2",
    ]);
    let get = |accepted| server.admin().with_header("accept", accepted).get("/flagz");
    let flags = get("application/json;g=config.k8s.io;v=v1beta1;as=Flagz").ok().take("flags");
    assert!(flags["controllers"] == "none" && flags["anonymous-auth"] == "true", "{flags}");
    assert_eq!(flags["fleet-allow-exec"], "CLASSIFIED");

    let text = get("text/plain").text();
    assert!(
        text.contains("\ncontrollers=none\n") && !text.contains("hunter2") && !text.contains(ADMIN_TOKEN),
        "{text}"
    );
    assert_eq!(server.alice().get("/flagz").code, 403);
}

#[test]
fn only_a_watch_that_fills_an_informer_is_gzipped_and_only_from_1_37() {
    let encodings = in_each_release(|client| {
        let client = client.with_header("accept-encoding", "gzip");
        [INFORMER, "watch=1"].map(|query| {
            let reply = client.get(&format!("/api/v1/namespaces?{query}&timeoutSeconds=1"));
            reply.header("content-encoding") == "gzip"
        })
    });
    assert_eq!(encodings, [[false; 2], [false; 2], [false; 2], [true, false]]);
}

#[test]
fn each_event_of_a_gzipped_watch_can_be_read_before_the_next_comes() {
    let server = Server::start_with(&["--controllers=none"]);
    server.admin().post(MAPS, &named("first")).ok();
    // A reply in HTTP/1.0 is not cut into chunks.
    let mut connection = server.connect();
    let headers = format!("Authorization: Bearer {ADMIN_TOKEN}\r\nAccept-Encoding: gzip");
    write!(connection, "GET {MAPS}?{INFORMER} HTTP/1.0\r\n{headers}\r\n\r\n").unwrap();
    let mut reply = BufReader::new(connection);
    reply.by_ref().lines().map(Result::unwrap).find(String::is_empty).unwrap();

    let mut events = BufReader::new(MultiGzDecoder::new(reply)).lines().map(Result::unwrap);
    assert!(events.next().unwrap().contains("first"));
    assert!(events.next().unwrap().contains("k8s.io/initial-events-end"));
    server.admin().post(MAPS, &named("second")).ok();
    assert!(events.any(|event| event.contains("second")));
}

#[test]
fn an_unreadable_object_is_deleted_only_with_the_option_and_its_verb() {
    let server = restored_with("broken", br#"{"metadata":{"name":"broken","uid":"1"},"data":{"#);
    let (admin, alice, path) = (server.admin(), server.alice(), format!("{MAPS}/broken"));
    admin.delete(&path).refused(500, "cannot be read");
    grant(&admin, "delete");
    delete(&alice, &path, &value!({(UNSAFE): true})).refused(403, "unsafe-delete-ignore-read-errors");

    grant(&admin, "unsafe-delete-ignore-read-errors");
    delete(&alice, &path, &value!({(UNSAFE): true, "dryRun": ["All"]})).ok();
    alice.delete(&format!("{path}?{UNSAFE}=true")).ok();
    admin.get(&path).refused(404, "not found");
    delete(&alice, &path, &value!({(UNSAFE): true})).refused(404, "not found");

    admin.post(MAPS, &named("broken")).ok();
    delete(&alice, &path, &value!({(UNSAFE): true})).refused(409, "decodable");
}

#[test]
fn the_option_for_unreadable_objects_is_ignored_without_its_gate() {
    let codes = in_each_release(|client| {
        client.post(MAPS, &named("a")).ok();
        delete(client, &format!("{MAPS}/a"), &value!({(UNSAFE): true})).code
    });
    assert_eq!(codes, [200, 200, 200, 409]);
}

#[test]
fn unsafe_deletes_get_the_refusals_of_the_reference() {
    let gate = "--feature-gates=AllowUnsafeMalformedObjectDeletion=true";
    let (server, reference) = (Server::like_reference(&[gate]), Reference::start_with(&[gate]));
    let everything = value!({(UNSAFE): true, "dryRun": ["All"], "gracePeriodSeconds": 0, "preconditions": {}});
    let [ours, theirs] = [server.admin(), reference.admin()].map(|client| {
        client.post(MAPS, &named("a")).ok();
        let replies = [
            delete(&client, &format!("{MAPS}/a"), &value!({(UNSAFE): true})),
            delete(&client, &format!("{MAPS}/missing"), &value!({(UNSAFE): true})),
            delete(&client, &format!("{MAPS}/a"), &everything),
            delete(&client, MAPS, &value!({(UNSAFE): true})),
            client.delete(&format!("{MAPS}/a?{UNSAFE}=true")),
        ];
        replies.map(|reply| reply.body)
    });
    assert_eq!(ours, theirs);
}

#[test]
fn an_object_that_outlives_its_namespace_can_be_updated_from_1_37() {
    let codes = in_each_release(|client| {
        let (namespace, maps) = ("/api/v1/namespaces/gone", "/api/v1/namespaces/gone/configmaps");
        client.post("/api/v1/namespaces", &named("gone")).ok();
        client.post(maps, &named("a")).ok();
        let mut emptied = client.delete(namespace).ok();
        emptied.take("spec.finalizers");
        client.put(&format!("{namespace}/finalize"), &emptied).ok();
        client.get(namespace).refused(404, "not found");

        client.post(maps, &named("b")).refused(404, "namespaces");
        client.patch("merge", &format!("{maps}/a"), &value!({"data": {"a": "b"}})).code
    });
    assert_eq!(codes, [404, 404, 404, 200]);
}

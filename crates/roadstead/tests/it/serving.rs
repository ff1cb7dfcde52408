//! The port, the support routes and the token file.

use std::io::{Read, Write};
use std::net::TcpStream;

use http::Version;

use crate::harness::{Reference, Server, eventually, run, value};

#[test]
fn one_port_speaks_both_versions_of_http() {
    let server = Server::start();
    assert_eq!(server.anonymous().get("/healthz").version, Version::HTTP_2);
    assert_eq!(server.anonymous().with_http1().get("/healthz").version, Version::HTTP_11);
}

#[test]
fn plain_http_is_told_what_to_change() {
    let server = Server::start();
    let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", server.port)).unwrap(), String::new());
    socket.write_all(b"GET /version HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    socket.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.0 400") && reply.contains("https://"), "{reply}");
}

#[test]
fn headers_have_a_limit_above_what_tokens_need() {
    let server = Server::start();
    for client in [server.admin(), server.admin().with_http1()] {
        client.with_header("x-padding", &"a".repeat(100 << 10)).get("/healthz").ok();
        let refused = client.with_header("x-padding", &"a".repeat(1 << 20)).try_send("GET", "/healthz", "", "");
        assert!(refused.is_err() || refused.is_ok_and(|reply| reply.code == 431));
    }
    server.admin().get("/healthz").ok();
}

#[test]
fn running_out_of_file_descriptors_passes() {
    let server = Server::stopped();
    let process = server.spawn_limited("-n 40");
    let crowd: Vec<_> = (0..50).map(|_| TcpStream::connect(("127.0.0.1", server.port)).unwrap()).collect();
    eventually("the server runs out", || process.stderr().contains("new connections have to wait"));
    drop(crowd);
    server.admin().get("/healthz").ok();
}

#[test]
fn the_support_routes_answer_as_the_reference_does() {
    let (server, reference) = (Server::like_reference(&[]), Reference::start());
    let fields = |version: crate::harness::Value| version.entries().keys().map(String::from).collect::<Vec<_>>();
    assert_eq!(fields(server.anonymous().get("/version").ok()), fields(reference.anonymous().get("/version").ok()));
    for path in ["/healthz", "/livez", "/readyz", "/readyz/etcd", "/livez/ping", "/readyz?exclude=etcd"] {
        let [ours, theirs] = [server.admin(), reference.admin()].map(|client| client.get(path));
        assert_eq!((ours.code, ours.text()), (theirs.code, theirs.text()), "{path}");
    }
    server.admin().get("/readyz/nothing").refused(404, "");
}

#[test]
fn metrics_count_requests_watches_and_objects_for_those_who_may_ask() {
    let server = Server::start();
    let _watch = server.admin().watch("/apis/apps/v1/deployments?watch=true");
    server.admin().get("/api/v1/namespaces/default/pods/none").refused(404, "not found");
    let account = value!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}});
    let trial = "/api/v1/namespaces/default/serviceaccounts/a?fieldManager=m&dryRun=All";
    server.admin().patch("apply", trial, &account).ok();
    server.anonymous().get("/livez").ok();
    let page = server.admin().get("/metrics").text();
    for (start, label, end) in [
        ("apiserver_request_total{code=\"404\"", "resource=\"pods\"", " 1"),
        ("apiserver_request_duration_seconds_count", "resource=\"pods\"", " 1"),
        ("apiserver_longrunning_requests", "resource=\"deployments\"", " 1"),
        ("apiserver_longrunning_requests", "scope=\"cluster\"", " 1"),
        ("apiserver_request_total{code=\"201\",dry_run=\"All\"", "verb=\"APPLY\"", " 1"),
        ("apiserver_request_total", "subresource=\"/livez\"", " 1"),
        ("apiserver_current_inflight_requests", "readOnly", " 1"),
        ("apiserver_current_inflight_requests", "mutating", " 0"),
        ("apiserver_resource_objects", "group=\"scheduling.k8s.io\",resource=\"priorityclasses\"", " 2"),
        ("apiserver_storage_objects", "resource=\"namespaces\"", " 4"),
    ] {
        let matches = |line: &str| line.starts_with(start) && line.contains(label) && line.ends_with(end);
        assert!(page.lines().any(matches), "{start}: {page}");
    }
    server.anonymous().get("/metrics").refused(403, "system:anonymous");
}

#[test]
fn a_token_file_from_another_system_works_and_a_broken_one_is_named() {
    let mut server = Server::stopped();
    let saved = "\u{feff}first,carol,7,\"system:masters,qa\"\r\n\r\n# second,dave,8\r\nthird,erin,9\r\n";
    let file = server.dir.write("saved.csv", saved);
    server.restart_with(&["--token-auth-file", &file]);
    let namespaces = |token| server.anonymous().with_token(token).get("/api/v1/namespaces");
    namespaces("first").ok();
    namespaces("second").refused(401, "Unauthorized");
    namespaces("third").refused(403, "User \"erin\"");

    server.kill();
    server.dir.write("saved.csv", "# users\nsecret\n");
    run(&mut server.serve(&["--token-auth-file", &file])).fails("line 2 needs at least three columns");
    run(&mut server.serve(&["--token-auth-file", &server.dir.file("none.csv")]))
        .fails("--token-auth-file: cannot read");
}

#[test]
fn anonymous_requests_can_be_turned_off() {
    let server = Server::start_with(&["--anonymous-auth=false"]);
    server.anonymous().get("/healthz").refused(401, "Unauthorized");
    server.alice().get("/healthz").ok();
}

//! Many clients, clients that stop reading or are still sending, and what becomes of them at a shutdown.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::harness::{Etcd, Server, eventually, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[test]
fn the_soft_limit_on_open_files_is_raised() {
    let server = Server::stopped();
    let process = server.spawn_limited("-S -n 40");
    let _crowd: Vec<_> = (0..50).map(|_| TcpStream::connect(("127.0.0.1", server.port)).unwrap()).collect();
    server.admin().get("/healthz").ok();
    assert!(!process.stderr().contains("new connections have to wait"));
}

#[test]
fn a_client_that_sends_its_whole_body_first_learns_why_it_was_refused() {
    let server = Server::start();
    for (token, path, mebibytes, code) in [
        ("wrong", MAPS, 8, "401"),
        ("bob-token", MAPS, 8, "403"),
        ("admin-token", "/api/v1/nothing", 8, "404"),
        ("admin-token", MAPS, 50, "413"),
    ] {
        let (mut stream, mut reply) = (server.connect(), String::new());
        let headers = format!("Host: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", mebibytes << 20);
        write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        stream.write_all(&vec![b' '; mebibytes << 20]).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {code}")) && reply.contains("connection: close"), "{reply}");
    }
}

#[test]
fn a_refusal_of_a_body_that_was_read_keeps_the_connection() {
    let server = Server::start();
    let reply = server.admin().with_http1().post(MAPS, &value!({"metadata": {"name": "/"}}));
    assert_eq!((reply.code, reply.header("connection")), (422, ""));
}

#[test]
fn a_reply_that_nobody_reads_gives_up_its_seat() {
    let mut server = Server::start();
    let large = value!({"metadata": {"generateName": "a"}, "data": {"k": "x".repeat(1_000_000)}});
    (0..24).for_each(|_| drop(server.admin().post(MAPS, &large).ok()));
    let limits = ["--max-requests-inflight=2", "--max-watches=2", "--request-timeout=2s"];
    server.restart_with(&[&limits[..], &["--authorization-mode=AlwaysAllow"]].concat());

    let (alice, bob) = (server.alice(), server.bob());
    for (path, probe) in
        [(MAPS.into(), "/api/v1/pods"), (format!("{MAPS}?watch=1"), "/api/v1/pods?watch=1&timeoutSeconds=1")]
    {
        let mut over_http1 = server.connect();
        write!(over_http1, "GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer alice-token\r\n\r\n").unwrap();
        over_http1.read_exact(&mut [0]).unwrap();
        eventually("her seat is free", || alice.get(probe).code != 429);
        assert!(over_http1.read_to_end(&mut Vec::new()).is_err(), "a part passes for the whole");

        let mut over_http2 = bob.watch(&path);
        let bob = server.bob();
        eventually("his seat is free", || bob.get(probe).code != 429);
        assert!(std::iter::from_fn(|| over_http2.next_unless_broken()).count() < 24);
    }
}

#[test]
fn a_quiet_watch_outlasts_the_request_timeout() {
    let server = Server::start_with(&["--request-timeout=1s"]);
    let path = "/api/v1/namespaces?watch=1&timeoutSeconds=3";
    let watches = [server.admin().watch(path), server.admin().with_http1().watch(path)];
    assert_eq!(watches.map(Iterator::count), [4, 4]);
}

/// A create whose body the server is waiting for.
fn begin_write(server: &Server, body: &str) -> BufReader<impl Read + Write + use<>> {
    let (mut stream, mut lines) = (BufReader::new(server.connect()), String::new());
    let headers = "Host: x\r\nAuthorization: Bearer admin-token\r\nExpect: 100-continue";
    write!(stream.get_mut(), "POST {MAPS} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    (0..2).for_each(|_| _ = stream.read_line(&mut lines).unwrap());
    assert_eq!(lines, "HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

#[test]
fn a_shutdown_waits_for_requests_under_way() {
    let (mut server, body) = (Server::start(), r#"{"metadata": {"name": "last"}}"#);
    let mut write = begin_write(&server, body);
    let mut brief_watch = server.admin().watch("/api/v1/pods?watch=1&timeoutSeconds=2");
    server.process().signal("TERM");
    assert_eq!(brief_watch.next(), None);
    eventually("the port is closed", || TcpStream::connect(("127.0.0.1", server.port)).is_err());

    let mut reply = String::new();
    write.get_mut().write_all(body.as_bytes()).unwrap();
    write.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 201"), "{reply}");
    server.restart();
    server.admin().get(&format!("{MAPS}/last")).ok();
}

#[test]
fn during_the_delay_only_readyz_fails_and_a_second_signal_ends_it() {
    let mut server = Server::start_with(&["--shutdown-delay-duration=1h", "--request-timeout=1h"]);
    let mut watch = server.admin().watch(&format!("{MAPS}?watch=1&fieldSelector=metadata.name=late"));
    let _unfinished = begin_write(&server, "{}");
    server.process().signal("TERM");
    eventually("it is not ready", || server.admin().get("/readyz").code == 500);
    server.admin().get("/livez").ok();
    server.admin().post(MAPS, &value!({"metadata": {"name": "late"}})).ok();
    assert_eq!(watch.event()["type"], "ADDED");
    server.stop("TERM").ok();
}

#[test]
fn the_delay_ends_by_itself() {
    Server::start_with(&["--shutdown-delay-duration=100ms"]).stop("TERM").ok();
}

#[test]
fn a_replica_leaves_the_kubernetes_service_when_its_delay_begins() {
    let etcd = Etcd::start(1);
    let staying = etcd.replica(0, &["--advertise-address=192.0.2.1"]);
    // They need the same port, so the second listens on another loopback address.
    let port = format!("--secure-port={}", staying.port);
    let place = ["--etcd-servers", &etcd.urls[0], "--advertise-address=192.0.2.2", "--bind-address=127.0.0.2", &port];
    let leaving = Server::start_with(&[&place[..], &["--shutdown-delay-duration=1h"]].concat());
    let admin = staying.admin();
    let endpoints = || admin.get("/api/v1/namespaces/default/endpoints/kubernetes").text();
    eventually("both are listed", || endpoints().contains("192.0.2.2"));

    leaving.process().signal("TERM");
    eventually("it has left", || !endpoints().contains("192.0.2.2"));
    TcpStream::connect(("127.0.0.2", staying.port)).unwrap();
}

//! Watches and logs over WebSocket, behind every door. `differential/sockets.rs` compares the handshakes with Kubernetes'.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use crate::connect::with_kubelet;
use crate::harness::{ADMIN_TOKEN, Endpoint, Etcd, Frame, Mock, Scratch, Server, WebSocket, eventually, value};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const PROTOCOL: &str = "sec-websocket-protocol";

fn start(flags: &[&str]) -> Server {
    Server::start_with(&[&["--controllers=none"], flags].concat())
}

/// Connects as Headlamp does.
fn from_browser(server: &Endpoint, path: &str, token: &str) -> WebSocket {
    let encoded = BASE64_URL_SAFE_NO_PAD.encode(token);
    let offer = format!("base64url.bearer.authorization.k8s.io.{encoded}, base64.binary.k8s.io");
    let socket = server.websocket(path, &[("authorization", ""), (PROTOCOL, &offer), ("accept-encoding", "gzip")]);
    assert!(!socket.head.concat().contains(&encoded));
    socket
}

#[test]
fn a_watch_is_sent_as_messages_under_every_mount_and_closed_at_a_shutdown() {
    let (etcd, member) = (Etcd::start(1), start(&[]));
    let (mut holder, mut other) = (etcd.replica(0, &[]), etcd.replica(0, &[]));
    holder.join("eu", &member, value!({}));
    holder.admin().get(&format!("/fleet{MAPS}")).ok();

    let doors =
        [(&member, "", "a"), (&holder, "/clusters/eu", "a"), (&holder, "/fleet", "a@eu"), (&other, "/fleet", "a@eu")];
    let mut watches = doors.map(|(server, door, name)| {
        let path = format!("{door}{MAPS}?watch=1");
        assert_eq!(from_browser(server, &path, "wrong").code, 401);
        assert_eq!(from_browser(server, &path, "alice-token").code, 403);
        let protobuf = server.websocket(&path, &[("accept", "application/vnd.kubernetes.protobuf")]);
        (from_browser(server, &path, ADMIN_TOKEN), protobuf, name)
    });
    let large = "x".repeat(600_000);
    member.admin().post(MAPS, &value!({"metadata": {"name": "a"}, "data": {"large": &large}})).ok();
    for (json, protobuf, name) in &mut watches {
        assert_eq!(json.header(PROTOCOL), "base64.binary.k8s.io");
        let object = json.event().take("object");
        assert_eq!((object.name(), object.at("data.large").str()), (*name, &*large));
        let Some(Frame::Binary(event)) = protobuf.next() else { panic!("protobuf is binary") };
        assert!(event.starts_with(b"\n\x05ADDED") && event.len() > large.len());
    }

    let [_, relayed, held, passed_on] = watches.map(|(json, ..)| json);
    holder.stop("TERM").ok();
    for socket in [relayed, held] {
        assert_eq!(socket.collect::<Vec<_>>(), [Frame::Close(1000)]);
    }
    assert!(matches!(passed_on.collect::<Vec<_>>()[..], [Frame::Close(_)]));
    other.stop("TERM").ok();
}

#[test]
fn a_socket_is_counted_and_audited_as_a_watch_until_its_client_closes_or_goes() {
    let dir = Scratch::new();
    let policy = dir.write("policy", "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: RequestResponse}]}");
    let server = start(&["--max-watches=2", "--audit-policy-file", &policy, "--audit-log-path", &dir.file("log")]);
    server.kubectl("create clusterrolebinding alice --clusterrole=cluster-admin --user=alice").ok();
    let watch = || from_browser(&server, &format!("{MAPS}?watch=1"), "alice-token");

    let mut first = watch();
    assert_eq!((first.code, watch().code, server.long_running_requests()), (101, 429, 1));
    first.send(Frame::Close(1000));
    assert_eq!(first.collect::<Vec<_>>(), [Frame::Close(1000)]);
    eventually("the seat is free", || watch().code == 101);
    eventually("the watches have ended", || server.long_running_requests() == 0);

    let stages = |stage: &str| dir.read("log").lines().filter(|it| it.contains(stage) && it.contains(":101")).count();
    eventually("both are audited", || ["ResponseStarted", "ResponseComplete"].map(stages) == [2, 2]);
    let logs = dir.read("log") + &server.process().stderr();
    assert!(!logs.contains("alice-token") && !logs.contains(&BASE64_URL_SAFE_NO_PAD.encode("alice-token")));
}

#[test]
fn a_client_that_stops_reading_or_sends_too_much_is_dropped() {
    let server = start(&["--in-memory", "--request-timeout=2s"]);
    let (admin, path) = (server.admin(), format!("{MAPS}?watch=1"));
    let mut talkative = server.websocket(&path, &[]);
    talkative.send(Frame::Binary(vec![0; 70_000]));
    assert_eq!(talkative.collect::<Vec<_>>(), [Frame::Close(1009)]);

    let _deaf = server.websocket(&path, &[]);
    let large = value!({"metadata": {"generateName": "a-"}, "data": {"large": "x".repeat(1_000_000)}});
    for _ in 0..12 {
        admin.post(MAPS, &large).ok();
    }
    eventually("the watch is given up", || server.long_running_requests() == 0);
}

#[test]
fn a_log_is_sent_as_messages_under_every_mount() {
    let kubelet = Mock::start(|request| {
        assert!(!request.headers().contains_key(PROTOCOL));
        (200, "x".repeat(5000).into())
    });
    let ((member, _), hub) = (with_kubelet(kubelet.port, &[]), start(&[]));
    hub.join("eu", &member, value!({}));
    let expected = format!("{:?}", "x".repeat(5000)).into_bytes();

    for (server, door, pod) in [(&member, "", "web"), (&hub, "/clusters/eu", "web"), (&hub, "/fleet", "web@eu")] {
        let path = format!("{door}/api/v1/namespaces/default/pods/{pod}/log");
        let mut binary = server.websocket(&path, &[("origin", "")]);
        let mut text = from_browser(server, &path, ADMIN_TOKEN);
        assert_eq!([binary.next(), text.next()], [Frame::Binary(Vec::new()), Frame::Text(String::new())].map(Some));
        for socket in [binary, text] {
            let mut frames: Vec<_> = socket.collect();
            assert_eq!(frames.pop(), Some(Frame::Close(1000)));
            let log = frames.into_iter().flat_map(|frame| match frame {
                Frame::Binary(bytes) => bytes,
                Frame::Text(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
                other => panic!("{other:?}"),
            });
            assert_eq!(log.collect::<Vec<_>>(), expected);
        }
    }
}

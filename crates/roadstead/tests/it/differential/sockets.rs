//! WebSockets, commands and bookmarks, on Roadstead and on kube-apiserver.

use std::fmt::Debug;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::connect::place_pod;
use crate::harness::{
    ADMIN_TOKEN, Endpoint, Frame, Kubelet, Reference, Server, Value, eventually_some, value, widget_crd,
};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const POD: &str = "/api/v1/namespaces/default/pods/web";
const PROTOCOL: &str = "sec-websocket-protocol";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// Roadstead and the reference, and what they have disagreed on.
pub(super) struct Both<'a> {
    pub servers: [&'a Endpoint; 2],
    pub differences: Vec<String>,
}

impl Both<'_> {
    pub fn compare<T: Debug + PartialEq>(&mut self, what: impl Debug, ask: impl Fn(&Endpoint) -> T) {
        let [ours, theirs] = self.servers.map(ask);
        if ours != theirs {
            self.differences.push(format!("{what:?}\n  ours:   {ours:?}\n  theirs: {theirs:?}"));
        }
    }
}

#[test]
fn sockets_bookmarks_and_paths_are_as_in_kubernetes() {
    let server = Server::like_reference(&["--controllers=none", "--disable-admission-plugins=ServiceAccount"]);
    let (reference, kubelet) = (Reference::start(), Kubelet::start());
    let mut both = Both { servers: [&server, &reference], differences: Vec::new() };
    let columns = value!([{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}]);
    let schema = value!({"openAPIV3Schema": {"type": "object"}});
    let version =
        value!({"name": "v1", "served": true, "storage": true, "schema": schema, "additionalPrinterColumns": columns});
    for server in both.servers {
        let admin = server.admin();
        admin.post(MAPS, &value!({"metadata": {"name": "a"}})).ok();
        let crd = widget_crd("Namespaced", version.clone());
        admin.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();
        place_pod(server, kubelet.port);
    }

    handshakes(&mut both);
    bookmarks(&mut both);
    commands(&mut both);
    super::paths::compare(&mut both);
    assert!(both.differences.is_empty(), "{}", both.differences.join("\n"));
}

/// A frame without what differs from server to server.
fn outline(frame: Frame) -> Frame {
    match frame {
        Frame::Text(text) => Frame::Text(text.chars().take(26).collect()),
        Frame::Binary(bytes) => Frame::Binary(bytes.into_iter().take(7).collect()),
        control => control,
    }
}

fn handshakes(both: &mut Both<'_>) {
    let token = format!("base64url.bearer.authorization.k8s.io.{}", BASE64_URL_SAFE_NO_PAD.encode(ADMIN_TOKEN));
    let (with_token, twice) = (format!("{token}, binary.k8s.io"), format!("{token},binary.k8s.io,{token}"));
    let unsigned = ("authorization", "");
    let cases: &[&[(&str, &str)]] = &[
        &[],
        &[("origin", "")],
        &[("origin", "null")],
        &[("origin", "file://")],
        &[("origin", "localhost:8080")],
        &[("sec-websocket-version", "8")],
        &[("sec-websocket-key", "")],
        &[("sec-websocket-extensions", "permessage-deflate")],
        &[(PROTOCOL, "other")],
        &[(PROTOCOL, "other, base64.binary.k8s.io, binary.k8s.io")],
        &[(PROTOCOL, &with_token)],
        &[(PROTOCOL, &with_token), unsigned],
        &[(PROTOCOL, &with_token), unsigned, ("upgrade", "")],
        &[(PROTOCOL, &token), unsigned],
        &[(PROTOCOL, &twice), unsigned],
        &[(PROTOCOL, "binary.k8s.io, base64url.bearer.authorization.k8s.io.!"), unsigned],
        &[("accept", "application/vnd.kubernetes.protobuf")],
        &[("accept", "application/yaml")],
    ];
    for path in [format!("{MAPS}?watch=1"), format!("{POD}/log"), format!("{MAPS}/a?watch=1")] {
        for headers in cases {
            both.compare((&path, headers), |server| {
                let mut socket = server.websocket(&path, headers);
                let first = (socket.code == 101).then(|| socket.next().map(outline));
                let agreed = ["sec-websocket-accept", PROTOCOL, "sec-websocket-extensions"];
                (socket.code, agreed.map(|name| socket.header(name).to_owned()), first)
            });
        }
    }
    both.compare("a ping, a message and the timeout", |server| {
        let mut socket = server.websocket(&format!("{MAPS}?watch=1&timeoutSeconds=1"), &[("accept", TABLE)]);
        let first = socket.next();
        socket.send(Frame::Text("unheard".into()));
        socket.send(Frame::Ping(b"there?".into()));
        first.into_iter().chain(socket).map(outline).collect::<Vec<_>>()
    });
}

fn commands(both: &mut Both<'_>) {
    let say = |channel: u8, text: &str| Frame::Binary([&[channel], text.as_bytes()].concat());
    let end_of_input = Frame::Binary(vec![255, 0]);
    for (asked, input) in [
        (
            "exec?command=cat&stdin=1&stdout=1&stderr=1",
            vec![say(0, "a"), say(1, "b"), say(9, "c"), end_of_input.clone()],
        ),
        ("exec?command=cat&stdin=1&stdout=1&stderr=1&tty=1", vec![end_of_input.clone()]),
        ("exec?command=size&stdout=1&tty=1", vec![say(4, "{\"Width\":80,\"Height\":24}\n")]),
        ("exec?command=false&stderr=1", vec![]),
        ("exec?command=missing", vec![]),
        ("exec?command=refused&stdout=1", vec![]),
        ("attach?stdin=1&stdout=1", vec![say(0, "a"), end_of_input.clone()]),
    ] {
        both.compare(asked, |server| {
            let offer = [(PROTOCOL, "v4.channel.k8s.io, v5.channel.k8s.io"), ("origin", "")];
            let mut socket = server.websocket(&format!("{POD}/{asked}"), &offer);
            input.iter().for_each(|frame| socket.send(frame.clone()));
            let legible = |frame| match frame {
                Frame::Binary(bytes) => bytes.escape_ascii().to_string(),
                other => format!("{other:?}"),
            };
            (socket.header(PROTOCOL).to_owned(), socket.map(legible).collect::<Vec<_>>())
        });
    }
    for offer in ["SPDY/3.1+portforward.k8s.io", "SPDY/3.1+other.k8s.io", "v4.channel.k8s.io"] {
        both.compare(offer, |server| {
            let mut socket = server.websocket(&format!("{POD}/portforward"), &[(PROTOCOL, offer)]);
            let echo = (socket.code == 101).then(|| {
                socket.send(Frame::Binary(b"there?".into()));
                socket.next()
            });
            (socket.code, socket.header(PROTOCOL).to_owned(), echo)
        });
    }
}

/// The first event of a watch that selects nothing, with the same version on each server.
fn first_event(server: &Endpoint, path: &str, accept: &str) -> Value {
    let client = server.admin().with_header("accept", accept);
    let path = format!("{path}&watch=1&allowWatchBookmarks=true&labelSelector=none");
    let mut event = eventually_some("the watch cache is ready", || client.try_watch(&path)).event();
    let version = event.take("object.metadata.resourceVersion");
    assert!(version.str().parse::<u64>().is_ok(), "{event}");
    for row in event.each_mut("object.rows") {
        assert_eq!(row.take("object.metadata.resourceVersion"), version);
    }
    for column in event.each_mut("object.columnDefinitions") {
        column.take("description");
    }
    event
}

fn bookmarks(both: &mut Both<'_>) {
    let streaming = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan";
    both.compare("a row without its object", |server| {
        let list = server.admin().with_header("accept", TABLE).get(&format!("{MAPS}?includeObject=None"));
        list.text().contains(r#""object":null"#)
    });
    both.compare("no bookmark repeats the version at which a watch began", |server| {
        let path = format!("{MAPS}?watch=1&allowWatchBookmarks=true&timeoutSeconds=3&labelSelector=none");
        let versions: Vec<_> =
            server.admin().watch(&path).map(|it| it["object"].resource_version().to_owned()).collect();
        versions[1..].contains(&versions[0])
    });
    let collections = [MAPS, "/api/v1/pods", "/apis/example.com/v1/widgets"];
    for (collection, accept) in
        collections.iter().flat_map(|it| ["application/json", TABLE, METADATA].map(|as_| (it, as_)))
    {
        for query in ["", "resourceVersion=0", streaming, "includeObject=None", "includeObject=Object"] {
            let path = format!("{collection}?{query}");
            both.compare((&path, accept), |server| first_event(server, &path, accept));
        }
    }
}

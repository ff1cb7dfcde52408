//! Nothing that one caller does starves another. Only a real kube-apiserver limits streams as tightly as members do.

use std::io::{Read, Write};

use crate::fleet::{MAPS, map};
use crate::harness::{ADMIN_TOKEN, Endpoint, Reference, Server, value};

/// kube-apiserver's own limit is 100. A lower one makes the test quick.
const STREAMS: usize = 12;

/// Sends the head of a request, and leaves the rest to the test.
fn begin(hub: &Endpoint, line: &str, headers: &str) -> impl Read + Write + use<> {
    let mut connection = hub.connect();
    let head = format!("{line} HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n{headers}\r\n");
    connection.write_all(head.as_bytes()).unwrap();
    connection
}

#[test]
fn a_member_stays_usable_under_many_watches_stalled_readers_and_stalled_uploads() {
    let member = Reference::start_with(&[&format!("--http2-max-streams-per-connection={STREAMS}")]);
    let hub = Server::start();
    hub.join("eu", &member, value!({}));
    let (admin, maps) = (hub.admin(), format!("/clusters/eu{MAPS}"));

    let core = member.admin().get("/api/v1").ok();
    let watchable = core["resources"].items().iter().filter(|it| it["verbs"].strs().any(|verb| verb == "watch"));
    let resources: Vec<_> = watchable.map(|it| it["name"].str()).collect();
    assert!(resources.len() > STREAMS);
    for resource in resources {
        admin.get(&format!("/fleet/api/v1/{resource}?requireAll=true")).ok();
    }
    let last = format!("{maps}?watch=true&fieldSelector=metadata.name=last");
    let mut watches: Vec<_> = (0..3 * STREAMS).map(|_| admin.watch(&last)).collect();

    for number in 0..12 {
        admin.post(&maps, &map(&format!("long-{number}"), &"x".repeat(900_000))).ok();
    }
    let mut stalled = Vec::new();
    for _ in 0..STREAMS {
        let mut reader = begin(&hub, &format!("GET {maps}?watch=true"), "");
        reader.read_exact(&mut [0; 4096]).unwrap();
        let mut uploader = begin(&hub, &format!("POST {maps}"), "Content-Length: 1000\r\n");
        uploader.write_all(b"{").unwrap();
        stalled.extend([reader, uploader]);
    }

    // A long list passes while the stalled readers' windows fill.
    assert_eq!(admin.get(&maps).ok()["items"].items().len(), 12);
    let mut mirrored = admin.watch(&format!("/fleet{MAPS}?watch=true&fieldSelector=metadata.name=last"));
    admin.post(&maps, &map("last", "1")).ok();
    assert_eq!(mirrored.event()["object"].name(), "last@eu");
    for watch in &mut watches {
        assert_eq!(watch.event()["object"].name(), "last");
    }
    assert!(!hub.process().stderr().contains("the member is not ready"));
}

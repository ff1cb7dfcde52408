//! The objects' history gives way when room runs out.

use super::*;
use crate::harness::{Server, Volume, eventually};

fn rewrite(admin: &Client, name: &str, bytes: usize) -> Reply {
    admin.patch("merge", &format!("{MAPS}/{name}"), &map(name, bytes))
}

fn entries(admin: &Client, name: &str) -> usize {
    admin.get(&format!("{MAPS}/{name}?history=true")).ok()["items"].items().len()
}

#[test]
fn history_that_fills_the_disk_is_dropped_and_no_write_is_refused() {
    let mut server = Server::stopped();
    let _volume = Volume::under(&server, 24);
    server.restart_with(&["--controllers=none"]);
    let admin = server.admin();
    admin.post(MAPS, &map("busy", 300_000)).ok();
    for _ in 0..100 {
        rewrite(&admin, "busy", 300_000).ok();
    }
    for index in 0..15 {
        admin.post(MAPS, &map(&index.to_string(), 300_000)).ok();
    }
    assert!(server.process().stderr().contains("history is dropped to make room"));

    server.restart();
    rewrite(&server.admin(), "busy", 10).ok();
    assert!((1..100).contains(&entries(&server.admin(), "busy")));
}

#[test]
fn history_keeps_to_its_share_of_the_quota_and_takes_none_from_objects() {
    let server = Server::start_with(&["--controllers=none", "--storage-quota=2Mi"]);
    let admin = server.admin();
    admin.post(MAPS, &map("busy", 30_000)).ok();
    for _ in 0..100 {
        rewrite(&admin, "busy", 30_000).ok();
    }
    eventually("the oldest entries are gone", || (1..10).contains(&entries(&admin, "busy")));
}

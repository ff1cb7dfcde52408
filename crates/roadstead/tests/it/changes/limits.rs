//! How large a change set may be.

use super::*;
use crate::harness::Etcd;

fn maps(count: usize, bytes: usize) -> Vec<Value> {
    (0..count).map(|number| map(&format!("m{number}"), &"x".repeat(bytes))).collect()
}

#[test]
fn two_thousand_objects_of_32_mib_go_in_one_commit_that_a_watcher_gets_whole() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    let watch = admin.watch(&format!("{MAPS}?watch=true"));
    let commit = apply(&admin, &maps(2000, 17 << 10)).ok().take("status.resourceVersion");
    assert_eq!(watch.take(2000).filter(|event| commit == event["object"].resource_version()).count(), 2000);

    server.restart();
    assert_eq!(server.admin().get(&format!("{MAPS}?limit=1")).ok().at("metadata.remainingItemCount").int(), 1999);
    apply(&server.admin(), &maps(10_001, 0)).refused(413, "10000 objects");
}

#[test]
fn what_etcd_cannot_take_at_once_is_refused_and_not_split() {
    let etcd = Etcd::start(1);
    let server = etcd.replica(0, &[]);
    let admin = server.admin();
    for count in [100, 400] {
        apply(&admin, &maps(count, 17 << 10)).refused(413, "--max-request-bytes");
    }
    assert!(!exists(&admin, &format!("{MAPS}/m0")));

    apply(&admin, &maps(1000, 1)).ok();
    apply(&admin, &maps(1000, 2)).ok();
}

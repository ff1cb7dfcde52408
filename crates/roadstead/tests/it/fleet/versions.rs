//! The `resourceVersion`s of one hub.

use super::{Fleet, MAPS, version};
use crate::harness::{Server, value};

#[test]
fn a_version_is_the_same_everywhere_guards_writes_and_expires_with_the_hub() {
    let mut fleet = Fleet::with_maps();
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{MAPS}"));
    let since = admin.get(&all).ok().resource_version().to_owned();
    let mut watch = admin.watch(&format!("{all}?watch=true&resourceVersion={since}"));
    let (path, stale) = (format!("{all}/same@us"), admin.get(&format!("{all}/same@us")).ok());
    let written = admin.patch("merge", &path, &value!({"data": {"rank": "9"}})).ok();
    assert_eq!((&watch.event()["object"], &admin.get(&path).ok()), (&written, &written));
    assert_eq!(admin.get(&all).ok()["items"][2]["metadata"], written["metadata"]);
    admin.put(&path, &stale).refused(409, r#"cluster "us""#);
    let guarded = value!({"preconditions": {"resourceVersion": stale.resource_version()}}).to_string();
    assert_eq!(admin.send("DELETE", &path, "application/json", guarded).code, 409);
    let exact = admin.get(&format!("{all}?resourceVersion={since}&resourceVersionMatch=Exact")).ok();
    assert_eq!(*exact["items"][2].at("data.rank"), "1");
    let written = admin.put(&path, &written).ok();

    fleet.hub.restart();
    let admin = fleet.hub.admin();
    assert_eq!(admin.put(&path, &written).code, 409);
    assert_eq!(admin.get(&format!("{all}?resourceVersion={since}")).code, 410);
    assert_eq!(admin.watch(&format!("{all}?watch=true&resourceVersion={since}")).event().at("object.code").int(), 410);
}

#[test]
fn versions_rise_across_crashes_restarts_and_the_restore_of_an_old_backup() {
    let mut fleet = Fleet::with_maps();
    let mut seen = Vec::new();
    let mut look = |hub: &Server| {
        let admin = hub.admin();
        let list = admin.get(&format!("/fleet{MAPS}")).ok();
        let written =
            admin.patch("merge", &format!("/fleet{MAPS}/a@eu"), &value!({"data": {"n": seen.len().to_string()}}));
        seen.extend([version(&list["items"][0]), version(&written.ok())]);
    };
    look(&fleet.hub);
    let backup = fleet.hub.dir.file("old.backup");
    fleet.hub.back_up(&backup, &[]).ok();
    for signal in ["KILL", "TERM", "KILL", "KILL"] {
        drop(fleet.hub.stop(signal));
        fleet.hub.restart();
        look(&fleet.hub);
    }
    fleet.hub.kill();
    let mut restored = Server::stopped();
    restored.restore(&backup, &[]).ok();
    restored.restart();
    look(&restored);
    assert!(seen.is_sorted_by(|earlier, later| earlier < later), "{seen:?}");
}

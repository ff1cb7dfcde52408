//! Events: one object in two groups, for a limited time.

use crate::harness::{Server, Value, eventually, value};

const CORE: &str = "/api/v1/namespaces/default/events";
const NEW: &str = "/apis/events.k8s.io/v1/namespaces/default/events";

fn event(name: &str) -> Value {
    value!({"metadata": {"name": name}, "involvedObject": {"kind": "Node", "name": "n"}, "message": "up", "count": 1})
}

#[test]
fn both_groups_show_the_same_event_and_only_the_new_one_freezes_it() {
    let server = Server::start();
    let admin = server.admin();
    admin.post(CORE, &event("a")).ok();
    let found = admin.get(&format!("{NEW}?fieldSelector=regarding.name%3Dn")).ok();
    assert_eq!(found["items"][0]["note"], "up");
    admin.patch("merge", &format!("{NEW}/a"), &value!({"note": "down"})).refused(422, "field is immutable");
    admin.patch("merge", &format!("{CORE}/a"), &value!({"message": "down"})).ok();
}

#[test]
fn an_event_expires_whatever_holds_it() {
    let server = Server::start_with(&["--event-ttl=50ms"]);
    let admin = server.admin();
    let mut watch = admin.watch(&format!("{CORE}?watch=true"));
    for name in ["first", "after-a-lull"] {
        let mut held = event(name);
        held.set_finalizer("example.com/hold", true);
        admin.post(CORE, &held).ok();
        assert_eq!([watch.event().take("type"), watch.event().take("type")], ["ADDED", "DELETED"]);
    }
}

#[test]
fn an_event_from_before_a_restart_expires() {
    let mut server = Server::start_with(&["--event-ttl=0"]);
    server.admin().post(CORE, &event("a")).ok();
    server.restart_with(&["--event-ttl=1h"]);
    server.admin().get(&format!("{CORE}/a")).ok();
    server.restart_with(&["--event-ttl=1ms"]);
    let admin = server.admin();
    eventually("the Event is gone", || admin.get(&format!("{CORE}/a")).code == 404);
}

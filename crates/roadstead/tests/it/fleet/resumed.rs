//! A watch or a page that goes on after the caller's grants have changed.

use super::{Fleet, MAPS, brief, end, grant, map, names, passage, revoke, rule};
use crate::harness::{Value, Watch, eventually_some};

/// alice may reach `eu` by the binding `eu` and `us` by the binding `us`. Each lets her read by the binding `maps`.
fn readable() -> Fleet {
    let fleet = Fleet::with_maps();
    for (name, member) in [("eu", &fleet.eu), ("us", &fleet.us)] {
        grant(&fleet.hub, name, passage(&[name]));
        grant(member, "maps", rule("", "configmaps", "list,watch"));
    }
    fleet
}

#[track_caller]
fn list_of(fleet: &Fleet, wanted: &str) -> Value {
    let alice = fleet.hub.alice();
    eventually_some(wanted, || Some(alice.get(&format!("/fleet{MAPS}")).ok()).filter(|list| names(list) == wanted))
}

fn resume(fleet: &Fleet, list: &Value) -> Watch {
    fleet.hub.alice().watch(&format!("/fleet{MAPS}?watch=true&resourceVersion={}", list.resource_version()))
}

#[test]
fn it_gets_410_after_the_hub_has_revoked_or_granted() {
    let fleet = readable();
    let both = list_of(&fleet, "a@eu same@eu same@us z@us");
    let page = fleet.hub.alice().get(&format!("/fleet{MAPS}?limit=3")).ok();
    revoke(&fleet.hub, "us");
    assert_eq!(end(&mut resume(&fleet, &both)), 410);
    let rest = format!("/fleet{MAPS}?continue={}", page.at("metadata.continue").str());
    fleet.hub.alice().get(&rest).refused(410, "list again");

    let one = list_of(&fleet, "a@eu same@eu");
    grant(&fleet.hub, "again", passage(&["us"]));
    assert_eq!(end(&mut resume(&fleet, &one)), 410);

    let mut watch = resume(&fleet, &list_of(&fleet, "a@eu same@eu same@us z@us"));
    fleet.us.admin().post(MAPS, &map("b", "5")).ok();
    assert_eq!(brief(&mut watch, 1), "ADDED b@us");
}

#[test]
fn it_gets_410_and_nothing_else_after_a_member_has_revoked_or_granted() {
    let fleet = readable();
    let both = list_of(&fleet, "a@eu same@eu same@us z@us");
    drop(resume(&fleet, &both));
    revoke(&fleet.us, "maps");
    fleet.us.admin().post(MAPS, &map("secret", "5")).ok();
    assert_eq!(end(&mut resume(&fleet, &both)), 410);

    let one = list_of(&fleet, "a@eu same@eu");
    grant(&fleet.us, "again", rule("", "configmaps", "list,watch"));
    assert_eq!(end(&mut resume(&fleet, &one)), 410);
}

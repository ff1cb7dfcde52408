//! `waitFor` on the way to a member that knows it.

use super::{Fleet, MAPS};
use crate::harness::eventually;

#[test]
fn a_wait_is_its_members_to_answer() {
    let fleet = Fleet::with_maps();
    let admin = fleet.hub.admin();
    admin.get(&format!("/fleet{MAPS}?waitFor=ready")).refused(400, "a GET of one object");
    admin.get(&format!("/fleet{MAPS}/a?waitFor=deleted")).refused(400, "a@eu");
    assert_eq!(admin.get(&format!("/fleet{MAPS}/a@eu?waitFor=ready")).ok().name(), "a@eu");

    for (path, name) in [(format!("/clusters/eu{MAPS}/a"), "a"), (format!("/fleet{MAPS}/same@eu"), "same")] {
        admin.get(&format!("{path}?waitFor=deleted&timeoutSeconds=0")).refused(504, "its deletion has not begun");
        let before = fleet.eu.long_running_requests();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| admin.get(&format!("{path}?waitFor=deleted&timeoutSeconds=50")));
            eventually("the member has the wait", || fleet.eu.long_running_requests() > before);
            fleet.eu.admin().delete(&format!("{MAPS}/{name}")).ok();
            assert_eq!(waiter.join().unwrap().ok()["status"], "Success");
        });
    }
}

#[test]
fn an_unreachable_member_ends_a_wait_and_is_no_deletion() {
    let mut fleet = Fleet::with_maps();
    let admin = fleet.hub.admin();
    fleet.eu.kill();
    for path in [format!("/clusters/eu{MAPS}/a"), format!("/fleet{MAPS}/a@eu")] {
        admin.get(&format!("{path}?waitFor=deleted")).refused(503, "cluster \"eu\"");
    }
}

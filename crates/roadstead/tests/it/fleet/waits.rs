//! `waitFor` on the way to a member.

use super::{Fleet, MAPS};
use crate::harness::eventually;

#[test]
fn a_wait_is_its_members_to_answer_and_is_refused_under_fleet() {
    let fleet = Fleet::with_maps();
    let (admin, path) = (fleet.hub.admin(), format!("/clusters/eu{MAPS}/a?waitFor=deleted"));
    for merged in [format!("/fleet{MAPS}/a@eu?waitFor=deleted"), format!("/fleet{MAPS}?waitFor=ready")] {
        admin.get(&merged).refused(400, "/clusters/{name}");
    }
    assert_eq!(admin.get(&format!("{path}&timeoutSeconds=1")).code, 504);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| admin.get(&format!("{path}&timeoutSeconds=50")));
        eventually("the member has the wait", || fleet.eu.long_running_requests() > 0);
        fleet.eu.admin().delete(&format!("{MAPS}/a")).ok();
        waiter.join().unwrap().ok();
    });
}

//! Whatever happens to the hub, a template is changed once.

use super::*;
use crate::harness::{Etcd, Scratch};

fn images(hub: &Hub) -> Vec<String> {
    hub.members.iter().map(|member| image_of(&member.admin().get(WEB).ok()).to_owned()).collect()
}

/// A hub with two members whose `web` has gone from `v1` to `v2`.
fn with_history(server: Server) -> Hub {
    let hub = Hub::around(server, 2);
    for member in &hub.members {
        release(&member.admin(), WEB, "v2");
    }
    hub
}

#[test]
fn a_restart_goes_on_after_a_crash() {
    let mut hub = Hub::with(2);
    hold_rollouts(&hub.members[0], true);
    let path = submit(&hub.admin, &everywhere("Restart", Value::Null));
    eventually("a is restarted", || hub.generations() == [3, 1]);

    hub.server.restart();
    hold_rollouts(&hub.members[0], false);
    ends(&hub.server.admin(), &path, "Succeeded");
    assert_eq!(hub.generations(), [4, 2]);
}

#[test]
fn another_leader_finishes_a_rollback() {
    let etcd = Etcd::start(1);
    let mut hub = with_history(etcd.replica(0, &[]));
    hold_rollouts(&hub.members[0], true);
    let path = submit(&hub.admin, &everywhere("Rollback", Value::Null));
    eventually("a is rolled back", || images(&hub) == ["v1", "v2"]);

    let heir = etcd.replica(0, &[]);
    hub.server.stop("TERM").ok();
    hold_rollouts(&hub.members[0], false);
    ends(&heir.admin(), &path, "Succeeded");
    assert_eq!((images(&hub), hub.generations()), (vec!["v1".to_owned(); 2], vec![5, 3]));
}

#[test]
fn a_restored_hub_does_not_roll_back_again() {
    let (mut hub, dir) = (with_history(Server::start()), Scratch::new());
    let set_paused = |hub: &Hub, is_paused| ["a", "b"].map(|cluster| hub.pause(cluster, is_paused));
    set_paused(&hub, true);
    let path = submit(&hub.admin, &everywhere("Rollback", Value::Null));
    hub.server.back_up(&dir.file("backup"), &[]).ok();
    set_paused(&hub, false);
    ends(&hub.admin, &path, "Succeeded");

    hub.server.restore_in_place(&dir.file("backup")).ok();
    hub.server.restart();
    hub.admin = hub.server.admin();
    assert_eq!(phases(&ends(&hub.admin, &path, "HubWentBack")), "a=Failed b=Skipped");
    hub.admin.post(OPERATIONS, &everywhere("Restart", Value::Null)).refused(422, "the hub has paused a, b, because");
    ends(&hub.admin, &submit(&hub.admin, &everywhere("Settle", Value::Null)), "Succeeded");
    set_paused(&hub, false);
    assert_eq!((images(&hub), hub.generations()), (vec!["v1".to_owned(); 2], vec![3, 3]));
    ends(&hub.admin, &submit(&hub.admin, &everywhere("Restart", Value::Null)), "Succeeded");
}

#[test]
fn a_release_that_knows_no_members_is_kept_out_while_an_operation_runs_in_them() {
    let (hub, dir) = (Hub::around(Server::at("1.34", &["--history-retention=0"]), 1), Scratch::new());
    let has_format = |format: &str| {
        hub.server.back_up(&dir.file(format), &[]).ok();
        std::fs::read(dir.file(format)).unwrap().starts_with(format!("roadstead backup format={format} ").as_bytes())
    };
    hub.pause("a", true);
    let path = submit(&hub.admin, &everywhere("Restart", Value::Null));
    assert!(has_format("2"));
    hub.pause("a", false);
    ends(&hub.admin, &path, "Succeeded");
    assert!(has_format("1"));
}

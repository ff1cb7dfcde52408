//! Change sets beside other writers.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::scope;

use super::*;
use crate::harness::Etcd;

/// Runs `work` on a thread for each of `count` numbers.
fn together<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    scope(|scope| {
        let threads: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn of_sets_with_one_precondition_one_wins() {
    let server = Server::start();
    let admin = server.admin();
    let version = apply(&admin, &[map("lock", "")]).ok().take("status.resourceVersion");
    let codes = together(8, |number| {
        let lock = with(map("lock", &number.to_string()), "metadata.resourceVersion", &version);
        apply(&admin, &[map(&format!("own-{number}"), ""), lock]).code
    });

    let written = (0..8).map(|number| if exists(&admin, &format!("{MAPS}/own-{number}")) { 201 } else { 409 });
    assert_eq!(codes, Vec::from_iter(written));
    assert_eq!(codes.iter().filter(|code| **code == 201).count(), 1);
}

#[test]
fn sets_that_cross_all_get_through_and_no_reader_sees_a_mixture() {
    let server = Server::start();
    let admin = server.admin();
    together(6, |number| {
        for round in 0..15 {
            let mut pair = ["left", "right"].map(|name| map(name, &format!("{number}-{round}")));
            pair.rotate_left(number % 2);
            apply(&admin, &pair).ok();
            let listed = admin.get(&format!("{MAPS}?fieldSelector=metadata.name!=kube-root-ca.crt")).ok();
            assert_eq!(listed["items"][0]["data"], listed["items"][1]["data"]);
        }
    });
}

#[test]
fn racing_sets_cannot_pass_a_quota_together() {
    let server = Server::start();
    let admin = server.admin();
    apply(&admin, &[quota(value!({"secrets": "7"}))]).ok();
    let codes = together(8, |number| apply(&admin, &["a", "b"].map(|it| secret(&format!("{it}{number}")))).code);
    assert_eq!(codes.iter().filter(|code| **code == 201).count(), 3, "{codes:?}");
    assert_eq!(admin.get(&format!("{CORE}/secrets")).ok()["items"].items().len(), 6);
}

#[test]
fn racing_applies_of_one_set_leave_the_members_of_one() {
    let server = Server::start();
    let admin = server.admin();
    let only = |name: &str| {
        send(&admin, "", value!({"set": {"name": "app"}, "apply": [map("shared", ""), map(name, "")]})).ok()
    };
    only("first");
    together(6, |number| only(&format!("own-{number}")));
    assert_eq!(
        admin.get(&format!("{MAPS}?labelSelector=applyset.kubernetes.io/part-of")).ok()["items"].items().len(),
        2
    );
}

fn outlasts_busy_writers(admin: &Client) {
    let maps = |content: &str| Vec::from_iter((0..150).map(|number| map(&format!("m{number}"), content)));
    apply(admin, &maps("0")).ok();
    let is_over = AtomicBool::new(false);
    let codes = together(3, |number| {
        let mut count = 0;
        while number > 0 && !is_over.load(SeqCst) {
            count += 1;
            admin.patch("merge", &format!("{MAPS}/m{number}"), &value!({"data": {"busy": count.to_string()}})).ok();
        }
        let codes = (number == 0).then(|| ["1", "2", "3"].map(|content| apply(admin, &maps(content)).code));
        is_over.store(true, SeqCst);
        codes
    });
    assert_eq!(codes[0], Some([201; 3]));
    let busy = admin.get(&format!("{MAPS}/m1")).ok();
    assert!(*busy.at("data.k") == "3" && busy.has("data.busy"), "{busy}");
}

#[test]
fn a_large_set_is_not_starved_by_writers_of_its_objects() {
    outlasts_busy_writers(&Server::start().admin());
}

#[test]
fn a_large_set_is_not_starved_on_etcd() {
    let etcd = Etcd::start(1);
    outlasts_busy_writers(&etcd.replica(0, &[]).admin());
}

#[test]
fn a_large_set_gets_through_etcd_while_another_replica_writes_without_pause() {
    let etcd = Etcd::start(1);
    let (server, other) = (etcd.replica(0, &[]), etcd.replica(0, &[]));
    let maps = |content: &str| Vec::from_iter((0..300).map(|number| map(&format!("m{number}"), content)));
    let busy = other.admin();
    apply(&busy, &[namespace("busy")]).ok();

    for admin in [server.admin(), server.create_virtual("guest", Value::object()).admin()] {
        apply(&admin, &maps("0")).ok();
        let is_over = AtomicBool::new(false);
        let codes = together(5, |number| {
            let path = format!("/api/v1/namespaces/busy/configmaps/m{number}?fieldManager=test");
            for count in (0..u32::MAX).take_while(|_| number > 0 && !is_over.load(SeqCst)) {
                busy.patch("apply", &path, &map(&format!("m{number}"), &count.to_string())).ok();
            }
            let codes = (number == 0).then(|| ["1", "2"].map(|content| apply(&admin, &maps(content)).code));
            is_over.store(true, SeqCst);
            codes
        });
        assert_eq!(codes[0], Some([201; 2]));
    }
}

#[test]
fn only_the_objects_that_were_overtaken_are_admitted_again() {
    let server = Server::start_with(&["--controllers=none"]);
    let (admin, asked) = (server.admin(), Arc::<Mutex<Vec<String>>>::default());
    apply(&admin, &[map("settings", "1")]).ok();
    let (log, rival, calls) = (asked.clone(), server.admin(), AtomicUsize::new(0));
    let _hook = webhook(&admin, "secrets", move |request| {
        log.lock().unwrap().push(request["name"].str().into());
        if calls.fetch_add(1, SeqCst) == 0 {
            send(&rival, "", value!({"apply": [map("settings", "other")]})).ok();
        }
        true
    });

    assert_eq!(actions(&apply(&admin, &[map("settings", "1"), secret("a")]).ok()), ["Update settings", "Create a"]);
    assert_eq!(*asked.lock().unwrap(), ["a"]);
    assert_eq!(*admin.get(&format!("{MAPS}/settings")).ok().at("data.k"), "1");
}

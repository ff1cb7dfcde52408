//! The checks notice what they are there for.

use std::fs;

use fastrand::Rng;

use super::clients::{Clients, SINGLE_OBJECTS};
use super::history::{History, Outcome, Step, Swap};
use super::{check, linearizability};
use crate::harness::Server;

#[track_caller]
fn assert_found(verdict: Result<(), String>, kind: &str) {
    assert!(verdict.as_ref().is_err_and(|why| why.starts_with(kind)), "wanted {kind:?}: {verdict:?}");
}

#[test]
fn a_store_that_forgets_acknowledged_writes_is_caught() {
    let mut servers = [Server::start()];
    let clients = Clients::start(&SINGLE_OBJECTS, &servers, &mut Rng::with_seed(1));
    let [server] = &mut servers;
    let files = ["store.redb", "store.head"].map(|name| server.data_dir().join(name));
    clients.make_progress();
    server.kill();
    let earlier = files.each_ref().map(|file| fs::read(file).unwrap());
    server.restart();
    clients.make_progress();
    server.kill();
    files.iter().zip(earlier).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    server.restart();
    clients.make_progress();
    assert_found(linearizability::check(&clients.finish().operations), "not linearizable");
}

#[test]
fn one_wrong_reply_or_event_in_a_sound_history_is_caught() {
    let servers = [Server::start()];
    let clients = Clients::start(&SINGLE_OBJECTS, &servers, &mut Rng::with_seed(2));
    (0..3).for_each(|_| clients.make_progress());
    let sound = clients.finish();
    assert_eq!(check(&sound), Ok(()));
    let spoiled = |spoil: &dyn Fn(&mut History)| {
        let mut history = sound.clone();
        spoil(&mut history);
        check(&history)
    };
    let put = sound.streams[0].changes.iter().position(|change| change.to.is_some()).unwrap();
    assert_found(spoiled(&|history| _ = history.streams[0].changes.remove(put)), "gap");
    assert_found(spoiled(&|history| history.streams[0].changes.swap(5, 6)), "out of order");
    assert_found(spoiled(&|history| history.streams[0].changes.extend_from_within(5..6)), "repeated");
    assert_found(spoiled(&|history| history.streams[0].changes[5].to = Some(u64::MAX)), "invented");

    let is_made = |swap: Swap| matches!(swap.outcome, Outcome::Made(Some(_)));
    let write = sound.operations.iter().position(|it| it.swap().is_some_and(is_made)).unwrap();
    let stale_read = |history: &mut History| {
        let listed = sound.operations.iter().filter(|it| matches!(it.step, Step::List(_)));
        history.operations.last_mut().unwrap().step = listed.min_by_key(|it| it.ended).unwrap().step;
    };
    assert_found(spoiled(&stale_read), "not linearizable");
    assert_found(spoiled(&|history| _ = history.operations.remove(write)), "not linearizable");
    assert_found(spoiled(&|history| history.operations.push(sound.operations[write])), "not linearizable");
}

//! What guests do beyond the contract of every store.

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::FutureExt;

use super::sweeper::DRAFT_LIFETIME;
use super::*;
use crate::journal::Log;
use crate::tests::journal::{change, story};
use crate::tests::member::Member;
use crate::tests::{body, delete, drain, key, pods, put, putting};
use crate::{CommitError, Envelope, Expect, Key, Payload, Priority, QuotaError, Scope, StoreError, Txn, WatchError};

const RELEASE: Release = Release::NEWEST;

/// An empty guest in memory, for the contract suite.
pub fn in_memory(options: Options) -> Store {
    let quota = options.quota;
    let guests = Guests { options, ..Guests::new(Store::in_memory(Options::default())) };
    guests.in_memory("team", Image::empty(), quota).unwrap().store
}

/// An empty durable guest, for the contract suite.
pub fn durable(dir: &Path, options: Options) -> Store {
    let (quota, host) = (options.quota, Store::open(dir, Options { fsync: false, ..Options::default() }).unwrap());
    let guests = Guests { options, ..Guests::new(host) };
    let overlay = tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(overlay_on(&guests, None)));
    guests.open(&overlay, RELEASE, quota).unwrap().store
}

fn guests() -> Guests {
    Guests::new(Store::in_memory(Options::default()))
}

async fn overlay_on(guests: &Guests, image: Option<LayerId>) -> LayerId {
    let mut txn = Txn::new();
    let overlay = guests.stage_overlay("team", image, &mut txn);
    guests.host.commit(txn).await.unwrap();
    overlay
}

async fn new_guest(guests: &Guests) -> Guest {
    guests.open(&overlay_on(guests, None).await, RELEASE, None).unwrap()
}

async fn fork(guests: &Guests, origin: &Guest) -> Guest {
    let image = guests.save(origin, &origin.capture(), RELEASE).await.unwrap();
    guests.open(&overlay_on(guests, Some(image)).await, RELEASE, None).unwrap()
}

async fn remove(guests: &Guests, guest: &Guest) {
    let mut txn = Txn::new();
    guests.stage_removal(guest.overlay.as_ref().unwrap(), &mut txn);
    guests.host.commit(txn).await.unwrap();
}

fn contents(guest: &Guest) -> BTreeMap<Key, Payload> {
    guest.store.snapshot().0.records().map(|record| (record.key().clone(), record.payload().clone())).collect()
}

fn records_in(host: &Store) -> usize {
    host.snapshot().resources().map(|(_, count)| count).sum()
}

/// Random writes, forks, resets and removals, with every guest compared to a map, before and after it is opened again.
#[tokio::test(start_paused = true)]
async fn guests_follow_a_model_and_leave_nothing_behind() {
    for seed in 0..8 {
        let (guests, mut random) = (guests(), fastrand::Rng::with_seed(seed));
        let sweeper = tokio::spawn(Sweeper::new(guests.host.clone()).run());
        let mut all = vec![(new_guest(&guests).await, BTreeMap::new(), BTreeMap::new())];
        for step in 0..400 {
            let chosen = random.usize(..all.len());
            let (guest, model, made_as) = &mut all[chosen];
            let path = format!("{}/a/{}", ["pods", "odd%2fname"][random.usize(..2)], random.u8(..12));
            match (random.u8(..20), guest.overlay.clone()) {
                (0..=8, _) => {
                    put(&guest.store, &path, body(&step.to_string())).await;
                    model.insert(key(&path), body(&step.to_string()));
                }
                (9..=12, _) => {
                    delete(&guest.store, &path).await;
                    model.remove(&key(&path));
                }
                (13..=14, _) => {
                    let copy = (fork(&guests, guest).await, model.clone(), model.clone());
                    all.push(copy);
                }
                (15, _) => {
                    let copy = (guests.in_memory("team", guest.capture(), None).unwrap(), model.clone(), model.clone());
                    all.push(copy);
                }
                (16, Some(overlay)) => {
                    let (before, mut txn) = (guest.store.revision(), Txn::new());
                    let next = guests.stage_reset(&overlay, &mut txn);
                    guests.host.commit(txn).await.unwrap();
                    (*guest, *model) = (guests.open(&next, RELEASE, None).unwrap(), made_as.clone());
                    assert!(guest.store.snapshot().0.records().all(|record| record.revision() > before));
                }
                (17, Some(overlay)) => {
                    let before = (guest.store.revision(), guest.store.used_bytes(), guest.last_write());
                    *guest = guests.open(&overlay, RELEASE, None).unwrap();
                    assert_eq!((guest.store.revision(), guest.store.used_bytes(), guest.last_write()), before);
                    assert_eq!(guest.last_write(), overlay.last_write(&guests.host.snapshot()));
                }
                (18, overlay) if chosen > 0 => {
                    if overlay.is_some() {
                        remove(&guests, guest).await;
                    }
                    all.remove(chosen);
                }
                _ => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            }
            assert!(all.iter().all(|(guest, model, _)| contents(guest) == *model), "seed {seed}, step {step}");
        }

        let afresh = Guests::new(guests.host.clone());
        for (guest, model, _) in all.drain(..).filter(|(guest, ..)| guest.overlay.is_some()) {
            assert!(contents(&afresh.open(guest.overlay.as_ref().unwrap(), RELEASE, None).unwrap()) == model);
            remove(&guests, &guest).await;
        }
        tokio::time::sleep(DRAFT_LIFETIME * 2).await;
        assert_eq!((records_in(&guests.host), guests.host.used_bytes()), (0, 0), "seed {seed}");
        sweeper.abort();
    }
}

#[tokio::test]
async fn forks_store_what_they_share_once_even_across_a_reopening() {
    let guests = guests();
    let origin = new_guest(&guests).await;
    for index in 0..1000 {
        put(&origin.store, &format!("pods/a/{index}"), body("")).await;
    }
    fork(&guests, &origin).await;
    let before = records_in(&guests.host);

    let origin = guests.open(origin.overlay.as_ref().unwrap(), RELEASE, None).unwrap();
    for round in 0..4 {
        put(&origin.store, "pods/a/0", body(&round.to_string())).await;
        let fork = fork(&guests, &origin).await;
        assert_eq!(fork.store.snapshot().get(&key("pods/a/0")), origin.store.snapshot().get(&key("pods/a/0")));
    }
    assert_eq!(records_in(&guests.host) - before, 4 * 3);
}

#[tokio::test]
async fn the_host_finds_no_owner_label_or_event_in_its_guests() {
    let guests = guests();
    let guest = new_guest(&guests).await;
    let mut everything = guests.host.watch_all(guests.host.revision()).unwrap();
    put(&guest.store, "pods/a/x", Envelope { owners: &["1"], labels: &[("a", "b")], ..Envelope::default() }.encode())
        .await;

    let host = guests.host.snapshot();
    assert_eq!(guest.store.snapshot().dependents("1").count(), 1);
    assert_eq!(host.dependents("1").count(), 0);
    assert_eq!(host.scan(&Scope::resource(LAYER_RECORDS).with_label("a", "b"), None).count(), 0);
    assert!(drain(&mut everything).is_empty());
}

#[tokio::test]
async fn a_removal_ends_watches_and_refuses_reads_and_writes() {
    let guests = guests();
    let guest = new_guest(&guests).await;
    let mut watch = guest.store.watch(pods(), guest.store.revision()).unwrap();
    remove(&guests, &guest).await;

    assert!(guest.store.is_discarded());
    assert_eq!(watch.next().await.unwrap_err(), WatchError::Closed);
    assert_eq!(guest.store.sync().await, Err(StoreError::Discarded));
    assert_eq!(guest.store.commit(putting("pods/a/x", body(""))).await, Err(StoreError::Discarded.into()));
}

#[tokio::test]
async fn a_condition_on_the_host_holds_back_a_guests_write() {
    let guests = guests();
    let guest = new_guest(&guests).await;
    let mut txn = putting("pods/a/x", body(""));
    txn.require_of_host(key("fences/one"), Expect::Exists);
    assert_eq!(guest.store.commit(txn.clone()).await, Err(CommitError::Conflict(key("fences/one"))));
    put(&guests.host, "fences/one", body("")).await;
    guest.store.commit(txn).await.unwrap();
}

#[tokio::test]
async fn guests_in_memory_are_charged_to_the_host_once_for_what_they_share() {
    let guests = Guests::new(Store::in_memory(Options { quota: Some(1 << 20), ..Options::default() }));
    let write = async |guest: &Guest, name: &str| {
        let mut txn = putting(&format!("pods/a/{name}"), body(&"x".repeat(300_000)));
        txn.set_priority(Priority::Ordinary);
        guest.store.commit(txn).await
    };
    let origin = guests.in_memory("team", Image::empty(), None).unwrap();
    write(&origin, "a").await.unwrap();
    let forks: Vec<_> = (0..100).map(|_| guests.in_memory("team", origin.capture(), None).unwrap()).collect();
    drop(origin);

    write(&forks[0], "a").await.unwrap();
    write(&forks[1], "b").await.unwrap();
    assert_eq!(write(&forks[2], "c").await, Err(QuotaError::OfHost.into()));
    drop(forks);
    assert_eq!(guests.host.used_bytes(), 0);
}

#[tokio::test]
async fn the_history_of_all_guests_together_stays_within_the_hosts_ceiling() {
    let guests =
        Guests::new(Store::in_memory(Options { quota: Some(0), history_bytes: 1 << 20, ..Options::default() }));
    let [busy, quiet] = [(); 2].map(|()| guests.in_memory("team", Image::empty(), None).unwrap());
    let first = [put(&busy.store, "pods/a/x", body("")).await, put(&quiet.store, "pods/a/x", body("")).await];
    for _ in 0..20 {
        put(&busy.store, "pods/a/x", body(&"x".repeat(100_000))).await;
    }
    guests.trim_history([&busy, &quiet].into_iter());
    assert!(busy.store.watch(pods(), first[0]).is_err() && quiet.store.watch(pods(), first[1].previous()).is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_agree_on_a_guests_revisions_and_history() {
    let member = Member::start(&[]);
    let [first, second] = [Guests::new(member.open().await), Guests::new(member.open().await)];
    let one = new_guest(&first).await;
    let listed_at = put(&one.store, "pods/a/x", body("")).await;
    let deleted_at = delete(&one.store, "pods/a/x").await;
    put(&first.host, "nodes/other", body("")).await;

    second.host.sync().await.unwrap();
    let other = second.open(one.overlay.as_ref().unwrap(), RELEASE, None).unwrap();
    assert_eq!(other.store.revision(), deleted_at);
    let events = other.store.watch(pods(), listed_at).unwrap().next().now_or_never().unwrap().unwrap();
    assert_eq!((events.len(), events[0].revision), (1, deleted_at));

    let created_at = put(&one.store, "pods/a/y", body("")).await;
    let mut update = putting("pods/a/y", body("new"));
    update.require(key("pods/a/y"), Expect::At(created_at));
    other.store.commit(update.clone()).await.unwrap();
    assert_eq!(one.store.commit(update).await, Err(CommitError::Conflict(key("pods/a/y"))));
}

#[tokio::test]
async fn each_guest_has_a_journal_of_its_own_that_goes_with_it() {
    let guests = guests();
    let (origin, in_memory) = (new_guest(&guests).await, guests.in_memory("team", Image::empty(), None).unwrap());
    for (store, text) in [(&guests.host, "host"), (&origin.store, "origin"), (&in_memory.store, "memory")] {
        change(store, "pods/a/x", Some(text)).await;
    }
    let fork = fork(&guests, &origin).await;
    change(&fork.store, "pods/a/x", Some("fork")).await;

    let reopened = guests.open(origin.overlay.as_ref().unwrap(), RELEASE, None).unwrap();
    for (store, step) in [
        (&guests.host, ">host"),
        (&reopened.store, ">origin"),
        (&in_memory.store, ">memory"),
        (&fork.store, "origin>fork"),
    ] {
        assert_eq!(story(store, "pods/a/x").await, [step]);
    }

    let rows = async |log: &Log| log.export(Revision(u64::MAX)).await.unwrap().len();
    drop(in_memory);
    assert_eq!(rows(&guests.journal.section.log).await, 0);

    remove(&guests, &fork).await;
    let mut removals = guests.host.watch(Scope::resource(LAYER_RECORDS), guests.host.revision()).unwrap();
    let sweeper = tokio::spawn(Sweeper::new(guests.host.clone()).run());
    removals.next().await.unwrap();
    assert_eq!(rows(&guests.host.section().log).await, 2);
    sweeper.abort();
}

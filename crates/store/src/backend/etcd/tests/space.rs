//! etcd under its space alarm.

use super::{large, payload_at, until, until_well};
use crate::tests::member::{Member, Release, unused_url};
use crate::tests::{assert_says, body, delete, drain, key, pods, put, putting};
use crate::{CommitError, Expect, Store, StoreError, Txn};

const SMALL: &[&str] = &["--quota-backend-bytes=4000000"];

fn pod(index: usize) -> String {
    format!("pods/a/{index}")
}

/// Stores this many small pods, and then a large record again and again until etcd refuses.
async fn fill(store: &Store, count: usize) {
    let mut txn = Txn::new();
    for index in 0..count {
        txn.put(key(&pod(index)), body(""));
    }
    store.commit(txn).await.unwrap();
    let refusal = loop {
        if let Err(error) = store.commit(putting("filler/x", large(500_000))).await {
            break error;
        }
    };
    assert!(matches!(refusal, CommitError::Store(StoreError::UnknownOutcome(_))), "{refusal}");
    assert!(store.etcd_status().unwrap().lacks_space);
}

async fn make_room(member: &Member, store: &Store) {
    for words in [&["compact", "--physical", &member.revision()][..], &["defrag"], &["alarm", "disarm"]] {
        member.ctl(words).unwrap();
    }
    until("the alarm is over", || !store.etcd_status().unwrap().lacks_space).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn deletions_go_on_and_every_replica_shows_them_at_once() {
    let member = Member::start_release(Release::Current, SMALL);
    let stores = [member.open().await, member.open().await];
    put(&stores[0], "split/x", large(1_600_000)).await;
    fill(&stores[0], 40).await;
    assert_eq!(stores[0].health(), Ok(()));
    assert_says(stores[0].commit(putting("pods/a/new", body(""))).await, "unavailable: etcd is out of space");

    // The second replica has yet to hear of the alarm.
    stores[1].sync().await.unwrap();
    let mut watch = stores[1].watch(pods(), stores[1].revision()).unwrap();
    let mut deletions = Vec::new();
    for index in 0..39 {
        let (deleter, reader) = (&stores[(index + 1) % 2], &stores[index % 2]);
        deletions.push(delete(deleter, &pod(index)).await);
        reader.sync().await.unwrap();
        assert_eq!((payload_at(reader, &pod(index)), reader.revision()), (None, deletions[index]));
    }
    assert!(drain(&mut watch).iter().map(|event| event.revision).eq(deletions));

    let mut outdated = Txn::new();
    outdated.require(key(&pod(0)), Expect::Exists).delete(key(&pod(39)));
    assert_eq!(stores[0].commit(outdated).await, Err(CommitError::Conflict(key(&pod(0)))));
    let last = delete(&stores[0], "split/x").await;
    assert_eq!(member.keys("/roadstead/chunks/"), [""; 0]);
    let newcomer = member.open().await;
    assert_eq!((newcomer.revision(), newcomer.snapshot().count(&pods(), None)), (last, 1));

    make_room(&member, &stores[0]).await;
    let at = put(&stores[0], "pods/a/new", body("")).await;
    newcomer.sync().await.unwrap();
    assert_eq!((newcomer.revision(), member.keys("/roadstead/compaction").len()), (at, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_replica_that_was_away_notices_deletions_that_compaction_has_hidden() {
    let mut member = Member::start_release(Release::Current, SMALL);
    let absent = member.open().await;
    fill(&absent, 3).await;
    absent.sync().await.unwrap();

    let known_url = member.move_to(unused_url());
    let other = member.open().await;
    delete(&other, &pod(0)).await;
    let last = delete(&other, &pod(1)).await;
    member.ctl(&["compact", &member.revision()]).unwrap();
    member.move_to(known_url);

    until("it has caught up", || absent.revision() == last).await;
    until_well(&absent).await;
    assert_eq!(absent.snapshot().count(&pods(), None), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_write_with_more_conditions_than_etcd_takes_works_again_after_the_alarm() {
    let member = Member::start_release(Release::Current, SMALL);
    let store = member.open().await;
    fill(&store, 200).await;
    delete(&store, &pod(0)).await;

    let mut wide = Txn::new();
    for index in 1..200 {
        wide.require(key(&pod(index)), Expect::Exists).delete(key(&pod(index)));
    }
    assert_says(store.commit(wide.clone()).await, "unavailable: etcd is out of space");
    make_room(&member, &store).await;
    store.commit(wide).await.unwrap();
    assert_eq!(store.snapshot().count(&pods(), None), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_etcd_that_refuses_deletions_too_is_explained() {
    let mut member = Member::start_release(Release::Old, SMALL);
    let store = member.open().await;
    fill(&store, 1).await;
    // The alarm comes just before the quota is reached, and this release refuses deletions only beyond it.
    member.restart_with(&["--quota-backend-bytes=2000000"]);
    let store = member.open().await;

    let mut txn = Txn::new();
    txn.delete(key(&pod(0)));
    assert_says(store.commit(txn).await, "Before 3.4.20, etcd refuses deletions too");
    assert_eq!(store.health(), Ok(()));
    make_room(&member, &store).await;
    delete(&store, &pod(0)).await;
}

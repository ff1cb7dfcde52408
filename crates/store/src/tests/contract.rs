//! Transactions and snapshots. Nothing here assumes that revisions are consecutive.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;
use crate::{CommitError, Expect, RevisionError, StoreError};

for_each_backend!(
    a_failed_condition_writes_nothing,
    a_transaction_has_one_revision,
    a_transaction_that_changes_nothing_takes_no_revision,
    racing_updates_lose_nothing_and_see_what_they_lost_to,
    racing_amendments_build_on_one_another_until_one_declines,
    a_transaction_may_have_hundreds_of_conditions,
    a_dropped_commit_still_happens,
    a_scan_keeps_its_view_across_writes,
    history_is_bounded_by_bytes_for_the_busy_resource_only,
    history_is_bounded_by_age,
    a_reader_of_one_namespace_outlasts_the_writes_to_another,
    wait_for_ends_at_the_revision,
    a_closed_store_refuses_writes_and_answers_reads,
);

async fn a_failed_condition_writes_nothing(open: Open<'_>) {
    let store = open(Options::default());
    let at = put(&store, "pods/a/x", body("")).await;
    for (path, expect) in [
        ("pods/a/x", Expect::Absent),
        ("pods/a/x", Expect::At(at.previous())),
        ("pods/a/y", Expect::Exists),
        ("pods/a/y", Expect::At(at)),
    ] {
        let mut txn = putting("nodes/n", body(""));
        txn.require(key("pods/a/x"), Expect::At(at)).require(key(path), expect);
        assert_eq!(store.commit(txn).await, Err(CommitError::Conflict(key(path))));
    }
    assert_eq!(store.revision(), at);
    assert_eq!(store.snapshot().resources().collect::<Vec<_>>(), [("pods", 1)]);
}

async fn a_transaction_has_one_revision(open: Open<'_>) {
    let store = open(Options::default());
    let mut txn = putting("pods/a/x", body("first"));
    txn.append(putting("nodes/n", body(""))).put(key("pods/a/x"), body("last"));
    let at = store.commit(txn).await.unwrap();
    store.sync().await.unwrap();
    let snapshot = store.snapshot();
    assert_eq!(snapshot.get(&key("pods/a/x")), Some(Record::new(key("pods/a/x"), at, body("last"))));
    assert_eq!(snapshot.find("nodes", "", "n").unwrap().revision(), at);
}

async fn a_transaction_that_changes_nothing_takes_no_revision(open: Open<'_>) {
    let store = open(Options::default());
    let began = store.revision();
    assert_eq!(store.commit(Txn::new()).await, Ok(began));
    assert_eq!(delete(&store, "pods/a/x").await, began);
}

async fn racing_updates_lose_nothing_and_see_what_they_lost_to(open: Open<'_>) {
    async fn append(store: &Store) {
        loop {
            let old = store.snapshot().get(&key("counters/c")).unwrap();
            let mut txn = putting("counters/c", body(&"x".repeat(old.body().len() + 1)));
            txn.require(key("counters/c"), Expect::At(old.revision()));
            match store.commit(txn).await {
                Ok(at) => return assert!(store.revision() >= at),
                Err(error) => assert_eq!(error, CommitError::Conflict(key("counters/c"))),
            }
            assert!(store.snapshot().get(&key("counters/c")).unwrap().revision() > old.revision());
        }
    }
    let store = open(Options::default());
    put(&store, "counters/c", body("")).await;
    let tasks = vec![store.clone(); 8].into_iter().map(|store| {
        tokio::spawn(async move {
            for _ in 0..20 {
                append(&store).await;
            }
        })
    });
    join_all(tasks).await.into_iter().for_each(Result::unwrap);
    assert_eq!(store.snapshot().get(&key("counters/c")).unwrap().body().len(), 160);
}

async fn racing_amendments_build_on_one_another_until_one_declines(open: Open<'_>) {
    let store = open(Options::default());
    put(&store, "tally/t", body("")).await;
    let outcomes = join_all((0..8).map(|index| {
        let mut txn = putting(&format!("pods/a/{index}"), body(""));
        txn.amend(key("tally/t"), |tally| (tally.body().len() < 5).then(|| body(&"|".repeat(tally.body().len() + 1))));
        store.commit(txn)
    }))
    .await;
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(CommitError::Conflict(key("tally/t")))).count(), 3);
    assert_eq!(store.snapshot().get(&key("tally/t")).unwrap().body(), b"|||||");
    assert_eq!(store.snapshot().count(&pods(), None), 5);
}

async fn a_transaction_may_have_hundreds_of_conditions(open: Open<'_>) {
    let store = open(Options::default());
    let claim = |ports: std::ops::Range<usize>, expect| {
        let mut txn = Txn::new();
        for port in ports.map(|port| key(&format!("ports/{port}"))) {
            txn.require(port.clone(), expect).put(port, body(""));
        }
        store.commit(txn)
    };
    let claims = join_all([claim(0..2000, Expect::Absent), claim(1999..2200, Expect::Absent)]).await;
    let lost = Err(CommitError::Conflict(key("ports/1999")));
    assert_eq!(claims.iter().filter(|outcome| **outcome == lost).count(), 1, "{claims:?}");

    let at = claim(3000..3300, Expect::Absent).await.unwrap();
    let (all, _) = tokio::join!(claim(3000..3300, Expect::At(at)), put(&store, "pods/a/x", body("")));
    let at = Expect::At(all.unwrap());
    let updates = join_all([claim(3000..3300, at), claim(3299..3300, at)]).await;
    assert_eq!(updates.iter().filter(|outcome| outcome.is_ok()).count(), 1, "{updates:?}");
}

async fn a_dropped_commit_still_happens(open: Open<'_>) {
    let store = open(Options::default());
    let began = store.revision();
    store.commit(putting("pods/a/x", body(""))).now_or_never();
    store.wait_for(began.next()).await;
    assert_eq!(paths(store.snapshot().scan(&pods(), None)), ["pods/a/x"]);
}

async fn a_scan_keeps_its_view_across_writes(open: Open<'_>) {
    let store = open(Options::default());
    let all: Vec<_> = (0..300).map(|n| format!("pods/a/{n:03}")).collect();
    let labelled = Envelope { labels: &[("app", "web")], ..Envelope::default() }.encode();
    join_all(all.iter().map(|path| put(&store, path, labelled.clone()))).await;
    let scans = [pods(), pods().with_label("app", "web")].map(|scope| store.snapshot().scan(&scope, None));
    delete(&store, "pods/a/200").await;
    for scan in scans {
        assert_eq!(tokio::spawn(async { paths(scan) }).await.unwrap(), all);
    }
}

async fn history_is_bounded_by_bytes_for_the_busy_resource_only(open: Open<'_>) {
    let store = open(history_of(20_000));
    let early = put(&store, "nodes/n", body("")).await;
    let mut revisions = Vec::new();
    for _ in 0..50 {
        revisions.push(put(&store, "pods/a/x", body(&"x".repeat(1000))).await);
    }
    let Err(RevisionError::Gone { oldest }) = store.snapshot_at(early) else { panic!("history is unbounded") };
    assert!((revisions[30]..revisions[40]).contains(&oldest), "{oldest}");
    assert_eq!(store.snapshot_at(oldest).unwrap().get(&key("pods/a/x")).unwrap().revision(), oldest);
    assert_eq!(store.snapshot_of("pods", early).err(), Some(RevisionError::Gone { oldest }));
    assert_eq!(store.watch(pods(), oldest.previous()).err(), Some(RevisionError::Gone { oldest }));
    assert_eq!(drain(&mut store.watch(pods(), oldest).unwrap()).last().unwrap().revision, store.revision());

    let nodes = store.snapshot_of("nodes", early).unwrap();
    assert_eq!((nodes.revision(), nodes.resources().collect()), (early, vec![("nodes", 1)]));
    assert!(store.watch(Scope::resource("nodes"), early).is_ok());
}

async fn a_reader_of_one_namespace_outlasts_the_writes_to_another(open: Open<'_>) {
    let store = open(Options { quota: Some(400_000), ..history_of(2000) });
    let quiet = pods().in_namespace("quiet");
    let early = put(&store, "pods/quiet/x", body("then")).await;
    store.note_reader("pods");
    let later = put(&store, "pods/quiet/x", body("now")).await;
    for _ in 0..20 {
        put(&store, "pods/busy/x", body(&"x".repeat(10_000))).await;
    }
    assert!(store.snapshot_of("pods", early).is_err() && store.watch(pods(), early).is_err());
    assert_eq!(store.snapshot_in(&quiet, early).unwrap().get(&key("pods/quiet/x")).unwrap().body(), b"then");
    assert!(drain(&mut store.watch(quiet, early).unwrap()).iter().map(|event| event.revision).eq([later]));
}

async fn history_is_bounded_by_age(open: Open<'_>) {
    let store = open(Options { history_age: Duration::ZERO, ..Options::default() });
    let early = put(&store, "nodes/n", body("")).await;
    let current = put(&store, "pods/a/x", body("")).await;
    assert_eq!(store.snapshot_of("nodes", early).err(), Some(RevisionError::Gone { oldest: current }));
    assert_eq!(store.watch(pods(), early).err(), Some(RevisionError::Gone { oldest: current }));
    assert_eq!(store.snapshot_at(current).unwrap().revision(), current);
    assert_eq!(store.snapshot_at(current.next()).err(), Some(RevisionError::Future { current }));
}

async fn wait_for_ends_at_the_revision(open: Open<'_>) {
    let store = open(Options::default());
    let mut waiting = Box::pin(store.wait_for(store.revision().next()));
    assert_eq!(waiting.as_mut().now_or_never(), None);
    put(&store, "pods/a/x", body("")).await;
    waiting.await;
}

async fn a_closed_store_refuses_writes_and_answers_reads(open: Open<'_>) {
    let store = open(Options::default());
    put(&store, "pods/a/x", body("")).await;
    assert_eq!(store.health(), Ok(()));
    tokio::join!(store.close(), store.close());
    let closed = if store.is_discarded() { StoreError::Discarded } else { StoreError::Closed };
    assert_eq!(store.health(), Err(closed.clone()));
    assert_eq!(store.commit(putting("pods/a/y", body(""))).await, Err(closed.into()));
    assert_eq!(paths(store.snapshot().scan(&pods(), None)), ["pods/a/x"]);
}

//! The part of the contract that is about watches.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;
use crate::WatchError;

for_each_backend!(
    waiting_watchers_see_racing_writes_in_order,
    a_watch_from_the_future_skips_what_comes_before,
    watchers_share_an_event_and_history_does_not_keep_it,
    a_watcher_that_overflows_reads_on_from_history_in_whole_revisions,
    a_watcher_that_never_reads_lags_and_lets_go,
    a_quiet_watcher_outlives_history_and_makes_progress,
    closing_ends_a_watch_after_its_last_event,
    a_watch_of_a_closed_store_lets_other_tasks_run_before_it_ends,
    dropping_the_store_ends_a_watch,
);

fn revisions(events: &[Arc<Event>]) -> Vec<Revision> {
    events.iter().map(|event| event.revision).collect()
}

async fn waiting_watchers_see_racing_writes_in_order(open: Open<'_>) {
    const WRITES: usize = 400;
    let store = open(Options::default());
    let began = store.revision();
    let watchers = [(); 3].map(|()| {
        let store = store.clone();
        tokio::spawn(async move {
            let mut watch = store.watch(pods(), began).unwrap();
            let mut seen = Vec::new();
            while seen.len() < WRITES {
                seen.extend(revisions(&watch.next().await.unwrap()));
                assert!(seen.last() <= Some(&watch.progress()) && watch.progress() <= store.revision());
            }
            seen
        })
    });
    let writers = (0..WRITES).map(|n| {
        let store = store.clone();
        tokio::spawn(async move { put(&store, &format!("pods/a/{n}"), body("")).await })
    });
    let mut written: Vec<_> = join_all(writers).await.into_iter().map(Result::unwrap).collect();
    written.sort();
    for watcher in watchers {
        assert_eq!(watcher.await.unwrap(), written);
    }
}

async fn a_watch_from_the_future_skips_what_comes_before(open: Open<'_>) {
    let store = open(Options::default());
    let after = Revision(store.revision().0 + 3);
    let mut watch = store.watch(pods(), after).unwrap();
    while put(&store, "pods/a/x", body("")).await <= after {
        assert_eq!(watch.progress(), after);
    }
    assert_eq!(revisions(&drain(&mut watch)), [store.revision()]);
}

async fn watchers_share_an_event_and_history_does_not_keep_it(open: Open<'_>) {
    let store = open(Options::default());
    let mut watches = [pods(), pods().named("x")].map(|scope| store.watch(scope, store.revision()).unwrap());
    put(&store, "pods/a/x", body("")).await;
    let [first, second] = watches.each_mut().map(|watch| drain(watch).remove(0));
    first.encoded(1).set("encoded".into()).unwrap();
    assert_eq!(second.encoded(1).get().unwrap(), "encoded");
    assert_eq!(Arc::strong_count(&first), 2);
}

async fn a_watcher_that_overflows_reads_on_from_history_in_whole_revisions(open: Open<'_>) {
    const KEYS: usize = 700;
    let store = open(Options::default());
    let began = store.revision();
    let live = store.watch(pods(), began).unwrap();
    let mut written = Vec::new();
    for _ in 0..8 {
        let mut txn = Txn::new();
        for n in 0..KEYS {
            txn.put(key(&format!("pods/a/{n}")), body(""));
        }
        written.push(store.commit(txn).await.unwrap());
    }
    for mut watch in [live, store.watch_all(began).unwrap()] {
        for &revision in &written {
            assert!(watch.progress() < revision);
            assert_eq!(revisions(&watch.next().await.unwrap()), [revision; KEYS]);
            assert!(watch.progress() >= revision);
        }
        assert!(drain(&mut watch).is_empty());
    }
}

async fn a_watcher_that_never_reads_lags_and_lets_go(open: Open<'_>) {
    let store = open(history_of(1 << 20));
    let began = store.revision();
    let [mut reading, mut flooded, mut stale] =
        [pods(), pods(), pods().named("once")].map(|scope| store.watch(scope, began).unwrap());
    put(&store, "pods/a/once", body("")).await;
    let event = drain(&mut reading).remove(0);
    assert_eq!(Arc::strong_count(&event), 3);
    let large = body(&"x".repeat(1 << 19));
    for _ in 0..24 {
        let at = put(&store, "pods/a/x", large.clone()).await;
        assert_eq!(revisions(&drain(&mut reading)), [at]);
    }
    assert_eq!(Arc::strong_count(&event), 1);
    for watch in [&mut flooded, &mut stale] {
        assert_eq!(watch.next().await.err(), Some(WatchError::Lagged));
        assert!(watch.progress() < event.revision);
    }
}

async fn a_quiet_watcher_outlives_history_and_makes_progress(open: Open<'_>) {
    let store = open(history_of(2000));
    let began = store.revision();
    put(&store, "pods/a/x", body("")).await;
    let mut watch = store.watch(pods().in_namespace("quiet"), began).unwrap();
    for _ in 0..50 {
        let at = put(&store, "pods/a/x", body("")).await;
        assert_eq!(watch.progress(), at);
    }
    assert!(store.watch(pods(), began).is_err());
    let at = put(&store, "pods/quiet/x", body("")).await;
    assert_eq!(revisions(&drain(&mut watch)), [at]);
}

async fn closing_ends_a_watch_after_its_last_event(open: Open<'_>) {
    let store = open(Options::default());
    let began = store.revision();
    let early = store.watch(pods(), began).unwrap();
    let at = put(&store, "pods/a/x", body("")).await;
    store.close().await;
    for mut watch in [early, store.watch(pods(), began).unwrap()] {
        assert_eq!(revisions(&watch.next().await.unwrap()), [at]);
        assert_eq!(watch.next().await.err(), Some(WatchError::Closed));
    }
}

async fn a_watch_of_a_closed_store_lets_other_tasks_run_before_it_ends(open: Open<'_>) {
    let store = open(Options::default());
    store.close().await;
    let mut watch = store.watch(pods(), store.revision()).unwrap();
    assert!(watch.next().now_or_never().is_none());
    assert_eq!(watch.next().await.err(), Some(WatchError::Closed));
}

async fn dropping_the_store_ends_a_watch(open: Open<'_>) {
    let store = open(Options::default());
    let began = store.revision();
    let mut watch = store.watch_all(began).unwrap();
    assert!(watch.next().now_or_never().is_none());
    let waiting = tokio::spawn(async move { watch.next().await.err() });
    drop(store);
    assert_eq!(waiting.await.unwrap(), Some(WatchError::Closed));
}

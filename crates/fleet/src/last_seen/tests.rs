use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use roadstead_store::{CommitError, Key, Options, Revision, Store};

use super::batch::{self, Batch};
use super::journal::{self, Journal};
use super::{Backlog, FlushSignal};

type Map = BTreeMap<String, Option<u32>>;

/// Writes changes as the journal writer does, and fails after `commits` transactions.
async fn write(store: &Store, journal: &Journal, all: &Map, changes: &Map, commits: usize) -> Result<(), CommitError> {
    let made = AtomicUsize::new(0);
    let commit = |txn| match made.fetch_add(1, Ordering::Relaxed) < commits {
        true => store.commit(txn).boxed(),
        false => std::future::ready(Err(CommitError::Conflict(Key::new("", "", "")))).boxed(),
    };
    let mut batch = Batch::new(store, &commit, 0);
    match journal.head(&store.snapshot()) {
        Some(head) if head.takes_changes(all.len()) => journal.append(head, &lines(changes), &mut batch).await?,
        head => journal.rewrite(head, &lines(all), &mut batch).await?,
    }
    batch.flush().await
}

/// Each is about 300 bytes, as that of a pod is.
fn lines(map: &Map) -> Vec<Vec<u8>> {
    let text = |value: &Option<u32>| value.map_or("null".into(), |value| format!("[{value},\"{:300}\"]", ""));
    map.iter().map(|(key, value)| journal::line(key, text(value).as_bytes())).collect()
}

fn read(store: &Store, journal: &Journal) -> Map {
    journal.entries(&store.snapshot()).map(|(key, value)| (key.into(), Some(value[0].int() as u32))).collect()
}

fn pods(range: std::ops::Range<u32>) -> Map {
    range.map(|index| (format!("pod \"{index}\"\n"), Some(index))).collect()
}

#[tokio::test]
async fn under_churn_writes_and_size_stay_in_proportion() {
    let (store, journal) = (Store::in_memory(Options::default()), Journal::at("a/b/pods/", "b"));
    let mut all = pods(0..2_000);
    let live: usize = lines(&all).iter().map(Vec::len).sum();
    write(&store, &journal, &all, &all, usize::MAX).await.unwrap();

    let (mut written, mut changed) = (0, 0);
    for round in 0..200 {
        let mut changes = pods(2_000 + round * 20..2_020 + round * 20);
        changes.extend(pods(round * 20..20 + round * 20).into_keys().map(|key| (key, None)));
        all.extend(changes.clone());
        all.retain(|_, value| value.is_some());
        let before = store.revision();
        write(&store, &journal, &all, &changes, usize::MAX).await.unwrap();

        let records: Vec<_> = journal::records(&store.snapshot(), "").collect();
        let size = |record: &roadstead_store::Record| batch::size(record.key(), record);
        written += records.iter().filter(|record| record.revision() > before).map(size).sum::<usize>();
        changed += lines(&changes).iter().map(Vec::len).sum::<usize>();
        assert!(records.iter().map(size).sum::<usize>() < 2 * live);
    }
    assert_eq!(read(&store, &journal), all);
    assert!(written < 3 * changed, "{written} bytes for changes of {changed}");
}

#[tokio::test]
async fn a_rewrite_that_is_cut_short_loses_no_entry_and_a_first_one_counts_as_incomplete() {
    let (store, journal) = (Store::in_memory(Options::default()), Journal::at("a/b/pods/", "b"));
    let (many, fewer) = (pods(0..6_000), pods(4_000..6_000));
    write(&store, &journal, &many, &many, 1).await.unwrap_err();
    assert!(!journal.head(&store.snapshot()).unwrap().is_complete() && read(&store, &journal).is_empty());
    write(&store, &journal, &many, &many, usize::MAX).await.unwrap();

    write(&store, &journal, &fewer, &Map::new(), 1).await.unwrap_err();
    assert_eq!(read(&store, &journal), many);
    write(&store, &journal, &fewer, &Map::new(), usize::MAX).await.unwrap();
    assert_eq!(read(&store, &journal), fewer);
}

#[tokio::test]
async fn a_map_that_is_too_large_leaves_only_the_word_that_it_is_missing() {
    let (store, journal) = (Store::in_memory(Options::default()), Journal::at("a/b/pods/", "b"));
    write(&store, &journal, &pods(0..100), &Map::new(), usize::MAX).await.unwrap();
    let huge = Map::from([("x".repeat(300 << 10), Some(1))]);
    write(&store, &journal, &pods(0..100), &huge, usize::MAX).await.unwrap();
    assert!(!journal.head(&store.snapshot()).unwrap().is_complete());
    assert_eq!(journal::records(&store.snapshot(), "").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_answer_waits_for_the_changes_that_it_shows_and_not_for_later_ones() {
    let (flush_signal, backlog) = (FlushSignal::default(), Backlog::default());
    backlog.note(Revision(10));
    assert!(flush_signal.store_through(Revision(9), vec![&backlog]).now_or_never().is_some());

    let mut answer = flush_signal.store_through(Revision(10), vec![&backlog]).boxed();
    assert!((&mut answer).now_or_never().is_none() && backlog.begin_write());
    backlog.note(Revision(12));
    assert!((&mut answer).now_or_never().is_none());
    backlog.end_write();
    assert!(answer.now_or_never().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_store_that_hangs_holds_up_only_the_first_answer() {
    let (flush_signal, backlog) = (FlushSignal::default(), Backlog::default());
    backlog.note_for_all();
    flush_signal.store_through(Revision(1), vec![&backlog]).await;
    assert!(flush_signal.store_through(Revision(1), vec![&backlog]).now_or_never().is_some());
}

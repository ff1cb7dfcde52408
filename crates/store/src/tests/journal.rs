//! The part of the contract that is about the journal.

use futures_util::future::join_all;
use roadstead_model::time::{SignedDuration, Timestamp};

use super::*;
use crate::Expect;
use crate::journal::{After, Entry, Query, Recorded, Subject};

for_each_backend!(
    entries_take_the_revision_of_their_transaction_and_show_each_state,
    a_transaction_that_fails_or_changes_nothing_keeps_no_entry,
    a_copy_stands_in_for_the_record,
    pages_of_any_size_tell_the_same,
    one_transaction_has_thousands_of_entries_and_two_for_one_key,
    a_purge_removes_the_entries_of_one_key,
    what_is_older_than_asked_for_or_than_the_retention_is_passed_over,
);

/// A write with its entry, whose note is the path. Without a text it is a deletion.
pub fn changing(store: &Store, path: &str, text: Option<&str>) -> Txn {
    changing_at(store, path, text, Timestamp::now())
}

pub fn changing_at(store: &Store, path: &str, text: Option<&str>, time: Timestamp) -> Txn {
    let mut txn = Txn::new();
    match text {
        Some(text) => txn.put(key(path), body(text)),
        None => txn.delete(key(path)),
    };
    let after = if text.is_some() { After::Stored } else { After::Removed };
    txn.record(Entry { key: key(path), time, note: path.into(), before: store.snapshot().get(&key(path)), after });
    txn
}

pub async fn change(store: &Store, path: &str, text: Option<&str>) -> Revision {
    store.commit(changing(store, path, text)).await.unwrap()
}

/// Every page of a query.
pub async fn read_all(store: &Store, mut query: Query) -> Vec<Recorded> {
    let store = store.clone();
    let read = async move {
        let mut entries = Vec::new();
        loop {
            let page = store.journal().read(&query).await.unwrap();
            assert!(page.entries.len() <= query.limit);
            entries.extend(page.entries);
            let Some(next) = page.next else { return entries };
            query.cursor = Some(next.to_string().parse().unwrap());
        }
    };
    tokio::spawn(read).await.unwrap()
}

/// Each entry as `before>after`.
fn steps(entries: &[Recorded]) -> Vec<String> {
    let text =
        |state: &Option<Record>| String::from_utf8_lossy(state.as_ref().map_or(&[], |it| it.body())).into_owned();
    entries.iter().map(|entry| format!("{}>{}", text(&entry.before), text(&entry.after))).collect()
}

pub async fn story(store: &Store, path: &str) -> Vec<String> {
    steps(&read_all(store, Query::new(Subject::Key(key(path)))).await)
}

pub async fn complete_after(store: &Store, namespace: &str) -> Revision {
    let query = Query { limit: 1, ..Query::new(Subject::Namespace(namespace.into())) };
    store.journal().read(&query).await.unwrap().complete_after
}

async fn entries_take_the_revision_of_their_transaction_and_show_each_state(open: Open<'_>) {
    let store = open(Options::default());
    let unrecorded = put(&store, "pods/a/x", body("old")).await;
    let updated = change(&store, "pods/a/x", Some("1")).await;
    put(&store, "pods/a/x", body("1, running")).await;
    change(&store, "pods/a/y", Some("other")).await;
    let deleted = change(&store, "pods/a/x", None).await;
    let created = change(&store, "pods/a/x", Some("2")).await;

    let entries = read_all(&store, Query::new(Subject::Key(key("pods/a/x")))).await;
    assert_eq!(steps(&entries), [">2", "1, running>", "old>1, running"]);
    let facts: Vec<_> = entries.iter().map(|entry| (entry.revision, entry.is_removal)).collect();
    assert_eq!(facts, [(created, false), (deleted, true), (updated, false)]);
    assert_eq!(entries[2].before.as_ref().unwrap().revision(), unrecorded);
    assert_eq!(entries[0].note, b"pods/a/x");
    assert_eq!(complete_after(&store, "a").await, Revision(0));
}

async fn a_transaction_that_fails_or_changes_nothing_keeps_no_entry(open: Open<'_>) {
    let store = open(Options::default());
    let mut doomed = changing(&store, "pods/a/x", Some("1"));
    doomed.require(key("pods/a/x"), Expect::Exists);
    assert!(store.commit(doomed).await.is_err());
    change(&store, "pods/a/x", None).await;
    put(&store, "pods/a/y", body("")).await;
    assert!(read_all(&store, Query::new(Subject::All)).await.is_empty());
}

async fn a_copy_stands_in_for_the_record(open: Open<'_>) {
    let store = open(Options::default());
    let revision = put(&store, "secrets/a/x", body("hush")).await;
    let before = Some(Record::new(key("secrets/a/x"), revision, body("masked")));
    let after = After::Copy(body("masked too"));
    let mut txn = putting("secrets/a/x", body("hush again"));
    txn.record(Entry { key: key("secrets/a/x"), time: Timestamp::now(), note: Vec::new(), before, after });
    store.commit(txn).await.unwrap();
    assert_eq!(story(&store, "secrets/a/x").await, ["masked>masked too"]);
}

async fn pages_of_any_size_tell_the_same(open: Open<'_>) {
    let store = open(Options::default());
    for round in ["1", "2", "3"] {
        let paths = ["pods/a/x", "pods/a/y", "maps/a/x", "pods/a-b/x", "nodes/n"];
        join_all(paths.map(|path| change(&store, path, Some(round)))).await;
    }

    for (subject, count) in [
        (Subject::Key(key("pods/a/x")), 3),
        (Subject::Namespace("a".into()), 9),
        (Subject::Namespace(String::new()), 3),
        (Subject::Namespace("a/../~".into()), 0),
        (Subject::All, 15),
    ] {
        let expected: Vec<_> = ["2>3", "1>2", ">1"].iter().flat_map(|step| vec![*step; count / 3]).collect();
        for limit in [1, 2, 7, 100] {
            let entries = read_all(&store, Query { limit, ..Query::new(subject.clone()) }).await;
            assert_eq!(steps(&entries), expected, "{subject:?} by {limit}");
        }
    }
}

async fn one_transaction_has_thousands_of_entries_and_two_for_one_key(open: Open<'_>) {
    let store = open(Options::default());
    let mut txn = Txn::new();
    for index in 0..2000 {
        txn.append(changing(&store, &format!("pods/n{}/{index}", index % 150), Some("1")));
    }
    let before = Some(Record::new(key("pods/n0/0"), Revision(2), body("1")));
    txn.put(key("pods/n0/0"), body("2"));
    txn.record(Entry { key: key("pods/n0/0"), time: Timestamp::now(), note: Vec::new(), before, after: After::Stored });
    let revision = store.commit(txn).await.unwrap();

    let entries = read_all(&store, Query::new(Subject::All)).await;
    assert!(entries.len() == 2001 && entries.iter().all(|entry| entry.revision == revision));
    assert!(entries.iter().all(|entry| entry.after.as_ref().unwrap().revision() == revision));
    assert_eq!(story(&store, "pods/n0/0").await, ["1>2", ">1"]);
    assert_eq!(complete_after(&store, "n0").await, Revision(0));
}

async fn a_purge_removes_the_entries_of_one_key(open: Open<'_>) {
    let store = open(Options::default());
    let mut revisions = Vec::new();
    for round in ["1", "2"] {
        let mut txn = Txn::new();
        for path in ["pods/a/x", "pods/a/y", "pods/a/z"] {
            txn.append(changing(&store, path, Some(round)));
        }
        revisions.insert(0, store.commit(txn).await.unwrap());
    }
    change(&store, "pods/a/x", None).await;

    let purges = ["pods/a/x", "pods/a/y"].map(|path| {
        let store = store.clone();
        tokio::spawn(async move { store.journal().purge(&key(path)).await.unwrap() })
    });
    assert_eq!(join_all(purges).await.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [3, 2]);
    let left = read_all(&store, Query::new(Subject::All)).await;
    assert!(left.iter().all(|entry| entry.key == key("pods/a/z")));
    assert_eq!(left.iter().map(|entry| entry.revision).collect::<Vec<_>>(), revisions);
    assert_eq!(steps(&left), ["1>2", ">1"]);
}

async fn what_is_older_than_asked_for_or_than_the_retention_is_passed_over(open: Open<'_>) {
    let store = open(Options::default());
    let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
    for hours in [25, 3, 1] {
        store.commit(changing_at(&store, "pods/a/x", Some(&hours.to_string()), ago(hours))).await.unwrap();
    }
    assert_eq!(story(&store, "pods/a/x").await, ["3>1", "25>3"]);
    assert_eq!(steps(&read_all(&store, Query { since: Some(ago(2)), ..Query::new(Subject::All) }).await), ["3>1"]);
}

//! The part of the contract that is about the quota.

use futures_util::future::join_all;

use super::*;
use crate::{CommitError, Priority, QuotaError};

for_each_backend!(
    no_namespace_takes_the_last_of_the_quota,
    each_priority_has_room_beyond_the_one_below,
    racing_writes_do_not_pass_the_quota,
);

const QUOTA: u64 = 1 << 20;
const SIZE: usize = 20_000;

fn quota_of(bytes: u64) -> Options {
    Options { quota: Some(bytes), ..Options::default() }
}

async fn write(store: &Store, path: &str, size: usize, priority: Priority) -> Result<Revision, CommitError> {
    let mut txn = putting(path, body(&"x".repeat(size)));
    txn.set_priority(priority);
    store.commit(txn).await
}

/// Writes to a namespace until that is refused, and returns how many records it took, and the refusal.
async fn fill(store: &Store, namespace: &str, priority: Priority) -> (usize, QuotaError) {
    for count in 0..200 {
        match write(store, &format!("pods/{namespace}/{priority:?}-{count}"), SIZE, priority).await {
            Ok(_) => {}
            Err(CommitError::Quota(refusal)) => return (count, refusal),
            Err(other) => panic!("{other}"),
        }
    }
    panic!("nothing was refused");
}

async fn no_namespace_takes_the_last_of_the_quota(open: Open<'_>) {
    let store = open(quota_of(QUOTA));
    let (count, refusal) = fill(&store, "a", Priority::Ordinary).await;
    let over_share = QuotaError::ShareExceeded { namespace: "a".into(), held: store.used_bytes(), quota: QUOTA };
    assert_eq!(refusal, store.reword(over_share));
    assert!((QUOTA * 87 / 100..=QUOTA * 90 / 100).contains(&store.used_bytes()));
    assert!(fill(&store, "b", Priority::Ordinary).await.0 >= 4);
    write(&store, "pods/c/small", 100, Priority::Ordinary).await.unwrap();

    write(&store, "pods/a/Ordinary-0", SIZE, Priority::Ordinary).await.unwrap();
    write(&store, "pods/a/Ordinary-0", SIZE - 1, Priority::Ordinary).await.unwrap();
    assert_says(write(&store, "pods/a/Ordinary-0", SIZE, Priority::Ordinary).await, "storage quota");

    let before = store.used_bytes();
    join_all((0..count).map(async |index| delete(&store, &format!("pods/a/Ordinary-{index}")).await)).await;
    assert_eq!(before - store.used_bytes(), (count as u64) * crate::quota::footprint(&body(&"x".repeat(SIZE))) - 1);
    assert!(fill(&store, "a", Priority::Ordinary).await.0 > count / 2);
}

async fn each_priority_has_room_beyond_the_one_below(open: Open<'_>) {
    let store = open(quota_of(QUOTA));
    for priority in [Priority::Ordinary, Priority::Progress, Priority::Vital] {
        assert!(fill(&store, "a", priority).await.0 > 0, "{priority:?}");
    }
    assert!(fill(&store, "b", Priority::Ordinary).await.0 >= 4);
    write(&store, "pods/b/x", SIZE, Priority::Vital).await.unwrap();
    write(&store, "pods/a/x", 20 * SIZE, Priority::Bookkeeping).await.unwrap();
    write(&store, "pods/a/x", 21 * SIZE, Priority::Deletion).await.unwrap();
    let full = QuotaError::Exceeded { used: store.used_bytes(), quota: QUOTA };
    assert_eq!(write(&store, "pods/c/x", 0, Priority::Ordinary).await, Err(store.reword(full).into()));
}

async fn racing_writes_do_not_pass_the_quota(open: Open<'_>) {
    let store = open(quota_of(QUOTA));
    join_all((0..100).map(async |index| write(&store, &format!("pods/{index}/x"), SIZE, Priority::Ordinary).await))
        .await;
    assert!((QUOTA / 3..=QUOTA).contains(&store.used_bytes()), "{}", store.used_bytes());
}

#[tokio::test]
async fn a_store_that_is_larger_than_its_quota_opens_and_has_a_margin() {
    let dir = tempfile::tempdir().unwrap();
    let open = |quota| Store::open(dir.path(), Options { fsync: false, ..quota_of(quota) }).unwrap();
    let store = open(3 * QUOTA);
    fill(&store, "a", Priority::Ordinary).await;
    let used = store.used_bytes();
    drop(store);

    let store = open(QUOTA);
    assert_eq!(store.used_bytes(), used);
    assert_eq!(fill(&store, "b", Priority::Ordinary).await, (0, QuotaError::Exceeded { used, quota: QUOTA }));
    assert!(fill(&store, "a", Priority::Vital).await.0 > 0);
}

//! What only the store in etcd has: other replicas, neighbours, outages, compaction and limits.

mod chunks;
mod lookback;
mod proxy;
mod replay;
mod space;

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::tests::member::{Member, Release, unused_url};
use crate::tests::{assert_says, body, delete, drain, key, paths, pods, put, putting};
use crate::{
    CommitError, Envelope, EtcdOptions, Expect, Options, Payload, Revision, Store, StoreError, Txn, WatchError,
};

/// Runs each case, an `async fn(Release)`, against both releases of etcd.
macro_rules! for_each_release {
    ($($case:ident),* $(,)?) => {
        mod old {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case(crate::tests::member::Release::Old).await;
            })*
        }
        mod current {
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $case() {
                super::$case(crate::tests::member::Release::Current).await;
            })*
        }
    };
}
use for_each_release;

for_each_release!(
    replicas_that_start_together_share_one_order_whatever_else_is_in_etcd,
    amendments_on_two_replicas_build_on_one_another,
    a_new_replica_has_every_record_and_the_history_since_the_last_compaction,
    a_watch_outlives_an_outage_and_a_compaction_that_hides_nothing,
    a_replica_whose_watch_was_compacted_reads_everything_again_and_ends_its_watches,
    etcd_is_compacted_without_a_change_to_the_store,
    a_prefix_that_is_not_ours_is_refused_and_left_alone,
    the_marker_says_where_revisions_start,
    a_damaged_record_stops_the_store_until_it_is_deleted,
    a_replica_writes_nothing_once_etcd_has_lost_its_store,
    a_replica_notices_that_etcd_went_back_and_overtook_it_while_it_was_away,
);

async fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A body of this size in which no two chunks are alike.
fn large(bytes: usize) -> Payload {
    let mut body = vec![0; bytes];
    fastrand::fill(&mut body);
    Envelope { body: &body, ..Envelope::default() }.encode()
}

fn payload_at(store: &Store, path: &str) -> Option<Payload> {
    store.snapshot().get(&key(path)).map(|record| record.payload().clone())
}

async fn until_unwell(store: &Store, phrase: &str) {
    until(phrase, || store.health().is_err_and(|error| error.to_string().contains(phrase))).await;
}

async fn until_well(store: &Store) {
    until("the store is well", || store.health().is_ok()).await;
}

async fn replicas_that_start_together_share_one_order_whatever_else_is_in_etcd(release: Release) {
    let member = Member::start_release(release, &[]);
    let (one, two) = tokio::join!(member.open(), member.open());
    let neighbour = EtcdOptions { prefix: "roadstead-2/".into(), ..member.options() };
    let neighbour = Store::connect(neighbour, Options::default()).await.unwrap();
    for round in 0..50 {
        let at = put(&one, "pods/a/x", body(&round.to_string())).await;
        put(&neighbour, "pods/a/y", body("")).await;
        two.sync().await.unwrap();
        assert_eq!((two.revision(), two.snapshot().scan(&pods(), None).next().unwrap().revision()), (at, at));

        // A condition on a write that this replica may not have heard of yet.
        let mut txn = Txn::new();
        txn.require(key("pods/a/x"), Expect::At(put(&two, "pods/a/x", body("")).await)).delete(key("pods/a/x"));
        one.commit(txn).await.unwrap();
    }
    assert_eq!(paths(neighbour.snapshot().scan(&pods(), None)), ["pods/a/y"]);
}

async fn amendments_on_two_replicas_build_on_one_another(release: Release) {
    let member = Member::start_release(release, &[]);
    let stores = [member.open().await, member.open().await];
    put(&stores[0], "tally/t", body("")).await;
    let outcomes = join_all((0..30).map(|index| {
        let mut txn = Txn::new();
        txn.amend(key("tally/t"), |old| (old.body().len() < 20).then(|| body(&"|".repeat(old.body().len() + 1))));
        stores[index % 2].commit(txn)
    }));
    assert_eq!(outcomes.await.iter().filter(|outcome| outcome.is_ok()).count(), 20);
}

async fn a_new_replica_has_every_record_and_the_history_since_the_last_compaction(release: Release) {
    let member = Member::start_release(release, &[]);
    let (first, mut txn) = (member.open().await, Txn::new());
    for index in 0..200 {
        txn.put(crate::Key::new("pods", "a/%2F", &format!("é/{index}\n")), body(""));
    }
    let early = first.commit(txn).await.unwrap();
    let kept = put(&first, "pods/a/x", body("")).await;
    member.compact();
    // Together they pass the size at which etcd splits a reply.
    let late = [put(&first, "pods/a/y", large(900_000)).await, put(&first, "pods/a/z", large(900_000)).await];

    let second = member.open().await;
    assert!(second.snapshot().scan(&pods(), None).eq(first.snapshot().scan(&pods(), None)));
    assert!(second.watch(pods(), early).is_err());
    assert!(drain(&mut second.watch(pods(), kept).unwrap()).iter().map(|event| event.revision).eq(late));
}

async fn a_watch_outlives_an_outage_and_a_compaction_that_hides_nothing(release: Release) {
    let mut member = Member::start_release(release, &[]);
    let mut etcd = member.options();
    etcd.servers.insert(0, unused_url().parse().unwrap());
    let store = Store::connect(etcd, Options::default()).await.unwrap();
    let mut watch = store.watch(pods(), put(&store, "pods/a/x", body("")).await).unwrap();
    member.compact();
    member.kill();
    until_unwell(&store, "etcd is out of reach").await;
    let (write, read) = tokio::join!(store.commit(putting("pods/a/lost", body(""))), store.sync());
    assert!(matches!((write, read), (Err(CommitError::Store(StoreError::Unavailable(_))), Err(_))));

    member.restart();
    until_well(&store).await;
    let at = put(&store, "pods/a/y", body("")).await;
    assert!(drain(&mut watch).iter().map(|event| event.revision).eq([at]));
}

async fn a_replica_whose_watch_was_compacted_reads_everything_again_and_ends_its_watches(release: Release) {
    let mut member = Member::start_release(release, &[]);
    let store = member.open().await;
    let mut watch = store.watch(pods(), Revision::FIRST).unwrap();
    let seen = put(&store, "pods/a/x", body("")).await;

    let known_url = member.move_to(unused_url());
    let other = member.open().await;
    delete(&other, "pods/a/x").await;
    let missed = put(&other, "pods/a/y", body("")).await;
    member.compact();
    member.move_to(known_url);

    until("it has caught up", || store.revision() == missed).await;
    assert_eq!(paths(store.snapshot().scan(&pods(), None)), ["pods/a/y"]);
    assert_eq!(watch.next().await.unwrap()[0].revision, seen);
    assert_eq!((watch.next().await.err(), watch.progress()), (Some(WatchError::Lagged), seen));
    assert!(store.watch(pods(), seen).is_err());
    put(&store, "pods/a/z", body("")).await;
}

async fn etcd_is_compacted_without_a_change_to_the_store(release: Release) {
    let member = Member::start_release(release, &[]);
    let etcd = EtcdOptions { compaction_interval: Duration::from_millis(200), ..member.options() };
    let store = Store::connect(etcd, Options::default()).await.unwrap();
    let at = put(&store, "pods/a/x", body("")).await;
    let is_compacted = || member.ctl(&["get", "x", "--rev=4"]).is_err_and(|error| error.contains("compacted"));
    until("etcd is compacted", is_compacted).await;
    store.sync().await.unwrap();
    assert_eq!(store.revision(), at);
}

async fn a_prefix_that_is_not_ours_is_refused_and_left_alone(release: Release) {
    let member = Member::start_release(release, &[]);
    let open =
        |prefix: &str| Store::connect(EtcdOptions { prefix: prefix.into(), ..member.options() }, Options::default());
    for (prefix, name, value, phrase) in [
        ("/a", "pods/x", "x", r#"holds "/a/pods/x", which is not Roadstead's"#),
        ("/b", "zebra", "x", "not Roadstead's"),
        ("/c", "head", "of lettuce", "not Roadstead's"),
        ("/d", "records/pods/a/x", "x", r#"holds data, but not "/d/head""#),
        ("/e", "head", "roadstead format=3", "has format 3"),
    ] {
        member.ctl(&["put", &format!("{prefix}/{name}"), value]).unwrap();
        assert_says(open(prefix).await, phrase);
        assert_eq!(member.ctl(&["get", "--prefix", prefix]).unwrap(), format!("{prefix}/{name}\n{value}\n"));
    }
    member.open().await;
    assert_says(open("/roadstead/a/b").await, r#"lies within the store of "/roadstead/head""#);
    open("/c/d").await.unwrap();
    for prefix in ["/registry", "registry/roadstead", "/"] {
        assert_says(open(prefix).await, "neither empty nor within /registry");
    }
}

async fn the_marker_says_where_revisions_start(release: Release) {
    let member = Member::start_release(release, &[]);
    member.ctl(&["put", "/roadstead/head", "roadstead format=1 first=5000000000"]).unwrap();
    let at = put(&member.open().await, "pods/a/x", body("")).await;
    assert_eq!((at, member.open().await.revision()), (Revision(5_000_000_001), at));
}

async fn a_damaged_record_stops_the_store_until_it_is_deleted(release: Release) {
    let member = Member::start_release(release, &[]);
    let store = member.open().await;
    put(&store, "pods/a/x", body("")).await;
    member.ctl(&["put", "/roadstead/records/pods/a/x", "scribble"]).unwrap();
    until_unwell(&store, "a record that this server cannot read").await;
    assert_says(Store::connect(member.options(), Options::default()).await, r#"pods/a/x" is damaged"#);

    member.ctl(&["del", "/roadstead/records/pods/a/x"]).unwrap();
    until_well(&store).await;
    for store in [store, member.open().await] {
        assert_eq!(store.snapshot().count(&pods(), None), 0);
    }
}

async fn a_replica_writes_nothing_once_etcd_has_lost_its_store(release: Release) {
    let mut member = Member::start_release(release, &[]);
    let store = member.open().await;
    put(&store, "pods/a/x", body("")).await;
    member.kill();
    std::fs::remove_dir_all(member.data_dir()).unwrap();
    let known_url = member.move_to(unused_url());
    member.open().await;
    member.move_to(known_url);
    until_unwell(&store, "has gone back").await;

    let store = member.open().await;
    member.ctl(&["del", "--prefix", "/roadstead/"]).unwrap();
    assert_says(store.commit(putting("pods/a/x", body(""))).await, "deleted or replaced");
    until_unwell(&store, "deleted or replaced").await;
    assert_eq!(member.ctl(&["get", "--prefix", "/"]).unwrap(), "");
}

async fn a_replica_notices_that_etcd_went_back_and_overtook_it_while_it_was_away(release: Release) {
    let mut member = Member::start_release(release, &[]);
    let store = member.open().await;
    let (data, earlier) = (member.data_dir(), member.data_dir().with_file_name("earlier"));
    member.kill();
    assert!(std::process::Command::new("cp").arg("-a").args([&data, &earlier]).status().unwrap().success());
    member.restart();
    until_well(&store).await;
    store.sync().await.unwrap();
    put(&store, "pods/a/lost", body("")).await;

    member.kill();
    std::fs::remove_dir_all(&data).and_then(|()| std::fs::rename(&earlier, &data)).unwrap();
    let known_url = member.move_to(unused_url());
    let other = member.open().await;
    for path in ["pods/a/x", "pods/a/y", "pods/a/z"] {
        put(&other, path, body("")).await;
    }
    member.move_to(known_url);
    until_unwell(&store, "has gone back").await;
}

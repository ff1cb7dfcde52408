//! Records that pass etcd's limit on a request.

use futures_util::future::join_all;

use super::{for_each_release, large, payload_at, until};
use crate::backup::tests::backup_of;
use crate::tests::member::{Member, Release};
use crate::tests::{assert_says, body, delete, drain, key, pods, put, putting};
use crate::{Encryption, EncryptionRule, Expect, Options, Provider, Revision, SealingKey, Store};

const CHUNKS: &str = "/roadstead/chunks/";

for_each_release!(
    a_large_record_reaches_every_replica_and_takes_its_chunks_with_it,
    of_large_writes_that_race_one_wins_whole,
);

async fn a_large_record_reaches_every_replica_and_takes_its_chunks_with_it(release: Release) {
    let member = Member::start_release(release, &[]);
    let (writer, follower) = (member.open().await, member.open().await);
    let mut written = Vec::new();
    for (bytes, chunks) in [(1_500_000, 0), (1_700_000, 4), (3_100_000, 6), (10, 0), (1_600_000, 4)] {
        let payload = large(bytes);
        written.push(put(&writer, "pods/a/x", payload.clone()).await);
        follower.sync().await.unwrap();
        assert_eq!((payload_at(&follower, "pods/a/x"), member.keys(CHUNKS).len()), (Some(payload), chunks));
    }

    let replayed = member.open().await;
    assert!(drain(&mut replayed.watch(pods(), Revision::FIRST).unwrap()).iter().map(|it| it.revision).eq(written));
    member.compact();
    for store in [replayed, member.open().await] {
        assert_eq!(payload_at(&store, "pods/a/x"), payload_at(&writer, "pods/a/x"));
    }

    delete(&follower, "pods/a/x").await;
    assert_eq!(member.keys(CHUNKS), [""; 0]);
}

async fn of_large_writes_that_race_one_wins_whole(release: Release) {
    let member = Member::start_release(release, &[]);
    let stores = [member.open().await, member.open().await];
    let before = put(&stores[0], "pods/a/x", large(1_600_000)).await;
    let payloads = [large(1_600_000), large(1_600_000), large(1_600_000)];
    let outcomes = join_all(payloads.iter().enumerate().map(|(index, payload)| {
        let mut txn = putting("pods/a/x", payload.clone());
        txn.require(key("pods/a/x"), Expect::At(before));
        stores[index % 2].commit(txn)
    }));
    let winners: Vec<_> =
        outcomes.await.into_iter().zip(payloads).filter_map(|(it, own)| it.ok().and(Some(own))).collect();
    assert_eq!(winners, [payload_at(&member.open().await, "pods/a/x").unwrap()]);
    assert_eq!(member.keys(CHUNKS).len(), 4);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stray_chunks_are_swept_away_and_a_missing_one_is_damage() {
    let member = Member::start(&[]);
    put(&member.open().await, "pods/a/x", large(1_600_000)).await;
    let kept = member.keys(CHUNKS);
    for record in ["pods/a/x", "pods/a/z"] {
        member.ctl(&["put", &format!("{CHUNKS}{record}/00000000000000ff/0000"), "left by a crash"]).unwrap();
    }
    let _sweeper = member.open().await;
    until("the strays are gone", || member.keys(CHUNKS) == kept).await;

    member.ctl(&["del", &kept[2]]).unwrap();
    member.compact();
    assert_says(Store::connect(member.options(), Options::default()).await, r#"pods/a/x" is damaged"#);
}

#[tokio::test]
async fn a_large_encrypted_record_is_restored_without_its_key() {
    let providers = vec![Provider::AesGcm(SealingKey::new("only", &[7; 32]).unwrap())];
    let encryption = Encryption::new(vec![EncryptionRule { resources: vec!["pods".into()], providers }]);
    let options = Options { encryption, ..Options::default() };
    let (original, member) = (Store::in_memory(options.clone()), Member::start(&[]));
    for (path, payload) in [("pods/a/x", body("")), ("pods/a/y", large(3_000_000)), ("pods/a/z", body(""))] {
        put(&original, path, payload).await;
    }

    backup_of(&original).restore_to_etcd(member.options(), drop).await.unwrap();
    let restored = Store::connect(member.options(), options).await.unwrap();
    for path in ["pods/a/x", "pods/a/y", "pods/a/z"] {
        assert_eq!(payload_at(&restored, path), payload_at(&original, path));
    }
}

#[tokio::test]
async fn an_etcd_that_takes_no_chunk_is_explained() {
    let member = Member::start(&["--max-request-bytes=100000"]);
    let store = member.open().await;
    assert_says(store.commit(putting("pods/a/x", large(200_000))).await, "bytes pass etcd's --max-request-bytes");
    assert_eq!((payload_at(&store, "pods/a/x"), member.keys(CHUNKS)), (None, vec![]));
}

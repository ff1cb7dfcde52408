use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;
use tempfile::tempdir;

use super::*;
use crate::encryption::tests::{SECRET, options, sealing, shows};
use crate::tests::member::Member;
use crate::tests::{assert_says, body, key, pods, put};
use crate::{Expect, Options, Payload, RevisionError, Scope, Store, Txn};

/// A Secret, bookkeeping, and pods of this size.
async fn filled(pods: usize, bytes: usize) -> Store {
    let store = Store::in_memory(options(&["old"]));
    put(&store, SECRET, body("hush")).await;
    put(&store, "roadstead:tally/é%", body("")).await;
    for index in 0..pods {
        put(&store, &format!("pods/a/{index}"), body(&"x".repeat(bytes))).await;
    }
    store
}

fn file_of(store: &Store) -> Vec<u8> {
    let writer = store.back_up(&store.snapshot());
    let (size, file) = (writer.size(), writer.collect::<Vec<_>>().concat());
    assert_eq!(file.len() as u64, size);
    file
}

pub fn backup_of(store: &Store) -> Backup {
    Backup::read(&file_of(store)[..]).unwrap()
}

fn contents(store: &Store) -> Vec<(Key, Payload)> {
    let snapshot = store.snapshot();
    let records = snapshot.resources().flat_map(|(resource, _)| snapshot.scan(&Scope::resource(resource), None));
    records.map(|record| (record.key().clone(), record.payload().clone())).collect()
}

/// It has the same records, forgets the earlier history, and takes conditional writes.
async fn check_restored(restored: &Store, revision: Revision, original: &Store) {
    assert!(contents(restored) == contents(original));
    assert!(restored.revision() == revision && revision > original.revision());
    assert!(matches!(restored.watch(pods(), original.revision()), Err(RevisionError::Gone { .. })));
    let (mut txn, secret) = (Txn::new(), restored.snapshot().get(&key(SECRET)).unwrap());
    txn.require(key(SECRET), Expect::At(secret.revision())).put(key(SECRET), secret.payload().clone());
    assert!(restored.commit(txn).await.unwrap() > revision);
}

#[tokio::test]
async fn a_store_moves_to_etcd_and_on_to_a_directory() {
    // More than one of etcd's transactions takes, both by number and by size.
    let (original, member, dir) = (filled(300, 100).await, Member::start(&[]), tempdir().unwrap());
    for name in ["pods/b/x", "pods/b/y"] {
        put(&original, name, body(&"x".repeat(1_000_000))).await;
    }
    let mut done = 0;
    let revision = backup_of(&original).restore_to_etcd(member.options(), |records| done = records).await.unwrap();
    assert_eq!(done, 304);
    let in_etcd = Store::connect(member.options(), options(&["old"])).await.unwrap();
    check_restored(&in_etcd, revision, &original).await;
    assert_says(backup_of(&original).restore_to_etcd(member.options(), drop).await, "already holds data");

    let revision = backup_of(&in_etcd).restore_to_directory(dir.path(), drop).unwrap();
    let embedded = Store::open(dir.path(), options(&["old"])).unwrap();
    check_restored(&embedded, revision, &in_etcd).await;
    assert_says(backup_of(&original).restore_to_directory(dir.path(), drop), "in use by another server");
    drop(embedded);
    assert_says(backup_of(&original).restore_to_directory(dir.path(), drop), "already holds data");
    assert!(contents(&Store::open(dir.path(), options(&["old"])).unwrap()) == contents(&original));
}

#[tokio::test]
async fn a_backup_shows_one_revision_whatever_is_written_meanwhile() {
    let store = filled(300, 1000).await;
    let (revision, mut writer) = (store.revision(), store.back_up(&store.snapshot()));
    let first = writer.next().unwrap();
    put(&store, "pods/z/late", body("")).await;
    let file = [first].into_iter().chain(writer).collect::<Vec<_>>().concat();
    assert_eq!(Backup::verify(&file[..]).unwrap(), BackupHeader { revision, records: 302 });
}

#[tokio::test]
async fn any_damage_to_a_backup_is_noticed() {
    let file = file_of(&filled(2, 10).await);
    for index in 0..file.len() {
        assert!(Backup::read(&file[..index]).is_err(), "{index}");
        for bit in 0..8 {
            let mut changed = file.clone();
            changed[index] ^= 1 << bit;
            assert!(Backup::read(&changed[..]).is_err(), "{index} {bit}");
        }
    }
    for (text, phrase) in [
        (&[&file[..], b"\n"].concat()[..], "goes on after"),
        (b"", "not a Roadstead backup"),
        (b"roadstead backup format=3 and whatever it brings", "has format 3"),
        (b"roadstead backup format=1 revision=18446744073709551615 records=0\n", "first line"),
        (b"roadstead backup format=1 revision=1 records=99999999999\n\xff\xff\xff\xff", "ends early"),
    ] {
        assert_says(Backup::read(text), phrase);
    }
}

#[tokio::test]
async fn a_backup_is_sealed_and_can_be_given_other_keys() {
    let (store, dir) = (filled(1, 10).await, tempdir().unwrap());
    assert!(!shows(&file_of(&store), "hush"));
    let mut backup = backup_of(&store);
    assert_says(backup.reseal(&sealing(&["new"])), r#"the key "old""#);
    backup.reseal(&sealing(&["new", "old"])).unwrap();
    assert_eq!(backup.key_names(), ["new"].into());
    backup.restore_to_directory(dir.path(), drop).unwrap();
    assert!(contents(&Store::open(dir.path(), options(&["new"])).unwrap()) == contents(&store));
}

#[tokio::test]
async fn an_interrupted_restore_is_never_served_and_can_be_repeated() {
    let (original, member, dir) = (filled(300, 10).await, Member::start(&[]), tempdir().unwrap());
    let (large, small) = (backup_of(&original), filled(1, 10).await);
    let interrupt = |_| panic!("interrupted");
    assert!(catch_unwind(|| large.restore_to_directory(dir.path(), interrupt)).is_err());
    assert!(AssertUnwindSafe(large.restore_to_etcd(member.options(), interrupt)).catch_unwind().await.is_err());
    assert_says(Store::open(dir.path(), Options::default()), "restore it from a backup");
    assert_says(Store::connect(member.options(), Options::default()).await, "has not finished");

    let revision = backup_of(&small).restore_to_directory(dir.path(), drop).unwrap();
    check_restored(&Store::open(dir.path(), options(&["old"])).unwrap(), revision, &small).await;
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    let revision = backup_of(&small).restore_to_etcd(member.options(), drop).await.unwrap();
    check_restored(&Store::connect(member.options(), options(&["old"])).await.unwrap(), revision, &small).await;
}

#[tokio::test]
async fn etcd_takes_no_restore_among_foreign_keys_or_below_the_size_of_a_chunk() {
    let (backup, member) = (backup_of(&filled(1, 2 << 20).await), Member::start(&["--max-request-bytes=100000"]));
    member.ctl(&["put", "/taken/head", "of lettuce"]).unwrap();
    let taken = EtcdOptions { prefix: "/taken".into(), ..member.options() };
    assert_says(backup.restore_to_etcd(taken, drop).await, "already holds data");
    assert_eq!(member.ctl(&["get", "--prefix", "/"]).unwrap(), "/taken/head\nof lettuce\n");
    assert_says(backup.restore_to_etcd(member.options(), drop).await, r#""pods/a/0" is too large"#);
}

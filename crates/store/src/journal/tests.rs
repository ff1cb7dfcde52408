//! The journal beyond the contract of every store: its limits, restarts, backups and encryption.

use std::fs;

use roadstead_model::time::{SignedDuration, Timestamp};
use tempfile::tempdir;

use super::name::under;
use super::walk::Names;
use super::*;
use crate::encryption::tests::{SECRET, options, sealing, shows};
use crate::tests::journal::{change, changing, changing_at, complete_after, read_all, story};
use crate::tests::member::{Member, Release};
use crate::tests::{body, key, put, putting};
use crate::{Backup, EtcdOptions, Options, Revision};

/// A text that does not shrink.
fn noise(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

async fn names(store: &Store) -> Vec<String> {
    let (mut pages, mut all) = (Names::over(&store.section().log, under("")), Vec::new());
    while let Some(page) = pages.next().await.unwrap() {
        all.extend(page);
    }
    all
}

async fn trim(store: &Store) {
    let log = &store.section().log;
    let _turn = log.trim_at.lock().await;
    log.trim().await.unwrap();
}

async fn backup_file(store: &Store) -> Vec<u8> {
    let writer = store.back_up_with_journal(store.snapshot()).await.unwrap();
    let (size, file) = (writer.size(), writer.collect::<Vec<_>>().concat());
    assert_eq!(file.len() as u64, size);
    file
}

async fn backup_of(store: &Store) -> Backup {
    Backup::read(&backup_file(store).await[..]).unwrap()
}

async fn on_each_backend(options: Options, check: impl AsyncFn(&Store)) {
    let (dir, member) = (tempdir().unwrap(), Member::start(&[]));
    check(&Store::in_memory(options.clone())).await;
    check(&Store::open(dir.path(), Options { fsync: false, ..options.clone() }).unwrap()).await;
    check(&Store::connect(member.options(), options).await.unwrap()).await;
}

#[tokio::test]
async fn a_flood_pushes_out_only_its_own_oldest_entries_and_leaves_a_gap() {
    on_each_backend(Options { quota: Some(1 << 20), ..Options::default() }, async |store| {
        change(store, "maps/quiet/x", Some("1")).await;
        for _ in 0..60 {
            change(store, "maps/busy/x", Some(&noise(10_000))).await;
        }
        trim(store).await;

        let left = read_all(store, Query::new(Subject::Namespace("busy".into()))).await;
        assert!((5..10).contains(&left.len()) && left[0].revision == store.revision(), "{}", left.len());
        let gap = complete_after(store, "busy").await;
        assert!(Revision(0) < gap && gap < left[left.len() - 1].revision);
        assert_eq!(story(store, "maps/quiet/x").await, [">1"]);
        assert_eq!(complete_after(store, "quiet").await, Revision(0));
    })
    .await;
}

#[tokio::test]
async fn expired_rows_leave_the_back_end() {
    on_each_backend(Options::default(), async |store| {
        let long_ago = Timestamp::now() - SignedDuration::from_hours(25);
        for (path, time) in [("pods/a/x", long_ago), ("pods/b/x", long_ago), ("pods/b/x", Timestamp::now())] {
            store.commit(changing_at(store, path, Some("1"), time)).await.unwrap();
        }
        trim(store).await;
        assert_eq!((names(store).await.len(), story(store, "pods/b/x").await.len()), (1, 1));
    })
    .await;
}

#[tokio::test]
async fn entries_outlast_a_restart_unless_that_turns_the_journal_off() {
    let dir = tempdir().unwrap();
    let open = |journal_retention| Store::open(dir.path(), Options { journal_retention, ..options(&["a"]) }).unwrap();
    for text in ["1", "2"] {
        change(&open(Duration::MAX), "pods/a/x", Some(text)).await;
    }
    assert_eq!(story(&open(Duration::MAX), "pods/a/x").await, ["1>2", ">1"]);

    let off = open(Duration::ZERO);
    change(&off, "pods/a/x", Some("3")).await;
    assert!(story(&off, "pods/a/x").await.is_empty());
    assert!(backup_file(&off).await.starts_with(b"roadstead backup format=1 "));
    trim(&off).await;
    assert_eq!(names(&off).await, [""; 0]);
}

#[tokio::test]
async fn lone_writes_share_their_rows_and_no_entry_is_lost_or_repeated_in_a_restart() {
    let dir = tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let (mut told, mut last) = (Vec::new(), String::new());
    for _ in 0..8 {
        let store = Store::open(dir.path(), options(&["a"])).unwrap();
        for _ in 0..random.usize(1..60) {
            let text = format!("{}{}", told.len(), noise(if random.u8(..10) == 0 { 4000 } else { 10 }));
            change(&store, "pods/a/x", Some(&text)).await;
            told.insert(0, format!("{last}>{text}"));
            last = text;
        }
    }
    let store = Store::open(dir.path(), options(&["a"])).unwrap();
    assert_eq!(story(&store, "pods/a/x").await, told);
    assert!(names(&store).await.len() < told.len() / 3);
}

#[tokio::test]
async fn a_state_is_not_guessed_across_a_gap() {
    let store = Store::in_memory(Options::default());
    change(&store, "pods/a/x", Some("1")).await;
    change(&store, "pods/a/x", Some("2")).await;
    let lost = put(&store, "pods/a/x", body("3")).await;
    let log = &store.section().log;
    log.shelf.edit(Edit::putting(vec![Mark::new(lost, &log.policy).for_all()])).await.unwrap();
    change(&store, "pods/a/x", Some("4")).await;

    assert_eq!(story(&store, "pods/a/x").await, ["3>4", "1>", ">1"]);
    assert_eq!(complete_after(&store, "a").await, lost);
}

#[tokio::test]
async fn history_moves_with_backups_between_all_back_ends_and_keeps_its_revisions() {
    let (member, dir) = (Member::start(&[]), tempdir().unwrap());
    let original = Store::in_memory(options(&["old"]));
    let mut revisions = vec![change(&original, SECRET, Some("hush")).await];
    revisions.push(change(&original, SECRET, Some("2")).await);
    let file = backup_file(&original).await;
    assert!(file.starts_with(b"roadstead backup format=2 ") && !shows(&file, "hush"));
    let mut entries = 0;
    Backup::inspect(&file[..], |entry| entries += usize::from(entry.is_history() && entry.key_name() == Some("old")))
        .unwrap();
    assert_eq!(entries, 2);

    backup_of(&original).await.restore_to_etcd(member.options(), drop).await.unwrap();
    let in_etcd = Store::connect(member.options(), options(&["old"])).await.unwrap();
    revisions.push(change(&in_etcd, SECRET, Some("3")).await);

    let elsewhere = EtcdOptions { prefix: "/elsewhere".into(), ..member.options() };
    backup_of(&in_etcd).await.restore_to_etcd(elsewhere.clone(), drop).await.unwrap();
    let moved = Store::connect(elsewhere, options(&["old"])).await.unwrap();

    let mut backup = backup_of(&moved).await;
    backup.reseal(&sealing(&["new", "old"])).unwrap();
    backup.restore_to_directory(dir.path(), drop).unwrap();
    let embedded = Store::open(dir.path(), options(&["new"])).unwrap();
    revisions.push(change(&embedded, SECRET, None).await);

    assert_eq!(story(&embedded, SECRET).await, ["3>", "2>3", "hush>2", ">hush"]);
    assert!(read_all(&embedded, Query::new(Subject::All)).await.iter().rev().map(|it| it.revision).eq(revisions));
    assert_eq!(complete_after(&embedded, "a").await, Revision(0));
}

#[tokio::test]
async fn history_is_sealed_and_follows_a_change_of_keys() {
    let (member, dir) = (Member::start(&[]), tempdir().unwrap());
    let on_disk = async |keys: &[&str]| Store::open(dir.path(), options(keys)).unwrap();
    let in_etcd = async |keys: &[&str]| Store::connect(member.options(), options(keys)).await.unwrap();
    check_change_of_keys(on_disk).await;
    check_change_of_keys(in_etcd).await;
    assert!(!shows(&fs::read(dir.path().join("store.redb")).unwrap(), "hush"));
}

async fn check_change_of_keys(open: impl AsyncFn(&[&str]) -> Store) {
    let store = open(&["old"]).await;
    change(&store, SECRET, Some("hush")).await;
    let last = change(&store, SECRET, None).await;
    drop(store);

    let store = open(&["stranger"]).await;
    store.journal().reseal().await.unwrap();
    assert_eq!((story(&store, SECRET).await.len(), complete_after(&store, "a").await), (0, last));
    drop(store);

    open(&["new", "old"]).await.journal().reseal().await.unwrap();
    assert_eq!(story(&open(&["new"]).await, SECRET).await, ["hush>", ">hush"]);
}

#[tokio::test]
async fn replicas_share_one_journal_whose_entries_never_make_a_request_too_large() {
    let member = Member::start(&["--max-request-bytes=300000"]);
    let (one, two) = (member.open().await, member.open().await);
    let texts = [noise(200_000), noise(200_000), noise(900_000), "small".to_owned()];
    change(&one, "maps/a/x", Some(&texts[0])).await;
    let updated = change(&one, "maps/a/x", Some(&texts[1])).await;

    let entries = read_all(&two, Query::new(Subject::All)).await;
    assert_eq!((entries.len(), entries[0].revision), (2, updated));
    assert!(entries[0].before.as_ref().unwrap().body() == texts[0].as_bytes());
    assert_eq!(complete_after(&two, "a").await, Revision(0));

    // A state that etcd takes in no request is lost, and its write is not.
    let mut txn = putting("maps/a/x", body(&texts[3]));
    let after = After::Copy(body(&texts[2]));
    txn.record(Entry { key: key("maps/a/x"), time: Timestamp::now(), note: Vec::new(), before: None, after });
    let lost = two.commit(txn).await.unwrap();
    assert_eq!((complete_after(&one, "a").await, complete_after(&one, "b").await), (lost, Revision(0)));
}

#[tokio::test]
async fn rows_that_were_copied_from_another_store_are_swept_away() {
    let member = Member::start(&[]);
    change(&member.open().await, "pods/a/x", Some("1")).await;
    let own = member.keys("/roadstead/revisions/");
    for stray in ["/roadstead/revisions/1/row", "/roadstead/revisions/29/row"] {
        member.ctl(&["put", stray, ""]).unwrap();
    }

    let store = member.open().await;
    let swept = async {
        while member.keys("/roadstead/revisions/") != own {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), swept).await.unwrap();
    assert_eq!(story(&store, "pods/a/x").await, [">1"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_deletion_under_the_space_alarm_goes_through_and_leaves_a_gap() {
    let member = Member::start_release(Release::Current, &["--quota-backend-bytes=4000000"]);
    let store = member.open().await;
    change(&store, "pods/a/x", Some("1")).await;
    while store.commit(putting("filler/x", body(&noise(500_000)))).await.is_ok() {}

    let deleted = store.commit(changing(&store, "pods/a/x", None)).await.unwrap();
    assert_eq!(complete_after(&store, "a").await, deleted);
    assert!(shows(&backup_file(&store).await, " history="));

    for words in [&["compact", "--physical", &member.revision()][..], &["defrag"], &["alarm", "disarm"]] {
        member.ctl(words).unwrap();
    }
    let newcomer = member.open().await;
    let created = change(&newcomer, "pods/a/y", Some("1")).await;
    assert!((deleted..created).contains(&complete_after(&newcomer, "a").await));
}

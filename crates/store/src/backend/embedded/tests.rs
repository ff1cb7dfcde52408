//! Crashes, damage and failing disks.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::FutureExt;
use futures_util::future::join_all;
use redb::BackendError;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::tests::journal::{change, changing, complete_after, story};
use crate::tests::{body, delete, drain, key, paths, pods, put, putting};
use crate::{Expect, Record};

const DATABASE: &str = directory::DATABASE;
const HEAD: &str = "store.head";
const NEVER: usize = usize::MAX;

/// What a test does to a disk, and sees of it.
#[derive(Debug, Default)]
struct Controls {
    /// Counts writes, resizes and syncs.
    steps: AtomicUsize,
    /// The steps that fail.
    failing: Mutex<std::ops::Range<usize>>,
    syncs: AtomicUsize,
    /// A sync waits while a test holds this.
    stall: tokio::sync::Mutex<()>,
}

impl Controls {
    fn fail(&self, after: usize, count: usize) {
        let first = self.steps.load(SeqCst) + after;
        *self.failing.lock() = first..first.saturating_add(count);
    }

    fn step(&self) -> Result<(), BackendError> {
        let fails = self.failing.lock().contains(&self.steps.fetch_add(1, SeqCst));
        if fails { Err(io::Error::from(io::ErrorKind::StorageFull).into()) } else { Ok(()) }
    }
}

#[derive(Debug)]
struct Faulty(FileBackend, Arc<Controls>);

impl StorageBackend for Faulty {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.1.step().and_then(|()| self.0.set_len(len))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.1.syncs.fetch_add(1, SeqCst);
        while self.1.stall.try_lock().is_err() {
            thread::yield_now();
        }
        self.1.step()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.1.step().and_then(|()| self.0.write(offset, data))
    }
}

fn try_open(dir: &TempDir) -> Result<Store, OpenError> {
    Store::open(dir.path(), Options { fsync: false, ..Options::default() })
}

fn try_open_faulty(dir: &TempDir, controls: &Arc<Controls>) -> Result<Store, OpenError> {
    open(dir.path(), &Options::default(), |file| Arc::new(Faulty(file, controls.clone())))
}

fn faulty() -> (TempDir, Arc<Controls>, Store) {
    let (dir, controls) = (tempdir().unwrap(), Arc::default());
    let store = try_open_faulty(&dir, &controls).unwrap();
    (dir, controls, store)
}

/// The directory as a killed process would leave it.
fn killed(dir: &TempDir) -> TempDir {
    let copy = tempdir().unwrap();
    for name in [HEAD, DATABASE] {
        fs::copy(dir.path().join(name), copy.path().join(name)).unwrap();
    }
    copy
}

fn contents(store: &Store) -> (Revision, Vec<Record>) {
    (store.revision(), store.snapshot().scan(&pods(), None).collect())
}

fn edit(dir: &TempDir, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(dir.path().join(name)).unwrap();
    change(&mut bytes);
    fs::write(dir.path().join(name), bytes).unwrap();
}

#[tokio::test]
async fn a_revision_is_not_reused_after_a_delete_and_a_kill() {
    let (dir, _, store) = faulty();
    put(&store, "pods/a/x", body("")).await;
    let last = delete(&store, "pods/a/x").await;
    let dir = killed(&dir);
    let store = try_open(&dir).unwrap();
    assert_eq!(contents(&store), (last, Vec::new()));
    assert_eq!(store.watch(pods(), last.previous()).err(), Some(crate::RevisionError::Gone { oldest: last }));
    assert!(put(&store, "pods/a/x", body("")).await > last);
}

#[tokio::test]
async fn an_entry_shares_the_sync_and_the_fate_of_its_write() {
    let (dir, controls, store) = faulty();
    change(&store, "pods/a/x", Some("1")).await;
    let syncs = controls.syncs.load(SeqCst);
    change(&store, "pods/a/x", Some("2")).await;
    assert_eq!(controls.syncs.load(SeqCst), syncs + 1);

    controls.fail(1, 1);
    assert!(store.commit(changing(&store, "pods/a/x", Some("3"))).await.is_err());
    let dir = killed(&dir);
    assert_eq!(story(&try_open(&dir).unwrap(), "pods/a/x").await, ["1>2", ">1"]);
}

#[tokio::test]
async fn the_writes_of_an_earlier_release_leave_a_gap_in_the_journal() {
    let dir = tempdir().unwrap();
    change(&try_open(&dir).unwrap(), "pods/a/x", Some("1")).await;
    assert_eq!(complete_after(&try_open(&dir).unwrap(), "a").await, Revision(0));

    let database = redb::Database::open(dir.path().join(DATABASE)).unwrap();
    let txn = database.begin_write().unwrap();
    txn.open_table(redb::TableDefinition::<&str, u64>::new("meta")).unwrap().insert("revision", 9).unwrap();
    txn.commit().unwrap();
    drop(database);
    change(&try_open(&dir).unwrap(), "pods/a/x", Some("2")).await;
    assert_eq!(complete_after(&try_open(&dir).unwrap(), "a").await, Revision(9));
}

#[tokio::test]
async fn a_directory_has_one_server_at_a_time() {
    let dir = tempdir().unwrap();
    let first = try_open(&dir).unwrap();
    assert!(matches!(try_open(&dir), Err(OpenError::InUse(_))));
    put(&first, "pods/a/x", body("")).await;
    first.close().await;
    drop(try_open(&dir).unwrap());
    assert_eq!(contents(&try_open(&dir).unwrap()), contents(&first));
}

#[test]
fn a_newer_format_is_refused() {
    let dir = tempdir().unwrap();
    drop(try_open(&dir).unwrap());
    let database = redb::Database::open(dir.path().join(DATABASE)).unwrap();
    let txn = database.begin_write().unwrap();
    txn.open_table(redb::TableDefinition::<&str, u64>::new("meta")).unwrap().insert("format", 3).unwrap();
    txn.commit().unwrap();
    drop(database);
    assert!(matches!(try_open(&dir), Err(OpenError::NewerFormat { found: 3, supported: 2, .. })));
    fs::write(dir.path().join(HEAD), "roadstead store format 3 and whatever it brings").unwrap();
    assert!(matches!(try_open(&dir), Err(OpenError::NewerFormat { found: 3, .. })));
}

#[test]
fn a_first_start_syncs_the_database_once_and_may_be_cut_short_anywhere() {
    let (_dir, controls, _store) = faulty();
    assert_eq!(controls.syncs.load(SeqCst), 1);
    for step in 0..controls.steps.load(SeqCst) {
        let (dir, controls) = (tempdir().unwrap(), Arc::<Controls>::default());
        fs::write(dir.path().join("ca.crt"), "not ours").unwrap();
        controls.fail(step, NEVER);
        assert!(matches!(try_open_faulty(&dir, &controls), Err(OpenError::Io { .. })), "step {step}");
        assert_eq!(try_open(&dir).unwrap().revision(), Revision::FIRST);
        assert_eq!(fs::read(dir.path().join("ca.crt")).unwrap(), b"not ours");
    }
}

#[tokio::test]
async fn damage_is_refused_and_left_as_found_unless_it_is_harmless() {
    let (dir, _, store) = faulty();
    for n in 0..12 {
        put(&store, &format!("pods/a/{n}"), body(&"x".repeat(1500))).await;
    }
    let after_kill = killed(&dir);
    store.close().await;

    for source in [&after_kill, &dir] {
        let is_refused = |damage: &dyn Fn(&mut Vec<u8>)| {
            let dir = killed(source);
            edit(&dir, DATABASE, damage);
            let before = fs::read(dir.path().join(DATABASE)).unwrap();
            match try_open(&dir) {
                Ok(opened) => assert_eq!(contents(&opened), contents(&store)),
                Err(OpenError::Damaged { .. }) => {
                    assert!(before == fs::read(dir.path().join(DATABASE)).unwrap());
                    return true;
                }
                Err(other) => panic!("{other}"),
            }
            false
        };
        let size = fs::read(source.path().join(DATABASE)).unwrap().len();
        for length in [0, 5, 100, 4096, 8192] {
            assert!(is_refused(&|bytes| bytes.truncate(length)), "cut to {length}");
        }
        assert!(is_refused(&|bytes| bytes.fill(0)));
        is_refused(&|bytes| bytes.truncate(size / 2));
        let places = (0..320).step_by(3).chain((4098..size.min(1 << 18)).step_by(4096));
        assert!(places.filter(|&at| is_refused(&|bytes| bytes[at] ^= 0x55)).count() > 10);
    }
}

#[tokio::test]
async fn a_database_that_is_missing_or_has_gone_back_is_refused() {
    let (dir, _, store) = faulty();
    let earlier = killed(&dir);
    put(&store, "pods/a/x", body("")).await;
    drop(store);
    let refusal = || try_open(&dir).err().unwrap().to_string();
    fs::remove_file(dir.path().join(DATABASE)).unwrap();
    assert!(refusal().contains("store.redb is missing"));
    fs::copy(earlier.path().join(DATABASE), dir.path().join(DATABASE)).unwrap();
    assert!(refusal().contains("ends at revision 1, but 2 was acknowledged"));
    edit(&dir, HEAD, |bytes| bytes[52] ^= 3);
    assert!(refusal().contains("store.head is unreadable"));
}

#[tokio::test]
async fn waiting_writes_share_a_sync_and_show_only_after_it() {
    let (_dir, controls, store) = faulty();
    let mut watch = store.watch(pods(), Revision::FIRST).unwrap();
    let stall = controls.stall.lock().await;
    let syncs = controls.syncs.load(SeqCst);
    let mut commits = Box::pin(join_all((0..20).map(|n| {
        let path = format!("pods/a/{}", n / 2);
        let mut txn = putting(&path, body(""));
        txn.require(key(&path), Expect::Absent);
        store.commit(txn)
    })));
    assert!(commits.as_mut().now_or_never().is_none());
    while controls.syncs.load(SeqCst) == syncs {
        tokio::task::yield_now().await;
    }
    assert!(store.revision() == Revision::FIRST && drain(&mut watch).is_empty());
    drop(stall);
    assert!(commits.await.iter().map(Result::is_ok).eq([true, false].repeat(10)));
    assert!(controls.syncs.load(SeqCst) <= syncs + 2);
    assert_eq!(drain(&mut watch).len(), 10);
}

#[tokio::test]
async fn a_commit_that_fails_at_any_step_leaves_no_trace() {
    for step in 0.. {
        let (dir, controls, store) = faulty();
        put(&store, "pods/a/x", body("kept")).await;
        let before = contents(&store);
        controls.fail(step, 1);
        let mut txn = putting("pods/a/y", body(&"x".repeat(2 << 20)));
        txn.delete(key("pods/a/x"));
        match store.commit(txn).await {
            Ok(_) => return assert!(step > 3),
            Err(error) => assert!(matches!(error, CommitError::Store(StoreError::Unavailable(_))), "{error}"),
        }
        assert_eq!(contents(&store), before);
        assert_eq!(contents(&try_open(&killed(&dir)).unwrap()), before);

        put(&store, "pods/a/z", body("")).await;
        assert_eq!(store.health(), Ok(()));
        assert_eq!(paths(contents(&try_open(&killed(&dir)).unwrap()).1.into_iter()), ["pods/a/x", "pods/a/z"]);
    }
}

#[tokio::test]
async fn a_dead_disk_leaves_reads_working_and_the_store_recovers_by_itself() {
    let (dir, controls, store) = faulty();
    put(&store, "pods/a/x", body("")).await;
    let before = contents(&store);
    controls.fail(1, NEVER);
    let attempt = || store.commit(putting("pods/a/y", body("")));
    assert!(matches!(attempt().await, Err(CommitError::Store(StoreError::UnknownOutcome(_)))));
    assert!(matches!(attempt().await, Err(CommitError::Store(StoreError::Unavailable(_)))));
    assert!(store.health().is_err());
    assert_eq!(contents(&store), before);

    controls.fail(0, 0);
    while store.health().is_err() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    put(&store, "pods/a/z", body("")).await;
    assert_eq!(contents(&try_open(&killed(&dir)).unwrap()), contents(&store));
}

#[tokio::test]
async fn the_file_stays_flat_under_churn() {
    let (dir, _, store) = faulty();
    let (names, payload): (Vec<_>, _) = ((0..50).map(|n| format!("pods/a/{n}")).collect(), body(&"x".repeat(3000)));
    for _ in 0..60 {
        join_all(names.iter().map(|path| put(&store, path, payload.clone()))).await;
    }
    // 9 MB have been written, of which 150 KB are live.
    assert!(fs::metadata(dir.path().join(DATABASE)).unwrap().len() < 2_500_000);
}

#[tokio::test]
async fn after_a_kill_a_watch_resumes_unless_its_resource_has_changed() {
    let (dir, _, store) = faulty();
    put(&store, "secrets/a/x", body("")).await;
    let written = put(&store, "pods/a/x", body("")).await;
    let deleted = delete(&store, "secrets/a/x").await;
    put(&store, "nodes/n", body("")).await;

    let dir = killed(&dir);
    put(&try_open(&dir).unwrap(), "nodes/n", body("")).await;
    let store = try_open(&dir).unwrap();
    for (resource, oldest) in [("pods", written), ("secrets", deleted), ("services", Revision::FIRST)] {
        let watch = |after| store.watch(crate::Scope::resource(resource), after);
        assert_eq!(watch(oldest.previous()).err(), Some(crate::RevisionError::Gone { oldest }));
        assert!(drain(&mut watch(oldest).unwrap()).is_empty());
    }
    assert!(store.watch_all(deleted).is_err());
}

#[tokio::test]
async fn no_watch_resumes_across_writes_whose_deletions_were_not_noted() {
    let dir = tempdir().unwrap();
    let written = put(&try_open(&dir).unwrap(), "pods/a/x", body("")).await;
    let database = redb::Database::open(dir.path().join(DATABASE)).unwrap();
    let txn = database.begin_write().unwrap();
    txn.open_table(redb::TableDefinition::<&str, u64>::new("meta")).unwrap().insert("revision", 9).unwrap();
    txn.commit().unwrap();
    drop(database);

    for _ in 0..2 {
        let store = try_open(&dir).unwrap();
        assert_eq!(store.watch(pods(), written).err(), Some(crate::RevisionError::Gone { oldest: Revision(9) }));
        put(&store, "nodes/n", body("")).await;
    }
}

#[tokio::test]
async fn a_compaction_that_fails_at_any_step_loses_nothing() {
    let (source, _, store) = faulty();
    for n in 0..12 {
        put(&store, &format!("pods/a/{n}"), body(&"x".repeat(20_000))).await;
    }
    for n in 0..8 {
        delete(&store, &format!("pods/a/{n}")).await;
    }

    for step in 0.. {
        let (dir, controls) = (killed(&source), Arc::<Controls>::default());
        let storage = |file| Arc::new(Faulty(file, controls.clone())) as _;
        let (mut disk, ..) = Disk::open(dir.path(), &Options::default(), storage).unwrap();
        controls.fail(step, 1);
        let outcome = disk.compact();
        assert_eq!(contents(&try_open(&killed(&dir)).unwrap()), contents(&store), "step {step}");
        if outcome.is_ok() {
            let size = |dir: &TempDir| fs::metadata(dir.path().join(DATABASE)).unwrap().len();
            return assert!(step > 3 && size(&dir) < size(&source));
        }
        disk.recover().unwrap();
    }
}

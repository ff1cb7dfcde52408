//! The handle that the rest of the server holds.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use roadstead_model::Clock;
use tokio_util::sync::CancellationToken;

use crate::backend::{Backend, Memory, embedded, etcd};
use crate::journal::{Journal, Section};
use crate::publisher::Publisher;
use crate::snapshot::State;
use crate::{
    BackupWriter, CommitError, Encryption, EtcdOptions, OpenError, QuotaError, Revision, RevisionError, Scope,
    Snapshot, StoreError, Txn, Watch,
};

/// How long a backup waits for the journal.
const EXPORT_PATIENCE: Duration = Duration::from_secs(30);

/// How a store is set up.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many bytes the records may take, each counted with 512 more than its payload. None is no limit.
    pub quota: Option<u64>,
    /// How long a change stays in history.
    pub history_age: Duration,
    /// How much memory history may keep alive beyond the live records. The resources share it fairly.
    pub history_bytes: usize,
    /// Whether every resource counts as [being read](Store::note_reader), as a list may have begun on another replica.
    pub assume_readers: bool,
    /// Whether a commit waits for the disk. Without it, a store survives a killed process but not a power cut.
    pub fsync: bool,
    /// The selectable fields by which records and watchers are indexed.
    pub indexed_fields: Vec<String>,
    /// Which records are sealed on disk, in etcd and in backups.
    pub encryption: Encryption,
    /// How long the [journal](crate::journal) keeps an entry. Zero turns it off, and removes what it has.
    pub journal_retention: Duration,
    /// The clock by which the journal's entries expire.
    pub clock: Clock,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            quota: None,
            history_age: Duration::from_secs(5 * 60),
            history_bytes: 32 << 20,
            assume_readers: false,
            fsync: true,
            indexed_fields: vec!["spec.nodeName".to_owned()],
            encryption: Encryption::default(),
            journal_retention: Duration::from_secs(24 * 60 * 60),
            clock: Clock::default(),
        }
    }
}

/// Records under keys, with one order of revisions. Clones are handles to the same store.
#[derive(Clone)]
pub struct Store(Arc<StoreInner>);

struct StoreInner {
    /// Declared first, so that it is dropped, and publishes its last revisions, before the watches end.
    backend: Box<dyn Backend>,
    publisher: ClosingPublisher,
}

struct ClosingPublisher(Arc<Publisher>);

impl Drop for ClosingPublisher {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Store {
    /// An empty store that lasts as long as the process.
    pub fn in_memory(options: Options) -> Self {
        Self::in_memory_from(Revision::FIRST, options)
    }

    /// An empty store in memory whose revisions start at `first`, so that they can be told from those of other stores.
    pub fn in_memory_from(first: Revision, options: Options) -> Self {
        let publisher = Publisher::new(State::new(first, Vec::new(), &options.indexed_fields), &options);
        Self::new(Memory::new(publisher.clone(), &options), publisher)
    }

    /// An empty store in memory that takes its revisions from `next`, which must rise at each call. Several stores can
    /// then share one order of revisions.
    pub fn in_memory_numbered(next: impl Fn() -> Revision + Send + Sync + 'static, options: Options) -> Self {
        let publisher = Publisher::new(State::new(next(), Vec::new(), &options.indexed_fields), &options);
        Self::new(Memory::numbered(publisher.clone(), next, &options), publisher)
    }

    /// The durable store in a directory, which is created if need be and may hold other files.
    ///
    /// Blocks while it reads and verifies every record. History starts at the revision that it finds, but a watch may
    /// start earlier if its resource has not changed since.
    pub fn open(dir: &Path, options: Options) -> Result<Self, OpenError> {
        embedded::open(dir, &options, |file| Arc::new(file))
    }

    /// Whether a directory holds a durable store.
    pub fn exists(dir: &Path) -> bool {
        embedded::exists(dir)
    }

    /// The store in etcd, which other servers may share. It is created if its prefix is empty.
    ///
    /// Waits up to 20 seconds for etcd, then reads every record. History starts up to 5,000 revisions or 32 MiB back.
    pub async fn connect(etcd: EtcdOptions, options: Options) -> Result<Self, OpenError> {
        etcd::open(etcd, &options).await
    }

    pub(crate) fn new(backend: impl Backend + 'static, publisher: Arc<Publisher>) -> Self {
        Self(Arc::new(StoreInner { backend: Box::new(backend), publisher: ClosingPublisher(publisher) }))
    }

    pub(crate) fn publisher(&self) -> &Arc<Publisher> {
        &self.0.publisher.0
    }

    /// The latest durable state that this process knows of. Takes no lock.
    pub fn snapshot(&self) -> Snapshot {
        self.publisher().snapshot()
    }

    /// The revision of [`snapshot`](Self::snapshot).
    pub fn revision(&self) -> Revision {
        self.publisher().revision()
    }

    /// Waits until [`snapshot`](Self::snapshot) shows every write that any replica acknowledged before the call.
    pub async fn sync(&self) -> Result<(), StoreError> {
        self.0.backend.sync().await
    }

    /// The whole store as it was at a revision in history.
    pub fn snapshot_at(&self, revision: Revision) -> Result<Snapshot, RevisionError> {
        self.publisher().snapshot_at(None, None, revision)
    }

    /// One resource as it was at a revision, in a snapshot that shows no other.
    ///
    /// Lists should prefer this to [`snapshot_at`](Self::snapshot_at): writes to other resources neither slow it down
    /// nor put the revision out of reach before it has grown too old.
    pub fn snapshot_of(&self, resource: &str, revision: Revision) -> Result<Snapshot, RevisionError> {
        self.publisher().snapshot_at(Some(resource), None, revision)
    }

    /// One scope as it was at a revision. The snapshot may be wrong about other namespaces, whose writes therefore
    /// cannot push the revision out of history.
    pub fn snapshot_in(&self, scope: &Scope, revision: Revision) -> Result<Snapshot, RevisionError> {
        self.publisher().snapshot_at(Some(&scope.resource), scope.namespace.as_deref(), revision)
    }

    /// Says that a client begins to list or watch a resource, and may come back to this revision within a minute.
    ///
    /// For that long, history keeps the resource's last minute beyond [`Options::history_bytes`], by up to an eighth of
    /// the quota.
    pub fn note_reader(&self, resource: &str) {
        self.publisher().feed.lock().history.note_reader(resource, Instant::now());
    }

    /// Waits until the store has reached a revision, which it may never do: give the call a timeout.
    pub async fn wait_for(&self, revision: Revision) {
        self.publisher().wait_for(revision).await;
    }

    /// Applies a transaction and returns its revision. One that changes nothing returns the store's.
    ///
    /// By then [`snapshot`](Self::snapshot) shows the transaction, or after a conflict the write that it lost to. Once
    /// the future has been polled, dropping it does not stop the transaction.
    pub async fn commit(&self, txn: Txn) -> Result<Revision, CommitError> {
        let promise = self.publisher().quota.admit(&txn, &self.snapshot().0).map_err(|refusal| self.reword(refusal))?;
        let outcome = self.0.backend.commit(txn).await;
        if let (Some(promise), Err(_)) = (promise, &outcome) {
            promise.revoke();
        }
        self.section().log.trim_if_full();
        outcome
    }

    /// A guest's quota is not set by the flag that the usual refusals name.
    pub(crate) fn reword(&self, refusal: QuotaError) -> QuotaError {
        match (self.0.backend.discarded(), self.quota()) {
            (Some(_), Some(quota)) => QuotaError::OfGuest { used: self.used_bytes(), quota },
            _ => refusal,
        }
    }

    /// Follows the changes after a revision whose previous or current record is in scope.
    ///
    /// The revision may lie in the future. It is gone only if history has lost a later change of this resource, or if
    /// its history starts after it.
    pub fn watch(&self, scope: Scope, after: Revision) -> Result<Watch, RevisionError> {
        Watch::start(self.publisher(), Some(scope), after)
    }

    /// Lets a watch start at a revision from before history, if etcd can tell that the resource was quiet in between.
    pub async fn reach_back(&self, resource: &str, after: Revision) {
        let Some(began) = self.publisher().feed.lock().history.gap_after(resource, after) else { return };
        if self.0.backend.was_quiet(resource, after, began).await {
            self.publisher().feed.lock().history.bridge_gap(resource, after, began);
        }
    }

    /// Follows the changes of every resource after a revision, except for the records of guests.
    pub fn watch_all(&self, after: Revision) -> Result<Watch, RevisionError> {
        Watch::start(self.publisher(), None, after)
    }

    /// How many bytes the records take, as the quota counts them.
    pub fn used_bytes(&self) -> u64 {
        self.publisher().quota.used()
    }

    /// How many bytes they may take, if there is a limit.
    pub fn quota(&self) -> Option<u64> {
        self.publisher().quota.limit()
    }

    /// Which records it seals.
    pub fn encryption(&self) -> &Encryption {
        &self.publisher().encryption
    }

    /// The earlier states of its records.
    pub fn journal(&self) -> Journal<'_> {
        Journal { store: self, section: self.section() }
    }

    pub(crate) fn section(&self) -> &Section {
        self.0.backend.journal()
    }

    /// Starts on a backup of one of its snapshots, without the journal. Blocks while it measures every record.
    pub fn back_up(&self, snapshot: &Snapshot) -> BackupWriter {
        BackupWriter::new(snapshot, Vec::new(), self.encryption().clone())
    }

    /// Starts on a backup of one of its snapshots, with the journal up to there, which it holds in memory meanwhile.
    ///
    /// A backup matters most when the disk fails, so it goes without the journal if that cannot be read.
    pub async fn back_up_with_journal(&self, snapshot: Snapshot) -> Result<BackupWriter, StoreError> {
        let exported = tokio::time::timeout(EXPORT_PATIENCE, self.section().log.export(snapshot.revision())).await;
        let exported = exported.unwrap_or_else(|_| Err(StoreError::Unavailable("it is too slow".into())));
        let rows = exported.unwrap_or_else(|error| {
            tracing::warn!("the backup will lack the objects' history: {error}");
            Vec::new()
        });
        let encryption = self.encryption().clone();
        let writer = tokio::task::spawn_blocking(move || BackupWriter::new(&snapshot, rows, encryption)).await;
        writer.map_err(|error| StoreError::Unavailable(error.to_string()))
    }

    /// Whether the disk or etcd is in working order, and if not, why.
    pub fn health(&self) -> Result<(), StoreError> {
        self.0.backend.health()
    }

    /// Whether it serves reads, and will take writes again without a restart. A full or failing disk does not end that.
    pub fn is_alive(&self) -> bool {
        self.0.backend.is_alive()
    }

    /// Whether this is a [guest](crate::guest) that has been reset, removed or cut off from its host. What its readers
    /// have seen may then be gone, with no event for it.
    pub fn is_discarded(&self) -> bool {
        self.0.backend.discarded().is_some_and(CancellationToken::is_cancelled)
    }

    /// Whether other servers may write to it too.
    pub fn is_shared(&self) -> bool {
        self.0.backend.is_shared()
    }

    /// Whether the disk of an embedded store is full, so that it takes only deletions and vital writes.
    pub fn is_disk_full(&self) -> bool {
        self.0.backend.is_disk_full()
    }

    /// The problems of an etcd that still answers. `None` for a store that is not in etcd.
    pub fn etcd_status(&self) -> Option<etcd::EtcdStatus> {
        self.0.backend.etcd_status()
    }

    /// Finishes the commits under way, refuses later ones, releases the directory and ends the watches.
    pub async fn close(&self) {
        self.0.backend.close().await;
        self.publisher().close();
    }
}

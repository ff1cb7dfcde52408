//! The thread that commits: all transactions that arrive during one sync share the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::disk::Disk;
use super::reserve::{DISK_IS_FULL, Room, cost};
use crate::publisher::Publisher;
use crate::record::Change;
use crate::txn::Draft;
use crate::{CommitError, Revision, StoreError, Txn};

/// A batch ends at either limit, so that the wait for it stays short.
const BATCH_TRANSACTIONS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;
/// On a full disk a batch is this many times smaller, so that it fits the reserve.
const FULL_DISK_DIVISOR: usize = 16;

/// How often a full or failed disk is tried again.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);
/// The delay before the reserve is first made, so that a start neither waits for it nor lacks the space.
const FIRST_UPKEEP: Duration = Duration::from_secs(2);

/// A full disk is compacted once the records have shrunk by `COMPACTION_WORTH` bytes. Compaction blocks writes, so the
/// next one waits a multiple of the time that the last one took, unless a large share of the records is gone.
const COMPACTION_WORTH: u64 = 32 << 10;
const COMPACTION_PAUSE: u32 = 2;
const URGENT_COMPACTION_DIVISOR: u64 = 16;

type CommitReply = oneshot::Sender<Result<Revision, CommitError>>;

pub(super) enum WriterRequest {
    Commit(Txn, CommitReply),
    /// The sender is dropped once the directory is free.
    Close(oneshot::Sender<()>),
}

pub(super) struct DiskWriter {
    disk: Disk,
    publisher: Arc<Publisher>,
    health: Arc<Mutex<Result<(), StoreError>>>,
    /// Set while the disk is failing, or the reserve is not whole.
    upkeep_at: Option<Instant>,
    is_failing: bool,
    /// Whether the last batch did not fit beside the reserve.
    is_full: bool,
    /// Whether the log and the metrics say that the disk is full.
    pub is_known_full: Arc<AtomicBool>,
    /// By how much records have shrunk since the last compaction.
    freed: u64,
    compact_from: Instant,
}

impl DiskWriter {
    pub fn new(disk: Disk, publisher: Arc<Publisher>, health: Arc<Mutex<Result<(), StoreError>>>) -> Self {
        let now = Instant::now();
        Self {
            disk,
            publisher,
            health,
            upkeep_at: Some(now + FIRST_UPKEEP),
            is_failing: false,
            is_full: false,
            is_known_full: Arc::default(),
            // Allows a compaction at once, as an earlier run may have freed any amount.
            freed: COMPACTION_WORTH,
            compact_from: now,
        }
    }

    pub fn run(mut self, inbox: &Receiver<WriterRequest>) {
        let notice = self.serve(inbox);
        drop(self);
        drop(notice);
    }

    fn serve(&mut self, inbox: &Receiver<WriterRequest>) -> Option<oneshot::Sender<()>> {
        loop {
            let mut next = Some(self.wait(inbox)?);
            let mut batch = Vec::new();
            let mut bytes = 0;
            let divisor = if self.is_full { FULL_DISK_DIVISOR } else { 1 };
            while let Some(WriterRequest::Commit(txn, reply)) = next {
                bytes += txn.payload_bytes();
                batch.push((txn, reply));
                let has_room = batch.len() < BATCH_TRANSACTIONS / divisor && bytes < BATCH_BYTES / divisor;
                next = if has_room { inbox.try_recv().ok() } else { None };
            }
            self.commit(batch);
            if let Some(WriterRequest::Close(notice)) = next {
                return Some(notice);
            }
        }
    }

    /// The next request. Only a disk that needs upkeep makes the thread wake up without one.
    fn wait(&mut self, inbox: &Receiver<WriterRequest>) -> Option<WriterRequest> {
        while let Some(upkeep_at) = self.upkeep_at {
            let pause = upkeep_at.checked_duration_since(Instant::now());
            if let Some(request) = pause.and_then(|pause| inbox.recv_timeout(pause).ok()) {
                return Some(request);
            }
            self.keep_up();
        }
        inbox.recv().ok()
    }

    fn keep_up(&mut self) {
        if self.is_failing {
            let recovered = self.disk.recover();
            self.report(recovered);
        }
        self.make_room(0);
        self.disk.reserve.refill();
        if !self.is_full && self.is_known_full.swap(false, Ordering::Relaxed) {
            tracing::info!("the disk has room again");
        }

        self.upkeep_at = None;
        self.plan_upkeep();
    }

    fn plan_upkeep(&mut self) {
        if self.is_failing || self.is_full || !self.disk.reserve.is_whole() {
            self.upkeep_at.get_or_insert_with(|| Instant::now() + UPKEEP_INTERVAL);
        }
    }

    /// The room on the disk, after a compaction if this many bytes do not fit and one may help.
    ///
    /// The pages of deleted records stay in the file, where they count as used.
    fn make_room(&mut self, bytes: u64) -> Room {
        let mut room = self.disk.reserve.room();
        if !room.has_spare(bytes) && self.is_compaction_due() {
            let began = Instant::now();
            let compacted = self.disk.compact();
            self.report(compacted);
            self.freed = 0;
            self.compact_from = Instant::now() + began.elapsed() * COMPACTION_PAUSE;
            self.disk.reserve.refill();
            room = self.disk.reserve.room();
        }
        self.is_full = !room.has_spare(bytes);
        room
    }

    fn is_compaction_due(&self) -> bool {
        let is_urgent = self.freed >= self.publisher.quota.used() / URGENT_COMPACTION_DIVISOR;
        self.freed >= COMPACTION_WORTH && (is_urgent || Instant::now() >= self.compact_from) && !self.is_failing
    }

    fn commit(&mut self, batch: Vec<(Txn, CommitReply)>) {
        let mut room = self.make_room(batch.iter().map(|(txn, _)| cost(txn)).sum());
        if self.is_full && !self.is_known_full.swap(true, Ordering::Relaxed) {
            tracing::error!("{DISK_IS_FULL}; reads and deletions go on");
        }

        let mut draft = self.publisher.draft();
        let mut decide = |txn: Txn| -> Result<Revision, CommitError> {
            room.take(&txn, &draft.state)?;
            draft.commit(txn)
        };
        let outcomes: Vec<_> = batch.into_iter().map(|(txn, reply)| (decide(txn), reply)).collect();

        let mut saved = Ok(());
        if !draft.changes.is_empty() {
            saved = self.save(&draft, &room);
            self.report(saved.clone());
        }
        self.plan_upkeep();
        if saved.is_ok() {
            self.freed += draft.changes.iter().map(shrinkage).sum::<u64>();
            self.publisher.publish(draft);
        }
        // A conflict is reported only after the sync, and fails with the batch: the write that it lost to may be in it.
        for (outcome, reply) in outcomes {
            reply.send(saved.clone().map_err(CommitError::Store).and(outcome)).ok();
        }
    }

    fn save(&mut self, draft: &Draft, room: &Room) -> Result<(), StoreError> {
        if !self.is_full {
            return self.disk.save(draft);
        }
        self.disk.reserve.lend_for(room.taken);
        let saved = self.disk.save(draft);
        // Refilled at once, or whatever has filled the disk would take the freed space too.
        self.disk.reserve.refill();
        saved
    }

    fn report(&mut self, health: Result<(), StoreError>) {
        match (&health, self.is_failing) {
            (Ok(()), false) => return,
            (Ok(()), true) => tracing::info!("the store takes writes again"),
            (Err(error), false) => tracing::error!("{error}; reads go on, and writes resume when the disk does"),
            (Err(_), true) => {}
        }
        self.is_failing = health.is_err();
        *self.health.lock() = health;
    }
}

fn shrinkage(change: &Change) -> u64 {
    let [old, new] = change.footprints();
    old.saturating_sub(new)
}

impl Drop for DiskWriter {
    fn drop(&mut self) {
        let panicked = std::thread::panicking().then(|| StoreError::UnknownOutcome("its writer stopped".to_owned()));
        *self.health.lock() = Err(panicked.unwrap_or(StoreError::Closed));
    }
}

//! The thread that commits: all transactions that arrive during one sync share the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::disk::Disk;
use super::journal::{self, JournalWrite};
use super::recent::RecentChange;
use super::reserve::{DISK_IS_FULL, Room, SMALL_FILES, cost, cost_of_rows};
use crate::journal::{Edit, Gathered, Mark, Packed, Policy};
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
    /// Work on the journal, which is done between two commits.
    Errand(Box<dyn FnOnce(&mut DiskWriter) + Send>),
    /// The sender is dropped once the directory is free.
    Close(oneshot::Sender<()>),
}

pub(super) struct DiskWriter {
    pub disk: Disk,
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
    journal: Arc<Policy>,
    /// How much of the file the journal takes, if that was measured since it last grew or was edited.
    journal_bytes: Option<u64>,
}

impl DiskWriter {
    pub fn new(
        disk: Disk,
        publisher: Arc<Publisher>,
        health: Arc<Mutex<Result<(), StoreError>>>,
        journal: Arc<Policy>,
    ) -> Self {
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
            journal,
            journal_bytes: None,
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
                bytes += txn.payload_bytes() + txn.entry_bytes();
                batch.push((txn, reply));
                let has_room = batch.len() < BATCH_TRANSACTIONS / divisor && bytes < BATCH_BYTES / divisor;
                next = if has_room { inbox.try_recv().ok() } else { None };
            }
            if !batch.is_empty() {
                self.commit(batch);
            }
            match next {
                Some(WriterRequest::Close(notice)) => return Some(notice),
                Some(WriterRequest::Errand(errand)) => errand(self),
                Some(WriterRequest::Commit(..)) | None => {}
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
        let needed = batch.iter().map(|(txn, _)| cost(txn)).sum();
        let mut room = self.make_room(needed);
        if self.is_full && self.is_journal_in_the_way(&batch, room.lacking(needed)) {
            self.give_up_journal();
            room = self.make_room(needed);
        }
        if self.is_full && !self.is_known_full.swap(true, Ordering::Relaxed) {
            tracing::error!("{DISK_IS_FULL}; reads and deletions go on");
        }

        let mut draft = self.publisher.draft();
        let mut gathered = Gathered::default();
        let mut decide = |mut txn: Txn| -> Result<Revision, CommitError> {
            room.take(&txn, &draft.state)?;
            let (entries, before) = (txn.take_entries(), draft.state.revision);
            let revision = draft.commit(txn)?;
            if revision > before {
                gathered.add(&entries, revision, &self.journal);
            }
            Ok(revision)
        };
        let outcomes: Vec<_> = batch.into_iter().map(|(txn, reply)| (decide(txn), reply)).collect();

        let mut saved = Ok(());
        if !draft.changes.is_empty() {
            let history = self.history_that_fits(gathered, &room, draft.state.revision);
            saved = self.save(&draft, history, &room);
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

    fn save(&mut self, draft: &Draft, history: JournalWrite, room: &Room) -> Result<(), StoreError> {
        if !self.is_full {
            return self.disk.save(draft, history);
        }
        self.disk.reserve.lend_for(room.taken);
        let saved = self.disk.save(draft, history);
        // Refilled at once, or whatever has filled the disk would take the freed space too.
        self.disk.reserve.refill();
        saved
    }

    /// How the entries of a batch are written. If the disk has no room for them, a mark is.
    fn history_that_fits(&mut self, entries: Gathered, room: &Room, revision: Revision) -> JournalWrite {
        let gap = || JournalWrite { rows: vec![Mark::new(revision, &self.journal).for_all()], ..Default::default() };
        if entries.is_empty() {
            return JournalWrite::default();
        }
        if self.is_full {
            return gap();
        }
        let packed = match self.disk.recent().line_for(entries) {
            Ok(line) => return JournalWrite { rows: Vec::new(), recent: RecentChange::Add(line) },
            Err(entries) => self.disk.recent().rows_with(entries, &self.journal),
        };
        let rows: Vec<_> = packed.iter().map(Packed::to_row).collect();
        if !room.has_spare(cost_of_rows(&rows)) {
            return gap();
        }
        self.journal.count(&packed);
        self.journal_bytes = None;
        JournalWrite { recent: self.disk.recent().after_filing(&rows), rows }
    }

    /// Moves the recent entries to the journal's table. They are few, so this may use the reserve.
    pub fn file_recent(&mut self) -> Result<(), StoreError> {
        if self.disk.recent().is_empty() {
            return Ok(());
        }
        let packed = self.disk.recent().rows_with(Gathered::default(), &self.journal);
        let rows: Vec<_> = packed.iter().map(Packed::to_row).collect();
        self.disk.reserve.lend_for(SMALL_FILES + cost_of_rows(&rows));
        let filed = self.disk.clear_recent(|database| journal::file(database, &rows));
        self.report(filed.clone());
        self.plan_upkeep();

        self.journal.count(&packed);
        self.journal_bytes = None;
        filed
    }

    /// Whether a write of this batch may be refused, and would fit if there were no journal.
    fn is_journal_in_the_way(&mut self, batch: &[(Txn, CommitReply)], lacking: u64) -> bool {
        let snapshot = self.publisher.snapshot();
        if batch.iter().all(|(txn, _)| txn.frees_room(&snapshot.0)) {
            return false;
        }
        if self.journal_bytes.is_none() {
            self.journal_bytes = self.disk.read(journal::size).ok();
        }
        self.journal_bytes.is_some_and(|bytes| bytes >= lacking.max(COMPACTION_WORTH))
    }

    /// Removes the whole journal, and has the next look for room compact the file.
    fn give_up_journal(&mut self) {
        tracing::warn!("the disk is full, so the objects' history is dropped to make room");
        let mark = Mark::new(self.publisher.revision(), &self.journal).for_all();
        self.disk.reserve.lend_all();
        let dropped = self.disk.clear_recent(|database| journal::give_up(database, mark));
        self.report(dropped);
        self.freed += self.journal_bytes.take().unwrap_or_default();
        self.compact_from = Instant::now();
    }

    /// Changes the journal outside any transaction. That frees room or takes next to none, so it may use the reserve.
    pub fn edit_journal(&mut self, edit: &Edit) -> Result<bool, StoreError> {
        self.disk.reserve.lend_for(SMALL_FILES + cost_of_rows(&edit.puts));
        let removed = self.disk.write(|database| journal::edit(database, edit));
        self.report(removed.clone().map(drop));
        self.plan_upkeep();

        let Some(removed) = removed? else { return Ok(false) };
        self.freed += removed;
        self.journal_bytes = None;
        Ok(true)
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

//! The thread that commits: all transactions that arrive during one sync share the next.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::disk::Disk;
use crate::hub::Hub;
use crate::{CommitError, Revision, StoreError, Txn};

/// A batch ends at either limit, so that the wait for it stays short.
const BATCH_TRANSACTIONS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;
/// How often a failed disk is tried when no write does so.
const RECOVERY_INTERVAL: Duration = Duration::from_millis(500);

type Reply = oneshot::Sender<Result<Revision, CommitError>>;

pub(super) enum Request {
    Commit(Txn, Reply),
    /// The sender is dropped once the directory is free.
    Close(oneshot::Sender<()>),
}

pub(super) struct Writer {
    disk: Disk,
    hub: Arc<Hub>,
    health: Arc<Mutex<Result<(), StoreError>>>,
    /// Set while the disk is failing.
    recover_at: Option<Instant>,
}

impl Writer {
    pub fn new(disk: Disk, hub: Arc<Hub>, health: Arc<Mutex<Result<(), StoreError>>>) -> Self {
        Self { disk, hub, health, recover_at: None }
    }

    pub fn run(mut self, inbox: &Receiver<Request>) {
        let notice = self.serve(inbox);
        drop(self);
        drop(notice);
    }

    fn serve(&mut self, inbox: &Receiver<Request>) -> Option<oneshot::Sender<()>> {
        loop {
            let mut next = Some(self.wait(inbox)?);
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(Request::Commit(txn, reply)) = next {
                bytes += txn.payload_bytes();
                batch.push((txn, reply));
                next =
                    if batch.len() < BATCH_TRANSACTIONS && bytes < BATCH_BYTES { inbox.try_recv().ok() } else { None };
            }
            self.commit(batch);
            if let Some(Request::Close(notice)) = next {
                return Some(notice);
            }
        }
    }

    /// The next request. Only a failing disk makes the thread wake up without one.
    fn wait(&mut self, inbox: &Receiver<Request>) -> Option<Request> {
        while let Some(recover_at) = self.recover_at {
            let pause = recover_at.checked_duration_since(Instant::now());
            if let Some(request) = pause.and_then(|pause| inbox.recv_timeout(pause).ok()) {
                return Some(request);
            }
            let recovered = self.disk.recover();
            self.report(recovered);
        }
        inbox.recv().ok()
    }

    fn commit(&mut self, batch: Vec<(Txn, Reply)>) {
        let mut draft = self.hub.draft();
        let outcomes: Vec<_> = batch.into_iter().map(|(txn, reply)| (draft.commit(txn), reply)).collect();
        let mut saved = Ok(());
        if !draft.changes.is_empty() {
            saved = self.disk.save(&draft.changes, draft.state.revision);
            self.report(saved.clone());
        }
        if saved.is_ok() {
            self.hub.publish(draft);
        }
        // A conflict waits too, and fails with the batch: the write that it lost to may be in it.
        for (outcome, reply) in outcomes {
            reply.send(saved.clone().map_err(CommitError::Store).and(outcome)).ok();
        }
    }

    fn report(&mut self, health: Result<(), StoreError>) {
        match (&health, self.recover_at) {
            (Ok(()), None) => return,
            (Ok(()), Some(_)) => tracing::info!("the store takes writes again"),
            (Err(error), None) => tracing::error!("{error}; reads go on, and writes resume when the disk does"),
            (Err(_), Some(_)) => {}
        }
        self.recover_at = health.is_err().then(|| Instant::now() + RECOVERY_INTERVAL);
        *self.health.lock() = health;
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let panicked = std::thread::panicking().then(|| StoreError::UnknownOutcome("its writer stopped".to_owned()));
        *self.health.lock() = Err(panicked.unwrap_or(StoreError::Closed));
    }
}

//! The back end that keeps the store in a directory, in redb, and commits in groups on a thread of its own.

mod directory;
mod disk;
mod gate;
mod journal;
mod recent;
mod reserve;
mod restore;
mod tables;
#[cfg(test)]
mod tests;
mod writer;

use std::future::ready;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use redb::StorageBackend;
use redb::backends::FileBackend;
use tokio::sync::oneshot;

use self::disk::Disk;
use self::journal::DiskShelf;
pub(crate) use self::restore::restore;
use self::tables::Deletions;
use self::writer::{DiskWriter, WriterRequest};
use super::Backend;
use crate::journal::{Edit, Log, Mark, Policy, Section};
use crate::publisher::Publisher;
use crate::{CommitError, OpenError, Options, RecordError, Revision, Store, StoreError, Txn};

pub(crate) fn exists(dir: &Path) -> bool {
    dir.join(directory::DATABASE).exists()
}

/// Opens the store in a directory. `storage` stands between the database and its file, where tests put faults.
pub(crate) fn open(
    dir: &Path,
    options: &Options,
    storage: impl FnOnce(FileBackend) -> Arc<dyn StorageBackend>,
) -> Result<Store, OpenError> {
    let start = || {
        let (disk, state, deletions) = Disk::open(dir, options, storage)?;
        let publisher = Publisher::new(state, options);
        reach_back(&publisher, &deletions);
        let health = Arc::new(Mutex::new(Ok(())));
        let (requests, inbox) = mpsc::channel();
        let policy = Policy::new(options, journal::MOST_BYTES);
        let mut writer = DiskWriter::new(disk, publisher.clone(), health.clone(), policy.clone());
        if deletions.has_foreign_writes && writer.disk.has_history() {
            // An earlier release has written no entries. If the disk takes no mark, it takes no writes either.
            let mark = Mark::new(publisher.revision(), &policy).for_all();
            writer.edit_journal(&Edit::putting(vec![mark])).ok();
        }
        let journal = Log::open(policy, Arc::new(DiskShelf(requests.clone())));
        let is_full = writer.is_known_full.clone();
        let thread = thread::Builder::new().name("store".to_owned()).spawn(move || writer.run(&inbox))?;
        Ok(Store::new(Embedded { requests, journal, health, is_full, thread: Some(thread) }, publisher))
    };
    start().map_err(|fault: DiskError| fault.in_directory(dir))
}

/// Tells history when each resource last changed, so that watches can resume from before this start.
fn reach_back(publisher: &Publisher, deletions: &Deletions) {
    let snapshot = publisher.snapshot();
    let deleted = deletions.last.iter().map(|(resource, revision)| (resource.as_str(), *revision));
    publisher.feed.lock().history.reach_back(deletions.known_since, snapshot.0.last_writes().chain(deleted));
}

struct Embedded {
    requests: mpsc::Sender<WriterRequest>,
    journal: Section,
    health: Arc<Mutex<Result<(), StoreError>>>,
    is_full: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Backend for Embedded {
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>> {
        let (reply, outcome) = oneshot::channel();
        // A writer that has stopped drops the request, and with it the reply.
        self.requests.send(WriterRequest::Commit(txn, reply)).ok();
        Box::pin(async {
            outcome.await.unwrap_or_else(|_| Err(self.health().err().unwrap_or(StoreError::Closed).into()))
        })
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(ready(Ok(())))
    }

    fn journal(&self) -> &Section {
        &self.journal
    }

    fn health(&self) -> Result<(), StoreError> {
        self.health.lock().clone()
    }

    fn is_disk_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    fn is_alive(&self) -> bool {
        self.thread.as_ref().is_some_and(|writer| !writer.is_finished())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        let (notice, closed) = oneshot::channel();
        self.requests.send(WriterRequest::Close(notice)).ok();
        Box::pin(async {
            closed.await.ok();
        })
    }
}

impl Drop for Embedded {
    /// Waits for the writer, so that the directory can be opened again at once.
    fn drop(&mut self) {
        drop(self.close());
        // This can run on the writer's own thread, when it wakes a task whose runtime is gone. It must not join itself.
        if let Some(thread) = self.thread.take().filter(|thread| thread.thread().id() != thread::current().id()) {
            thread.join().ok();
        }
    }
}

/// A failure of the database or of another file in the data directory.
#[derive(Debug, thiserror::Error)]
enum DiskError {
    #[error("another server holds the directory")]
    InUse,
    #[error("{0}")]
    Damaged(String),
    #[error("the store has the unknown format {0}")]
    NewerFormat(u32),
    #[error(transparent)]
    Unreadable(Box<RecordError>),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl DiskError {
    fn in_directory(self, dir: &Path) -> OpenError {
        let dir = dir.to_owned();
        match self {
            Self::InUse => OpenError::InUse(dir),
            Self::Damaged(cause) => OpenError::Damaged { dir, cause },
            Self::NewerFormat(found) => OpenError::NewerFormat { dir, found, supported: crate::format::NEWEST },
            Self::Unreadable(cause) => OpenError::Unreadable { dir, cause },
            Self::Io(cause) => OpenError::Io { dir, cause },
        }
    }

    fn check_format(found: u32) -> Result<(), Self> {
        if found > crate::format::NEWEST { Err(Self::NewerFormat(found)) } else { Ok(()) }
    }

    /// Classifies an error of redb: it means damage, unless the operating system is the cause.
    fn database(error: impl Into<redb::Error>) -> Self {
        use io::ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Io(cause) if !matches!(cause.kind(), InvalidData | UnexpectedEof) => Self::Io(cause),
            other => Self::Damaged(format!("{} is unreadable ({other})", directory::DATABASE)),
        }
    }
}

//! The durable copy of the store: opening it, saving to it, and getting it back after a failure.

use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use redb::backends::FileBackend;
use redb::{BackendError, CompactionMode, Database, StorageBackend, StorageError};

use super::directory::{DATABASE, DataDirectory};
use super::gate::{Gate, RedbHeader};
use super::journal::{self, JournalWrite};
use super::recent::{Recent, RecentChange};
use super::reserve::{Reserve, SMALL_FILES};
use super::tables::Deletions;
use super::{DiskError, tables};
use crate::format;
use crate::snapshot::State;
use crate::txn::Draft;
use crate::{Encryption, Options, Revision, StoreError};

/// Records are never read from redb, so its cache only has to hold the upper levels of the tree and one batch.
pub(super) const CACHE_BYTES: usize = 4 << 20;
/// Reopening reads the whole file, so the next attempt waits this many times as long as the last one took.
const REOPEN_PAUSE: u32 = 4;

pub(super) struct Disk {
    /// None after a failure, because redb then refuses all work until it is opened again.
    session: Option<OpenDatabase>,
    storage: Arc<dyn StorageBackend>,
    fsync: bool,
    encryption: Encryption,
    /// The last revision that was saved. `header` is redb's header as of that revision.
    revision: Revision,
    header: RedbHeader,
    deletions_known_since: Revision,
    /// As of the last commit that was saved.
    recent: Recent,
    pub reserve: Reserve,
    failure: String,
    reopen_from: Instant,
    /// Declared last, so that the lock outlasts the database.
    directory: DataDirectory,
}

impl Disk {
    pub fn open(
        dir: &Path,
        options: &Options,
        storage: impl FnOnce(FileBackend) -> Arc<dyn StorageBackend>,
    ) -> Result<(Self, State, Deletions), DiskError> {
        let mut directory = DataDirectory::lock(dir, options.fsync)?;
        let acknowledged = directory.acknowledged()?;
        let reserve = Reserve::new(dir.to_owned());

        let (storage, (session, (state, deletions, recent))) = match directory.database()? {
            Some(file) => {
                let storage = storage(FileBackend::new(file));
                let opened = OpenDatabase::resume(&storage, options.fsync, acknowledged, |database, revision| {
                    let records = tables::load(database, &options.encryption)?;
                    let deletions = tables::deletions(database, revision).map_err(DiskError::database)?;
                    Ok((State::new(revision, records, &options.indexed_fields), deletions, Recent::load(database)?))
                })?;
                (storage, opened)
            }
            None if acknowledged > Revision::FIRST => return Err(DiskError::Damaged(format!("{DATABASE} is missing"))),
            None => {
                let storage = storage(FileBackend::new(directory.begin_database()?));
                let opened = OpenDatabase::start(&storage, options.fsync, |database| {
                    let first = Revision::FIRST;
                    tables::save(
                        database,
                        &[],
                        &JournalWrite::default(),
                        first,
                        format::FIRST,
                        first,
                        &options.encryption,
                    )
                    .map_err(DiskError::database)?;
                    let deletions = Deletions { known_since: first, last: Vec::new(), has_foreign_writes: false };
                    Ok((State::new(first, Vec::new(), &options.indexed_fields), deletions, Recent::default()))
                })?;
                directory.finish_database()?;
                (storage, opened)
            }
        };

        let mut disk = Self {
            session: Some(session),
            storage,
            fsync: options.fsync,
            encryption: options.encryption.clone(),
            revision: state.revision,
            header: [0; _],
            deletions_known_since: deletions.known_since,
            recent,
            reserve,
            failure: String::new(),
            reopen_from: Instant::now(),
            directory,
        };
        disk.note_saved(state.revision)?;
        Ok((disk, state, deletions))
    }

    /// Makes the changes and their history durable, or takes back whatever of them reached the file.
    pub fn save(&mut self, Draft { state, changes }: &Draft, history: JournalWrite) -> Result<(), StoreError> {
        let (revision, format) = (state.revision, format::of(|resource| state.has_any(resource)));
        let session = self.take_session()?;
        let saved = without_panic(|| {
            let known_since = self.deletions_known_since;
            tables::save(&session.database, changes, &history, revision, format, known_since, &self.encryption)
                .map_err(DiskError::database)
        });
        self.conclude(session, saved, revision)?;
        self.recent.follow(history.recent);
        Ok(())
    }

    pub fn recent(&self) -> &Recent {
        &self.recent
    }

    pub fn has_history(&self) -> bool {
        !self.recent.is_empty() || self.read(journal::exists) == Ok(true)
    }

    /// Makes a commit that takes the recent entries out of `meta`.
    pub fn clear_recent(&mut self, write: impl FnOnce(&Database) -> Result<(), redb::Error>) -> Result<(), StoreError> {
        self.write(write)?;
        self.recent.follow(RecentChange::Clear);
        Ok(())
    }

    /// Reads from the database, unless it is closed after a failure.
    pub fn read<T>(&self, read: impl FnOnce(&Database) -> Result<T, redb::Error>) -> Result<T, StoreError> {
        let session = self.session.as_ref().ok_or_else(|| StoreError::Unavailable(self.failure.clone()))?;
        without_panic(|| read(&session.database).map_err(DiskError::database))
            .map_err(|fault| StoreError::Unavailable(fault.to_string()))
    }

    /// Makes a commit that changes no record, or takes back whatever of it reached the file.
    pub fn write<T: Default>(
        &mut self,
        write: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, StoreError> {
        let session = self.take_session()?;
        let mut outcome = T::default();
        let written = without_panic(|| write(&session.database).map_err(DiskError::database));
        self.conclude(session, written.map(|it| outcome = it), self.revision)?;
        Ok(outcome)
    }

    /// Gives the file's free pages back to the disk. It reads the whole file, and changes no record.
    pub fn compact(&mut self) -> Result<(), StoreError> {
        self.reserve.lend_all();
        let mut session = self.take_session()?;
        let OpenDatabase { database, gate } = &mut session;
        // A compaction's later commits reuse the pages of its earlier ones, so it cannot be rolled back to its start.
        let compacted = gate.following_header(&mut self.header, || {
            without_panic(|| database.compact(CompactionMode::Balanced).map(drop).map_err(DiskError::database))
        });
        self.conclude(session, compacted, self.revision)
    }

    /// Keeps the session if its work succeeded, and otherwise rolls that work back.
    fn conclude(
        &mut self,
        session: OpenDatabase,
        saved: Result<(), DiskError>,
        revision: Revision,
    ) -> Result<(), StoreError> {
        let Err(fault) = saved.and_then(|()| self.note_saved(revision)) else {
            self.session = Some(session);
            return Ok(());
        };
        session.abandon();
        self.note_failure(&fault);
        match self.rewind() {
            Ok(()) => Err(StoreError::Unavailable(fault.to_string())),
            Err(_) => Err(StoreError::UnknownOutcome(fault.to_string())),
        }
    }

    fn note_failure(&mut self, fault: &DiskError) {
        if matches!(fault, DiskError::Io(cause) if matches!(cause.kind(), StorageFull | QuotaExceeded)) {
            self.reserve.note_full_disk();
        }
        self.failure = fault.to_string();
    }

    /// Tries to get ready for writes again after a failure.
    pub fn recover(&mut self) -> Result<(), StoreError> {
        self.reserve.lend_for(SMALL_FILES);
        self.directory.probe().map_err(|error| StoreError::Unavailable(error.to_string()))?;
        self.session = Some(self.take_session()?);
        Ok(())
    }

    fn take_session(&mut self) -> Result<OpenDatabase, StoreError> {
        if let Some(session) = self.session.take() {
            return Ok(session);
        }
        let began = Instant::now();
        if began >= self.reopen_from {
            let reopened = self.reopen();
            self.reopen_from = Instant::now() + began.elapsed() * REOPEN_PAUSE;
            match reopened {
                Ok(session) => return Ok(session),
                Err(fault) => self.note_failure(&fault),
            }
        }
        Err(StoreError::Unavailable(self.failure.clone()))
    }

    fn reopen(&mut self) -> Result<OpenDatabase, DiskError> {
        self.rewind().map_err(storage_fault)?;
        let (session, ()) = OpenDatabase::resume(&self.storage, self.fsync, self.revision, |_, found| {
            let unknown =
                || DiskError::Damaged(format!("{DATABASE} holds revision {found}, which was never acknowledged"));
            if found == self.revision { Ok(()) } else { Err(unknown()) }
        })?;
        self.note_saved(self.revision)?;
        Ok(session)
    }

    fn note_saved(&mut self, revision: Revision) -> Result<(), DiskError> {
        let mut header = [0; size_of::<RedbHeader>()];
        self.storage.read(0, &mut header).map_err(storage_fault)?;
        self.directory.acknowledge(revision)?;
        (self.revision, self.header) = (revision, header);
        Ok(())
    }

    /// Goes back to the last saved commit, whose pages redb has left alone.
    ///
    /// After a failed sync the system may still serve pages that the disk never got. redb would find the failed commit
    /// intact there, and build on it.
    fn rewind(&self) -> Result<(), BackendError> {
        self.storage.write(0, &self.header)?;
        if self.fsync { self.storage.sync_data() } else { Ok(()) }
    }
}

/// The open database, until it is closed or fails.
struct OpenDatabase {
    database: Database,
    gate: Gate,
}

impl OpenDatabase {
    /// Opens an existing database, verifying every page, if it has reached a revision and `accept` agrees.
    fn resume<T>(
        storage: &Arc<dyn StorageBackend>,
        fsync: bool,
        acknowledged: Revision,
        accept: impl FnOnce(&Database, Revision) -> Result<T, DiskError>,
    ) -> Result<(Self, T), DiskError> {
        if storage.len().map_err(storage_fault)? == 0 {
            return Err(DiskError::Damaged(format!("{DATABASE} is empty")));
        }
        Self::start(storage, fsync, |database| {
            let found = tables::revision(database)?;
            if found < acknowledged {
                let cause = format!("{DATABASE} ends at revision {found}, but {acknowledged} was acknowledged");
                return Err(DiskError::Damaged(cause));
            }
            let accepted = accept(database, found)?;
            // A killed process may have left its last commit unsynced, and the new header will refer to that commit.
            if fsync {
                storage.sync_data().map_err(storage_fault)?;
            }
            Ok(accepted)
        })
    }

    /// Opens or creates a database. Nothing is written to it unless `prepare` succeeds.
    fn start<T>(
        storage: &Arc<dyn StorageBackend>,
        fsync: bool,
        prepare: impl FnOnce(&Database) -> Result<T, DiskError>,
    ) -> Result<(Self, T), DiskError> {
        let gate = Gate::holding(storage.clone(), fsync);
        let database = without_panic(|| {
            let mut builder = Database::builder();
            builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
            builder.create_with_backend(gate.clone()).map_err(DiskError::database)
        })?;
        let session = Self { database, gate };
        let prepare_and_open = || {
            let prepared = without_panic(|| prepare(&session.database))?;
            session.gate.open().map_err(storage_fault)?;
            Ok(prepared)
        };
        match prepare_and_open() {
            Ok(prepared) => Ok((session, prepared)),
            Err(fault) => {
                session.abandon();
                Err(fault)
            }
        }
    }

    /// Drops the database without the commit that redb makes on closing.
    fn abandon(self) {
        self.gate.shut();
        catch_unwind(AssertUnwindSafe(|| drop(self))).ok();
    }
}

fn storage_fault(error: BackendError) -> DiskError {
    DiskError::database(StorageError::from(error))
}

/// Turns a panic into an error: redb trusts pages once it has verified them, and may panic on one that goes bad later.
fn without_panic<T>(work: impl FnOnce() -> Result<T, DiskError>) -> Result<T, DiskError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(DiskError::Damaged(format!("{DATABASE} is inconsistent"))))
}

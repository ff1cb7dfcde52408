//! Decides when redb's writes reach the file.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

/// redb's header fits the first sector of its file. It names the roots of the last commit.
pub(super) type RedbHeader = [u8; 512];

/// The storage as one redb `Database` sees it. Clones control the same gate.
#[derive(Clone, Debug)]
pub(super) struct Gate {
    storage: Arc<dyn StorageBackend>,
    fsync: bool,
    mode: Arc<Mutex<GateMode>>,
    /// The header as of the last sync, while [`Gate::following_header`] is running.
    synced_header: Arc<Mutex<Option<RedbHeader>>>,
}

#[derive(Debug)]
enum GateMode {
    /// Writes wait in memory with their offsets. redb repairs a file as it opens it, and one that we then refuse must
    /// stay as it was. This also turns the several syncs of an opening into one.
    Holding(Vec<(u64, Vec<u8>)>),
    Open,
    /// Writes fail, so that dropping the database changes nothing.
    Shut,
}

impl Gate {
    pub fn holding(storage: Arc<dyn StorageBackend>, fsync: bool) -> Self {
        Self {
            storage,
            fsync,
            mode: Arc::new(Mutex::new(GateMode::Holding(Vec::new()))),
            synced_header: Arc::default(),
        }
    }

    /// Makes the held writes durable, and lets later ones through.
    pub fn open(&self) -> Result<(), BackendError> {
        if let GateMode::Holding(writes) = mem::replace(&mut *self.mode.lock(), GateMode::Open) {
            writes.iter().try_for_each(|(offset, data)| self.storage.write(*offset, data))?;
        }
        self.sync_data()
    }

    /// Runs work that commits several times, and keeps `header` at the last one that reached the disk.
    pub fn following_header<T>(&self, header: &mut RedbHeader, work: impl FnOnce() -> T) -> T {
        *self.synced_header.lock() = Some(*header);
        let outcome = work();
        *header = self.synced_header.lock().take().unwrap_or(*header);
        outcome
    }

    pub fn shut(&self) {
        *self.mode.lock() = GateMode::Shut;
    }
}

fn refusal() -> BackendError {
    BackendError::Other("the file is not to be changed now".into())
}

impl StorageBackend for Gate {
    fn len(&self) -> Result<u64, BackendError> {
        self.storage.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.storage.read(offset, out)?;
        let GateMode::Holding(writes) = &*self.mode.lock() else { return Ok(()) };
        for (at, data) in writes {
            let start = offset.max(*at);
            let end = (offset + out.len() as u64).min(at + data.len() as u64);
            if start < end {
                let from = |base: u64| (start - base) as usize..(end - base) as usize;
                out[from(offset)].copy_from_slice(&data[from(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        match *self.mode.lock() {
            GateMode::Open => self.storage.set_len(len),
            GateMode::Holding(_) if len >= self.storage.len()? => self.storage.set_len(len),
            _ => Err(refusal()),
        }
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let wanted = self.fsync && matches!(*self.mode.lock(), GateMode::Open);
        if wanted {
            self.storage.sync_data()?;
        }
        if let Some(synced) = &mut *self.synced_header.lock() {
            let mut header = *synced;
            self.storage.read(0, &mut header)?;
            *synced = header;
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        match &mut *self.mode.lock() {
            GateMode::Holding(writes) => writes.push((offset, data.to_vec())),
            GateMode::Open => self.storage.write(offset, data)?,
            GateMode::Shut => return Err(refusal()),
        }
        Ok(())
    }
}

//! Making the database from a backup.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use redb::Database;
use redb::backends::FileBackend;

use super::directory::DataDirectory;
use super::disk::CACHE_BYTES;
use super::{DiskError, tables};
use crate::journal::Row;
use crate::{Key, RestoreError, Revision};

/// Writes the database. The records get the revisions that follow `first`.
pub(crate) fn restore(
    dir: &Path,
    records: &BTreeMap<Key, Vec<u8>>,
    history: &[Row],
    first: Revision,
    progress: impl FnMut(u64),
) -> Result<Revision, RestoreError> {
    let failed = |fault| match fault {
        DiskError::Io(cause) => RestoreError::Failed(format!("cannot write to {dir:?}: {cause}")),
        fault => fault.in_directory(dir).into(),
    };
    let mut directory = DataDirectory::lock(dir, true).map_err(failed)?;
    if directory.database().map_err(|error| failed(error.into()))?.is_some() {
        return Err(RestoreError::Occupied(format!("the directory {dir:?}")));
    }
    let write = || -> io::Result<Revision> {
        directory.await_database(first)?;
        let file = FileBackend::new(directory.begin_database()?);
        let database = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(file);
        let last = tables::fill(&database.map_err(io::Error::other)?, records, history, first, progress);
        let last = last.map_err(io::Error::other)?;
        directory.finish_database()?;
        directory.acknowledge(last)?;
        Ok(last)
    };
    write().map_err(|error| failed(error.into()))
}

//! The store's files in the data directory.
//!
//! `store.head` is the lock file, and holds one line: the format, the last acknowledged revision and a checksum. It is
//! rewritten after each commit and never synced, so it may be behind the database but never ahead. If the last commit
//! is damaged, redb goes back to the one before, as it must after a crash. The head file shows when that would lose an
//! acknowledged write.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::DiskError;
use crate::{Revision, format};

pub(super) const DATABASE: &str = "store.redb";
/// The database's name while it is being built, so that a file under the final name is always complete.
const NEW_DATABASE: &str = "store.redb.new";
const HEAD: &str = "store.head";
const HEAD_PREFIX: &str = "roadstead store format ";
const MAX_HEAD_BYTES: u64 = 512;
/// Written to find out whether a full disk has room again.
const PROBE: &str = "store.probe";
const PROBE_BYTES: u64 = 256 << 10;

/// A data directory that this process has locked.
pub(super) struct DataDirectory {
    path: PathBuf,
    head: File,
    fsync: bool,
}

impl DataDirectory {
    pub fn lock(path: &Path, fsync: bool) -> Result<Self, DiskError> {
        let missing = path.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).count();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path)?;
        if fsync {
            path.ancestors().skip(1).take(missing).try_for_each(sync_directory)?;
        }

        let head = private_file().create(true).open(path.join(HEAD))?;
        match head.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), head, fsync }),
            Err(TryLockError::WouldBlock) => Err(DiskError::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// The last acknowledged revision in the head file. A database that has not reached it has lost writes.
    pub fn acknowledged(&mut self) -> Result<Revision, DiskError> {
        let mut bytes = Vec::new();
        self.head.rewind()?;
        (&self.head).take(MAX_HEAD_BYTES).read_to_end(&mut bytes)?;
        // A crash can leave only zeros in a file that was never synced.
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(Revision::FIRST);
        }
        let line = String::from_utf8_lossy(&bytes);
        let mut words = line.strip_prefix(HEAD_PREFIX).unwrap_or_default().split_whitespace();
        DiskError::check_format(words.next().and_then(|number| number.parse().ok()).unwrap_or(format::FIRST))?;
        (words.nth(1).and_then(|revision| revision.parse().ok()))
            .filter(|&revision| head_line(revision) == line)
            .ok_or_else(|| DiskError::Damaged(format!("{HEAD} is unreadable (remove it to trust {DATABASE} as it is)")))
    }

    /// Notes a revision that is durable in the database.
    pub fn acknowledge(&mut self, revision: Revision) -> io::Result<()> {
        self.head.rewind()?;
        self.head.write_all(head_line(revision).as_bytes())
    }

    /// Marks the directory as unusable until its database has this revision, so that an interrupted restore is not
    /// taken for a new store.
    pub fn await_database(&mut self, revision: Revision) -> io::Result<()> {
        self.head.set_len(0)?;
        self.acknowledge(revision)?;
        self.head.sync_all().and_then(|()| sync_directory(&self.path))
    }

    pub fn database(&self) -> io::Result<Option<File>> {
        match private_file().open(self.path.join(DATABASE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    pub fn begin_database(&self) -> io::Result<File> {
        private_file().create(true).truncate(true).open(self.path.join(NEW_DATABASE))
    }

    pub fn finish_database(&self) -> io::Result<()> {
        fs::rename(self.path.join(NEW_DATABASE), self.path.join(DATABASE))?;
        if self.fsync { sync_directory(&self.path) } else { Ok(()) }
    }

    /// Whether the disk takes new data.
    pub fn probe(&self) -> io::Result<()> {
        let path = self.path.join(PROBE);
        let mut file = private_file().create(true).truncate(true).open(&path)?;
        let written = io::copy(&mut io::repeat(1).take(PROBE_BYTES), &mut file).and_then(|_| file.sync_data());
        fs::remove_file(path).and(written)
    }
}

impl Drop for DataDirectory {
    /// Unlocks explicitly. Closing the file is not enough while a child process that is starting shares the descriptor.
    fn drop(&mut self) {
        self.head.unlock().ok();
    }
}

/// The content of the head file. Its length is fixed, so that it is overwritten in place, even on a full disk. The
/// format in it is that of this file. The database has the store's, which changes in a transaction.
fn head_line(revision: Revision) -> String {
    let text = format!("{HEAD_PREFIX}{} revision {revision:020}", format::FIRST);
    format!("{text} crc32 {:08x}\n", crc32fast::hash(text.as_bytes()))
}

pub(super) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes the names in a directory durable. Only Unix can, and only Unix needs to.
fn sync_directory(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(Path::new(".").join(path))?.sync_all() } else { Ok(()) }
}

//! Disk space that is held back, so that objects can be deleted from a full disk.
//!
//! redb copies each page that it changes, so even a deletion needs space. The file `store.reserve` occupies some, which
//! no other program can then take, and shrinks for the commits that may use it.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;

use super::directory::private_file;
use crate::journal::Row;
use crate::snapshot::State;
use crate::{Priority, StoreError, Txn};

const RESERVE: &str = "store.reserve";

/// The largest reserve: enough to mark the largest objects for deletion. A small volume gets a smaller one.
const MAX_BYTES: u64 = 16 << 20;
const VOLUME_DIVISOR: u64 = 4;

/// The space that a commit is given beyond its estimate.
const SLACK: u64 = 256 << 10;

/// Enough to open the database, to probe the disk, and to write the server's credentials.
pub(super) const SMALL_FILES: u64 = 512 << 10;

/// What a commit may write for each key beside its value: the pages on the way to the old row and to the new one.
const BYTES_PER_WRITE: u64 = 16 << 10;

pub(super) const DISK_IS_FULL: &str = "the disk is full; delete objects, or make room on it";

pub(super) struct Reserve {
    directory: PathBuf,
    size: u64,
    held: u64,
    /// Set when a write has found the disk full, until the reserve is refilled. The count of free blocks is not to be
    /// trusted then, as a user's disk quota does not show in it.
    doubts_count: bool,
}

impl Reserve {
    /// Takes over the reserve of an earlier run, and frees a little of it if the disk is too full for the server to
    /// start.
    pub fn new(directory: PathBuf) -> Self {
        let size = measure(&directory).map_or(MAX_BYTES, |(volume, _)| MAX_BYTES.min(volume / VOLUME_DIVISOR));
        let held = directory.join(RESERVE).metadata().map_or(0, |file| file.len().min(size));
        let mut reserve = Self { directory, size, held, doubts_count: false };
        reserve.lend_for(SMALL_FILES);
        reserve
    }

    pub fn is_whole(&self) -> bool {
        self.held == self.size
    }

    fn free(&self) -> u64 {
        measure(&self.directory).map_or(u64::MAX, |(_, free)| free)
    }

    /// The space that the next commit may use.
    pub fn room(&mut self) -> Room {
        if self.doubts_count {
            self.refill();
        }
        let free = if self.doubts_count { 0 } else { self.free() };
        Room { left: free.saturating_add(self.held).saturating_sub(SLACK), reserve: self.size, taken: 0 }
    }

    /// Shrinks the reserve until this many bytes fit on the disk.
    pub fn lend_for(&mut self, bytes: u64) {
        let lacking = if self.doubts_count { u64::MAX } else { (bytes + SLACK).saturating_sub(self.free()) };
        self.lend(lacking);
    }

    pub fn lend_all(&mut self) {
        self.lend(u64::MAX);
    }

    fn lend(&mut self, bytes: u64) {
        let kept = self.held.saturating_sub(bytes);
        let shorten = || private_file().open(self.directory.join(RESERVE))?.set_len(kept);
        if kept < self.held && shorten().is_ok() {
            self.held = kept;
        }
    }

    pub fn note_full_disk(&mut self) {
        self.doubts_count = true;
        self.lend_all();
    }

    /// Grows the reserve towards its full size, as far as the disk allows.
    pub fn refill(&mut self) {
        let goal = self.size.min(self.held.saturating_add(self.free()));
        if goal <= self.held && !self.doubts_count {
            return;
        }
        let Ok(mut file) = private_file().create(true).open(self.directory.join(RESERVE)) else { return };
        while self.held < goal {
            let step = SLACK.min(goal - self.held);
            if occupy(&mut file, self.held, step).is_err() {
                break;
            }
            self.held += step;
        }
        if self.doubts_count && self.is_whole() {
            self.doubts_count = occupy(&mut file, self.held, SLACK).is_err();
        }
        file.set_len(self.held).ok();
    }
}

/// The size of the volume and what is free on it, unless the file system does not tell.
fn measure(directory: &Path) -> Option<(u64, u64)> {
    let volume = statvfs(directory).ok().filter(|volume| volume.f_blocks > 0)?;
    Some((volume.f_blocks.saturating_mul(volume.f_frsize), volume.f_bavail.saturating_mul(volume.f_frsize)))
}

fn occupy(file: &mut File, offset: u64, length: u64) -> io::Result<()> {
    match fallocate(&*file, FallocateFlags::empty(), offset, length) {
        Err(Errno::OPNOTSUPP) => {}
        outcome => return Ok(outcome?),
    }
    // Random, or a file system that compresses would set nothing aside.
    let mut noise = vec![0; length as usize];
    fastrand::fill(&mut noise);
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(&noise)
}

/// The disk space for one commit, which the transactions of its batch take in turn.
pub(super) struct Room {
    /// With the reserve.
    left: u64,
    reserve: u64,
    pub taken: u64,
}

impl Room {
    /// Whether this many bytes fit beside the reserve.
    pub fn has_spare(&self, bytes: u64) -> bool {
        self.lacking(bytes) == 0
    }

    /// By how much this many bytes do not fit beside the reserve.
    pub fn lacking(&self, bytes: u64) -> u64 {
        (self.reserve + self.taken + bytes).saturating_sub(self.left)
    }

    /// Takes the space for a transaction, or refuses it. Vital writes may use half of the reserve, and only writes that
    /// free space may use the rest.
    pub fn take(&mut self, txn: &Txn, state: &State) -> Result<(), StoreError> {
        let kept = if txn.priority() >= Priority::Vital { self.reserve / 2 } else { self.reserve };
        let lacking = (kept + self.taken + cost(txn)).saturating_sub(self.left);
        if lacking > 0 && !txn.frees_room(state) {
            let mebibytes = lacking.div_ceil(1 << 20);
            return Err(StoreError::Unavailable(format!("{DISK_IS_FULL}: it lacks about {mebibytes} MiB")));
        }
        self.taken += cost(txn);
        Ok(())
    }
}

/// About the most that rows of the journal take.
pub(super) fn cost_of_rows(rows: &[Row]) -> u64 {
    rows.iter().map(|row| 2 * row.size() as u64 + BYTES_PER_WRITE).sum()
}

/// About the most that a transaction writes, without its entries. redb rounds a value's size up to a power of two.
pub(super) fn cost(txn: &Txn) -> u64 {
    2 * txn.payload_bytes() as u64 + BYTES_PER_WRITE * txn.writes().len() as u64
}

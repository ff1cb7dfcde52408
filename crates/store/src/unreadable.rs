//! Records that cannot be parsed.
//!
//! The store checks what it loads, so only a fault of ours or a forged backup makes one. Many readers have no client to tell,
//! and go on without the record. So the report is made here, where parsing fails, whatever the reader does next.

use std::collections::BTreeSet;
use std::fmt::Display;

use parking_lot::Mutex;
use roadstead_model::Status;

use crate::{Key, Record, Revision};

/// How many are remembered, so that each is logged once. Further ones are logged whenever they are read.
const MAX_REMEMBERED: usize = 4096;

/// It belongs to the process, as the log does.
static FOUND: Mutex<BTreeSet<(Key, Revision)>> = Mutex::new(BTreeSet::new());

/// Logs a record that cannot be read, and returns the error for a client.
#[cold]
pub fn report(record: &Record, cause: impl Display) -> Status {
    let (key, revision) = (record.key(), record.revision());
    let is_new = {
        let (mut found, entry) = (FOUND.lock(), (key.clone(), revision));
        if found.len() < MAX_REMEMBERED { found.insert(entry) } else { !found.contains(&entry) }
    };
    if is_new {
        tracing::error!(key = ?key.to_string(), %revision, cause = ?cause.to_string(), "a stored record cannot be read");
    }
    Status::internal(format_args!("the stored object {key} cannot be read: {cause}"))
}

/// How many such records this process has met.
pub fn count() -> usize {
    FOUND.lock().len()
}

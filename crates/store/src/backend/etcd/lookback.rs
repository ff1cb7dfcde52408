//! Which resources changed before this replica's history began, so that a watch of a quiet one can start back there.
//!
//! Each write names its resources in `head`. The earlier values of that key are read when a watch asks, and only once.

use std::collections::{BTreeSet, HashMap};

use super::messages::{KeyValue, Operation, Txn};
use super::plan::TOP_WIDTH;
use super::{PATIENCE, Replica};
use crate::{Key, Revision};

/// How many of etcd's revisions before the start of history a watch may begin.
const MOST_REVISIONS: u64 = 100_000;
/// A write to more resources than this lists none of them, so no watch can start before it.
const MOST_RESOURCES: usize = 16;

const FIELD: &str = " resources=";

/// Two resources with one digest count as changing together, which costs their watchers a list at worst.
fn digest(resource: &str) -> u32 {
    crc32fast::hash(resource.as_bytes())
}

/// What a write to these keys adds to the value of `head`.
pub(super) fn note<'a>(keys: impl IntoIterator<Item = &'a Key>) -> String {
    let digests: BTreeSet<_> = keys.into_iter().map(|key| digest(&key.resource)).collect();
    if digests.len() > MOST_RESOURCES {
        return String::new();
    }
    let words: Vec<_> = digests.iter().map(|digest| format!("{digest:08x}")).collect();
    format!("{FIELD}{}", words.join(","))
}

/// The digests in a value of `head`, if it has the note.
fn noted(head: &KeyValue) -> Option<Vec<u32>> {
    let (_, rest) = str::from_utf8(&head.value).ok()?.split_once(FIELD)?;
    let words = rest.split(' ').next()?.split_terminator(',');
    words.map(|word| u32::from_str_radix(word, 16).ok()).collect()
}

/// What has been read so far, in revisions of etcd.
#[derive(Default)]
pub(super) struct Lookback {
    /// The writes after `reached` and up to `began` are known.
    began: u64,
    reached: u64,
    /// Whether the write at `reached` does not say what it changed.
    is_blocked: bool,
    last_writes: HashMap<u32, u64>,
}

impl Replica {
    /// Whether it is certain that no write after `after` and up to `began` changed the resource. The future may be
    /// dropped at any time.
    pub async fn was_quiet(&self, resource: &str, after: Revision, began: Revision) -> bool {
        let layout = &self.layout;
        if after < layout.revision(layout.created) || began.0 - after.0 > MOST_REVISIONS {
            return false;
        }
        let digest = digest(resource);
        let after = layout.in_etcd(after);
        let began = layout.in_etcd(began);

        let mut known = self.lookback.lock().await;
        if known.began != began {
            *known = Lookback { began, reached: began, ..Lookback::default() };
        }
        loop {
            if known.last_writes.get(&digest).is_some_and(|written| *written > after) {
                return false;
            }
            if known.reached <= after {
                return true;
            }
            if known.is_blocked || self.look_further(&mut known, after).await.is_none() {
                return false;
            }
        }
    }

    /// Reads some more revisions, but none up to `after`. Fails if etcd does, as when it has compacted them.
    async fn look_further(&self, known: &mut Lookback, after: u64) -> Option<()> {
        let revisions = (after + 1..=known.reached).rev().take(TOP_WIDTH);
        let success = revisions.clone().map(|revision| Operation::read(self.layout.tip_range(revision))).collect();
        let reply = self.connection().await.call(&Txn { success, ..Txn::default() }, PATIENCE).await.ok()?;

        for (revision, read) in revisions.zip(reply.reads()) {
            let tip = self.layout.tip(read, revision).ok()?;
            let digests = if tip.head.modified == revision { noted(&tip.head) } else { Some(Vec::new()) };
            let Some(digests) = digests.filter(|_| tip.is_counted) else {
                known.is_blocked = true;
                break;
            };
            for digest in digests {
                known.last_writes.entry(digest).or_insert(revision);
            }
            known.reached = revision - 1;
        }
        Some(())
    }
}

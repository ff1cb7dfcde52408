//! How far the store has got in etcd, and whether memory has got there too.
//!
//! A write is *counted* if it puts `head`, which nearly all do. Under its space alarm etcd refuses every put, so a
//! deletion then goes uncounted. It deletes the key `compaction` instead, which tells readers that `head` may be out of
//! date. As only deletions go uncounted, the number of records then shows whether memory has caught up. The next
//! counted write puts `compaction` back.

use super::grpc::GrpcConnection;
use super::layout::StoreLayout;
use super::messages::{Compare, KeyValue, Range, RangeReply, Relation};
use super::{FollowError, MEMBER_PATIENCE, PATIENCE};
use crate::{Revision, Snapshot};

/// What one small read says about the store at a revision of etcd.
pub(super) struct Tip {
    pub head: KeyValue,
    /// Whether it is certain that no record has been deleted since `head` was put.
    pub is_counted: bool,
    /// The revision that was read.
    pub at: u64,
}

/// A state of the store in etcd, which a linearizable read waits for memory to reach.
#[derive(Clone, Copy, Default)]
pub(super) struct SyncPoint {
    /// The last counted write.
    pub last_write: Revision,
    uncounted: Option<Remainder>,
}

/// What uncounted deletions have left.
#[derive(Clone, Copy)]
struct Remainder {
    at: Revision,
    records: usize,
}

impl SyncPoint {
    pub fn is_reached_by(&self, snapshot: &Snapshot) -> bool {
        let shows = |remainder: Remainder| {
            let records = || snapshot.resources().map(|(_, count)| count).sum::<usize>();
            snapshot.revision() >= remainder.at || records() <= remainder.records
        };
        snapshot.revision() >= self.last_write && self.uncounted.is_none_or(shows)
    }
}

impl StoreLayout {
    /// The request that reads a [`Tip`] at a revision of etcd, or at the present for 0. It is one range, as no key lies
    /// between `compaction` and `head`.
    pub fn tip_range(&self, revision: u64) -> Range {
        Range { end: format!("{}\0", self.keys.head).into(), revision, ..Range::of(&self.keys.compaction) }
    }

    /// Decodes the reply to a [`tip_range`](Self::tip_range), and checks that `head` is this store's.
    pub fn tip(&self, mut reply: RangeReply, at: u64) -> Result<Tip, FollowError> {
        let head = self.own_head(reply.entries.pop().filter(|last| last.key == self.keys.head))?;
        let compaction = reply.entries.first().filter(|first| first.key == self.keys.compaction);
        let is_counted = compaction.is_some_and(|compaction| compaction.created <= head.modified);
        Ok(Tip { head, is_counted, at })
    }

    pub async fn read_tip(&self, connection: &GrpcConnection, revision: u64) -> Result<Tip, FollowError> {
        let reply = connection.call(&self.tip_range(revision), MEMBER_PATIENCE).await?;
        let at = if revision == 0 { reply.header.revision } else { revision };
        self.tip(reply, at)
    }

    /// The state that a tip stands for. Counting the records is expensive for etcd, so a count in `earlier` is reused
    /// if it still holds.
    pub async fn level(
        &self,
        connection: &GrpcConnection,
        tip: &Tip,
        earlier: SyncPoint,
    ) -> Result<SyncPoint, FollowError> {
        let last_write = self.revision(tip.head.modified);
        let at = self.revision(tip.at);
        if tip.is_counted || at == last_write {
            return Ok(SyncPoint { last_write, uncounted: None });
        }
        if earlier.uncounted.is_some_and(|remainder| remainder.at == at) {
            return Ok(earlier);
        }

        let end = self.keys.records_end.as_str().into();
        let count = Range { end, revision: tip.at, count_only: true, ..Range::of(&self.keys.records) };
        let records = connection.call(&count, PATIENCE).await?.count as usize;
        Ok(SyncPoint { last_write, uncounted: Some(Remainder { at, records }) })
    }

    /// The conditions that the store has not changed at all since a revision.
    pub fn is_unchanged_since(&self, revision: Revision) -> [Compare; 3] {
        let later = self.in_etcd(revision) + 1;
        [
            Compare::modified(&*self.keys.head, Relation::Less, later),
            Compare::created(&*self.keys.compaction, Relation::Greater, 0),
            Compare::created(&*self.keys.compaction, Relation::Less, later),
        ]
    }
}

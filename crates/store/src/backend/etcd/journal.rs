//! The journal's rows in etcd. They lie beyond the range that replicas watch, and are read only on demand.
//!
//! A transaction carries its rows if they fit. If not, it carries a mark, and its rows follow before it is acknowledged.
//! Under the space alarm it carries nothing, and the key `compaction` shows up to when that [went on](super::tip).

use std::collections::HashMap;
use std::ops::Range as Span;
use std::time::{Duration, Instant};

use prost::Message;
use tokio::time::timeout;

use super::grpc::GrpcError;
use super::layout::EtcdKeys;
use super::messages::{Compare, GrpcMethod, Operation, Range, Relation, Txn};
use super::plan::TOP_WIDTH;
use super::{OUT_OF_SPACE, PATIENCE, Replica};
use crate::journal::{Answer, Edit, Fetched, Filed, Gathered, Listing, Mark, Packed, Row, Shelf};
use crate::{Revision, StoreError};

/// The most that the journal holds in etcd.
pub(super) const MOST_BYTES: u64 = 128 << 20;

/// etcd keeps what is deleted until it is compacted, so trimming alone would not bound the room that rows take. A replica
/// writes this much in a window at most, and a namespace or a guest three times what it leaves for the others.
const WINDOW: Duration = Duration::from_secs(5 * 60);
const WINDOW_BYTES: usize = 64 << 20;
const TAKEN_PER_LEFT: usize = 3;

/// Rows join a request up to this size, well within etcd's default limit of 1.5 MiB.
const REQUEST_BYTES: usize = 1 << 20;
const LISTED_NAMES: u64 = 4096;

/// What this replica has written in the present window.
#[derive(Default)]
pub(super) struct Allowance {
    began: Option<Instant>,
    total: usize,
    by_holder: HashMap<String, usize>,
}

impl Allowance {
    fn admits(&mut self, holder: &str, bytes: usize, now: Instant) -> bool {
        if self.began.is_none_or(|began| now >= began + WINDOW) {
            *self = Self { began: Some(now), ..Self::default() };
        }
        let taken = self.by_holder.get(holder).copied().unwrap_or_default() + bytes;
        taken <= TAKEN_PER_LEFT * WINDOW_BYTES.saturating_sub(self.total + bytes)
    }

    fn charge(&mut self, holder: &str, bytes: usize) {
        self.total += bytes;
        *self.by_holder.entry(holder.to_owned()).or_default() += bytes;
    }
}

/// What a request has of its transaction's entries, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Load {
    Nothing,
    Mark,
    Rows,
}

/// The entries of one transaction on their way into etcd.
pub(super) struct Luggage<'a> {
    replica: &'a Replica,
    rows: Vec<Packed>,
    /// Whether the allowance has room for the rows. If not, marks stand in for them.
    is_admitted: bool,
    /// Names the mark that stands for the rows until they have followed.
    id: u64,
    /// What the last request had, and the most that the next may have.
    carried: Load,
    most: Load,
}

impl<'a> Luggage<'a> {
    pub fn new(replica: &'a Replica, entries: &[Filed]) -> Self {
        let mut gathered = Gathered::default();
        gathered.add(entries, Revision::default(), &replica.journal);
        let rows = gathered.pack(&replica.journal);
        let is_admitted = (rows.first())
            .is_some_and(|first| replica.allowance.lock().admits(first.name.holder(), size(&rows), Instant::now()));
        Self { replica, rows, is_admitted, id: fastrand::u64(..), carried: Load::Nothing, most: Load::Rows }
    }

    /// Adds what fits to a request that was planned at a revision.
    pub fn stow(&mut self, request: &mut Txn, planned_at: Revision, lacks_space: bool) {
        self.carried = Load::Nothing;
        if self.rows.is_empty() || lacks_space {
            return;
        }
        let free = TOP_WIDTH.saturating_sub(request.success.len());
        let rows = self.rows_at(planned_at.next(), 0);
        let bytes = request.encoded_len() + rows.iter().map(Row::size).sum::<usize>();
        let keys = &self.replica.layout.keys;
        if self.most == Load::Rows && rows.len() <= free && bytes <= REQUEST_BYTES {
            self.carried = Load::Rows;
            request.success.extend(rows.iter().map(|row| keys.put_row(row)));
        } else if self.most >= Load::Mark && free > 0 {
            self.carried = Load::Mark;
            request.success.push(keys.put_row(&self.mark(planned_at.next()).until_written(self.id)));
        }
    }

    /// Carries less next time, as etcd has refused a request for its size. Returns `false` if that cannot help. The mark
    /// is given up only if `is_last_resort`.
    pub fn lighten(&mut self, is_last_resort: bool) -> bool {
        match self.carried {
            Load::Rows => self.most = Load::Mark,
            Load::Mark if is_last_resort => self.most = Load::Nothing,
            Load::Mark | Load::Nothing => return false,
        }
        true
    }

    /// Writes the rows that a transaction has left behind. That it is committed is not in doubt, whatever fails here.
    pub async fn deliver(self, revision: Revision, lacks_space: bool) {
        let Some(first) = self.rows.first().filter(|_| !lacks_space) else { return };
        if self.is_admitted {
            self.replica.allowance.lock().charge(first.name.holder(), size(&self.rows));
            self.replica.journal.count(&self.rows);
        }
        if self.carried == Load::Rows {
            return;
        }

        let mut last = Edit::default();
        if self.carried == Load::Mark {
            last.taken.push(self.mark(revision).until_written(self.id).name);
        }
        if let Err(error) = self.put_all(self.rows_at(revision, 1)).await {
            tracing::warn!("history lacks the changes of revision {revision}: {error}");
            last.puts = self.mark(revision).in_place_of(&self.rows);
            if last.puts.len() > TOP_WIDTH {
                last.puts = vec![self.mark(revision).for_all()];
            }
        }
        if !last.taken.is_empty() || !last.puts.is_empty() {
            self.replica.edit(last).await.ok();
        }
    }

    async fn put_all(&self, rows: Vec<Row>) -> Result<(), StoreError> {
        for batch in batches(&rows) {
            self.replica.edit(Edit::putting(batch.to_vec())).await?;
        }
        Ok(())
    }

    fn rows_at(&self, order: Revision, edition: u64) -> Vec<Row> {
        if !self.is_admitted {
            return self.mark(order).in_place_of(&self.rows);
        }
        let named = |mut row: Packed| {
            (row.name.id.order, row.name.edition) = (order, edition);
            row.to_row()
        };
        self.rows.iter().cloned().map(named).collect()
    }

    fn mark(&self, through: Revision) -> Mark {
        Mark::new(through, &self.replica.journal)
    }
}

/// About the room that rows take in etcd, with their keys.
fn size(rows: &[Packed]) -> usize {
    rows.iter().map(|row| row.value.len() + 160).sum()
}

/// Splits rows into what one request takes. A large row goes alone.
pub(super) fn batches(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    let mut rest = rows;
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = rest.iter().take(TOP_WIDTH).take_while(|row| {
            bytes += row.size();
            bytes <= REQUEST_BYTES / 2
        });
        let count = fitting.count().max(1);
        rest.split_off(..count)
    })
}

impl EtcdKeys {
    fn of_row(&self, name: &str) -> String {
        format!("{}{name}", self.journal)
    }

    pub fn put_row(&self, row: &Row) -> Operation {
        Operation::put(self.of_row(&row.name), &row.value[..])
    }
}

impl Replica {
    async fn ask<M: GrpcMethod>(&self, request: M) -> Result<M::Reply, StoreError> {
        let connection = timeout(PATIENCE, self.connection()).await.map_err(|_| self.unavailable())?;
        connection.call(&request, PATIENCE).await.map_err(|error: GrpcError| {
            StoreError::Unavailable(if error.lacks_space() {
                OUT_OF_SPACE.into()
            } else {
                format!("the call to etcd failed: {error}")
            })
        })
    }
}

impl Shelf for Replica {
    fn list(&self, span: Span<String>) -> Answer<'_, Listing> {
        Box::pin(async move {
            let keys = &self.layout.keys;
            let end = keys.of_row(&span.end).into();
            let request = Range { end, limit: LISTED_NAMES, keys_only: true, ..Range::of(&keys.of_row(&span.start)) };
            let reply = self.ask(request).await?;
            let names =
                reply.entries.iter().filter_map(|entry| str::from_utf8(&entry.key).ok()?.strip_prefix(&keys.journal));
            Ok(Listing { names: names.map(String::from).collect(), has_more: reply.more })
        })
    }

    fn fetch(&self, names: Vec<String>) -> Answer<'_, Vec<Option<Fetched>>> {
        Box::pin(async move {
            let success = names.iter().map(|name| Operation::get(&self.layout.keys.of_row(name))).collect();
            let reads = self.ask(Txn { success, ..Txn::default() }).await?.reads();
            let fetched = reads.map(|mut read| {
                let entry = read.entries.pop()?;
                Some(Fetched { value: entry.value, written: self.layout.revision(entry.created) })
            });
            Ok(fetched.collect())
        })
    }

    fn edit(&self, edit: Edit) -> Answer<'_, bool> {
        Box::pin(async move {
            let keys = &self.layout.keys;
            let mut txn = Txn { compares: vec![self.layout.is_same_store()], ..Txn::default() };
            for name in &edit.taken {
                txn.compares.push(Compare::created(keys.of_row(name), Relation::Greater, 0));
                txn.success.push(Operation::delete(keys.of_row(name)));
            }
            for span in &edit.cleared {
                txn.success.push(Operation::clear(&keys.of_row(&span.start), &keys.of_row(&span.end)));
            }
            txn.success.extend(edit.puts.iter().map(|row| keys.put_row(row)));
            Ok(self.ask(txn).await?.succeeded)
        })
    }

    fn unmarked_gap(&self) -> Answer<'_, Revision> {
        Box::pin(async {
            Ok(match self.ask(Range::of(&self.layout.keys.compaction)).await?.entries.pop() {
                None => self.publisher.revision(),
                Some(key) if key.created > self.layout.created => self.layout.revision(key.created).previous(),
                Some(_) => Revision::default(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_room_for_others_and_the_next_window_starts_afresh() {
        let (mut allowance, now) = (Allowance::default(), Instant::now());
        while allowance.admits("flood", 1 << 20, now) {
            allowance.charge("flood", 1 << 20);
        }
        assert_eq!(allowance.total, 48 << 20);
        assert!(allowance.admits("other", 8 << 20, now));
        assert!(allowance.admits("flood", 1 << 20, now + WINDOW));
    }
}

//! Conditional writes to several keys.

mod join;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::journal::{Entry, Filed, HOST};
use crate::quota::footprint;
use crate::record::Change;
use crate::snapshot::State;
use crate::{CommitError, Key, Payload, Record, Revision};

/// What a transaction requires of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// It has no record.
    Absent,
    /// It has a record.
    Exists,
    /// It has a record that this revision wrote.
    At(Revision),
}

impl Expect {
    pub(crate) fn holds(self, record: Option<&Record>) -> bool {
        match self {
            Self::Absent => record.is_none(),
            Self::Exists => record.is_some(),
            Self::At(revision) => record.is_some_and(|record| record.revision() == revision),
        }
    }
}

/// Which writes still go on when the quota or the disk is nearly full. A transaction that adds nothing always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// It must fit the quota.
    Ordinary,
    /// It lets stored objects make progress, and may use a quarter of the margin beyond the quota.
    Progress,
    /// The cluster depends on it, or it says why something has stopped. It may use all of the margin.
    Vital,
    /// The server's own records, whose size follows that of the objects. The quota counts them, and never refuses them.
    #[default]
    Bookkeeping,
    /// It removes an object, or marks one for removal. It may also use the last of a full disk's reserve.
    Deletion,
}

type Amend = dyn Fn(&Record) -> Option<Payload> + Send + Sync;

/// A write that is worked out at the commit.
#[derive(Clone)]
struct Amendment(Key, Arc<Amend>);

impl fmt::Debug for Amendment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Amendment").field(&self.0).finish_non_exhaustive()
    }
}

/// Writes that take effect together, under one revision, if every condition holds beforehand.
///
/// Of several writes to one key, the last counts.
#[derive(Clone, Debug, Default)]
pub struct Txn {
    conditions: Vec<(Key, Expect)>,
    host_conditions: Vec<(Key, Expect)>,
    writes: Vec<(Key, Option<Payload>)>,
    amendments: Vec<Amendment>,
    entries: Vec<Filed>,
    priority: Priority,
}

impl Txn {
    /// A transaction with no conditions and no writes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a condition. A conflict names the first one that fails.
    pub fn require(&mut self, key: Key, expect: Expect) -> &mut Self {
        self.conditions.push((key, expect));
        self
    }

    /// Adds a condition on a key of the host, for a durable [guest](crate::guest). Any other store ignores it.
    pub fn require_of_host(&mut self, key: Key, expect: Expect) -> &mut Self {
        self.host_conditions.push((key, expect));
        self
    }

    /// Creates or replaces a record.
    pub fn put(&mut self, key: Key, payload: Payload) -> &mut Self {
        self.writes.push((key, Some(payload)));
        self
    }

    /// Removes a record, if there is one.
    pub fn delete(&mut self, key: Key) -> &mut Self {
        self.writes.push((key, None));
        self
    }

    /// Replaces a record with what `amend` makes of it at the commit. It is a conflict if there is no record, or if `amend`
    /// declines. This counts as later than any put or delete.
    ///
    /// Many transactions can change one counter this way and still share a sync, where a condition on its revision would
    /// let only one through. `amend` holds up all other commits, so it must be quick and must not use the store.
    /// It may be called more than once.
    pub fn amend(&mut self, key: Key, amend: impl Fn(&Record) -> Option<Payload> + Send + Sync + 'static) -> &mut Self {
        self.amendments.push(Amendment(key, Arc::new(amend)));
        self
    }

    /// Adds an entry to the [journal](crate::journal), under the transaction's revision. It counts for nothing in the
    /// quota, and is left out if there is no room for it. A transaction that changes nothing keeps no entries.
    pub fn record(&mut self, entry: Entry) -> &mut Self {
        self.entries.push(Filed { owner: HOST.into(), entry });
        self
    }

    /// Adds the entries of a guest's transaction.
    pub(crate) fn record_for(&mut self, guest: &str, of_guest: &Txn) {
        let filed = |filed: &Filed| Filed { owner: guest.into(), entry: filed.entry.clone() };
        self.entries.extend(of_guest.entries.iter().map(filed));
    }

    pub(crate) fn take_entries(&mut self) -> Vec<Filed> {
        std::mem::take(&mut self.entries)
    }

    /// The size of the states that its entries keep.
    pub(crate) fn entry_bytes(&self) -> usize {
        self.entries.iter().map(|filed| filed.entry.state_bytes()).sum()
    }

    /// Sets the priority, which is [`Priority::Bookkeeping`] by default.
    pub fn set_priority(&mut self, priority: Priority) -> &mut Self {
        self.priority = priority;
        self
    }

    /// Adds the conditions, writes and entries of another transaction, but not its priority.
    pub fn append(&mut self, other: Txn) -> &mut Self {
        self.conditions.extend(other.conditions);
        self.host_conditions.extend(other.host_conditions);
        self.writes.extend(other.writes);
        self.amendments.extend(other.amendments);
        self.entries.extend(other.entries);
        self
    }

    /// Whether it has neither conditions nor writes.
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty() && self.writes.is_empty() && self.amendments.is_empty()
    }

    pub(crate) fn without_conditions(self) -> Self {
        Self { conditions: Vec::new(), ..self }
    }

    /// Checks the conditions against a state, and returns the writes that the amendments come to there.
    pub(crate) fn try_on(&self, state: &State) -> Result<Vec<(Key, Option<Payload>)>, CommitError> {
        if let Some((key, _)) = self.conditions.iter().find(|(key, expect)| !expect.holds(state.get(key))) {
            return Err(CommitError::Conflict(key.clone()));
        }
        let amend = |Amendment(key, amend): &Amendment| match state.get(key).and_then(&**amend) {
            Some(payload) => Ok((key.clone(), Some(payload))),
            None => Err(CommitError::Conflict(key.clone())),
        };
        self.amendments.iter().map(amend).collect()
    }

    /// The priority that decides whether it goes on when the quota or the disk is nearly full.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// How many bytes it adds to a state, or takes away. Amendments change counters, and count for nothing.
    pub(crate) fn growth(&self, state: &State) -> i64 {
        let size = |payload: Option<&Payload>| payload.map_or(0, footprint).cast_signed();
        self.writes.iter().map(|(key, new)| size(new.as_ref()) - size(state.get(key).map(Record::payload))).sum()
    }

    /// Whether a back end that is out of space should take it: it is part of a deletion, or adds nothing.
    pub(crate) fn frees_room(&self, state: &State) -> bool {
        self.priority == Priority::Deletion || self.growth(state) <= 0
    }

    /// The namespace of its largest write, against whose share of the quota it is counted.
    pub(crate) fn namespace(&self) -> &str {
        let largest = self.writes.iter().max_by_key(|(_, payload)| payload.as_ref().map(footprint));
        largest.map_or("", |(key, _)| &key.namespace)
    }

    pub(crate) fn conditions(&self) -> &[(Key, Expect)] {
        &self.conditions
    }

    pub(crate) fn host_conditions(&self) -> &[(Key, Expect)] {
        &self.host_conditions
    }

    pub(crate) fn amendments(&self) -> impl Iterator<Item = (&Key, Arc<Amend>)> {
        self.amendments.iter().map(|Amendment(key, amend)| (key, amend.clone()))
    }

    pub(crate) fn writes(&self) -> &[(Key, Option<Payload>)] {
        &self.writes
    }

    pub(crate) fn amended_keys(&self) -> impl Iterator<Item = &Key> {
        self.amendments.iter().map(|Amendment(key, _)| key)
    }

    pub(crate) fn payload_bytes(&self) -> usize {
        self.writes.iter().flat_map(|(_, payload)| payload).map(|payload| payload.as_bytes().len()).sum()
    }
}

/// The next state of the store while a back end works on it, and the changes that lead there.
pub(crate) struct Draft {
    pub state: State,
    pub changes: Vec<Change>,
}

impl Draft {
    /// Checks and applies a transaction under the next revision, for a back end that has no other writer.
    pub fn commit(&mut self, txn: Txn) -> Result<Revision, CommitError> {
        self.commit_as(self.state.revision.next(), txn)
    }

    /// Checks and applies a transaction under the given revision, which may skip numbers.
    pub fn commit_as(&mut self, revision: Revision, mut txn: Txn) -> Result<Revision, CommitError> {
        let amended = txn.try_on(&self.state)?;
        txn.writes.extend(amended);
        if txn.writes.len() > 1 {
            let mut last_writes = BTreeMap::new();
            last_writes.extend(txn.writes);
            self.apply(revision, last_writes);
        } else {
            self.apply(revision, txn.writes);
        }
        Ok(self.state.revision)
    }

    /// Applies all the writes of a later revision, one for each key, which another replica may have committed.
    pub fn apply(&mut self, revision: Revision, writes: impl IntoIterator<Item = (Key, Option<Payload>)>) {
        for (key, payload) in writes {
            self.changes.extend(self.state.write(revision, key, payload));
        }
    }
}

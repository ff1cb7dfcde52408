//! Conditional writes to several keys.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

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
    fn holds(self, record: Option<&Record>) -> bool {
        match self {
            Self::Absent => record.is_none(),
            Self::Exists => record.is_some(),
            Self::At(revision) => record.is_some_and(|record| record.revision() == revision),
        }
    }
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
    writes: Vec<(Key, Option<Payload>)>,
    amendments: Vec<Amendment>,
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

    /// Adds the conditions and writes of another transaction.
    pub fn append(&mut self, other: Txn) -> &mut Self {
        self.conditions.extend(other.conditions);
        self.writes.extend(other.writes);
        self.amendments.extend(other.amendments);
        self
    }

    /// Whether it has neither conditions nor writes.
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty() && self.writes.is_empty() && self.amendments.is_empty()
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

    pub(crate) fn conditions(&self) -> &[(Key, Expect)] {
        &self.conditions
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
    /// Decides a transaction here, for a back end that has no other writer, and gives it the next revision.
    pub fn commit(&mut self, txn: Txn) -> Result<Revision, CommitError> {
        self.commit_as(self.state.revision.next(), txn)
    }

    /// The same with a revision that may skip numbers.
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

    /// Takes in all the writes of a later revision, one for each key, wherever they were decided.
    pub fn apply(&mut self, revision: Revision, writes: impl IntoIterator<Item = (Key, Option<Payload>)>) {
        for (key, payload) in writes {
            self.changes.extend(self.state.write(revision, key, payload));
        }
    }
}

//! The recent changes, from which earlier snapshots are rebuilt and watches catch up.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use compact_str::CompactString;

use crate::record::Change;
use crate::{Options, Revision, RevisionError, Snapshot};

/// Age is tracked in this many steps rather than for each change.
const AGE_STEPS: u32 = 64;
/// How many rebuilt snapshots are kept for the next pages of their lists.
const REBUILT_SNAPSHOTS: usize = 16;

/// A snapshot of one resource, or of all of them.
type Rebuilt = (Option<CompactString>, Snapshot);

pub(crate) struct History {
    max_age: Duration,
    max_bytes: usize,
    changes: VecDeque<Change>,
    bytes: usize,
    /// When each step of age began, and its last revision.
    steps: VecDeque<(Instant, Revision)>,
    opened_at: Revision,
    /// The last revision that has grown too old.
    expired: Revision,
    /// The last revision that lost a change, for either reason.
    floor: Revision,
    /// The same for each resource, so that a busy one does not shorten the history of a quiet one.
    floors: HashMap<CompactString, Revision>,
    rebuilt: VecDeque<Rebuilt>,
}

impl History {
    pub fn new(opened_at: Revision, options: &Options) -> Self {
        Self {
            max_age: options.history_age,
            max_bytes: options.history_bytes,
            changes: VecDeque::new(),
            bytes: 0,
            steps: VecDeque::new(),
            opened_at,
            expired: opened_at,
            floor: opened_at,
            floors: HashMap::new(),
            rebuilt: VecDeque::new(),
        }
    }

    pub fn start_over(&mut self, at: Revision) {
        let options = Options { history_age: self.max_age, history_bytes: self.max_bytes, ..Options::default() };
        *self = Self::new(at, &options);
    }

    pub fn extend(&mut self, changes: Vec<Change>, now: Instant) {
        let Some(revision) = changes.last().map(|change| change.revision) else { return };
        match self.steps.back_mut() {
            Some((began, last)) if now.duration_since(*began) < self.max_age / AGE_STEPS => *last = revision,
            _ => self.steps.push_back((now, revision)),
        }
        self.bytes += changes.iter().map(weight).sum::<usize>();
        self.changes.extend(changes);
    }

    /// Drops what is too old or too much, and returns its size in bytes.
    pub fn trim(&mut self, now: Instant) -> usize {
        let max_age = self.max_age.saturating_add(self.max_age / AGE_STEPS);
        while let Some((_, last)) = self.steps.pop_front_if(|(began, _)| now.duration_since(*began) >= max_age) {
            self.expired = last;
        }
        let before = self.bytes;
        while let Some(change) =
            self.changes.pop_front_if(|change| change.revision <= self.expired || self.bytes > self.max_bytes)
        {
            self.bytes -= weight(&change);
            self.floor = change.revision;
            self.floors.insert(change.key().resource.clone(), change.revision);
        }
        let mut rebuilt = std::mem::take(&mut self.rebuilt);
        rebuilt.retain(|(resource, snapshot)| self.can_rebuild(resource.as_deref(), snapshot.revision()).is_ok());
        self.rebuilt = rebuilt;
        before - self.bytes
    }

    /// The oldest revision after which every change of a resource, or of all of them, is still here.
    pub fn floor(&self, resource: Option<&str>) -> Revision {
        resource.map_or(self.floor, |resource| self.floors.get(resource).copied().unwrap_or(self.opened_at))
    }

    /// Snapshots expire by age even if their resource is quiet, because clients expect continue tokens to.
    pub fn can_rebuild(&self, resource: Option<&str>, revision: Revision) -> Result<(), RevisionError> {
        let oldest = self.floor(resource).max(self.expired);
        if revision < oldest { Err(RevisionError::Gone { oldest }) } else { Ok(()) }
    }

    pub fn after(&self, revision: Revision) -> impl Iterator<Item = &Change> {
        self.changes.range(self.changes.partition_point(|change| change.revision <= revision)..)
    }

    /// The rebuilt snapshot from which there is least to undo to get to `revision`.
    pub fn nearest(&self, resource: Option<&str>, revision: Revision) -> Option<&Snapshot> {
        let same = self.rebuilt.iter().filter(|(of, _)| of.as_deref() == resource).map(|(_, snapshot)| snapshot);
        same.filter(|snapshot| snapshot.revision() >= revision).min_by_key(|snapshot| snapshot.revision())
    }

    pub fn remember(&mut self, resource: Option<&str>, snapshot: Snapshot) {
        self.rebuilt.truncate(REBUILT_SNAPSHOTS - 1);
        self.rebuilt.push_front((resource.map(Into::into), snapshot));
    }
}

/// What the change alone keeps alive. Its current record is either live, or the previous one of a later change.
fn weight(change: &Change) -> usize {
    // The queue may be half empty.
    2 * size_of::<Change>() + change.previous.as_ref().map_or(0, |previous| previous.weight())
}

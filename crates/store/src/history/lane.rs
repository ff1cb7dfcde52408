//! The history of one resource.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use compact_str::CompactString;

use super::share::fair_share;
use crate::record::Change;
use crate::{Record, Revision};

pub(super) struct HistoryLane {
    changes: VecDeque<Change>,
    bytes: usize,
    /// The last revision at which any namespace may have lost a change.
    floor: Revision,
    /// The namespaces that have lost changes after `floor`, and the revision of each one's last lost change.
    namespace_floors: HashMap<CompactString, Revision>,
    /// When a client last began to read the resource.
    pub read_at: Option<Instant>,
}

impl HistoryLane {
    pub fn new(floor: Revision) -> Self {
        Self { changes: VecDeque::new(), bytes: 0, floor, namespace_floors: HashMap::new(), read_at: None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The oldest revision after which every change is still here, in one namespace or in all.
    pub fn floor(&self, namespace: Option<&str>) -> Revision {
        let later = match namespace {
            Some(namespace) => self.namespace_floors.get(namespace),
            None => self.namespace_floors.values().max(),
        };
        later.map_or(self.floor, |later| self.floor.max(*later))
    }

    pub fn after(&self, revision: Revision) -> impl Iterator<Item = &Change> {
        self.changes.range(self.changes.partition_point(|change| change.revision <= revision)..)
    }

    pub fn records_mut(&mut self) -> impl Iterator<Item = &mut Record> {
        self.changes.iter_mut().flat_map(|change| change.previous.iter_mut().chain(&mut change.current))
    }

    pub fn push(&mut self, change: Change) {
        self.bytes += weight(&change);
        self.changes.push_back(change);
    }

    /// Notes that changes up to this revision are not here.
    pub fn lose_through(&mut self, revision: Revision) {
        self.floor = self.floor.max(revision);
    }

    /// Notes that no change after this revision is missing.
    pub fn reach_back(&mut self, revision: Revision) {
        self.floor = revision;
    }

    /// Drops the oldest changes, but none after `through`, until `share` bytes are left. Returns the bytes that went.
    pub fn shed(&mut self, share: usize, through: Revision, dropped: &mut Vec<Change>) -> usize {
        let before = self.bytes;
        while let Some(change) = self.changes.pop_front_if(|change| self.bytes > share && change.revision <= through) {
            self.bytes -= weight(&change);
            self.lose_through(change.revision);
            dropped.push(change);
        }

        self.namespace_floors.retain(|_, floor| *floor > self.floor);
        if self.changes.len() < self.changes.capacity() / 4 {
            self.changes.shrink_to(2 * self.changes.len());
        }
        before - self.bytes
    }

    /// Drops the oldest changes of the namespaces that have most, until `share` bytes are left. Returns the bytes that went.
    pub fn shed_by_namespace(&mut self, share: usize, dropped: &mut Vec<Change>) -> usize {
        let mut held: HashMap<CompactString, usize> = HashMap::new();
        for change in &self.changes {
            *held.entry(change.key().namespace.clone()).or_default() += weight(change);
        }
        let share = fair_share(held.values().copied(), share);

        let before = self.bytes;
        for change in std::mem::take(&mut self.changes) {
            let namespace = &change.key().namespace;
            match held.get_mut(namespace).filter(|held| **held > share) {
                Some(held) => {
                    *held -= weight(&change);
                    self.bytes -= weight(&change);
                    self.namespace_floors.insert(namespace.clone(), change.revision);
                    dropped.push(change);
                }
                None => self.changes.push_back(change),
            }
        }
        before - self.bytes
    }
}

/// The bytes that only this change keeps alive. Its current record is not counted: that is either live, or the previous
/// record of a later change.
pub(crate) fn weight(change: &Change) -> usize {
    // Counted twice, as the queue that holds it may be half empty.
    2 * size_of::<Change>() + change.previous.as_ref().map_or(0, |previous| previous.weight())
}

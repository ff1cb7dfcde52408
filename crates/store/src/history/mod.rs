//! The recent changes, from which earlier snapshots are rebuilt and watches catch up.
//!
//! Each resource has a [`HistoryLane`]. They share a budget of memory, and the largest are trimmed first. While
//! clients read a resource, its last minute may exceed the budget, up to a ceiling. At the ceiling, the namespaces that
//! wrote most are trimmed first.

mod lane;
mod repack;
mod share;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::{Duration, Instant};

use compact_str::CompactString;

use self::lane::HistoryLane;
pub(crate) use self::lane::weight;
pub(crate) use self::repack::RecordCopies;
pub(crate) use self::share::fair_share;
use crate::record::Change;
use crate::{Options, Revision, RevisionError, Snapshot};

/// Age is tracked in this many steps rather than for each change.
const AGE_STEPS: u32 = 64;
/// How many rebuilt snapshots are kept for the next pages of their lists.
const REBUILT_SNAPSHOTS: usize = 16;

/// How long after a list or a watch begins its history is exempt from the budget.
const READERS_GRACE: Duration = Duration::from_secs(60);
/// The ceiling is the budget plus the storage quota divided by this.
const CEILING_DIVISOR: u64 = 8;
const QUOTA_IF_NONE: u64 = 2 << 30;

/// Trimming visits every resource. To make it rare, it goes below the budget or the ceiling by one part in this many.
const BUDGET_SLACK_DIVISOR: usize = 64;
const CEILING_SLACK_DIVISOR: usize = 8;
/// How often history that is over its budget is searched for changes that are no longer exempt.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// A snapshot of one resource, or of all of them.
type Rebuilt = (Option<CompactString>, Snapshot);

#[derive(Clone, Copy)]
struct HistoryLimits {
    age: Duration,
    budget: usize,
    ceiling: usize,
    assumes_readers: bool,
}

pub(crate) struct History {
    limits: HistoryLimits,
    lanes: BTreeMap<CompactString, HistoryLane>,
    bytes: usize,
    /// The size and the time from which it is worth shedding again.
    shed_above: usize,
    review_at: Instant,
    /// When each step of age began, and its last revision.
    steps: VecDeque<(Instant, Revision)>,
    /// The revision after which history began.
    began: Revision,
    /// A resource that has no history here has not changed after this revision.
    quiet_since: Revision,
    /// The last revision that has grown too old.
    expired: Revision,
    /// The last revision that lost a change of any resource, for any reason.
    floor: Revision,
    rebuilt: VecDeque<Rebuilt>,
}

impl History {
    pub fn new(opened_at: Revision, options: &Options) -> Self {
        let beyond_budget = options.quota.unwrap_or(QUOTA_IF_NONE) / CEILING_DIVISOR;
        let limits = HistoryLimits {
            age: options.history_age,
            budget: options.history_bytes,
            ceiling: options.history_bytes.saturating_add(beyond_budget.try_into().unwrap_or(usize::MAX)),
            assumes_readers: options.assume_readers,
        };
        Self::with_limits(opened_at, limits)
    }

    fn with_limits(opened_at: Revision, limits: HistoryLimits) -> Self {
        Self {
            limits,
            lanes: BTreeMap::new(),
            bytes: 0,
            shed_above: limits.budget,
            review_at: Instant::now(),
            steps: VecDeque::new(),
            began: opened_at,
            quiet_since: opened_at,
            expired: opened_at,
            floor: opened_at,
            rebuilt: VecDeque::new(),
        }
    }

    pub fn start_over(&mut self, at: Revision) {
        *self = Self::with_limits(at, self.limits);
    }

    /// Lets watches begin before the store was opened. After `since`, resources changed only up to the revisions given.
    pub fn reach_back<'a>(&mut self, since: Revision, changes: impl IntoIterator<Item = (&'a str, Revision)>) {
        self.quiet_since = since;
        for (resource, revision) in changes {
            self.lane(resource).lose_through(revision);
        }
    }

    /// The revision at which history began, if a watch from `after` lacks only changes from before that.
    pub fn gap_after(&self, resource: &str, after: Revision) -> Option<Revision> {
        let floor = self.floor(Some(resource), None);
        (after < floor && floor <= self.began).then_some(self.began)
    }

    /// Notes that the resource did not change between `after` and `began`, the gap that [`gap_after`](Self::gap_after)
    /// found. Does nothing if history has lost more since.
    pub fn bridge_gap(&mut self, resource: &str, after: Revision, began: Revision) {
        if self.gap_after(resource, after) == Some(began) {
            self.lane(resource).reach_back(after);
        }
    }

    /// Notes that a client has begun a list or a watch of the resource, or read a page of it.
    pub fn note_reader(&mut self, resource: &str, now: Instant) {
        self.lane(resource).read_at = Some(now);
    }

    fn lane(&mut self, resource: &str) -> &mut HistoryLane {
        self.lanes.entry(resource.into()).or_insert_with(|| HistoryLane::new(self.quiet_since))
    }

    pub fn extend(&mut self, changes: Vec<Change>, now: Instant) {
        let Some(revision) = changes.last().map(|change| change.revision) else { return };
        match self.steps.back_mut() {
            Some((began, last)) if now.duration_since(*began) < self.limits.age / AGE_STEPS => *last = revision,
            _ => self.steps.push_back((now, revision)),
        }
        for change in changes {
            self.bytes += weight(&change);
            match self.lanes.get_mut(&change.key().resource) {
                Some(lane) => lane.push(change),
                None => self.lane(&change.key().resource).push(change),
            }
        }
    }

    /// Removes and returns the changes that are too old or exceed the budget. Freeing them can take a while, so it is
    /// left to the caller.
    pub fn trim(&mut self, now: Instant) -> Vec<Change> {
        let mut dropped = Vec::new();
        let expired = self.older_than(self.limits.age, now);
        let has_aged = expired > self.expired;
        if has_aged {
            self.expired = expired;
            self.steps.retain(|(_, last)| *last > expired);
            for lane in self.lanes.values_mut() {
                self.bytes -= lane.shed(0, expired, &mut dropped);
            }
        }
        if self.bytes > self.shed_above || (self.bytes > self.limits.budget && now >= self.review_at) {
            self.shed(now, &mut dropped);
        }

        if has_aged || !dropped.is_empty() {
            self.note_dropped(&dropped);
        }
        dropped
    }

    /// Removes and returns the oldest changes of the largest resources until `most` bytes are left, whoever reads them.
    pub fn trim_to(&mut self, most: usize) -> Vec<Change> {
        let mut dropped = Vec::new();
        if self.bytes > most {
            let share = fair_share(self.lanes.values().map(HistoryLane::bytes), most);
            for lane in self.lanes.values_mut() {
                self.bytes -= lane.shed(share, Revision(u64::MAX), &mut dropped);
            }
            self.note_dropped(&dropped);
        }
        dropped
    }

    fn note_dropped(&mut self, dropped: &[Change]) {
        self.floor = dropped.iter().map(|change| change.revision).fold(self.floor, Revision::max);
        let mut rebuilt = std::mem::take(&mut self.rebuilt);
        rebuilt.retain(|(of, snapshot)| self.can_rebuild(of.as_deref(), None, snapshot.revision()).is_ok());
        self.rebuilt = rebuilt;
    }

    /// How much memory it keeps alive.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The most memory that it may keep alive.
    pub fn ceiling(&self) -> usize {
        self.limits.ceiling
    }

    /// The last revision that is known to be at least this old.
    fn older_than(&self, age: Duration, now: Instant) -> Revision {
        let age = age.saturating_add(self.limits.age / AGE_STEPS);
        let old = self.steps.iter().take_while(|(began, _)| now.duration_since(*began) >= age);
        old.last().map_or(self.expired, |(_, last)| *last)
    }

    fn shed(&mut self, now: Instant, dropped: &mut Vec<Change>) {
        let HistoryLimits { budget, ceiling, assumes_readers, .. } = self.limits;
        let slack = budget / BUDGET_SLACK_DIVISOR;
        let beyond_grace = self.older_than(READERS_GRACE, now);

        let share = fair_share(self.lanes.values().map(HistoryLane::bytes), budget - slack);
        for lane in self.lanes.values_mut() {
            let is_read = assumes_readers || lane.read_at.is_some_and(|at| now.duration_since(at) < READERS_GRACE);
            let through = if is_read { beyond_grace } else { Revision(u64::MAX) };
            self.bytes -= lane.shed(share, through, dropped);
        }

        if self.bytes > ceiling {
            let share =
                fair_share(self.lanes.values().map(HistoryLane::bytes), ceiling - ceiling / CEILING_SLACK_DIVISOR);
            for lane in self.lanes.values_mut().filter(|lane| lane.bytes() > share) {
                self.bytes -= lane.shed_by_namespace(share, dropped);
            }
        }

        self.shed_above = budget.max(self.bytes + slack);
        self.review_at = now + REVIEW_INTERVAL;
    }

    /// The oldest revision after which every change is still here: of all resources, of one, or of one in a namespace.
    pub fn floor(&self, resource: Option<&str>, namespace: Option<&str>) -> Revision {
        let Some(resource) = resource else { return self.floor };
        self.lanes.get(resource).map_or(self.quiet_since, |lane| lane.floor(namespace))
    }

    /// Checks that a snapshot at a revision can be rebuilt. Snapshots expire by age even if their resource is quiet,
    /// because clients expect continue tokens to.
    pub fn can_rebuild(
        &self,
        resource: Option<&str>,
        namespace: Option<&str>,
        revision: Revision,
    ) -> Result<(), RevisionError> {
        let oldest = self.floor(resource, namespace).max(self.expired);
        if revision < oldest { Err(RevisionError::Gone { oldest }) } else { Ok(()) }
    }

    /// The changes after a revision, of one resource or of all, in order.
    pub fn after(&self, resource: Option<&str>, revision: Revision) -> impl Iterator<Item = &Change> {
        let mut lanes: Vec<_> = match resource {
            Some(resource) => {
                self.lanes.get(resource).map(|lane| lane.after(revision).peekable()).into_iter().collect()
            }
            None => self.lanes.values().map(|lane| lane.after(revision).peekable()).collect(),
        };
        let mut fronts: BinaryHeap<_> = (lanes.iter_mut().enumerate())
            .filter_map(|(index, lane)| Some(Reverse((lane.peek()?.revision, index))))
            .collect();

        std::iter::from_fn(move || {
            let Reverse((_, index)) = fronts.pop()?;
            let change = lanes[index].next();
            fronts.extend(lanes[index].peek().map(|next| Reverse((next.revision, index))));
            change
        })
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

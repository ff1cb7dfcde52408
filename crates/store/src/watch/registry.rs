//! All watchers, indexed so that a write visits only those that it may concern.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{Event, Watcher};
use crate::record::Change;
use crate::scope::IndexTerm;
use crate::{Revision, Scope};

/// Queues are searched for stale events each time history has dropped this many bytes.
const SWEEP_BYTES: usize = 4 << 20;

type Bucket = Vec<Arc<Watcher>>;

#[derive(Default)]
pub(crate) struct Watchers {
    indexed_fields: Arc<[String]>,
    of_everything: Bucket,
    /// By resource, then by the digest of the narrowest term of the scope.
    scoped: HashMap<CompactString, HashMap<u64, Bucket>>,
    dropped_since_sweep: usize,
    floor_at_sweep: Revision,
    closed: bool,
}

impl Watchers {
    pub fn new(indexed_fields: Arc<[String]>) -> Self {
        Self { indexed_fields, ..Self::default() }
    }

    pub(super) fn add(&mut self, watcher: &Arc<Watcher>) {
        if self.closed {
            watcher.close();
        }
        let bucket = match &watcher.scope {
            None => &mut self.of_everything,
            Some(scope) => {
                let digest = self.digest(scope);
                self.scoped.entry(scope.resource.clone()).or_default().entry(digest).or_default()
            }
        };
        bucket.push(watcher.clone());
    }

    pub(super) fn remove(&mut self, watcher: &Arc<Watcher>) {
        let is_other = |other: &Arc<Watcher>| !Arc::ptr_eq(other, watcher);
        let Some(scope) = &watcher.scope else { return self.of_everything.retain(is_other) };
        let digest = self.digest(scope);
        let Some(buckets) = self.scoped.get_mut(&scope.resource) else { return };
        let Some(bucket) = buckets.get_mut(&digest) else { return };
        bucket.retain(is_other);
        if bucket.is_empty() {
            buckets.remove(&digest);
        }
        if buckets.is_empty() {
            self.scoped.remove(&scope.resource);
        }
    }

    /// Queues changes for the watchers that want them, and returns those to wake once they are published.
    pub fn offer(&self, changes: &[Change]) -> Bucket {
        let Some(published) = changes.first().map(|first| first.revision.previous()) else { return Vec::new() };
        let mut to_wake = Vec::new();
        for change in changes {
            let mut event = None;
            for watcher in self.candidates(change).filter(|watcher| watcher.wants(change)) {
                let event = event.get_or_insert_with(|| Event::new(change));
                event.audience.fetch_add(1, Ordering::Relaxed);
                if watcher.offer(event, published) {
                    to_wake.push(watcher.clone());
                }
            }
        }
        to_wake
    }

    /// Empties the queues that still hold events which history has dropped, so that stalled watchers cannot pin memory.
    pub fn history_moved(&mut self, dropped_bytes: usize, floor: Revision) {
        self.dropped_since_sweep += dropped_bytes;
        if self.dropped_since_sweep >= SWEEP_BYTES {
            self.all().for_each(|watcher| watcher.evict_through(self.floor_at_sweep));
            self.dropped_since_sweep = 0;
            self.floor_at_sweep = floor;
        }
    }

    /// Ends every watch after the events up to `published`.
    pub fn cut_off(&self, published: Revision) {
        self.all().for_each(|watcher| watcher.cut_off(published));
    }

    pub fn close(&mut self) {
        self.closed = true;
        self.all().for_each(|watcher| watcher.close());
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Watcher>> {
        self.scoped.values().flat_map(HashMap::values).flatten().chain(&self.of_everything)
    }

    fn digest(&self, scope: &Scope) -> u64 {
        (scope.name.as_deref().map(IndexTerm::Name))
            .or_else(|| scope.field_term(&self.indexed_fields))
            .or_else(|| scope.namespace.as_deref().map(IndexTerm::Namespace))
            .unwrap_or(IndexTerm::Any)
            .digest()
    }

    fn candidates(&self, change: &Change) -> impl Iterator<Item = &Arc<Watcher>> {
        let key = change.key();
        let scoped = self.scoped.get(&key.resource).map(|buckets| {
            let fields = change.records().flat_map(|record| IndexTerm::fields(record, &self.indexed_fields));
            let terms = [IndexTerm::Any, IndexTerm::Namespace(&key.namespace), IndexTerm::Name(&key.name)]
                .into_iter()
                .chain(fields);
            let mut digests: SmallVec<[u64; 8]> = terms.map(IndexTerm::digest).collect();
            digests.sort_unstable();
            digests.dedup();
            digests.into_iter().filter_map(|digest| buckets.get(&digest)).flatten()
        });
        scoped.into_iter().flatten().chain(&self.of_everything)
    }
}

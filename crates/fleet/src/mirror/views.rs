//! Which members' objects each caller was shown, and since which version.
//!
//! A grant or a revocation changes what a caller sees without any event. A watch or a page that goes on from a version
//! before such a change would miss objects, or keep them for good, so it gets 410.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;
use roadstead_store::Revision;

use crate::tenure::counter::Counter;

/// How many entries each of the two generations holds. There is one for each view and member, of 24 bytes.
const GENERATION: usize = 100_000;

/// Identifies one user's view of a collection. It has the user's name and no groups, since a change of groups is a
/// change of grants too.
#[derive(Clone, Copy, Hash)]
pub(crate) struct ViewKey<'a> {
    pub user: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub only_permitted: bool,
}

#[derive(Clone, Copy)]
struct Showing {
    is_shown: bool,
    since: Revision,
}

#[derive(Default)]
pub(crate) struct Views {
    hasher: RandomState,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    recent: HashMap<u64, Showing>,
    older: HashMap<u64, Showing>,
    /// Before this version, a view without an entry may have had one.
    forgotten: Revision,
}

impl Entries {
    fn find(&self, key: u64) -> Option<Showing> {
        self.recent.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    fn insert(&mut self, key: u64, showing: Showing, counter: &Counter) {
        self.recent.insert(key, showing);
        if self.recent.len() >= GENERATION {
            if !self.older.is_empty() {
                self.forgotten = counter.next();
            }
            self.older = std::mem::take(&mut self.recent);
        }
    }
}

impl Views {
    /// Notes whether a cluster's objects are now shown, and returns the version since which that has been so.
    pub fn note(&self, view: ViewKey<'_>, cluster: &str, is_shown: bool, counter: &Counter) -> Revision {
        let key = self.hasher.hash_one((view, cluster));
        let mut entries = self.entries.lock();
        let since = match entries.find(key) {
            None => entries.forgotten,
            Some(known) if known.is_shown == is_shown => known.since,
            Some(_) => counter.next(),
        };
        entries.insert(key, Showing { is_shown, since }, counter);
        since
    }

    /// Whether the cluster's objects were shown the last time.
    pub fn was_shown(&self, view: ViewKey<'_>, cluster: &str) -> bool {
        self.entries.lock().find(self.hasher.hash_one((view, cluster))).is_some_and(|known| known.is_shown)
    }

    /// Notes that a watch has ended. If a later request has noted a change of grants that the watch missed, the watch's
    /// last versions cannot be resumed.
    pub fn close(&self, view: ViewKey<'_>, cluster: &str, was_shown: bool, counter: &Counter) {
        let key = self.hasher.hash_one((view, cluster));
        let mut entries = self.entries.lock();
        if let Some(known) = entries.find(key).filter(|known| known.is_shown != was_shown) {
            entries.insert(key, Showing { since: counter.next(), ..known }, counter);
        }
    }
}

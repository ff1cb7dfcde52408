//! One resource of every member, in a store in memory, which brings snapshots, history and watches with it.

pub(crate) mod entry;
mod follower;
pub(crate) mod order;
pub(crate) mod source;
pub(crate) mod versions;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_model::time::Timestamp;
use roadstead_model::{GroupVersion, Str, Value};
use roadstead_store::{Key, Options, Payload, Record, Revision, Scan, Scope, Store, Txn};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::entry::{Encoder, Mirrored, RESOURCE};
use crate::names::CLUSTER_LABEL;
use crate::{Fleet, Member, Offered};

/// How long a mirror outlives its last use.
const IDLE: Duration = Duration::from_secs(10 * 60);
/// The longest that a request waits for a member's objects to be loaded.
const LOAD_PATIENCE: Duration = Duration::from_secs(8);

/// The mirrors that exist.
#[derive(Default)]
pub(crate) struct Mirrors {
    open: Mutex<HashMap<(GroupVersion, Str), Open>>,
    /// The size of the whole objects in all of them.
    bytes: Arc<AtomicUsize>,
}

struct Open {
    mirror: Arc<Mirror>,
    lease: Weak<()>,
    used: Instant,
    _following: DropGuard,
}

/// A mirror that is in use, and so stays.
#[derive(Clone)]
pub(crate) struct Lease {
    mirror: Arc<Mirror>,
    _held: Arc<()>,
}

pub(crate) struct Mirror {
    pub offered: Offered,
    pub encoder: Encoder,
    pub store: Store,
    first: Revision,
    standings: watch::Sender<BTreeMap<Str, Standing>>,
    /// The clusters from which a reader was given objects without their bodies.
    debts: watch::Sender<HashSet<Str>>,
    orders: order::Orders,
    /// The version's entry in its CustomResourceDefinition, and when that was read.
    pub definition: tokio::sync::Mutex<Option<(Instant, Value)>>,
    thin: AtomicUsize,
    bytes: AtomicUsize,
    all_bytes: Arc<AtomicUsize>,
}

struct Standing {
    /// The member as its follower saw it.
    member: Arc<Member>,
    state: State,
}

/// How well a mirror reflects one member.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    /// Requests wait for it until then.
    Loading {
        until: Instant,
    },
    Current,
    /// The member has no such resource.
    Lacking,
    /// The member answers, but not about this resource.
    Failing {
        since: Timestamp,
        why: String,
    },
}

impl std::ops::Deref for Lease {
    type Target = Mirror;

    fn deref(&self) -> &Mirror {
        &self.mirror
    }
}

impl Fleet {
    /// The mirror of a resource, which starts now if there is none.
    pub(crate) fn mirror(&self, offered: &Offered) -> Lease {
        let (mirrors, place) = (&self.0.mirrors, (offered.version.clone(), offered.plural.clone()));
        let mut open = mirrors.open.lock();
        // A definition can be replaced by one with the same plural.
        if open.get(&place).is_some_and(|it| {
            (&it.mirror.offered.kind, it.mirror.offered.namespaced) != (&offered.kind, offered.namespaced)
                && it.lease.strong_count() == 0
        }) {
            open.remove(&place);
        }
        let entry = open.entry(place).or_insert_with(|| {
            let (mirror, stop) = (Arc::new(Mirror::new(offered, mirrors.bytes.clone())), CancellationToken::new());
            let following = stop.clone().run_until_cancelled_owned(follow(self.clone(), mirror.clone()));
            self.api().spawn(async move { following.await.unwrap_or_default() });
            Open { mirror, lease: Weak::new(), used: Instant::now(), _following: stop.drop_guard() }
        });
        let held = entry.lease.upgrade().unwrap_or_default();
        (entry.lease, entry.used) = (Arc::downgrade(&held), Instant::now());
        Lease { mirror: entry.mirror.clone(), _held: held }
    }

    /// The mirror of a resource, if there is one.
    pub(crate) fn open_mirror(&self, offered: &Offered) -> Option<Arc<Mirror>> {
        self.0.mirrors.open.lock().get(&(offered.version.clone(), offered.plural.clone())).map(|it| it.mirror.clone())
    }

    /// Drops the mirrors that have not been used for a while.
    pub(crate) async fn sweep_mirrors(self) {
        loop {
            tokio::time::sleep(IDLE / 10).await;
            // What an unreachable member last had could not be loaded again.
            let is_irreplaceable = |mirror: &Mirror| {
                self.members().values().any(|it| it.outage().is_some() && mirror.records_of(it.name()).next().is_some())
            };
            self.0.mirrors.open.lock().retain(|_, open| {
                if open.lease.strong_count() > 0 {
                    open.used = Instant::now();
                }
                open.used.elapsed() < IDLE || is_irreplaceable(&open.mirror)
            });
        }
    }
}

/// Keeps one follower for each member.
async fn follow(fleet: Fleet, mirror: Arc<Mirror>) {
    let (mut changes, mut followers, mut followed) = (fleet.changes(), JoinSet::new(), HashMap::new());
    loop {
        for name in changes.borrow_and_update().keys() {
            if !followed.contains_key(name) {
                followed
                    .insert(name.clone(), followers.spawn(follower::run(fleet.clone(), mirror.clone(), name.clone())));
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(ended) = followers.join_next_with_id() => {
                let id = ended.map_or_else(|failure| failure.id(), |(id, ())| id);
                followed.retain(|_, follower| follower.id() != id);
            }
        }
    }
}

impl Mirror {
    fn new(offered: &Offered, all_bytes: Arc<AtomicUsize>) -> Self {
        let first = versions::first();
        Self {
            offered: offered.clone(),
            encoder: Encoder::new(offered),
            store: Store::in_memory_from(first, Options::default()),
            first,
            standings: Default::default(),
            debts: Default::default(),
            orders: Default::default(),
            definition: Default::default(),
            thin: 0.into(),
            bytes: 0.into(),
            all_bytes,
        }
    }

    /// Where a cluster's records are.
    pub fn scope_of(cluster: &str) -> Scope {
        Scope::resource(RESOURCE).with_label(CLUSTER_LABEL, cluster)
    }

    fn records_of(&self, cluster: &str) -> Scan {
        self.store.snapshot().scan(&Self::scope_of(cluster), None)
    }

    /// Whether any record holds only metadata.
    pub fn has_thin(&self) -> bool {
        self.thin.load(Ordering::Relaxed) > 0
    }

    /// Has a cluster's thin records announced again once it answers, so that watchers get their bodies.
    pub fn owe_bodies(&self, cluster: &str) {
        self.debts.send_if_modified(|debts| debts.insert(cluster.into()));
    }

    /// Waits until a member's objects are loaded, or no longer worth the wait. `None` if it is unreachable or has left.
    pub async fn settle(&self, fleet: &Fleet, cluster: &str) -> Option<State> {
        let (mut standings, mut changes) = (self.standings.subscribe(), fleet.changes());
        let latest = Instant::now() + LOAD_PATIENCE;
        loop {
            let member = changes.borrow_and_update().get(cluster).filter(|it| it.outage().is_none())?.clone();
            let state =
                standings.borrow_and_update().get(cluster).filter(|it| it.is_for(&member)).map(|it| it.state.clone());
            let until = match state {
                None => latest,
                Some(State::Loading { until }) => until.min(latest),
                settled => return settled,
            };
            tokio::select! {
                _ = standings.changed() => {}
                _ = changes.changed() => {}
                () = tokio::time::sleep_until(until) => return Some(State::Loading { until }),
            }
        }
    }

    /// Makes one change, with a revision of its own: a watch can then resume after any event.
    async fn write(&self, key: Key, old: Option<&Record>, new: Option<Payload>) {
        let new = new.map(|payload| Record::new(key.clone(), Revision(0), payload));
        let cost = |record: Option<&Record>| match record {
            Some(record) if record.is_thin() => (1, 0),
            record => (0, record.map_or(0, |record| record.body().len())),
        };
        let (before, after) = (cost(old), cost(new.as_ref()));
        self.thin.fetch_add(usize::wrapping_sub(after.0, before.0), Ordering::Relaxed);
        for total in [&self.bytes, &*self.all_bytes] {
            total.fetch_add(after.1.wrapping_sub(before.1), Ordering::Relaxed);
        }
        let mut txn = Txn::new();
        match new {
            Some(record) => txn.put(key, record.payload().clone()),
            None => txn.delete(key),
        };
        self.store.commit(txn).await.expect("the store is open, and the transaction has no condition");
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.all_bytes.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

impl Standing {
    fn is_for(&self, member: &Member) -> bool {
        let seen = &self.member;
        (&seen.uid, seen.epoch) == (&member.uid, member.epoch)
            && (self.state != State::Current || seen.labels == member.labels)
            && (self.state != State::Lacking || Arc::ptr_eq(&seen.offer, &member.offer))
    }
}

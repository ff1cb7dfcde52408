//! All that goes on with one member: its watches, and a queue of writes that waits for no other member.

mod classes;
mod delivery;
mod feeds;
mod need;
mod removal;
mod step;
mod task;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use roadstead_fleet::Member;
use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::Key;
use tokio::time::Instant;

use super::feed::{Feed, Update};
use super::slot::{Aim, Outcome, RANKS, Slot};
use super::{Message, World};
use crate::autoscaler::Scaled;
use crate::copy::Copy;
use crate::ledger::Entry;
use crate::verdict::{Phase, Verdict};

pub(super) enum News {
    Copies {
        feed: u64,
        update: Update<Arc<Copy>>,
    },
    Autoscalers {
        feed: u64,
        update: Update<Scaled>,
    },
    Classes {
        feed: u64,
        update: Update<()>,
    },
    Finished {
        key: Key,
        aim: Aim,
        outcome: Outcome,
    },
    /// A write to the ledger has ended, one way or the other.
    Recorded {
        key: Key,
    },
}

pub(super) struct Lane {
    pub id: u64,
    pub member: Arc<Member>,
    /// The sources, and the uids of the policies, that have something new to report.
    pub touched: Vec<Key>,
    pub touched_policies: Vec<Str>,
    /// The copies that are being removed, with the uid of the policy that made each.
    pub leaving: HashMap<Key, Str>,
    /// The uids of the deleted sources whose order has found its copy here. It covers no later object.
    pub ordered: HashSet<Str>,
    /// When another state of the hub wrote the newest copy that has been seen here, until the engine takes note.
    pub newer_write: Option<Timestamp>,
    /// None while the member is unreachable.
    feeds: Vec<Feed<Arc<Copy>>>,
    autoscalers: Option<Feed<Scaled>>,
    scaled: HashSet<Scaled>,
    /// The StorageClasses that wait for a consumer.
    late_classes: Option<Feed<()>>,
    feeds_started: u64,
    slots: HashMap<Key, Slot>,
    queues: [VecDeque<Key>; RANKS],
    running: usize,
    /// By what they wait for, the sources that need another to come first.
    blocked: HashMap<Key, HashSet<Key>>,
    alarms: BTreeSet<(Instant, Key)>,
}

impl Lane {
    pub fn new(world: &World, id: u64, member: &Arc<Member>) -> Self {
        let mut lane = Self {
            id,
            member: member.clone(),
            touched: Vec::new(),
            touched_policies: Vec::new(),
            leaving: HashMap::new(),
            ordered: HashSet::new(),
            newer_write: None,
            feeds: Vec::new(),
            autoscalers: None,
            scaled: HashSet::new(),
            late_classes: None,
            feeds_started: 0,
            slots: HashMap::new(),
            queues: Default::default(),
            running: 0,
            blocked: HashMap::new(),
            alarms: BTreeSet::new(),
        };
        lane.follow_kinds(world);
        lane
    }

    /// Takes in news of the member, and tells whether it concerns every source.
    pub fn meet(&mut self, world: &World, member: &Arc<Member>) -> bool {
        let old = std::mem::replace(&mut self.member, member.clone());
        let is_news =
            (old.epoch(), old.outage(), old.identity()) != (member.epoch(), member.outage(), member.identity());
        if member.outage().is_some() && old.outage().is_none() {
            for slot in self.slots.values_mut() {
                slot.verdict.copy = slot.verdict.copy.take().map(|copy| Arc::new(copy.out_of_reach()));
            }
        }
        if is_news {
            (self.feeds, self.autoscalers, self.late_classes) = (Vec::new(), None, None);
            self.follow_kinds(world);
            self.reconsider(world);
        } else if !Arc::ptr_eq(&old, member) {
            // It may serve more than it did.
            self.feeds.iter().for_each(Feed::nudge);
            self.follow_kinds(world);
        }
        is_news
    }

    fn wrap<T, F: Fn(T) -> News>(&self, news: F) -> impl Fn(T) -> Message + use<T, F> {
        let (cluster, lane) = (Str::from(self.member.name()), self.id);
        move |it| Message::FromMember { cluster: cluster.clone(), lane, news: news(it) }
    }

    pub fn receive(&mut self, world: &World, news: News) {
        match news {
            News::Copies { feed, update } => self.note_copies(world, feed, update),
            News::Autoscalers { feed, update } => self.note_autoscalers(world, feed, update),
            News::Classes { feed, update } => self.note_classes(world, feed, update),
            News::Finished { key, aim, outcome } => {
                self.running -= 1;
                if let Some(slot) = self.slots.get_mut(&key) {
                    slot.finish_call(&aim, outcome);
                }
                self.step(world, &key);
            }
            News::Recorded { key } => {
                self.running -= 1;
                if let Some(slot) = self.slots.get_mut(&key) {
                    slot.finish_ledger_write();
                }
                self.step(world, &key);
            }
        }
    }

    /// Looks at everything again, and retries what was refused.
    pub fn reconsider(&mut self, world: &World) {
        self.slots.values_mut().for_each(Slot::reset_backoff);
        self.step_all(world, |_| true);
    }

    /// Looks at the copies that are being removed, since their policy may have been paused, resumed or deleted.
    pub fn step_leaving(&mut self, world: &World) {
        let keys: Vec<_> = self.leaving.keys().cloned().collect();
        keys.iter().for_each(|key| self.step(world, key));
    }

    fn step_all(&mut self, world: &World, is_concerned: impl Fn(&Key) -> bool) {
        let entries: Vec<_> = Entry::of_member(&world.hub.snapshot, self.member.id()).collect();
        let known = self.slots.keys().chain(world.sources.keys()).chain(world.orders.keys());
        let all = known.chain(entries.iter().map(|entry| &entry.source));
        let keys: BTreeSet<_> = all.filter(|key| is_concerned(key)).cloned().collect();
        keys.iter().for_each(|key| self.step(world, key));
    }

    /// When it has to [advance](Self::advance) although nothing has happened.
    pub fn next_alarm(&self) -> Option<Instant> {
        let has_work = self.running < step::WRITES_AT_ONCE && self.queues.iter().any(|queue| !queue.is_empty());
        if has_work || !self.touched.is_empty() {
            return Some(Instant::now());
        }
        self.alarms.first().map(|(at, _)| *at)
    }

    /// How far a source is here.
    pub fn verdict(&self, key: &Key) -> Cow<'_, Verdict> {
        let seen = self.slots.get(key).map(|slot| &slot.verdict);
        let copy = || seen.and_then(|verdict| verdict.copy.clone());
        match (self.absence(), seen) {
            (Some(absence), _) => Cow::Owned(Verdict { copy: copy(), ..absence }),
            (None, Some(verdict)) => Cow::Borrowed(verdict),
            (None, None) => Cow::Owned(Verdict::unknown()),
        }
    }

    /// How many replicas of a source were ready here when it was last seen.
    pub fn ready_replicas(&self, key: &Key) -> i64 {
        let remembered = || self.slots.get(key)?.verdict.copy.as_ref();
        self.copy(key).or_else(remembered).map_or(0, |copy| copy.ready_replicas)
    }

    /// What there is to say of every source while the member does not answer.
    pub fn absence(&self) -> Option<Verdict> {
        let since = roadstead_model::time::format(self.member.outage()?.since);
        Some(match self.member.is_untried() {
            true => Verdict::unknown(),
            false => Verdict::new(Phase::Unreachable, format_args!("it is unreachable since {since}")),
        })
    }
}

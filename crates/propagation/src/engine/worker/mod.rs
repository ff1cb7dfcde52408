//! The worker of one member: its informers, and a queue of writes that waits for no other member.

mod classes;
mod delivery;
mod informers;
mod next_action;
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

use super::informer::{Informer, Update};
use super::work_item::{CopyGoal, Outcome, RANKS, WorkItem};
use super::{EngineMessage, EngineWorld};
use crate::autoscaler::Scaled;
use crate::copy::ObservedCopy;
use crate::copy_status::{CopyStatus, Phase};
use crate::ledger::Entry;

/// What a worker's informers and tasks report to it.
pub(super) enum WorkerEvent {
    Copies {
        informer: u64,
        update: Update<Arc<ObservedCopy>>,
    },
    Autoscalers {
        informer: u64,
        update: Update<Scaled>,
    },
    Classes {
        informer: u64,
        update: Update<()>,
    },
    Finished {
        key: Key,
        goal: CopyGoal,
        outcome: Outcome,
    },
    /// A write to the ledger has ended, one way or the other.
    Recorded {
        key: Key,
    },
}

/// The engine's state for one member. It is no task of its own: the engine's task drives it.
pub(super) struct MemberWorker {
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
    /// One informer for each resource. There are none while the member is unreachable.
    informers: Vec<Informer<Arc<ObservedCopy>>>,
    autoscalers: Option<Informer<Scaled>>,
    scaled: HashSet<Scaled>,
    /// The StorageClasses that wait for a consumer.
    late_classes: Option<Informer<()>>,
    informers_started: u64,
    work_items: HashMap<Key, WorkItem>,
    queues: [VecDeque<Key>; RANKS],
    running: usize,
    /// The sources that wait for another source, by the key of that one.
    blocked: HashMap<Key, HashSet<Key>>,
    timers: BTreeSet<(Instant, Key)>,
}

impl MemberWorker {
    pub fn new(world: &EngineWorld, id: u64, member: &Arc<Member>) -> Self {
        let mut worker = Self {
            id,
            member: member.clone(),
            touched: Vec::new(),
            touched_policies: Vec::new(),
            leaving: HashMap::new(),
            ordered: HashSet::new(),
            newer_write: None,
            informers: Vec::new(),
            autoscalers: None,
            scaled: HashSet::new(),
            late_classes: None,
            informers_started: 0,
            work_items: HashMap::new(),
            queues: Default::default(),
            running: 0,
            blocked: HashMap::new(),
            timers: BTreeSet::new(),
        };
        worker.follow_kinds(world);
        worker
    }

    /// Takes in the member as it is now, and tells whether the change concerns every source.
    pub fn update_member(&mut self, world: &EngineWorld, member: &Arc<Member>) -> bool {
        let old = std::mem::replace(&mut self.member, member.clone());
        let is_news =
            (old.epoch(), old.outage(), old.identity()) != (member.epoch(), member.outage(), member.identity());
        if member.outage().is_some() && old.outage().is_none() {
            for work_item in self.work_items.values_mut() {
                work_item.copy_status.copy =
                    work_item.copy_status.copy.take().map(|copy| Arc::new(copy.out_of_reach()));
            }
        }
        if is_news {
            self.informers = Vec::new();
            self.autoscalers = None;
            self.late_classes = None;
            self.follow_kinds(world);
            self.reconsider(world);
        } else if !Arc::ptr_eq(&old, member) {
            // It may serve more than it did.
            self.informers.iter().for_each(Informer::wake);
            self.follow_kinds(world);
        }
        is_news
    }

    fn wrap<T, F: Fn(T) -> WorkerEvent>(&self, to_event: F) -> impl Fn(T) -> EngineMessage + use<T, F> {
        let cluster = Str::from(self.member.name());
        let worker = self.id;
        move |it| EngineMessage::FromMember { cluster: cluster.clone(), worker, event: to_event(it) }
    }

    pub fn receive(&mut self, world: &EngineWorld, event: WorkerEvent) {
        match event {
            WorkerEvent::Copies { informer, update } => self.note_copies(world, informer, update),
            WorkerEvent::Autoscalers { informer, update } => self.note_autoscalers(world, informer, update),
            WorkerEvent::Classes { informer, update } => self.note_classes(world, informer, update),
            WorkerEvent::Finished { key, goal, outcome } => {
                self.running -= 1;
                if let Some(work_item) = self.work_items.get_mut(&key) {
                    work_item.finish_call(&goal, outcome);
                }
                self.step(world, &key);
            }
            WorkerEvent::Recorded { key } => {
                self.running -= 1;
                if let Some(work_item) = self.work_items.get_mut(&key) {
                    work_item.finish_ledger_write();
                }
                self.step(world, &key);
            }
        }
    }

    /// Looks at everything again, and retries what was refused.
    pub fn reconsider(&mut self, world: &EngineWorld) {
        self.work_items.values_mut().for_each(WorkItem::reset_backoff);
        self.step_all(world, |_| true);
    }

    /// Looks at the copies that are being removed, since their policy may have been paused, resumed or deleted.
    pub fn step_leaving(&mut self, world: &EngineWorld) {
        let keys: Vec<_> = self.leaving.keys().cloned().collect();
        keys.iter().for_each(|key| self.step(world, key));
    }

    fn step_all(&mut self, world: &EngineWorld, is_concerned: impl Fn(&Key) -> bool) {
        let entries: Vec<_> = Entry::of_member(&world.hub.snapshot, self.member.id()).collect();
        let sources = world.sources.keys().chain(world.kept.keys());
        let coming = sources.filter(|key| is_concerned(key) && world.may_go_to(key, self.member.name()));
        let known = self.work_items.keys().chain(self.blocked.keys()).chain(world.orders.keys());
        let all = known.chain(coming).chain(entries.iter().map(|entry| &entry.source));
        let keys: BTreeSet<_> = all.filter(|key| is_concerned(key)).cloned().collect();
        keys.iter().for_each(|key| self.step(world, key));
    }

    /// Whether it remembers anything about a source, or has another that waits for it.
    pub fn has_in_hand(&self, key: &Key) -> bool {
        self.work_items.contains_key(key) || self.blocked.contains_key(key)
    }

    /// When the worker has to [advance](Self::advance) even if no event comes.
    pub fn next_deadline(&self) -> Option<Instant> {
        let has_work = self.running < step::WRITES_AT_ONCE && self.queues.iter().any(|queue| !queue.is_empty());
        if has_work || !self.touched.is_empty() {
            return Some(Instant::now());
        }
        self.timers.first().map(|(at, _)| *at)
    }

    /// The status of a source's copy on this member.
    pub fn copy_status(&self, key: &Key) -> Cow<'_, CopyStatus> {
        let seen = self.work_items.get(key).map(|work_item| &work_item.copy_status);
        let copy = || seen.and_then(|copy_status| copy_status.copy.clone());
        match (self.absence(), seen) {
            (Some(absence), _) => Cow::Owned(CopyStatus { copy: copy(), ..absence }),
            (None, Some(copy_status)) => Cow::Borrowed(copy_status),
            (None, None) => Cow::Owned(CopyStatus::unknown()),
        }
    }

    /// Whether nothing is being written for a source, to the member or to the ledger.
    pub fn is_idle(&self, key: &Key) -> bool {
        self.work_items.get(key).is_none_or(WorkItem::is_idle)
    }

    /// How many replicas of a source were ready here when it was last seen.
    pub fn ready_replicas(&self, key: &Key) -> i64 {
        let remembered = || self.work_items.get(key)?.copy_status.copy.as_ref();
        self.copy(key).or_else(remembered).map_or(0, |copy| copy.ready_replicas)
    }

    /// The status that every copy has while the member does not answer. `None` if it answers.
    pub fn absence(&self) -> Option<CopyStatus> {
        let since = roadstead_model::time::format(self.member.outage()?.since);
        Some(match self.member.is_untried() {
            true => CopyStatus::unknown(),
            false => CopyStatus::new(Phase::Unreachable, format_args!("it is unreachable since {since}")),
        })
    }
}

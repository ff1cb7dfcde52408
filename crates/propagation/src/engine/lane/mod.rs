//! All that goes on with one member: its watches, and a queue of writes that waits for no other member.

mod need;
mod step;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use roadstead_fleet::Member;
use roadstead_model::{Str, Value};
use roadstead_store::Key;
use tokio::time::Instant;

use super::feed::{Feed, Subscription, Update};
use super::slot::{Aim, Outcome, RANKS, Slot};
use super::{Message, World};
use crate::autoscaler::{self, Scaled};
use crate::copy::Copy;
use crate::kind::Kind;
use crate::ledger::Removal;
use crate::marks;
use crate::verdict::{Phase, Verdict};

pub(super) enum News {
    Copies { feed: u64, update: Update<Arc<Copy>> },
    Autoscalers { feed: u64, update: Update<Scaled> },
    Finished { key: Key, aim: Aim, outcome: Outcome },
}

pub(super) struct Lane {
    pub id: u64,
    pub member: Arc<Member>,
    /// The sources, and the uids of the policies, that have something new to report.
    pub touched: Vec<Key>,
    pub touched_policies: Vec<Str>,
    /// Whether a list has come in, which may show that a policy has no more copies of a former kind.
    pub has_listed: bool,
    /// The copies that are to be removed, with the uid of the policy that made each.
    pub leaving: HashMap<Key, Str>,
    /// None while the member is unreachable.
    feeds: Vec<Feed<Arc<Copy>>>,
    autoscalers: Option<Feed<Scaled>>,
    scaled: HashSet<Scaled>,
    feeds_started: u64,
    slots: HashMap<Key, Slot>,
    queues: [VecDeque<Key>; RANKS],
    running: usize,
    /// Those that wait for a namespace or a definition.
    blocked: HashSet<Key>,
    alarms: BTreeSet<(Instant, Key)>,
}

impl Lane {
    pub fn new(world: &World, id: u64, member: &Arc<Member>) -> Self {
        let mut lane = Self {
            id,
            member: member.clone(),
            touched: Vec::new(),
            touched_policies: Vec::new(),
            has_listed: false,
            leaving: HashMap::new(),
            feeds: Vec::new(),
            autoscalers: None,
            scaled: HashSet::new(),
            feeds_started: 0,
            slots: HashMap::new(),
            queues: Default::default(),
            running: 0,
            blocked: HashSet::new(),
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
        if is_news {
            (self.feeds, self.autoscalers) = (Vec::new(), None);
            self.follow_kinds(world);
            self.reconsider(world);
        } else if !Arc::ptr_eq(&old, member) {
            // It may serve more than it did.
            self.feeds.iter().for_each(Feed::nudge);
        }
        is_news
    }

    /// Watches the kinds that there are to watch, and no others.
    pub fn follow_kinds(&mut self, world: &World) {
        let Ok(client) = self.member.client().cloned() else { return };
        let dropped: Vec<_> =
            self.feeds.extract_if(.., |feed| !world.kinds.iter().any(|kind| kind.is_same(&feed.kind))).collect();
        let mut concerned: Vec<_> = dropped.iter().map(|feed| feed.kind.clone()).collect();
        for kind in &world.kinds {
            if self.feed(kind).is_none() {
                let (feed, hub, of) = (self.next_feed(), Str::from(world.hub.id()), kind.clone());
                let selector = format!("{}={hub}", marks::HUB);
                let read = move |object| Copy::read(&of, &hub, object).map(Arc::new);
                let wrap = self.wrap(move |update| News::Copies { feed, update });
                let subscription = Subscription { client: client.clone(), kind: kind.clone(), selector, read, wrap };
                self.feeds.push(Feed::start(world, feed, subscription));
                concerned.push(kind.clone());
            }
        }
        if !world.kinds.iter().any(|kind| kind.replicas.is_some()) {
            self.autoscalers = None;
        } else if self.autoscalers.is_none() {
            let (feed, kind) = (self.next_feed(), Arc::new(autoscaler::kind()));
            let (read, wrap) =
                (|it: Value| Some(Scaled::by(&it)), self.wrap(move |update| News::Autoscalers { feed, update }));
            self.autoscalers =
                Some(Feed::start(world, feed, Subscription { client, kind, selector: String::new(), read, wrap }));
        }
        if !concerned.is_empty() {
            self.step_all(world, |key| concerned.iter().any(|kind| kind.stored_as == key.resource));
        }
    }

    fn next_feed(&mut self) -> u64 {
        self.feeds_started += 1;
        self.feeds_started
    }

    fn wrap<T, F: Fn(T) -> News>(&self, news: F) -> impl Fn(T) -> Message + use<T, F> {
        let (cluster, lane) = (Str::from(self.member.name()), self.id);
        move |it| Message::FromMember { cluster: cluster.clone(), lane, news: news(it) }
    }

    fn feed(&self, kind: &Kind) -> Option<&Feed<Arc<Copy>>> {
        self.feeds.iter().find(|feed| feed.kind.is_at(kind))
    }

    pub fn receive(&mut self, world: &World, news: News) {
        match news {
            News::Copies { feed, update } => {
                let Some(feed) = self.feeds.iter_mut().find(|it| it.id == feed) else { return };
                let kind = feed.kind.clone();
                match feed.update(update) {
                    Some(key) => self.step(world, &key),
                    None => {
                        self.step_all(world, |key| key.resource == kind.stored_as);
                        self.has_listed = true;
                    }
                }
            }
            News::Autoscalers { feed, update } => self.note_autoscalers(world, feed, update),
            News::Finished { key, aim, outcome } => {
                self.running -= 1;
                if let Some(slot) = self.slots.get_mut(&key) {
                    slot.finish(&aim, outcome);
                }
                self.step(world, &key);
            }
        }
    }

    fn note_autoscalers(&mut self, world: &World, id: u64, update: Update<Scaled>) {
        let Some(feed) = self.autoscalers.as_mut().filter(|feed| feed.id == id) else { return };
        // Most changes are to an autoscaler's status.
        if matches!(&update, Update::Changed(key, target, _) if feed.items.get(key) == target.as_ref()) {
            return;
        }
        let is_about_all = feed.update(update).is_none();
        let before = std::mem::replace(&mut self.scaled, feed.items.values().cloned().collect());
        let scalable: Vec<_> = world.kinds.iter().filter(|kind| kind.replicas.is_some()).collect();
        if is_about_all {
            return self.step_all(world, |key| scalable.iter().any(|kind| kind.stored_as == key.resource));
        }
        let changed = before.symmetric_difference(&self.scaled);
        let keys: Vec<_> = changed.flat_map(|target| scalable.iter().filter_map(|kind| target.key_in(kind))).collect();
        keys.iter().for_each(|key| self.step(world, key));
    }

    /// Looks at everything again, and retries what was refused.
    pub fn reconsider(&mut self, world: &World) {
        self.slots.values_mut().for_each(Slot::hurry);
        self.step_all(world, |_| true);
    }

    /// Looks at the copies that have no source, whose fate is their policy's to decide.
    pub fn step_strays(&mut self, world: &World) {
        let copies = self.feeds.iter().flat_map(|feed| feed.items.keys());
        let strays: Vec<_> = copies
            .filter(|key| !world.sources.get(key).is_some_and(|it| it.goes_to(self.member.name())))
            .cloned()
            .collect();
        strays.iter().for_each(|key| self.step(world, key));
    }

    fn step_all(&mut self, world: &World, is_concerned: impl Fn(&Key) -> bool) {
        let copies = self.feeds.iter().flat_map(|feed| feed.items.keys());
        let all = copies.chain(self.slots.keys()).chain(world.sources.keys()).chain(world.removals.keys());
        let keys: BTreeSet<_> = all.filter(|key| is_concerned(key)).cloned().collect();
        keys.iter().for_each(|key| self.step(world, key));
    }

    pub fn next_alarm(&self) -> Option<Instant> {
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

    /// What there is to say of every source while the member does not answer.
    pub fn absence(&self) -> Option<Verdict> {
        let since = roadstead_model::time::format(self.member.outage()?.since);
        Some(match self.member.is_untried() {
            true => Verdict::unknown(),
            false => Verdict::new(Phase::Unreachable, format_args!("it is unreachable since {since}")),
        })
    }

    /// Whether the copy that an order is about is known to be gone, with no write of ours on its way.
    pub fn is_rid_of(&self, removal: &Removal) -> bool {
        let is_gone = |feed: &Feed<Arc<Copy>>| {
            feed.is_complete()
                && feed.items.get(&removal.source).is_none_or(|it| it.marks.source_uid != removal.source_uid)
        };
        self.feed(&removal.kind).is_some_and(is_gone) && self.slots.get(&removal.source).is_none_or(Slot::is_at_rest)
    }

    /// Whether a policy is known to have no copies of a kind here.
    pub fn has_none(&self, kind: &Kind, policy_uid: &str) -> bool {
        let has_none = |feed: &Feed<Arc<Copy>>| feed.items.values().all(|copy| copy.marks.policy_uid != policy_uid);
        let is_at_rest = self.slots.iter().all(|(key, slot)| key.resource != kind.stored_as || slot.is_at_rest());
        self.feed(kind).is_some_and(|feed| feed.is_complete() && has_none(feed)) && is_at_rest
    }
}

//! What a lane watches on its member, and what it makes of the news.

use std::sync::Arc;

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::Value;
use roadstead_store::Key;

use super::{Lane, News};
use crate::autoscaler::{self, Scaled};
use crate::copy::Copy;
use crate::engine::World;
use crate::engine::feed::{Feed, State, Subscription, Update};
use crate::kind::Kind;
use crate::remote::WatchedObjects;
use crate::timeline::{Signature, Signer};
use crate::verdict::Verdict;
use crate::{marks, pause};

impl Lane {
    /// Watches the kinds that there are to watch, and no others.
    pub fn follow_kinds(&mut self, world: &World) {
        let Ok(client) = self.member.client().cloned() else { return };
        let mut wanted = world.kinds.clone();
        for substitute in world.kinds.iter().filter_map(|kind| self.substitute(kind)) {
            if !wanted.iter().any(|kind| kind.is_at(&substitute)) {
                wanted.push(Arc::new(substitute));
            }
        }
        let dropped = self.feeds.extract_if(.., |feed| !wanted.iter().any(|kind| kind.is_same(&feed.kind)));
        let mut concerned: Vec<_> = dropped.map(|feed| feed.kind).collect();
        for kind in &wanted {
            if self.feed(kind).is_none() {
                let (feed, of) = (self.next_feed(), kind.clone());
                let signer = Signer::new(&world.hub.snapshot, world.hub.id(), self.member.id());
                let selector = format!("{}={}", marks::HUB, signer.hub);
                let read = move |object| Copy::read(&of, &signer, object).map(Arc::new);
                let wrap = self.wrap(move |update| News::Copies { feed, update });
                let objects = WatchedObjects { client: client.clone(), kind: kind.clone(), selector };
                let subscription = Subscription { cluster: self.member.name().into(), objects, read, wrap };
                self.feeds.push(Feed::start(world, feed, subscription));
                concerned.push(kind.clone());
            }
        }
        self.follow_classes(world, &client);
        if !world.kinds.iter().any(|kind| kind.replicas.is_some()) {
            self.autoscalers = None;
        } else if self.autoscalers.is_none() {
            let (feed, kind) = (self.next_feed(), Arc::new(autoscaler::kind()));
            let read = |it: Value| Some(Scaled::by(&it));
            let wrap = self.wrap(move |update| News::Autoscalers { feed, update });
            let objects = WatchedObjects { client, kind, selector: String::new() };
            let subscription = Subscription { cluster: self.member.name().into(), objects, read, wrap };
            self.autoscalers = Some(Feed::start(world, feed, subscription));
        }
        if !concerned.is_empty() {
            self.step_all(world, |key| concerned.iter().any(|kind| kind.stored_as == key.resource));
        }
    }

    /// Another version of a resource whose own the member does not serve. Copies from before it dropped that are found there.
    fn substitute(&self, kind: &Kind) -> Option<Kind> {
        if !matches!(self.feed(kind)?.state, State::Missing) {
            return None;
        }
        let (wanted, mut offered) = (&kind.route, self.member.offer().resources().iter());
        let other = offered.find(|it| {
            (&it.version.group, &it.plural) == (&wanted.version.group, &wanted.plural) && it.version != wanted.version
        });
        other.map(Kind::offered)
    }

    pub(super) fn next_feed(&mut self) -> u64 {
        self.feeds_started += 1;
        self.feeds_started
    }

    pub(super) fn feed(&self, kind: &Kind) -> Option<&Feed<Arc<Copy>>> {
        self.feeds.iter().find(|feed| feed.kind.is_at(kind))
    }

    fn feeds_of<'a>(&'a self, resource: &str) -> impl Iterator<Item = &'a Feed<Arc<Copy>>> {
        self.feeds.iter().filter(move |feed| feed.kind.stored_as == resource)
    }

    /// The marked object under a key, in any version.
    pub(super) fn copy(&self, key: &Key) -> Option<&Arc<Copy>> {
        self.feeds_of(&key.resource).find_map(|feed| feed.items.get(key))
    }

    /// A version in which all marked objects of a resource are known, or why there is none yet. If the member serves no
    /// version of it, that is any.
    pub(super) fn listed(&self, resource: &str) -> Result<&Arc<Kind>, Verdict> {
        if let Some(feed) = self.feeds_of(resource).find(|feed| matches!(feed.state, State::Listed)) {
            return Ok(&feed.kind);
        }
        let mut missing = Err(Verdict::unknown());
        for feed in self.feeds_of(resource) {
            match &feed.state {
                State::Missing => missing = Ok(&feed.kind),
                State::Broken(verdict) => return Err(verdict.clone()),
                State::Listing | State::Listed => return Err(Verdict::unknown()),
            }
        }
        missing
    }

    /// The member's version that the watches of a resource have reached.
    pub(super) fn reached(&self, resource: &str) -> Option<u64> {
        self.feeds_of(resource).map(|feed| feed.reached).max()
    }

    pub(super) fn nudge(&self, resource: &str) {
        self.feeds_of(resource).for_each(Feed::nudge);
    }

    /// Whether the member has shown its copies, or has failed to.
    pub fn is_surveyed(&self) -> bool {
        !self.member.is_untried() && self.feeds.iter().all(|feed| !matches!(feed.state, State::Listing))
    }

    pub(super) fn note_copies(&mut self, world: &World, id: u64, update: Update<Arc<Copy>>) {
        let Some(at) = self.feeds.iter().position(|feed| feed.id == id) else { return };
        match &update {
            Update::Listed(copies, _) => copies.values().for_each(|copy| self.check_signature(world, copy)),
            Update::Changed(_, Some(copy), _) => self.check_signature(world, copy),
            Update::Deleted(key, last, _) => self.slots.entry(key.clone()).or_default().deleted = last.clone(),
            Update::Changed(..) | Update::Failed(_) => {}
        }
        let kind = self.feeds[at].kind.clone();
        match self.feeds[at].update(update) {
            Some(key) => self.step(world, &key),
            None => {
                self.follow_kinds(world);
                self.step_all(world, |key| key.resource == kind.stored_as);
            }
        }
    }

    fn check_signature(&mut self, world: &World, copy: &Copy) {
        let snapshot = &world.hub.snapshot;
        let written = match &copy.signature {
            Signature::Valid(moment) if !moment.is_in_past_of(snapshot) => moment.time,
            // The hub has gone back to before it had a key.
            Signature::Invalid(claimed) if world.term.is_first && world.survey_ends.is_some() => {
                world.hub.api.now().min(*claimed)
            }
            _ => return,
        };
        if snapshot.find(CLUSTERS, "", self.member.name()).is_some_and(|cluster| pause::is_alarming(cluster, written)) {
            self.newer_write = self.newer_write.max(Some(written));
        }
    }

    pub(super) fn note_autoscalers(&mut self, world: &World, id: u64, update: Update<Scaled>) {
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
}

//! A worker's informers, and what it does about their events.

use std::sync::Arc;

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::Value;
use roadstead_store::Key;

use super::{MemberWorker, WorkerEvent};
use crate::autoscaler::{self, Scaled};
use crate::copy::ObservedCopy;
use crate::copy_status::CopyStatus;
use crate::engine::EngineWorld;
use crate::engine::informer::{CacheState, Informer, Reflector, Update};
use crate::kind::RemoteKind;
use crate::ledger::Entry;
use crate::policy::ParsedPolicy;
use crate::remote::WatchedObjects;
use crate::timeline::{Signature, Signer};
use crate::{marks, pause};

impl MemberWorker {
    /// Starts and stops informers, so that there is one for each resource that may have copies.
    pub fn follow_kinds(&mut self, world: &EngineWorld) {
        let Ok(client) = self.member.client().cloned() else { return };
        let mut wanted = world.kinds.clone();
        for substitute in world.kinds.iter().filter_map(|kind| self.substitute(kind)) {
            if !wanted.iter().any(|kind| kind.is_at(&substitute)) {
                wanted.push(Arc::new(substitute));
            }
        }
        let dropped = self.informers.extract_if(.., |informer| !wanted.iter().any(|kind| kind.is_same(&informer.kind)));
        let mut concerned: Vec<_> = dropped.map(|informer| informer.kind).collect();
        for kind in &wanted {
            if self.informer(kind).is_none() {
                let informer = self.next_informer_id();
                let of = kind.clone();
                let signer = Signer::new(&world.hub.snapshot, world.hub.id(), self.member.id());
                let selector = format!("{}={}", marks::HUB, signer.hub);
                let read = move |object| ObservedCopy::read(&of, &signer, object).map(Arc::new);
                let wrap = self.wrap(move |update| WorkerEvent::Copies { informer, update });
                let objects = WatchedObjects { client: client.clone(), kind: kind.clone(), selector };
                let reflector = Reflector { cluster: self.member.name().into(), objects, read, wrap };
                self.informers.push(Informer::start(world, informer, reflector));
                concerned.push(kind.clone());
            }
        }
        self.follow_classes(world, &client);
        if !world.kinds.iter().any(|kind| kind.replicas.is_some()) {
            self.autoscalers = None;
        } else if self.autoscalers.is_none() {
            let informer = self.next_informer_id();
            let kind = Arc::new(autoscaler::kind());
            let read = |it: Value| Some(Scaled::by(&it));
            let wrap = self.wrap(move |update| WorkerEvent::Autoscalers { informer, update });
            let objects = WatchedObjects { client, kind, selector: String::new() };
            let reflector = Reflector { cluster: self.member.name().into(), objects, read, wrap };
            self.autoscalers = Some(Informer::start(world, informer, reflector));
        }
        if !concerned.is_empty() {
            self.step_all(world, |key| concerned.iter().any(|kind| kind.stored_as == key.resource));
        }
    }

    /// Another version to watch, if the member does not serve this one. Copies that were written before it dropped the
    /// version are found there.
    fn substitute(&self, kind: &RemoteKind) -> Option<RemoteKind> {
        if !matches!(self.informer(kind)?.state, CacheState::Missing) {
            return None;
        }
        let wanted = &kind.api_resource;
        let mut api_resource = self.member.discovery().resources().iter();
        let other = api_resource.find(|it| {
            (&it.version.group, &it.plural) == (&wanted.version.group, &wanted.plural) && it.version != wanted.version
        });
        other.map(RemoteKind::discovered)
    }

    pub(super) fn next_informer_id(&mut self) -> u64 {
        self.informers_started += 1;
        self.informers_started
    }

    pub(super) fn informer(&self, kind: &RemoteKind) -> Option<&Informer<Arc<ObservedCopy>>> {
        self.informers.iter().find(|informer| informer.kind.is_at(kind))
    }

    fn informers_of<'a>(&'a self, resource: &str) -> impl Iterator<Item = &'a Informer<Arc<ObservedCopy>>> {
        self.informers.iter().filter(move |informer| informer.kind.stored_as == resource)
    }

    /// The marked object under a key, in any version.
    pub(super) fn copy(&self, key: &Key) -> Option<&Arc<ObservedCopy>> {
        self.informers_of(&key.resource).find_map(|informer| informer.items.get(key))
    }

    /// Whether the member is known to have no copy under a key.
    pub fn lacks_copy(&self, key: &Key) -> bool {
        self.listed(&key.resource).is_ok() && self.copy(key).is_none_or(|copy| copy.is_deleting)
    }

    /// Whether the member has a policy's copy that the ledger lacks, because a later state of the hub has made it.
    pub fn has_lost_copy(&self, world: &EngineWorld, key: &Key, policy: &ParsedPolicy) -> bool {
        let is_recorded =
            |uid: &str| Entry::find(&world.hub.snapshot, key, self.member.id()).is_some_and(|it| it.uid == uid);
        self.copy(key).is_some_and(|copy| {
            is_newer(world, copy)
                && !copy.is_deleting
                && copy.marks.policy == policy.key.name
                && !is_recorded(&copy.uid)
        })
    }

    /// A version in which all marked objects of a resource are known, or why there is none yet. If the member serves no
    /// version of it, that is any.
    pub(super) fn listed(&self, resource: &str) -> Result<&Arc<RemoteKind>, CopyStatus> {
        if let Some(informer) =
            self.informers_of(resource).find(|informer| matches!(informer.state, CacheState::Listed))
        {
            return Ok(&informer.kind);
        }
        let mut missing = Err(CopyStatus::unknown());
        for informer in self.informers_of(resource) {
            match &informer.state {
                CacheState::Missing => missing = Ok(&informer.kind),
                CacheState::Broken(copy_status) => return Err(copy_status.clone()),
                CacheState::Listing | CacheState::Listed => return Err(CopyStatus::unknown()),
            }
        }
        missing
    }

    /// The member's version that the watches of a resource have reached.
    pub(super) fn reached(&self, resource: &str) -> Option<u64> {
        self.informers_of(resource).map(|informer| informer.reached).max()
    }

    pub(super) fn wake(&self, resource: &str) {
        self.informers_of(resource).for_each(Informer::wake);
    }

    /// Whether the member has shown its copies, or has failed to.
    pub fn has_synced(&self) -> bool {
        !self.member.is_untried()
            && self.informers.iter().all(|informer| !matches!(informer.state, CacheState::Listing))
    }

    pub(super) fn note_copies(&mut self, world: &EngineWorld, id: u64, update: Update<Arc<ObservedCopy>>) {
        let Some(at) = self.informers.iter().position(|informer| informer.id == id) else { return };
        match &update {
            Update::Listed(copies, _) => {
                copies.values().for_each(|copy| self.check_signature(world, copy));
                // Their policies may have moved here.
                self.touched
                    .extend(copies.iter().filter(|(_, copy)| is_newer(world, copy)).map(|(key, _)| key.clone()));
            }
            Update::Changed(_, Some(copy), _) => self.check_signature(world, copy),
            Update::Deleted(key, last, _) => self.work_items.entry(key.clone()).or_default().deleted = last.clone(),
            Update::Changed(..) | Update::Failed(_) => {}
        }
        let kind = self.informers[at].kind.clone();
        match self.informers[at].update(update) {
            Some(key) => self.step(world, &key),
            None => {
                self.follow_kinds(world);
                self.step_all(world, |key| key.resource == kind.stored_as);
            }
        }
    }

    fn check_signature(&mut self, world: &EngineWorld, copy: &ObservedCopy) {
        let snapshot = &world.hub.snapshot;
        let written = match &copy.signature {
            Signature::Valid(stamp) if !stamp.is_in_past_of(snapshot) => stamp.time,
            // The hub has gone back to before it had a key.
            Signature::Invalid(claimed) if world.term.is_first && world.initial_sync_ends.is_some() => {
                world.hub.api.now().min(*claimed)
            }
            _ => return,
        };
        if snapshot.find(CLUSTERS, "", self.member.name()).is_some_and(|cluster| pause::is_alarming(cluster, written)) {
            self.newer_write = self.newer_write.max(Some(written));
        }
    }

    pub(super) fn note_autoscalers(&mut self, world: &EngineWorld, id: u64, update: Update<Scaled>) {
        let Some(informer) = self.autoscalers.as_mut().filter(|informer| informer.id == id) else { return };
        // Most changes are to an autoscaler's status.
        if matches!(&update, Update::Changed(key, target, _) if informer.items.get(key) == target.as_ref()) {
            return;
        }
        let is_about_all = informer.update(update).is_none();
        let before = std::mem::replace(&mut self.scaled, informer.items.values().cloned().collect());
        let scalable: Vec<_> = world.kinds.iter().filter(|kind| kind.replicas.is_some()).collect();
        if is_about_all {
            return self.step_all(world, |key| scalable.iter().any(|kind| kind.stored_as == key.resource));
        }
        let changed = before.symmetric_difference(&self.scaled);
        let keys: Vec<_> = changed.flat_map(|target| scalable.iter().filter_map(|kind| target.key_in(kind))).collect();
        keys.iter().for_each(|key| self.step(world, key));
    }
}

/// Whether a copy comes from a future that the hub has lost.
fn is_newer(world: &EngineWorld, copy: &ObservedCopy) -> bool {
    matches!(&copy.signature, Signature::Valid(stamp) if !stamp.is_in_past_of(&world.hub.snapshot))
}

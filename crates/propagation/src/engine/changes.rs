//! Turns the hub's events into the policies and sources that need to be reconciled.

use std::collections::HashSet;
use std::sync::Arc;

use roadstead_api::Resource;
use roadstead_kinds::roadstead::cluster::{CLUSTERS, TIMELINE};
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::User;
use roadstead_store::{Event, Key, Record, Scope, Txn};

use super::Engine;
use super::implied::Implied;
use super::report::ENTRIES_AT_ONCE;
use super::work_item::rank;
use crate::hub::{alters_membership, grants_rights};
use crate::kind::{CRDS, NAMESPACES, RemoteKind};
use crate::ledger::{CANCELLATIONS, COPIES, Entry, Order, Origin, PLACEMENTS, Placement, REMOVALS};
use crate::pause;
use crate::policy::ParsedPolicy;
use crate::rollout::ROLLOUTS;

const CONVERSIONS: &str = "conversions.roadstead.dev";

/// What a batch of the hub's events has changed.
#[derive(Default)]
pub(super) struct HubChanges {
    is_everything: bool,
    has_other_kinds: bool,
    policies: HashSet<Key>,
    objects: HashSet<Key>,
    /// The sources whose copies have been ordered removed.
    removed: HashSet<Key>,
    /// The entries of the ledger that were written or deleted.
    entries: Vec<Arc<Entry>>,
}

impl HubChanges {
    pub fn everything() -> Self {
        Self { is_everything: true, ..Self::default() }
    }

    pub fn of_objects(objects: HashSet<Key>) -> Self {
        Self { objects, ..Self::default() }
    }
}

/// Whether an event changes what `aspect` reads from a record, or whether there is one.
fn alters<'a, T: PartialEq>(event: &'a Event, aspect: impl Fn(&'a Record) -> T) -> bool {
    event.previous.as_ref().map(&aspect) != event.current.as_ref().map(&aspect)
}

impl Engine {
    /// Sorts a batch of the hub's events by what they change.
    pub(super) fn sort(&mut self, events: &[Arc<Event>]) -> HubChanges {
        let mut changes = HubChanges::default();
        for event in events {
            let key = event.key();
            let policies = || self.policies.values().map(|tracked| &tracked.policy);
            match key.resource.as_str() {
                PROPAGATIONS | CLUSTER_PROPAGATIONS if ParsedPolicy::is_changed_by(event) => {
                    changes.policies.insert(key.clone());
                }
                PROPAGATIONS | CLUSTER_PROPAGATIONS => {
                    if let Some(policy) = ParsedPolicy::of(event.record())
                        && let Some(tracked) = self.policies.get_mut(&policy.uid)
                        && tracked.policy.generation == policy.generation
                    {
                        if (&tracked.policy.approved, &tracked.policy.rollback) != (&policy.approved, &policy.rollback)
                        {
                            self.policy_reports.extend([policy.uid.clone()]);
                        }
                        tracked.policy = policy;
                    }
                }
                CLUSTERS => {
                    changes.is_everything |= alters_membership(event) || alters(event, pause::state);
                    self.note_readiness(event);
                }
                NAMESPACES => {
                    let has_policies = || policies().any(|policy| policy.key.namespace == key.name);
                    changes.is_everything |= alters(event, |it| it.is_deleting()) && has_policies();
                }
                CANCELLATIONS | CONVERSIONS | CRDS | TIMELINE => changes.is_everything = true,
                PLACEMENTS => {
                    let source = Placement::source(key);
                    let is_stale = |record| Placement::is_void(record) || !self.world.sources.contains_key(&source);
                    if event.current.as_ref().is_some_and(is_stale) {
                        self.source_reports.extend([source]);
                    }
                }
                ROLLOUTS => self.policy_reports.extend([key.name.clone()]),
                REMOVALS => self.note_order(event, &mut changes),
                COPIES => {
                    let entry = Entry::of(event.record());
                    changes.has_other_kinds |= self.note_kind(&entry);
                    changes.entries.push(entry);
                    self.policy_reports.extend(event.previous.iter().map(|old| Entry::of(old).policy_uid.clone()));
                }
                _ if grants_rights(key) => changes.is_everything |= self.depends_on_rights(),
                _ => {}
            }
            changes.is_everything |= self.implied.changes_values(event);
            changes.policies.extend(self.implied.policies_concerned(event).iter().cloned());
            self.implied.add_objects(&self.world.hub, event, &mut changes.objects);
            if self.world.kinds.iter().any(|kind| kind.stored_as == key.resource) {
                changes.objects.insert(key.clone());
            }
        }
        changes
    }

    /// Whether a policy has an author whose rights can change.
    pub(super) fn depends_on_rights(&self) -> bool {
        self.policies.values().any(|tracked| !tracked.policy.author.is_in(User::MASTERS))
    }

    fn note_order(&mut self, event: &Event, changes: &mut HubChanges) {
        let order = Order::of(event.record());
        let of_source = self.world.orders.entry(order.source.clone()).or_default();
        of_source.retain(|other| other.source_uid != order.source_uid);
        if event.current.is_some() {
            of_source.push(order.clone());
        } else {
            for worker in self.workers.chosen(|worker| !worker.ordered.is_empty()) {
                worker.ordered.remove(&order.source_uid);
            }
        }
        if of_source.is_empty() {
            self.world.orders.remove(&order.source);
        }
        changes.has_other_kinds |=
            self.world.orders.is_empty() || !self.world.kinds.iter().any(|it| it.is_at(&order.kind));
        changes.removed.insert(order.source.clone());
    }

    /// Remembers an entry's resource and version, and tells whether they are new.
    fn note_kind(&mut self, entry: &Entry) -> bool {
        let is_known =
            |kind: &Arc<RemoteKind>| kind.stored_as == entry.source.resource && kind.api_version == entry.api_version;
        let is_new = !self.recorded_kinds.iter().any(is_known);
        if is_new {
            self.recorded_kinds.push(Arc::new(entry.resource()));
        }
        is_new
    }

    /// Reconciles the policies, sources and members that the changes concern.
    pub(super) fn take_in(&mut self, mut changes: HubChanges) {
        if changes.is_everything {
            self.recall(&mut changes);
        }
        for key in &changes.policies {
            self.note_baseline(key);
            self.track(key, &mut changes.objects);
        }
        let mut objects: Vec<_> = changes.objects.into_iter().collect();
        objects.sort_unstable_by_key(rank);
        objects.retain(|key| self.consider(key));

        let has_policy_news = changes.is_everything || !changes.policies.is_empty();
        if has_policy_news {
            self.follow_policies(&changes.policies, changes.is_everything);
            self.implied = Implied::of(self.policies.values().map(|tracked| &*tracked.policy));
            // What was cleared for removal is reviewed again first.
            self.policy_reports.extend(self.world.cleared.drain());
            self.world.metrics.retain(|uid| self.policies.contains_key(uid));
        }
        let has_kind_news =
            has_policy_news || changes.has_other_kinds || objects.iter().any(|key| self.is_unwatched(key));
        if has_kind_news {
            self.follow_kinds();
        }
        if changes.is_everything {
            self.workers.all().for_each(|worker| worker.reconsider(&self.world));
        } else {
            objects.iter().chain(&changes.removed).for_each(|key| self.workers.step(&self.world, key));
            if has_policy_news {
                let with_leaving = self.workers.chosen(|worker| !worker.leaving.is_empty());
                with_leaving.for_each(|worker| worker.step_leaving(&self.world));
            }
        }
        for entry in changes.entries {
            self.policy_reports.extend([entry.policy_uid.clone()]);
            if let Some(worker) = self.workers.get_mut(&entry.cluster) {
                worker.step(&self.world, &entry.source);
            }
        }
        for key in objects.into_iter().chain(changes.removed) {
            self.touch(key);
        }
        if changes.is_everything {
            self.report_everything();
        }
    }

    /// Reads the hub's records afresh.
    fn recall(&mut self, changes: &mut HubChanges) {
        let snapshot = self.world.hub.snapshot.clone();
        let all = |resource| snapshot.scan(&Scope::resource(resource), None);
        changes.policies.extend(all(PROPAGATIONS).chain(all(CLUSTER_PROPAGATIONS)).map(|it| it.key().clone()));
        changes.policies.extend(self.policies.values().map(|tracked| tracked.policy.key.clone()));
        changes.objects.extend(self.world.sources.keys().cloned());
        self.source_reports.extend(all(PLACEMENTS).map(|placement| Placement::source(placement.key())));
        self.world.orders.clear();
        for order in all(REMOVALS).map(|record| Order::of(&record)) {
            self.world.orders.entry(order.source.clone()).or_default().push(order);
        }
        self.recorded_kinds.clear();
        let mut obsolete = Vec::new();
        for entry in Entry::all(&snapshot) {
            if self.world.hub.cluster_of(&entry).is_some() {
                self.note_kind(&entry);
            } else if !self.is_worth_keeping(&entry) {
                obsolete.push(entry);
            }
        }
        self.discard(obsolete, Order::cancelled(&snapshot));
    }

    /// Whether the entry of a member that has left says more than the copy's marks will if that member joins again.
    fn is_worth_keeping(&self, entry: &Entry) -> bool {
        let has_source = self.world.hub.snapshot.get(&entry.source).is_some_and(|it| it.uid() == entry.source_uid);
        has_source && (entry.runs_once || entry.origin != Origin::Created)
    }

    /// Deletes obsolete entries and cancelled orders in the background. Whatever fails is found again by the next
    /// [`recall`](Self::recall).
    fn discard(&self, entries: Vec<Arc<Entry>>, orders: Vec<Key>) {
        let api = self.world.hub.api.clone();
        self.world.hub.api.spawn(async move {
            for batch in entries.chunks(ENTRIES_AT_ONCE) {
                let mut txn = Txn::new();
                batch.iter().for_each(|entry| entry.stage_deletion(&mut txn));
                api.commit_bookkeeping(txn).await.ok();
            }
            for batch in orders.chunks(ENTRIES_AT_ONCE) {
                let mut txn = Txn::new();
                for key in batch {
                    txn.delete(key.clone());
                }
                if api.commit_bookkeeping(txn).await.is_err() {
                    return;
                }
            }
        });
    }

    /// Whether a source is the first of its resource and version, as one of a release or a dependency can be.
    fn is_unwatched(&self, key: &Key) -> bool {
        self.world.sources.get(key).is_some_and(|source| !self.is_watched(&source.claim().resource))
    }

    pub(super) fn is_watched(&self, resource: &Resource) -> bool {
        self.world
            .kinds
            .iter()
            .any(|it| it.stored_as == resource.stored_as && it.api_version == resource.form.api_version)
    }

    /// Has the workers watch other resources, if the [kinds](Self::kinds) have changed.
    pub(super) fn follow_kinds(&mut self) {
        let kinds = self.kinds();
        let is_watched = |kind: &Arc<RemoteKind>| self.world.kinds.iter().any(|watched| watched.is_same(kind));
        if kinds.len() != self.world.kinds.len() || !kinds.iter().all(is_watched) {
            self.world.kinds = kinds;
            self.workers.all().for_each(|worker| worker.follow_kinds(&self.world));
        }
    }

    /// The resources that policies, sources, orders or the ledger name, which are those to watch on members.
    fn kinds(&self) -> Vec<Arc<RemoteKind>> {
        let hub = &self.world.hub;
        let mut kinds = Vec::<Arc<RemoteKind>>::new();
        let policies = self.policies.values().map(|tracked| &tracked.policy);
        let listed = policies.flat_map(|it| it.rules.iter().filter_map(|rule| hub.resolve(it, rule).ok()));
        let mut seen = HashSet::new();
        let of_sources = self.world.sources.values().chain(self.world.kept.sources()).map(|it| &it.claim().resource);
        let listed = listed.chain(of_sources.cloned()).filter(|resource| seen.insert(Arc::as_ptr(resource)));
        let ordered = self.world.orders.values().flatten().map(|order| &order.kind);
        for kind in listed.map(|it| Arc::new(RemoteKind::of(&it))).chain(ordered.chain(&self.recorded_kinds).cloned()) {
            if !kinds.iter().any(|known| known.is_at(&kind)) {
                kinds.push(kind);
            }
        }
        kinds
    }
}

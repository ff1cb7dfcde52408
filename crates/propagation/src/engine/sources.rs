//! From the hub's changes to what each source is to be.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use roadstead_api::copies::PLACEMENTS;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, User};
use roadstead_store::{Event, Key, Record, Revision, Scope, Txn};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::review::Review;
use super::slot::rank;
use super::{Engine, Message, audience, backoff};
use crate::hub::{Audience, Claim, Content, alters_membership, grants_rights};
use crate::kind::{DEFINITIONS, Kind, NAMESPACES};
use crate::ledger::{COPIES, Entry, Order, Origin, Placement, REMOVALS, Shares};
use crate::pause;
use crate::policy::Policy;
use crate::render::{Intent, Recipe};
use crate::timeline::TIMELINE;
use crate::verdict::Phase;

const CONVERSIONS: &str = "conversions.roadstead.dev";

/// An object that a policy selects.
pub(super) struct Source {
    pub uid: Str,
    pub created: Option<Timestamp>,
    /// Never empty. It follows the first.
    pub claims: Vec<Claim>,
    pub inputs: Str,
    /// The revision from which its copies are made.
    pub placed_at: Revision,
    /// The names of its clusters, in order.
    pub clusters: Vec<Str>,
    /// Those of them that its policy's author may not know of, in order.
    pub closed: Vec<Str>,
    /// `None` while it is being rendered.
    pub intent: Option<Result<Intent, String>>,
    pub shares: Shares,
    /// How many of its divided replicas have yet to become ready where they belong.
    pub shortfall: i64,
    ticket: u64,
    _rendering: DropGuard,
}

impl Source {
    pub fn claim(&self) -> &Claim {
        &self.claims[0]
    }

    pub fn goes_to(&self, cluster: &str) -> bool {
        self.clusters.binary_search_by(|name| name.as_str().cmp(cluster)).is_ok()
    }
}

/// A policy in force.
pub(super) struct Tracked {
    pub policy: Arc<Policy>,
    pub selected: BTreeSet<Key>,
    pub review: Review,
}

impl Tracked {
    /// Whether its status may say something about an object that it does not select.
    fn is_concerned_with(&self, key: &Key) -> bool {
        self.policy.key.namespace == key.namespace
            && (!self.review.remarks.is_empty() || self.policy.rules.iter().any(|rule| rule.name == key.name))
    }
}

/// What is worth another look.
#[derive(Default)]
pub(super) struct Changes {
    is_everything: bool,
    has_other_kinds: bool,
    policies: HashSet<Key>,
    objects: HashSet<Key>,
    /// The sources whose copies have been ordered removed.
    removed: HashSet<Key>,
    /// The entries of the ledger that were written or deleted.
    entries: Vec<Arc<Entry>>,
}

impl Changes {
    pub fn everything() -> Self {
        Self { is_everything: true, ..Self::default() }
    }
}

/// Whether an event changes what `aspect` reads from a record, or whether there is one.
fn alters<'a, T: PartialEq>(event: &'a Event, aspect: impl Fn(&'a Record) -> T) -> bool {
    event.previous.as_ref().map(&aspect) != event.current.as_ref().map(&aspect)
}

impl Engine {
    pub(super) fn sort(&mut self, events: &[Arc<Event>]) -> Changes {
        let mut changes = Changes::default();
        for event in events {
            let key = event.key();
            let policies = || self.policies.values().map(|tracked| &tracked.policy);
            match key.resource.as_str() {
                PROPAGATIONS | CLUSTER_PROPAGATIONS if Policy::is_changed_by(event) => {
                    _ = changes.policies.insert(key.clone())
                }
                PROPAGATIONS | CLUSTER_PROPAGATIONS => {
                    if let Some(policy) = Policy::of(event.record())
                        && let Some(tracked) = self.policies.get_mut(&policy.uid)
                        && tracked.policy.generation == policy.generation
                    {
                        if tracked.policy.approved != policy.approved {
                            self.policy_reports.extend([policy.uid.clone()]);
                        }
                        tracked.policy = policy;
                    }
                }
                CLUSTERS => changes.is_everything |= alters_membership(event) || alters(event, pause::state),
                NAMESPACES => {
                    let has_policies = || policies().any(|policy| policy.key.namespace == key.name);
                    changes.is_everything |= alters(event, |it| it.is_deleting()) && has_policies();
                }
                DEFINITIONS | CONVERSIONS | TIMELINE => changes.is_everything = true,
                PLACEMENTS => {
                    let source = Placement::source(key);
                    let is_stale = |record| Placement::is_void(record) || !self.world.sources.contains_key(&source);
                    if event.current.as_ref().is_some_and(is_stale) {
                        self.source_reports.extend([source]);
                    }
                }
                REMOVALS => self.note_order(event, &mut changes),
                COPIES => {
                    let entry = Entry::of(event.record());
                    changes.has_other_kinds |= self.note_kind(&entry);
                    changes.entries.push(entry);
                    self.policy_reports.extend(event.previous.iter().map(|old| Entry::of(old).policy_uid.clone()));
                }
                _ if grants_rights(key) => {
                    changes.is_everything |= policies().any(|it| !it.author.is_in(User::MASTERS))
                }
                _ => {}
            }
            if self.world.kinds.iter().any(|kind| kind.stored_as == key.resource) {
                changes.objects.insert(key.clone());
            }
        }
        changes
    }

    fn note_order(&mut self, event: &Event, changes: &mut Changes) {
        let order = Order::of(event.record());
        let of_source = self.world.orders.entry(order.source.clone()).or_default();
        of_source.retain(|other| other.source_uid != order.source_uid);
        if event.current.is_some() {
            of_source.push(order.clone());
        } else {
            self.lanes.values_mut().for_each(|lane| _ = lane.ordered.remove(&order.source_uid));
        }
        if of_source.is_empty() {
            self.world.orders.remove(&order.source);
        }
        changes.has_other_kinds |=
            self.world.orders.is_empty() || !self.world.kinds.iter().any(|it| it.is_at(&order.kind));
        changes.removed.insert(order.source.clone());
    }

    /// Tells whether an entry is the first of its resource and version.
    fn note_kind(&mut self, entry: &Entry) -> bool {
        let is_known =
            |kind: &Arc<Kind>| kind.stored_as == entry.source.resource && kind.api_version == entry.api_version;
        let is_new = !self.recorded_kinds.iter().any(is_known);
        if is_new {
            self.recorded_kinds.push(Arc::new(entry.resource()));
        }
        is_new
    }

    pub(super) fn take_in(&mut self, mut changes: Changes) {
        if changes.is_everything {
            self.recall(&mut changes);
        }
        for key in &changes.policies {
            self.track(key, &mut changes.objects);
        }
        let mut objects: Vec<_> = changes.objects.into_iter().collect();
        objects.sort_unstable_by_key(rank);
        objects.retain(|key| self.consider(key));

        let has_policy_news = changes.is_everything || !changes.policies.is_empty();
        if has_policy_news {
            // What was cleared for removal is reviewed again first.
            self.policy_reports.extend(self.world.cleared.drain());
            self.world.census.retain(|uid| self.policies.contains_key(uid));
        }
        let has_kind_news = has_policy_news || changes.has_other_kinds;
        if has_kind_news {
            self.world.kinds = self.kinds();
        }
        for lane in self.lanes.values_mut() {
            if has_kind_news {
                lane.follow_kinds(&self.world);
            }
            if changes.is_everything {
                lane.reconsider(&self.world);
                continue;
            }
            objects.iter().chain(&changes.removed).for_each(|key| lane.step(&self.world, key));
            if has_policy_news {
                lane.step_leaving(&self.world);
            }
        }
        for entry in changes.entries {
            self.policy_reports.extend([entry.policy_uid.clone()]);
            if let Some(lane) = self.lanes.get_mut(&entry.cluster) {
                lane.step(&self.world, &entry.source);
            }
        }
        objects.into_iter().chain(changes.removed).for_each(|key| self.touch(key));
        if changes.is_everything {
            self.report_everything();
        }
    }

    /// Reads the hub's records afresh.
    fn recall(&mut self, changes: &mut Changes) {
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
        self.discard(obsolete);
    }

    /// Whether the entry of a member that has left says more than the copy's marks will if that member joins again.
    fn is_worth_keeping(&self, entry: &Entry) -> bool {
        let has_source = self.world.hub.snapshot.get(&entry.source).is_some_and(|it| it.uid() == entry.source_uid);
        has_source && (entry.runs_once || entry.origin != Origin::Created)
    }

    /// Whatever fails here is found again by the next recall.
    fn discard(&self, entries: Vec<Arc<Entry>>) {
        let api = self.world.hub.api.clone();
        self.world.hub.api.spawn(async move {
            for batch in entries.chunks(super::report::ENTRIES_AT_ONCE) {
                let mut txn = Txn::new();
                batch.iter().for_each(|entry| entry.stage_deletion(&mut txn));
                api.keep_books(txn).await.ok();
            }
        });
    }

    /// Takes note of the policy under a key, and adds the objects that it has selected or may select.
    fn track(&mut self, key: &Key, objects: &mut HashSet<Key>) {
        let policy = self.world.hub.policy(key);
        self.policies.retain(|uid, tracked| {
            if tracked.policy.key == *key {
                objects.extend(tracked.selected.iter().cloned());
            }
            tracked.policy.key != *key || policy.as_ref().is_some_and(|policy| policy.uid == *uid)
        });
        if let Some(policy) = policy {
            objects.extend(self.world.hub.candidates(&policy).map(|record| record.key().clone()));
            self.policy_reports.extend([policy.uid.clone()]);
            let (selected, review) =
                self.policies.remove(&policy.uid).map(|it| (it.selected, it.review)).unwrap_or_default();
            self.policies.insert(policy.uid.clone(), Tracked { policy, selected, review });
        }
    }

    fn kinds(&self) -> Vec<Arc<Kind>> {
        let (hub, mut kinds) = (&self.world.hub, Vec::<Arc<Kind>>::new());
        let policies = self.policies.values().map(|tracked| &tracked.policy);
        let listed = policies.flat_map(|it| it.rules.iter().filter_map(|rule| hub.resolve(it, rule).ok()));
        let ordered = self.world.orders.values().flatten().map(|order| &order.kind);
        for kind in listed.map(|it| Arc::new(Kind::of(&it))).chain(ordered.chain(&self.recorded_kinds).cloned()) {
            if !kinds.iter().any(|known| known.is_at(&kind)) {
                kinds.push(kind);
            }
        }
        kinds
    }

    /// Brings what is known about an object up to date, and tells whether that may matter to a member.
    fn consider(&mut self, key: &Key) -> bool {
        let (hub, ticket) = (self.world.hub.clone(), self.ticket());
        let record = hub.snapshot.get(key).filter(|record| !record.is_deleting());
        let claims = record.as_ref().map(|record| hub.claims(record)).unwrap_or_default();
        let old = self.world.sources.remove(key);
        let uids = |claims: &[Claim]| claims.iter().map(|claim| claim.policy.uid.clone()).collect::<Vec<_>>();
        let (before, after) = (old.as_ref().map(|old| uids(&old.claims)).unwrap_or_default(), uids(&claims));
        for uid in before.iter().chain(&after) {
            match self.policies.get_mut(uid) {
                Some(tracked) if after.contains(uid) => _ = tracked.selected.insert(key.clone()),
                Some(tracked) => _ = tracked.selected.remove(key),
                None => {}
            }
        }
        if before != after {
            self.policy_reports.extend(before.into_iter().chain(after));
        }
        let (Some(record), Some(claim)) = (record, claims.first().cloned()) else {
            // A policy may name it, or have copies of it from before.
            let nearby = self.policies.iter().filter(|(_, tracked)| tracked.is_concerned_with(key));
            self.policy_reports.extend(nearby.map(|(uid, _)| uid.clone()));
            return true;
        };

        let (inputs, audience) = (hub.inputs(&record, &claim), Audience::of(key, &claims));
        let clusters = hub.clusters(&claim.policy);
        let names: Vec<_> = clusters.iter().map(|cluster| cluster.key().name.clone()).collect();
        let closed = names.iter().filter(|name| !hub.shows(&claim.policy.author, name)).cloned().collect();
        let is_same = |old: &Source| {
            old.inputs == inputs && Arc::ptr_eq(&old.claim().resource, &claim.resource) && audience.is_that_of(&record)
        };
        let shares = match old {
            Some(old) if is_same(&old) => {
                self.world.sources.insert(key.clone(), Source { claims, closed, ..old });
                return false;
            }
            Some(old) => old.shares,
            None => Placement::find(&hub.snapshot, key).map(|placement| placement.shares.clone()).unwrap_or_default(),
        };
        let recipe = Recipe { hub: hub.id().into(), clusters, claim, shares: shares.clone() };
        let source = Source {
            uid: record.uid().into(),
            created: Content::of(&record).created,
            claims,
            inputs,
            placed_at: hub.snapshot.revision(),
            clusters: names,
            closed,
            intent: None,
            shares,
            shortfall: 0,
            ticket,
            _rendering: self.render(recipe, record, audience, ticket),
        };
        self.world.sources.insert(key.clone(), source);
        true
    }

    /// Renders a source until that succeeds, or the guard is dropped. One that is to act only on members stops acting on the
    /// hub before it has any copy.
    fn render(&self, recipe: Recipe, record: Record, audience: Audience, ticket: u64) -> DropGuard {
        let (api, mailbox, conversions) =
            (self.world.hub.api.clone(), self.world.mailbox.clone(), self.conversions.clone());
        let stop = CancellationToken::new();
        let rendering = stop.clone().run_until_cancelled_owned(async move {
            for tries in 1.. {
                let turn =
                    if recipe.claim.resource.is_verbatim(&record) { None } else { conversions.acquire().await.ok() };
                let intent = match audience::align(&api, &record, &recipe.claim, audience).await {
                    Ok(()) => recipe.follow(&record).await,
                    Err(error) => Err(format!("whether it acts on the hub cannot be changed: {error}")),
                };
                drop(turn);
                let is_done = intent.is_ok();
                if mailbox.send(Message::Rendered { key: record.key().clone(), ticket, intent }).await.is_err()
                    || is_done
                {
                    return;
                }
                tokio::time::sleep(backoff(tries)).await;
            }
        });
        self.world.hub.api.spawn(async move { _ = rendering.await });
        stop.drop_guard()
    }

    pub(super) fn accept(&mut self, key: &Key, ticket: u64, intent: Result<Intent, String>) {
        let Some(source) = self.world.sources.get_mut(key).filter(|source| source.ticket == ticket) else { return };
        if let Ok(intent) = &intent {
            source.shares = intent.shares.clone();
        }
        source.intent = Some(intent);
        self.measure_shortfall(key);
        self.lanes.values_mut().for_each(|lane| lane.step(&self.world, key));
        self.touch(key.clone());
    }

    /// Brings a source's shortfall up to date, and tells whether it has changed.
    pub(super) fn measure_shortfall(&mut self, key: &Key) -> bool {
        let Some(source) = self.world.sources.get_mut(key) else { return false };
        let lack = |(cluster, share): (&Str, &i64)| match self.lanes.get(cluster) {
            Some(lane) if lane.verdict(key).phase == Phase::Ready => 0,
            lane => (share - lane.map_or(0, |lane| lane.ready_replicas(key))).max(0),
        };
        let shortfall = source.shares.iter().map(lack).fold(0, i64::saturating_add);
        std::mem::replace(&mut source.shortfall, shortfall) != shortfall
    }
}

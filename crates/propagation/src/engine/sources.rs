//! From the hub's changes to what each source is to be.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use roadstead_api::copies::PLACEMENTS;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::{Str, User};
use roadstead_store::{Event, Key, Record, Scope};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::slot::rank;
use super::{Engine, Message, pause};
use crate::hub::{Claim, grants_rights, is_member};
use crate::kind::{DEFINITIONS, Kind, NAMESPACES};
use crate::ledger::{Placement, REMOVALS, Removal, Shares};
use crate::policy::Policy;
use crate::render::{Intent, Recipe};

const CONVERSIONS: &str = "conversions.roadstead.dev";

/// An object that a policy selects.
pub(super) struct Source {
    pub uid: Str,
    /// Never empty. It follows the first.
    pub claims: Vec<Claim>,
    pub inputs: Str,
    /// The names of its clusters, in order.
    pub clusters: Vec<Str>,
    /// `None` while it is being rendered.
    pub intent: Option<Result<Intent, String>>,
    pub shares: Shares,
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
                        changes.has_other_kinds |= tracked.policy.former.len() != policy.former.len();
                        tracked.policy = policy;
                    }
                }
                CLUSTERS => {
                    changes.is_everything |=
                        alters(event, |it| (it.uid(), is_member(it), it.labels().collect::<Vec<_>>()))
                }
                NAMESPACES => {
                    let has_policies = || policies().any(|policy| policy.key.namespace == key.name);
                    changes.is_everything |= alters(event, |it| it.is_deleting()) && has_policies();
                }
                DEFINITIONS | CONVERSIONS => changes.is_everything = true,
                PLACEMENTS if event.current.is_some() && !self.world.sources.contains_key(&Placement::source(key)) => {
                    self.source_reports.extend([Placement::source(key)]);
                }
                REMOVALS => self.note_removal(event, &mut changes),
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

    fn note_removal(&mut self, event: &Event, changes: &mut Changes) {
        let removal = Removal::of(event.record());
        let of_source = self.world.removals.entry(removal.source.clone()).or_default();
        of_source.retain(|other| other.source_uid != removal.source_uid);
        of_source.extend(event.current.is_some().then(|| removal.clone()));
        if of_source.is_empty() {
            self.world.removals.remove(&removal.source);
        }
        changes.has_other_kinds |=
            self.world.removals.is_empty() || !self.world.kinds.iter().any(|it| it.is_at(&removal.kind));
        changes.removed.insert(removal.source.clone());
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
        if has_policy_news || changes.has_other_kinds {
            self.world.kinds = self.kinds();
        }
        for lane in self.lanes.values_mut() {
            lane.follow_kinds(&self.world);
            if changes.is_everything {
                lane.reconsider(&self.world);
                continue;
            }
            objects.iter().chain(&changes.removed).for_each(|key| lane.step(&self.world, key));
            if has_policy_news {
                lane.step_strays(&self.world);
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
        self.world.removals.clear();
        for removal in all(REMOVALS).map(|record| Removal::of(&record)) {
            self.world.removals.entry(removal.source.clone()).or_default().push(removal);
        }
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
            let selected = self.policies.remove(&policy.uid).map(|tracked| tracked.selected).unwrap_or_default();
            self.policies.insert(policy.uid.clone(), Tracked { policy, selected });
        }
    }

    fn kinds(&self) -> Vec<Arc<Kind>> {
        let (hub, mut kinds) = (&self.world.hub, Vec::<Arc<Kind>>::new());
        let policies = self.policies.values().map(|tracked| &tracked.policy);
        let listed = policies.clone().flat_map(|it| it.rules.iter().filter_map(|rule| hub.resolve(it, rule).ok()));
        let former = policies.flat_map(|policy| policy.former.iter().filter_map(|rule| hub.resource_of(rule).ok()));
        let removed = self.world.removals.values().flatten().map(|removal| removal.kind.clone());
        for kind in listed.chain(former).map(|resource| Arc::new(Kind::of(&resource))).chain(removed) {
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
        let (Some(record), Some(claim)) = (record, claims.first().cloned()) else { return true };

        let inputs = hub.inputs(&record, &claim);
        let shares = match old {
            Some(old) if old.inputs == inputs && Arc::ptr_eq(&old.claim().resource, &claim.resource) => {
                self.world.sources.insert(key.clone(), Source { claims, ..old });
                return false;
            }
            Some(old) => old.shares,
            None => Placement::find(&hub.snapshot, key).map(|placement| placement.shares.clone()).unwrap_or_default(),
        };
        let recipe =
            Recipe { hub: hub.id().into(), clusters: hub.clusters(&claim.policy), claim, shares: shares.clone() };
        let (uid, clusters) = (record.uid().into(), recipe.clusters.iter().map(|it| it.key().name.clone()).collect());
        let _rendering = self.render(recipe, record, ticket);
        self.world
            .sources
            .insert(key.clone(), Source { uid, claims, inputs, clusters, intent: None, shares, ticket, _rendering });
        true
    }

    /// Renders a source until that succeeds, or the guard is dropped.
    fn render(&self, recipe: Recipe, record: Record, ticket: u64) -> DropGuard {
        let (stop, mailbox, conversions) =
            (CancellationToken::new(), self.world.mailbox.clone(), self.conversions.clone());
        let rendering = stop.clone().run_until_cancelled_owned(async move {
            for tries in 1.. {
                let turn =
                    if recipe.claim.resource.is_verbatim(&record) { None } else { conversions.acquire().await.ok() };
                let intent = recipe.follow(&record).await;
                drop(turn);
                let is_done = intent.is_ok();
                if mailbox.send(Message::Rendered { key: record.key().clone(), ticket, intent }).await.is_err()
                    || is_done
                {
                    return;
                }
                tokio::time::sleep(pause(tries)).await;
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
        self.lanes.values_mut().for_each(|lane| lane.step(&self.world, key));
        self.touch(key.clone());
    }
}

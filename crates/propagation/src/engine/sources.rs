//! The engine's view of the policies and of the sources that they select, and the rendering of those.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::{Key, Record, Revision};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::review::RemovalReview;
use super::rollout::Conductor;
use super::{Engine, EngineMessage, audience, backoff};
use crate::copy_status::Phase;
use crate::hub::{Audience, HubView, PolicyClaim, SourceDigest};
use crate::ledger::{Placement, Shares};
use crate::policy::ParsedPolicy;
use crate::render::{Desired, RenderInputs, RenderedSource};

/// An object that a policy selects.
pub(super) struct Source {
    pub uid: Str,
    pub created: Option<Timestamp>,
    /// The state from which its copies are made.
    pub record: Record,
    /// The policies that select it, of which it follows the first. There is at least one.
    pub claims: Vec<PolicyClaim>,
    /// The [fingerprint](crate::hub::HubView::inputs) of all that its copies are made from.
    pub inputs: Str,
    /// The revision from which its copies are made.
    pub placed_at: Revision,
    /// The names of its clusters, in order.
    pub clusters: Vec<Str>,
    /// The names of its clusters that its policy's author may not know of, in order.
    pub closed: Vec<Str>,
    /// The position of the [keeper](PolicyClaim::keepers) on each cluster where that is not its first claim.
    shared: HashMap<Str, usize>,
    /// Its desired copies, or why there are none. `None` while it is being rendered.
    pub rendered: Option<Result<RenderedSource, String>>,
    pub shares: Shares,
    /// How many of its divided replicas have yet to become ready where they belong.
    pub shortfall: i64,
    /// Tells this state of it from any other.
    pub ticket: u64,
    _rendering: DropGuard,
}

impl Source {
    /// A source of which no copy may be made.
    pub fn refused(record: Record, claim: PolicyClaim, why: String) -> Self {
        Self {
            uid: record.uid().into(),
            created: None,
            record,
            claims: vec![claim],
            inputs: Str::default(),
            placed_at: Revision::default(),
            clusters: Vec::new(),
            closed: Vec::new(),
            shared: HashMap::new(),
            rendered: Some(Err(why)),
            shares: Shares::new(),
            shortfall: 0,
            ticket: 0,
            _rendering: CancellationToken::new().drop_guard(),
        }
    }

    pub fn claim(&self) -> &PolicyClaim {
        &self.claims[0]
    }

    /// The claim by which its copy on a cluster is kept.
    pub fn claim_on(&self, cluster: &str) -> &PolicyClaim {
        self.claim().keeper(self.shared.get(cluster).copied().unwrap_or(0))
    }

    /// How many of its copies a policy keeps.
    pub fn copies_kept_by(&self, policy_uid: &str) -> usize {
        self.clusters.iter().filter(|cluster| self.claim_on(cluster).policy.uid == policy_uid).count()
    }

    /// Its desired copy on a cluster, if that has been made.
    pub fn copy_for(&self, cluster: &str) -> Option<&Desired> {
        self.rendered.as_ref()?.as_ref().ok()?.copies.get(cluster)?.as_deref().ok()
    }

    pub fn goes_to(&self, cluster: &str) -> bool {
        self.clusters.binary_search_by(|name| name.as_str().cmp(cluster)).is_ok()
    }
}

/// A policy in force.
pub(super) struct Tracked {
    pub policy: Arc<ParsedPolicy>,
    pub selected: BTreeSet<Key>,
    pub review: RemovalReview,
    pub conductor: Conductor,
}

impl Tracked {
    /// Whether its status may say something about an object that it does not select.
    fn is_concerned_with(&self, key: &Key) -> bool {
        self.policy.key.namespace == key.namespace
            && (!self.review.remarks.is_empty()
                || self.policy.implies_kinds()
                || self.policy.rules.iter().any(|rule| rule.name == key.name))
    }
}

impl Engine {
    /// Takes note of the policy under a key, and adds the objects that it has selected or may select.
    pub(super) fn track(&mut self, key: &Key, objects: &mut HashSet<Key>) {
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
            let (selected, review, conductor) =
                self.policies.remove(&policy.uid).map(|it| (it.selected, it.review, it.conductor)).unwrap_or_default();
            self.policies.insert(policy.uid.clone(), Tracked { policy, selected, review, conductor });
        }
    }

    /// Brings what is known about an object up to date, and tells whether that may matter to a member.
    pub(super) fn consider(&mut self, key: &Key) -> bool {
        let hub = self.world.hub.clone();
        let record = hub.snapshot.get(key).filter(|record| !record.is_deleting());
        let claims = record.as_ref().map(|record| hub.claims(record)).unwrap_or_default();
        let old = self.world.sources.remove(key);
        let uids = |claims: &[PolicyClaim]| claims.iter().map(|claim| claim.policy.uid.clone()).collect::<Vec<_>>();
        let before = old.as_ref().map(|old| uids(&old.claims)).unwrap_or_default();
        let after = uids(&claims);
        for uid in before.iter().chain(&after) {
            match self.policies.get_mut(uid) {
                Some(tracked) if after.contains(uid) => {
                    tracked.selected.insert(key.clone());
                }
                Some(tracked) => {
                    tracked.selected.remove(key);
                }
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

        if self.awaits_placement(&claims) {
            self.world.sources.extend(old.map(|old| (key.clone(), old)));
            return false;
        }
        let inputs = hub.inputs(&record, &claim);
        let audience = Audience::of(key, &claims);
        let is_same = |old: &Source| {
            old.inputs == inputs && Arc::ptr_eq(&old.claim().resource, &claim.resource) && audience.is_that_of(&record)
        };
        let shares = match old {
            Some(old) if is_same(&old) => {
                let closed = closed_among(&hub, &claim, &hub.destinations(&claim));
                self.world.sources.insert(key.clone(), Source { claims, closed, ..old });
                return false;
            }
            Some(old) => old.shares,
            None => Placement::find(&hub.snapshot, key).map(|placement| placement.shares.clone()).unwrap_or_default(),
        };
        let source = self.make_source(record, claims, inputs, shares, audience);
        self.world.sources.insert(key.clone(), source);
        true
    }

    /// Makes a source that follows the first of its claims, and starts to render it.
    pub(super) fn make_source(
        &mut self,
        record: Record,
        claims: Vec<PolicyClaim>,
        inputs: Str,
        shares: Shares,
        audience: Audience,
    ) -> Source {
        let ticket = self.ticket();
        let hub = &self.world.hub;
        let clusters = hub.destinations(&claims[0]);
        let names = clusters.iter().map(|cluster| cluster.key().name.clone()).collect();
        let closed = closed_among(hub, &claims[0], &clusters);
        let render_inputs = RenderInputs::new(hub, claims[0].clone(), clusters, shares.clone());
        Source {
            uid: record.uid().into(),
            created: SourceDigest::of(&record).created,
            record: record.clone(),
            claims,
            inputs,
            placed_at: hub.snapshot.revision(),
            clusters: names,
            closed,
            shared: render_inputs.shared(),
            rendered: None,
            shares,
            shortfall: 0,
            ticket,
            _rendering: self.render(render_inputs, record, audience, ticket),
        }
    }

    /// Renders a source until that succeeds, or the guard is dropped. One that is to act only on members stops acting
    /// on the hub before it has any copy.
    fn render(&self, render_inputs: RenderInputs, record: Record, audience: Audience, ticket: u64) -> DropGuard {
        let api = self.world.hub.api.clone();
        let mailbox = self.world.mailbox.clone();
        let conversions = self.conversions.clone();
        let stop = CancellationToken::new();
        self.world.spawn_until(&stop, async move {
            for tries in 1.. {
                let needs_conversion = !render_inputs.claim.resource.is_verbatim(&record);
                let permit = if needs_conversion { conversions.acquire().await.ok() } else { None };
                let rendered = match audience::align(&api, &record, &render_inputs.claim, audience).await {
                    Ok(()) => render_inputs.render_record(&record).await,
                    Err(error) => Err(format!("whether it acts on the hub cannot be changed: {error}")),
                };
                drop(permit);

                let is_done = rendered.is_ok();
                let sent = mailbox.send(EngineMessage::Rendered { key: record.key().clone(), ticket, rendered }).await;
                if is_done || sent.is_err() {
                    return;
                }
                tokio::time::sleep(backoff(tries)).await;
            }
        });
        stop.drop_guard()
    }

    pub(super) fn accept(&mut self, key: &Key, ticket: u64, rendered: Result<RenderedSource, String>) {
        let mut rendered = Some(rendered);
        let mut take_in = |source: &mut Source| {
            let Some(rendered) = rendered.take_if(|_| source.ticket == ticket) else { return };
            if let Ok(rendered) = &rendered {
                source.shares = rendered.shares.clone();
            }
            source.rendered = Some(rendered);
        };
        self.world.sources.get_mut(key).into_iter().for_each(&mut take_in);
        self.world.kept.for_each_version(key, take_in);
        if rendered.is_some() {
            return;
        }
        self.measure_shortfall(key);
        self.workers.step(&self.world, key);
        self.touch(key.clone());
    }

    /// Brings a source's shortfall up to date in each of its states, and tells whether any has changed.
    pub(super) fn measure_shortfall(&mut self, key: &Key) -> bool {
        let lack = |(cluster, share): (&Str, &i64)| match self.workers.get(cluster) {
            Some(worker) if worker.copy_status(key).phase == Phase::Ready => 0,
            worker => (share - worker.map_or(0, |worker| worker.ready_replicas(key))).max(0),
        };
        let mut is_changed = false;
        let mut measure = |source: &mut Source| {
            let shortfall = source.shares.iter().map(lack).fold(0, i64::saturating_add);
            is_changed |= std::mem::replace(&mut source.shortfall, shortfall) != shortfall;
        };
        self.world.sources.get_mut(key).into_iter().for_each(&mut measure);
        self.world.kept.for_each_version(key, measure);
        is_changed
    }
}

/// The names of those of a source's clusters that their keeper's author may not know of.
fn closed_among(hub: &HubView, claim: &PolicyClaim, clusters: &[Record]) -> Vec<Str> {
    let is_closed =
        |cluster: &&Record| !hub.shows(&claim.keeper(hub.keeper_on(claim, cluster)).policy.author, &cluster.key().name);
    clusters.iter().filter(is_closed).map(|cluster| cluster.key().name.clone()).collect()
}

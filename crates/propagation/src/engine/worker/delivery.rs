//! Decides the next action that brings a copy in step with its source.

use std::sync::Arc;

use roadstead_api::DeletionPropagation;
use roadstead_model::{Str, Value};
use roadstead_store::{Key, Txn};

use super::MemberWorker;
use super::next_action::NextAction;
use super::task::{CopyTask, Delivery, Work};
use crate::autoscaler::Scaled;
use crate::copy::ObservedCopy;
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::EngineWorld;
use crate::engine::informer::CacheState;
use crate::engine::sources::Source;
use crate::engine::work_item::CopyGoal;
use crate::hub::OtherRun;
use crate::kind::{CRDS, NAMESPACES, RemoteKind};
use crate::ledger::{Arrival, Entry, Order, Origin};
use crate::remote::ApplyContent;
use crate::render::Desired;
use crate::timeline::Signature;

impl MemberWorker {
    pub(super) fn delivery(
        &self,
        world: &EngineWorld,
        key: &Key,
        source: &Source,
        stored: Option<Arc<Entry>>,
    ) -> NextAction {
        let name = self.member.name();
        let policy = &source.claim_on(name).policy;
        let rendered = match &source.rendered {
            Some(Ok(rendered)) => rendered,
            Some(Err(why)) => return NextAction::Wait(CopyStatus::new(Phase::Failed, why)),
            None => return NextAction::Wait(CopyStatus::pending("it is being written")),
        };
        // The watch uses the hub's credential. Without this check it would tell the author about a cluster that they
        // may not reach.
        let asked = rendered.kind.api_resource.attributes("get", &key.namespace, &key.name);
        if let Err(refusal) = world.fleet.authorize(&self.member, &policy.author, &asked) {
            return NextAction::Wait(CopyStatus::new(Phase::Failed, refusal));
        }
        let informer = self.informer(&rendered.kind);
        let copy = informer
            .and_then(|informer| informer.items.get(key))
            .filter(|copy| !is_forged(copy, stored.as_deref()))
            .cloned();
        let with_copy = |copy_status| CopyStatus { copy: copy.clone(), ..copy_status };
        let Some(informer) = informer.filter(|informer| !matches!(informer.state, CacheState::Listing)) else {
            return NextAction::Wait(with_copy(CopyStatus::unknown()));
        };
        let desired = rendered.copies.get(name).and_then(|desired| desired.as_ref().ok());
        let is_on_hub = world.hub.snapshot.get(key).is_some_and(|it| it.uid() == source.uid);
        let fresh = Entry {
            arrival: if is_on_hub { Arrival::Made } else { Arrival::Revived },
            selector: source.claim_on(name).selector.clone(),
            since: source.placed_at,
            runs_once: desired.is_some_and(|desired| desired.runs_once),
            revision: stored.as_ref().and_then(|stored| stored.revision),
            ..Entry::new(key, &source.uid, &rendered.kind, &self.member, &policy.uid)
        };
        if let Some(copy) = &copy {
            let other_run = world.hub.other_run(key, &source.uid, copy);
            if other_run == Some(OtherRun::Earlier) {
                return order_away(world, source, &informer.kind, copy, stored.as_deref(), &fresh);
            }
            let mut entry = entry_for(copy, source, stored.as_deref(), &fresh);
            if other_run.is_some() {
                // It stands in for the run that it has followed, and goes when Helm deletes that.
                entry.origin = Origin::Adopted;
            }
            if stored.as_deref() != Some(&entry) {
                return NextAction::record(&entry);
            }
            if other_run.is_some() {
                return NextAction::Wait(CopyStatus::current(copy.clone()));
            }
        }
        let desired = match rendered.copies.get(name) {
            Some(Ok(desired)) => desired,
            Some(Err(why)) => return NextAction::Wait(with_copy(CopyStatus::failed("CopyNotMade", why))),
            None => return NextAction::Nothing,
        };

        if let Some(ahead) = copy.as_ref().filter(|copy| copy.marks.digest != desired.digest)
            && world.is_ahead(&policy.uid, name, ahead)
        {
            let why = "a later state of the hub wrote its copy, which stays until the rollout reaches it";
            return NextAction::Wait(with_copy(CopyStatus::pending(why)));
        }
        if desired.runs_once && !is_on_hub && copy.is_none() {
            // Work that has been deleted, as a finished Job is, is not started for an old revision's sake.
            return NextAction::Wait(CopyStatus::new(Phase::Ready, ""));
        }

        let mut may_create = true;
        if let Some(ran) = stored.as_ref().filter(|it| it.runs_once && it.is_copy() && it.source_uid == source.uid)
            && copy.is_none()
        {
            let deleted = self
                .work_items
                .get(key)
                .and_then(|work_item| work_item.deleted.as_ref())
                .filter(|it| it.uid == ran.uid);
            match deleted {
                _ if ran.ending.is_set() => {
                    return NextAction::Wait(CopyStatus::current(Arc::new(ObservedCopy::remembered(
                        &informer.kind,
                        ran,
                    ))));
                }
                Some(last) if last.has_ended => {
                    return NextAction::record(&Entry { ending: last.ending(), ..Entry::clone(ran) });
                }
                Some(_) => {}
                None => may_create = false,
            }
        }
        if copy.as_ref().is_none_or(|copy| copy.marks.digest != desired.digest)
            && let Some((first, why)) = self.prerequisite(world, key, source, desired)
        {
            return NextAction::Prerequisite(first, with_copy(CopyStatus::pending(why)));
        }
        match &informer.state {
            CacheState::Broken(copy_status) => return NextAction::Wait(with_copy(copy_status.clone())),
            CacheState::Missing => return NextAction::Wait(self.lack_of(world, &informer.kind)),
            CacheState::Listing | CacheState::Listed => {}
        }
        if copy.as_ref().is_some_and(|copy| copy.is_deleting) {
            return NextAction::Wait(with_copy(CopyStatus::pending("its former copy is being deleted")));
        }
        let autoscalers = self.autoscalers.as_ref().filter(|_| desired.replicas.is_some());
        let has_autoscaler = match autoscalers.map(|informer| &informer.state) {
            Some(CacheState::Listing) => return NextAction::Wait(with_copy(CopyStatus::unknown())),
            Some(CacheState::Listed) => self.scaled.contains(&Scaled::of(&rendered.kind, key)),
            Some(_) => copy.as_ref().is_some_and(|copy| copy.is_scaled_by_member),
            None => false,
        };

        let replicas = desired.replicas.map(|wanted| replicas_for_now(wanted, source.shortfall, copy.as_deref()));
        let digest = desired.digest.clone();
        let content = ApplyContent { desired: desired.clone(), replicas, has_autoscaler };
        NextAction::Work(Box::new(Work {
            goal: CopyGoal::Write { digest, replicas, has_autoscaler, policy_generation: policy.generation },
            kind: informer.kind.clone(),
            copy,
            task: CopyTask::Deliver(Box::new(Delivery { content, policy: policy.clone(), stored, fresh, may_create })),
        }))
    }

    fn lack_of(&self, world: &EngineWorld, kind: &RemoteKind) -> CopyStatus {
        let why = format!("the cluster does not serve {} in {}", kind.api_resource.plural, kind.api_version);
        // A CRD that has just been established takes a moment to be served.
        let crd = world.sources.get(&Key::new(CRDS, "", &kind.stored_as));
        let is_coming = crd.is_some_and(|it| it.goes_to(self.member.name()));
        CopyStatus::new(if is_coming { Phase::Pending } else { Phase::Failed }, why)
    }

    /// The source that has to be here before this one is written, and why.
    fn prerequisite(
        &self,
        world: &EngineWorld,
        key: &Key,
        source: &Source,
        desired: &Desired,
    ) -> Option<(Key, String)> {
        // A namespace or a CRD that is refused or in conflict is not waited for: the member's own will do.
        for (resource, name, what) in [(NAMESPACES, &key.namespace, "namespace"), (CRDS, &key.resource, "definition")] {
            let first = Key::new(resource, "", name);
            if world.source_for(&first, self.member.name()).is_some_and(|source| source.goes_to(self.member.name()))
                && matches!(self.copy_status(&first).phase, Phase::Unknown | Phase::Pending | Phase::Applied)
            {
                return Some((first, format!("it waits for its {what}")));
            }
        }
        desired.needs.iter().find_map(|first| {
            let why = self.obstacle(world, first, source)?;
            Some((first.clone(), format!("it waits for {}/{}, which {why}", first.resource, first.name)))
        })
    }

    /// Why an object that a workload's pods use is not yet what the hub has, if it is meant to be.
    fn obstacle(&self, world: &EngineWorld, needed: &Key, workload: &Source) -> Option<&'static str> {
        let hub = &world.hub;
        let policy = &workload.claim().policy;
        if world.does_without(&policy.uid, needed, self.member.name()) {
            return None;
        }
        let Some(source) = world.source_for(needed, self.member.name()) else {
            let kind = &hub.catalog.stored_as(&needed.resource)?.form.kind;
            let is_named =
                policy.rules.iter().any(|rule| rule.name == needed.name && rule.covers("", kind, &needed.name));
            return (is_named && hub.snapshot.get(needed).is_none())
                .then_some("its policy names and the hub does not have");
        };
        let is_of_same_policy = source.claims.iter().any(|claim| claim.policy.uid == policy.uid);
        if !source.goes_to(self.member.name()) {
            return is_of_same_policy.then_some("follows another policy");
        }
        let copy_status = self.copy_status(needed);
        match copy_status.phase {
            _ if copy_status.is_current || !(is_of_same_policy || source.claim().is_in_charge()) => None,
            Phase::Conflict => Some("is in conflict"),
            Phase::Failed => Some("has failed"),
            _ => Some("has yet to be written"),
        }
    }
}

/// Orders the removal of a hook's earlier run. Its source is gone, and a hub that has gone back in time has no order for it.
fn order_away(
    world: &EngineWorld,
    hook: &Source,
    kind: &Arc<RemoteKind>,
    copy: &ObservedCopy,
    stored: Option<&Entry>,
    fresh: &Entry,
) -> NextAction {
    let source_uid = copy.marks.source_uid.clone();
    let entry = Entry {
        source_uid: source_uid.clone(),
        uid: copy.uid.clone(),
        origin: Origin::Adopted,
        arrival: Arrival::Inherited,
        ..fresh.clone()
    };
    let present = Order::find(&world.hub.snapshot, &fresh.source, &source_uid);
    let is_ordered = present.as_ref().is_some_and(|order| order.covers(&fresh.cluster_uid));
    if is_ordered && stored == Some(&entry) {
        return NextAction::Wait(CopyStatus::pending("its former copy has yet to be removed"));
    }

    let mut txn = Txn::new();
    entry.stage(&mut txn);
    if !is_ordered {
        // One order serves all the clusters, whose workers would otherwise take turns at writing it.
        let claim = hook.claim_on(&fresh.cluster);
        let destinations = world.hub.destinations(hook.claim());
        let mut clusters: Vec<_> = destinations.iter().map(|cluster| Str::from(cluster.uid())).collect();
        clusters.extend(present.iter().flat_map(|order| &order.clusters).chain([&fresh.cluster_uid]).cloned());
        clusters.sort_unstable();
        clusters.dedup();
        let order = Order {
            source: fresh.source.clone(),
            source_uid,
            kind: kind.clone(),
            policy_uid: claim.policy.uid.clone(),
            author: claim.policy.author.clone(),
            clusters,
            propagation: DeletionPropagation::Background,
            is_due: true,
        };
        order.stage(&mut txn);
    }
    NextAction::Record(txn)
}

/// Whether these marks are on an object that the ledger knows as the member's own. A valid signature shows that the hub
/// has adopted it since, and did not get to record that.
fn is_forged(copy: &ObservedCopy, entry: Option<&Entry>) -> bool {
    let is_signed = matches!(copy.signature, Signature::Valid(_)) && copy.is_applied;
    !is_signed && entry.is_some_and(|entry| entry.origin == Origin::Own && entry.uid == copy.uid)
}

/// What the ledger is to say about a marked object that a source and its policy select.
fn entry_for(copy: &ObservedCopy, source: &Source, stored: Option<&Entry>, fresh: &Entry) -> Entry {
    let mut entry = Entry { uid: copy.uid.clone(), arrival: Arrival::Inherited, ..fresh.clone() };
    match stored.filter(|stored| stored.uid == copy.uid) {
        Some(stored) if stored.is_copy() => {
            entry.origin = stored.origin;
            entry.runs_once |= stored.runs_once;
            entry.ending = stored.ending.clone();
            if (&stored.policy_uid, &stored.cluster_uid) == (&fresh.policy_uid, &fresh.cluster_uid) {
                entry.state = stored.state;
                entry.since = stored.since;
                entry.arrival = match (stored.arrival, fresh.arrival) {
                    (same, _) if stored.source_uid == fresh.source_uid => same,
                    (Arrival::Inherited, Arrival::Made) => Arrival::Inherited,
                    (_, of_other_source) => of_other_source,
                };
            }
        }
        Some(_) => entry.origin = Origin::Adopted,
        None => {
            let adopts = source.claim_on(&fresh.cluster).policy.adopts;
            entry.origin = Origin::of_marked(copy, &source.uid, source.created, adopts);
            // An adopted object that was restored on its member is no more the hub's than it was.
            if let Some(former) = stored.filter(|it| it.is_copy() && entry.origin == Origin::Created) {
                entry.origin = former.origin;
            }
        }
    }
    if entry.runs_once && copy.has_ended && entry.ending == Value::Null {
        entry.ending = copy.ending();
    }
    entry
}

/// The replicas to write now. A copy whose share has shrunk keeps as many of its ready replicas as the other clusters
/// still lack.
fn replicas_for_now(share: i64, shortfall: i64, copy: Option<&ObservedCopy>) -> i64 {
    let serving = copy.map_or(0, |copy| copy.ready_replicas.min(copy.replicas.unwrap_or(0)));
    serving.min(share.saturating_add(shortfall)).max(share)
}

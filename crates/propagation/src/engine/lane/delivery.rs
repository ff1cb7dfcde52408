//! What a lane needs to bring a copy in step with its source.

use std::sync::Arc;

use roadstead_model::Value;
use roadstead_store::Key;

use super::Lane;
use super::need::Need;
use super::task::{Delivery, Task, Work};
use crate::autoscaler::Scaled;
use crate::copy::Copy;
use crate::engine::World;
use crate::engine::feed::State;
use crate::engine::slot::Aim;
use crate::engine::sources::Source;
use crate::kind::{DEFINITIONS, Kind, NAMESPACES};
use crate::ledger::{Entry, Origin};
use crate::remote::Content;
use crate::render::Desired;
use crate::timeline::Signature;
use crate::verdict::{Phase, Verdict};

impl Lane {
    pub(super) fn delivery(&self, world: &World, key: &Key, source: &Source, stored: Option<Arc<Entry>>) -> Need {
        let (policy, name) = (&source.claim().policy, self.member.name());
        let intent = match &source.intent {
            Some(Ok(intent)) => intent,
            Some(Err(why)) => return Need::Patience(Verdict::new(Phase::Failed, why)),
            None => return Need::Patience(Verdict::pending("it is being written")),
        };
        // The watch is the hub's own, so this is what keeps it from telling the author of a cluster that is closed to them.
        let asked = intent.kind.route.attributes("get", &key.namespace, &key.name);
        if let Err(refusal) = world.fleet.authorize(&self.member, &policy.author, &asked) {
            return Need::Patience(Verdict::new(Phase::Failed, refusal));
        }
        let feed = self.feed(&intent.kind);
        let copy =
            feed.and_then(|feed| feed.items.get(key)).filter(|copy| !is_forged(copy, stored.as_deref())).cloned();
        let with_copy = |verdict| Verdict { copy: copy.clone(), ..verdict };
        let Some(feed) = feed.filter(|feed| !matches!(feed.state, State::Listing)) else {
            return Need::Patience(with_copy(Verdict::unknown()));
        };
        let desired = intent.copies.get(name).and_then(|desired| desired.as_ref().ok());
        let fresh = Entry {
            selector: source.claim().selector.clone(),
            since: source.placed_at,
            runs_once: desired.is_some_and(|desired| desired.runs_once),
            revision: stored.as_ref().and_then(|stored| stored.revision),
            ..Entry::new(key, &source.uid, &intent.kind, &self.member, &policy.uid)
        };
        if let Some(entry) = copy.as_ref().map(|copy| entry_for(copy, source, stored.as_deref(), &fresh))
            && stored.as_deref() != Some(&entry)
        {
            return Need::record(&entry);
        }
        let desired = match intent.copies.get(name) {
            Some(Ok(desired)) => desired,
            Some(Err(why)) => return Need::Patience(with_copy(Verdict::failed("CopyNotMade", why))),
            None => return Need::Nothing,
        };

        let mut may_create = true;
        if let Some(ran) = stored.as_ref().filter(|it| it.runs_once && it.is_copy() && it.source_uid == source.uid)
            && copy.is_none()
        {
            let deleted = self.slots.get(key).and_then(|slot| slot.deleted.as_ref()).filter(|it| it.uid == ran.uid);
            match deleted {
                _ if ran.ending.is_set() => {
                    return Need::Patience(Verdict::current(Arc::new(Copy::remembered(&feed.kind, ran))));
                }
                Some(last) if last.has_ended => {
                    return Need::record(&Entry { ending: last.ending(), ..Entry::clone(ran) });
                }
                Some(_) => {}
                None => may_create = false,
            }
        }
        if copy.as_ref().is_none_or(|copy| copy.marks.digest != desired.digest)
            && let Some((first, why)) = self.prerequisite(world, key, source, desired)
        {
            return Need::Prerequisite(first, with_copy(Verdict::pending(why)));
        }
        match &feed.state {
            State::Broken(verdict) => return Need::Patience(with_copy(verdict.clone())),
            State::Missing => return Need::Patience(self.lack_of(world, &feed.kind)),
            State::Listing | State::Listed => {}
        }
        if copy.as_ref().is_some_and(|copy| copy.is_deleting) {
            return Need::Patience(with_copy(Verdict::pending("its former copy is being deleted")));
        }
        let autoscalers = self.autoscalers.as_ref().filter(|_| desired.replicas.is_some());
        let has_autoscaler = match autoscalers.map(|feed| &feed.state) {
            Some(State::Listing) => return Need::Patience(with_copy(Verdict::unknown())),
            Some(State::Listed) => self.scaled.contains(&Scaled::of(&intent.kind, key)),
            Some(_) => copy.as_ref().is_some_and(|copy| copy.is_scaled_by_member),
            None => false,
        };

        let replicas = desired.replicas.map(|wanted| replicas_for_now(wanted, source.shortfall, copy.as_deref()));
        let (digest, content) =
            (desired.digest.clone(), Content { desired: desired.clone(), replicas, has_autoscaler });
        Need::Work(Box::new(Work {
            aim: Aim::Write { digest, replicas, has_autoscaler, policy_generation: policy.generation },
            kind: feed.kind.clone(),
            copy,
            task: Task::Deliver(Box::new(Delivery { content, policy: policy.clone(), stored, fresh, may_create })),
        }))
    }

    fn lack_of(&self, world: &World, kind: &Kind) -> Verdict {
        let why = format!("the cluster does not serve {} in {}", kind.route.plural, kind.api_version);
        // A definition that has just been established takes a moment to be served.
        let definition = world.sources.get(&Key::new(DEFINITIONS, "", &kind.stored_as));
        let is_coming = definition.is_some_and(|it| it.goes_to(self.member.name()));
        Verdict::new(if is_coming { Phase::Pending } else { Phase::Failed }, why)
    }

    /// The source that has to be here before this one is written, and why.
    fn prerequisite(&self, world: &World, key: &Key, source: &Source, desired: &Desired) -> Option<(Key, String)> {
        // A namespace or a CRD that is refused or in conflict is not waited for: the member's own will do.
        for (resource, name, what) in
            [(NAMESPACES, &key.namespace, "namespace"), (DEFINITIONS, &key.resource, "definition")]
        {
            let first = Key::new(resource, "", name);
            if world.sources.get(&first).is_some_and(|source| source.goes_to(self.member.name()))
                && matches!(self.verdict(&first).phase, Phase::Unknown | Phase::Pending | Phase::Applied)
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
    fn obstacle(&self, world: &World, needed: &Key, workload: &Source) -> Option<&'static str> {
        let (hub, policy) = (&world.hub, &workload.claim().policy);
        let Some(source) = world.sources.get(needed) else {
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
        let verdict = self.verdict(needed);
        match verdict.phase {
            _ if verdict.is_current || !(is_of_same_policy || source.claim().is_in_charge()) => None,
            Phase::Conflict => Some("is in conflict"),
            Phase::Failed => Some("has failed"),
            _ => Some("has yet to be written"),
        }
    }
}

/// Whether these marks are on an object that the ledger knows as the member's own. A valid signature shows that the hub
/// has adopted it since, and did not get to record that.
fn is_forged(copy: &Copy, entry: Option<&Entry>) -> bool {
    let is_signed = matches!(copy.signature, Signature::Valid(_)) && copy.is_applied;
    !is_signed && entry.is_some_and(|entry| entry.origin == Origin::Own && entry.uid == copy.uid)
}

/// What the ledger is to say about a marked object that a source and its policy select.
fn entry_for(copy: &Copy, source: &Source, stored: Option<&Entry>, fresh: &Entry) -> Entry {
    let mut entry = Entry { uid: copy.uid.clone(), ..fresh.clone() };
    match stored.filter(|stored| stored.uid == copy.uid) {
        Some(stored) if stored.is_copy() => {
            entry.origin = stored.origin;
            entry.runs_once |= stored.runs_once;
            entry.ending = stored.ending.clone();
            if (&stored.policy_uid, &stored.cluster_uid) == (&fresh.policy_uid, &fresh.cluster_uid) {
                (entry.state, entry.since) = (stored.state, stored.since);
            }
        }
        Some(_) => entry.origin = Origin::Adopted,
        None => {
            entry.origin = Origin::of_marked(copy, &source.uid, source.created, source.claim().policy.adopts);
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

/// A copy whose share has shrunk keeps as many of its ready replicas as the other clusters still lack.
fn replicas_for_now(share: i64, shortfall: i64, copy: Option<&Copy>) -> i64 {
    let serving = copy.map_or(0, |copy| copy.ready_replicas.min(copy.replicas.unwrap_or(0)));
    serving.min(share.saturating_add(shortfall)).max(share)
}

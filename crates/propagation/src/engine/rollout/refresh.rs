//! Brings the revisions that the workers follow in line with a policy's stored state.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::{Key, Record};

use super::kept::{Governed, Kept};
use crate::engine::Engine;
use crate::engine::sources::Source;
use crate::engine::work_item::rank;
use crate::hub::{Audience, PolicyClaim};
use crate::ledger::{Entry, Placement};
use crate::policy::ParsedPolicy;
use crate::rollout::{PolicyRevision, Progress, RolloutState};

impl Engine {
    /// Follows an edit of these policies. If `is_everything`, the caller has the workers look at all their copies.
    pub(in crate::engine) fn follow_policies(&mut self, keys: &HashSet<Key>, is_everything: bool) {
        let gone = self.world.kept.policies().filter(|uid| !self.policies.contains_key(*uid));
        let edited = self.policies.iter().filter(|(_, tracked)| keys.contains(&tracked.policy.key));
        let uids: Vec<_> = gone.chain(edited.map(|(uid, _)| uid)).cloned().collect();
        for uid in uids {
            let former = self.rebuild(&uid);
            if !is_everything {
                self.tell_workers(&uid, former, true);
            }
        }
        self.sweep_rollouts();
    }

    /// Follows a policy's stored state and its clusters, if either has changed.
    pub(in crate::engine) fn follow_state(&mut self, policy: &ParsedPolicy) {
        let hub = &self.world.hub;
        let (is_current, has_same_clusters) = match (self.world.kept.of(&policy.uid), hub.governing(policy)) {
            (Some(old), Some(state)) => (old.state.stored_at == state.stored_at, old.clusters == hub.clusters(policy)),
            (old, state) => (old.is_none() && state.is_none(), true),
        };
        if !is_current || !has_same_clusters {
            let former = self.rebuild(&policy.uid);
            self.tell_workers(&policy.uid, former, !has_same_clusters);
        }
    }

    /// Makes a policy's revisions anew, and returns what the workers have followed so far.
    fn rebuild(&mut self, uid: &Str) -> Option<Former> {
        let mut old = self.world.kept.remove(uid);
        let former = old.as_ref().map(|old| Former {
            id: old.state.id.clone(),
            is_over: old.state.progress == Progress::Over,
            numbers: old.numbers.clone(),
            keys: old.keys().cloned().collect(),
        });
        let policy = self.policies.get(uid).map(|tracked| tracked.policy.clone());
        let Some((state, policy)) = policy.and_then(|it| Some((self.world.hub.governing(&it)?, it))) else {
            return former;
        };

        let mut clusters = self.world.hub.clusters(&policy);
        // No member is to see a choice of clusters that is not stored yet.
        if !self.world.hub.placed(&policy).is_recorded {
            clusters.retain(|cluster| old.as_ref().is_some_and(|old| old.numbers.contains_key(&cluster.key().name)));
        }
        let numbers = self.numbers(&policy, &state, &clusters);
        let mut revisions = BTreeMap::new();
        for number in numbers.values().flatten().chain([&state.target]).copied().collect::<BTreeSet<_>>() {
            let reusable = old.as_mut().and_then(|old| old.revisions.remove(&number));
            revisions.extend(self.keep(&policy, number, reusable).map(|kept| (number, kept)));
        }
        let is_drafting = old.is_none_or(|old| old.is_drafting);
        self.world.kept.insert(uid, Governed { state, clusters, numbers, revisions, is_drafting });
        former
    }

    fn numbers(&self, policy: &ParsedPolicy, state: &RolloutState, clusters: &[Record]) -> HashMap<Str, Option<i64>> {
        let base = state.base.and_then(|number| PolicyRevision::find(&self.world.hub.snapshot, policy, number));
        let number_on = |cluster: &Record| {
            let may_have_it = state.moved.contains_key(cluster.uid())
                || base.as_ref().is_some_and(|base| base.may_start_on(policy, cluster));
            (cluster.key().name.clone(), state.revision_of(cluster.uid()).filter(|_| may_have_it))
        };
        clusters.iter().map(number_on).collect()
    }

    /// Makes the sources of one revision. Those of `reusable` that are made from the same are not rendered again.
    fn keep(&mut self, today: &ParsedPolicy, number: i64, reusable: Option<Kept>) -> Option<Kept> {
        let hub = self.world.hub.clone();
        let revision = PolicyRevision::find(&hub.snapshot, today, number)?;
        let policy = revision.policy(today);
        let mut reusable = reusable.map(|kept| kept.sources).unwrap_or_default();
        let mut sources = BTreeMap::new();
        for (key, part) in &revision.parts {
            let old = reusable.remove(key);
            let record =
                old.as_ref().map(|old| old.record.clone()).or_else(|| revision.source(&hub.snapshot, today, key));
            // A copy whose kind has left the hub stays as it is, since `holds_back` goes by the revision's list.
            let resource = hub.catalog.of_kind(&part.api_version, &part.kind).filter(|it| it.served);
            let Some((record, resource)) = record.zip(resource) else { continue };
            let claim = PolicyClaim::of_revision(&policy, resource, &part.selector);
            let source = match [&policy.author, &today.author].into_iter().find(|user| !hub.may_read(user, key)) {
                Some(user) => {
                    Source::refused(record, claim, format!("{:?} may not read its source on the hub", user.name))
                }
                None => self.kept_source(record, claim, old),
            };
            sources.insert(key.clone(), source);
        }
        Some(Kept { revision, sources })
    }

    fn kept_source(&mut self, record: Record, claim: PolicyClaim, old: Option<Source>) -> Source {
        let hub = &self.world.hub;
        let inputs = hub.inputs(&record, &claim);
        let shares = match old {
            // A copy is signed with this revision, by which a hub that has gone back to before a step notices that.
            Some(mut old) if old.inputs == inputs && Arc::ptr_eq(&old.claim().resource, &claim.resource) => {
                old.placed_at = hub.snapshot.revision();
                return old;
            }
            Some(old) => old.shares,
            None => Placement::find(&hub.snapshot, record.key()).map(|it| it.shares.clone()).unwrap_or_default(),
        };
        self.make_source(record, vec![claim], inputs, shares, Audience::Unsaid)
    }

    /// Has the workers look at the copies that a [rebuild](Self::rebuild) may concern.
    fn tell_workers(&mut self, uid: &Str, former: Option<Former>, concerns_all: bool) {
        let governed = self.world.kept.of(uid);
        if former.is_none() && governed.is_none() {
            return;
        }
        // The end of a rollout lets the claims go that it has dropped, on clusters that it has reached long before.
        let is_over = governed.is_some_and(|it| it.state.progress == Progress::Over);
        let concerns_all = concerns_all || former.as_ref().is_some_and(|former| former.is_over != is_over);
        let unmoved: HashSet<Str> = match former.as_ref().zip(governed) {
            Some((former, governed)) if !concerns_all && former.id == governed.state.id => {
                let same = governed.numbers.iter().filter(|(name, number)| former.numbers.get(*name) == Some(number));
                same.map(|(name, _)| name.clone()).collect()
            }
            _ => HashSet::new(),
        };
        let mut sources = governed.into_iter().flat_map(|it| it.revisions.values().flat_map(|it| it.sources.values()));
        if sources.any(|source| !self.is_watched(&source.claim().resource)) {
            self.follow_kinds();
        }
        // What was cleared for removal waits for its replacements on the clusters that have moved.
        self.world.cleared.remove(uid);
        let keys = former.map(|former| former.keys).unwrap_or_default();
        self.step_copies(uid, &keys, |cluster| !unmoved.contains(cluster));
    }

    /// Has some workers look at a policy's copies, and at those under further keys.
    pub(super) fn step_copies(&mut self, uid: &Str, further: &[Key], is_concerned: impl Fn(&str) -> bool) {
        let hub = &self.world.hub;
        let tracked = self.policies.get(uid);
        let kept = self.world.kept.of(uid).into_iter().flat_map(Governed::keys);
        let mut keys: Vec<_> = kept.chain(further).chain(tracked.into_iter().flat_map(|it| &it.selected)).collect();
        keys.sort_unstable_by_key(|key| (rank(key), *key));
        keys.dedup();

        for cluster in tracked.map(|tracked| hub.clusters(&tracked.policy)).unwrap_or_default() {
            let name = &cluster.key().name;
            let Some(worker) = self.workers.get_mut(name).filter(|_| is_concerned(name)) else { continue };
            // What goes is looked at last, so that it finds its replacements under way.
            let own = self.world.kept.sources_on(uid, name);
            let is_kept = |key: &&&Key| own.is_some_and(|own| own.contains_key(**key));
            let in_order = keys.iter().filter(is_kept).chain(keys.iter().filter(|key| !is_kept(key)));
            in_order.for_each(|key| worker.step(&self.world, key));
        }
        for entry in Entry::of_policy(&hub.snapshot, uid).filter(|entry| is_concerned(&entry.cluster)) {
            if let Some(worker) = self.workers.get_mut(&entry.cluster) {
                worker.step(&self.world, &entry.source);
            }
        }
        self.source_reports.extend(keys.into_iter().cloned());
    }
}

/// What the workers have followed of a policy.
struct Former {
    id: Str,
    is_over: bool,
    numbers: HashMap<Str, Option<i64>>,
    keys: Vec<Key>,
}

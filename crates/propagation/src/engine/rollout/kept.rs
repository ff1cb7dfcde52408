//! The revisions that clusters are kept at, ready to be written. The workers ask here which state of a source is theirs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::{Key, Record};

use crate::copy::ObservedCopy;
use crate::engine::EngineWorld;
use crate::engine::sources::Source;
use crate::hub::{AS_HOOK, PolicyClaim};
use crate::ledger::Entry;
use crate::rollout::{PolicyRevision, Progress, RolloutState, is_in_revisions};
use crate::timeline::Signature;

#[derive(Default)]
pub(in crate::engine) struct KeptRevisions {
    by_policy: HashMap<Str, Governed>,
    /// The uids of the policies that have a source in one of these revisions.
    by_source: HashMap<Key, Vec<Str>>,
}

/// A policy whose copies are made from its revisions.
pub(super) struct Governed {
    pub state: Arc<RolloutState>,
    /// The Clusters that it is placed on, by name.
    pub clusters: Vec<Record>,
    /// The revision that each of those is kept at. The copies of one that has none are left as they are.
    pub numbers: HashMap<Str, Option<i64>>,
    /// Those revisions, and the target.
    pub revisions: BTreeMap<i64, Kept>,
    /// Whether the sources differ from the newest revision.
    pub is_drafting: bool,
}

pub(super) struct Kept {
    pub revision: Arc<PolicyRevision>,
    pub sources: BTreeMap<Key, Source>,
}

/// Which state of a source a cluster is to have.
pub(in crate::engine) enum Version<'a> {
    /// The hub's, if a policy selects it for the cluster.
    Live,
    Kept(&'a Source),
    /// A policy selects it for the cluster, whose revision lacks it.
    NotYet,
}

impl Governed {
    pub fn number_on(&self, cluster: &str) -> Option<i64> {
        *self.numbers.get(cluster)?
    }

    pub fn kept_on(&self, cluster: &str) -> Option<&Kept> {
        self.revisions.get(&self.number_on(cluster)?)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.revisions.values().flat_map(|kept| kept.sources.keys())
    }
}

impl KeptRevisions {
    pub(super) fn of(&self, policy_uid: &str) -> Option<&Governed> {
        self.by_policy.get(policy_uid)
    }

    pub(super) fn of_mut(&mut self, policy_uid: &str) -> Option<&mut Governed> {
        self.by_policy.get_mut(policy_uid)
    }

    pub(super) fn insert(&mut self, policy_uid: &Str, governed: Governed) {
        for key in governed.keys() {
            let uids = self.by_source.entry(key.clone()).or_default();
            if !uids.contains(policy_uid) {
                uids.push(policy_uid.clone());
                uids.sort_unstable();
            }
        }
        self.by_policy.insert(policy_uid.clone(), governed);
    }

    pub(super) fn remove(&mut self, policy_uid: &str) -> Option<Governed> {
        let governed = self.by_policy.remove(policy_uid)?;
        for key in governed.keys() {
            if let Some(uids) = self.by_source.get_mut(key) {
                uids.retain(|uid| uid != policy_uid);
                if uids.is_empty() {
                    self.by_source.remove(key);
                }
            }
        }
        Some(governed)
    }

    pub(super) fn policies(&self) -> impl Iterator<Item = &Str> {
        self.by_policy.keys()
    }

    /// The keys of all the sources in these revisions.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.by_source.keys()
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let revisions = self.by_policy.values().flat_map(|governed| governed.revisions.values());
        revisions.flat_map(|kept| kept.sources.values())
    }

    /// The uids of the policies that have a source in one of these revisions.
    pub fn policies_with(&self, key: &Key) -> &[Str] {
        self.by_source.get(key).map_or(&[], Vec::as_slice)
    }

    /// Visits each state of a source.
    pub fn for_each_version(&mut self, key: &Key, mut visit: impl FnMut(&mut Source)) {
        for uid in self.by_source.get(key).into_iter().flatten() {
            let revisions = self.by_policy.get_mut(uid).into_iter().flat_map(|it| it.revisions.values_mut());
            revisions.filter_map(|kept| kept.sources.get_mut(key)).for_each(&mut visit);
        }
    }

    /// Whether a source is to reach its clusters only as part of a revision. A claim can be ahead of the events that
    /// have been taken in, and then knows of stages first.
    pub fn governs(&self, claim: &PolicyClaim) -> bool {
        is_in_revisions(claim) && (claim.policy.stages.is_some() || self.by_policy.contains_key(&claim.policy.uid))
    }

    /// Whether a policy's sources have yet to come through its stages, as while it is halted or rolled back.
    pub fn is_incomplete(&self, policy_uid: &str) -> bool {
        self.of(policy_uid).is_some_and(|it| it.state.progress != Progress::Over || it.state.is_rolled_back)
    }

    /// The sources of the revision that a policy keeps a cluster at.
    pub fn sources_on(&self, policy_uid: &str, cluster: &str) -> Option<&BTreeMap<Key, Source>> {
        Some(&self.of(policy_uid)?.kept_on(cluster)?.sources)
    }
}

impl EngineWorld {
    pub(in crate::engine) fn version_for(&self, key: &Key, cluster: &str) -> Version<'_> {
        let live = self.sources.get(key).filter(|source| source.goes_to(cluster)).map(|it| it.claim_on(cluster));
        if live.is_some_and(|claim| !self.kept.governs(claim)) {
            return Version::Live;
        }
        let mut policies = live.map(|claim| &claim.policy.uid).into_iter().chain(self.kept.policies_with(key));
        match policies.find_map(|uid| self.kept.sources_on(uid, cluster)?.get(key)) {
            Some(source) => Version::Kept(source),
            None if live.is_some() => Version::NotYet,
            None => Version::Live,
        }
    }

    /// False only if a cluster is to have no state of a source.
    pub(in crate::engine) fn may_go_to(&self, key: &Key, cluster: &str) -> bool {
        self.sources.get(key).is_some_and(|source| source.goes_to(cluster))
            || self.kept.policies_with(key).iter().any(|uid| self.kept.sources_on(uid, cluster).is_some())
    }

    /// The state of a source that a cluster is to have, or else the hub's.
    pub(in crate::engine) fn source_for(&self, key: &Key, cluster: &str) -> Option<&Source> {
        match self.version_for(key, cluster) {
            Version::Kept(source) => Some(source),
            Version::Live | Version::NotYet => self.sources.get(key),
        }
    }

    /// Whether a cluster is kept at a revision that is whole without a source which its policy now selects.
    pub(in crate::engine) fn does_without(&self, policy_uid: &str, key: &Key, cluster: &str) -> bool {
        let is_own = || self.sources.get(key).is_some_and(|source| source.claim().has_keeper(policy_uid));
        self.kept.sources_on(policy_uid, cluster).is_some()
            && matches!(self.version_for(key, cluster), Version::NotYet)
            && is_own()
    }

    /// Whether a copy's removal has to wait until a rollout reaches its cluster. A cluster that has left the policy gives
    /// up its copies as ever, unless their source was deleted: no slip of a selector is to hasten that.
    pub(in crate::engine) fn holds_back(&self, entry: &Entry, is_source_deleted: bool) -> bool {
        if entry.selector == AS_HOOK {
            return false;
        }
        let policy = || self.hub.policy_by_uid(&entry.source.namespace, &entry.policy_uid);
        let Some(governed) = self.kept.of(&entry.policy_uid) else {
            return is_source_deleted && policy().is_some_and(|policy| policy.stages.is_some());
        };
        match governed.numbers.get(&entry.cluster) {
            Some(_) => {
                governed.kept_on(&entry.cluster).is_none_or(|it| it.revision.has(&entry.source, &entry.source_uid))
            }
            None => is_source_deleted && self.hub.is_in_kept_revision(entry),
        }
    }

    /// Whether a copy comes from a future that the hub has lost, on a cluster that a rollout has yet to reach. The
    /// cluster's revision would be a step back, on the way to sources that may well have been applied again.
    pub(in crate::engine) fn is_ahead(&self, policy_uid: &str, cluster: &str, copy: &ObservedCopy) -> bool {
        let is_behind = |it: &Governed| it.is_drafting || it.number_on(cluster) != Some(it.state.target);
        self.kept.of(policy_uid).is_some_and(is_behind)
            && matches!(&copy.signature, Signature::Valid(stamp) if !stamp.is_in_past_of(&self.hub.snapshot))
    }
}

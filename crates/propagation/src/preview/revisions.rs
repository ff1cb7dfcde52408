//! Which state of a source each cluster would get: the hub's, or that in the revision which the cluster is kept at.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use roadstead_model::Str;
use roadstead_store::Key;

use super::scope::Rendering;
use crate::hub::{AS_HOOK, HubView, PolicyClaim};
use crate::ledger::Entry;
use crate::policy::ParsedPolicy;
use crate::rollout::{PolicyRevision, Progress, RolloutState, is_in_revisions};

/// One state of the hub, with the revisions of the namespaces that it has been asked about.
pub(super) struct Revisions {
    hub: HubView,
    namespaces: HashMap<Str, Arc<KeptPolicies>>,
}

/// The policies of one namespace that keep their clusters at stored revisions, and are about to store no other.
#[derive(Default)]
pub(super) struct KeptPolicies {
    by_uid: BTreeMap<Str, Arc<Kept>>,
    by_source: HashMap<Key, Vec<Arc<Kept>>>,
}

/// One of those.
pub(super) struct Kept {
    pub policy: Arc<ParsedPolicy>,
    pub state: Arc<RolloutState>,
    /// Why its sources, which differ from its newest revision, cannot become another.
    obstacle: Option<String>,
    /// The revision of each cluster that it is placed on. The copies of one that has none are left as they are.
    numbers: HashMap<Str, Option<i64>>,
    /// Those revisions, and the target.
    revisions: BTreeMap<i64, Arc<PolicyRevision>>,
}

/// The state of a source that one cluster is to have.
pub(super) struct Version {
    pub rendering: Arc<Rendering>,
    pub is_of_revision: bool,
    /// Whether a rollout has yet to reach the cluster.
    pub is_behind: bool,
}

impl Revisions {
    pub fn of(hub: &HubView) -> Self {
        Self { hub: hub.clone(), namespaces: HashMap::new() }
    }

    pub fn in_namespace(&mut self, namespace: &Str) -> Arc<KeptPolicies> {
        let read = || Arc::new(KeptPolicies::read(&self.hub, namespace));
        self.namespaces.entry(namespace.clone()).or_insert_with(read).clone()
    }
}

impl KeptPolicies {
    fn read(hub: &HubView, namespace: &str) -> Self {
        let mut policies = Self::default();
        for kept in hub.policies(namespace).filter_map(|policy| Kept::read(hub, policy)).map(Arc::new) {
            for key in kept.keys() {
                policies.by_source.entry(key.clone()).or_default().push(kept.clone());
            }
            policies.by_uid.insert(kept.policy.uid.clone(), kept);
        }
        policies
    }

    pub fn get(&self, policy_uid: &str) -> Option<&Arc<Kept>> {
        self.by_uid.get(policy_uid)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Kept>> {
        self.by_uid.values()
    }

    /// Those that have a source in one of their revisions.
    pub fn with(&self, key: &Key) -> &[Arc<Kept>] {
        self.by_source.get(key).map_or(&[], Vec::as_slice)
    }

    /// What each cluster is to have under a key, by its name. `live` is made from the hub's own source.
    pub async fn versions(&self, hub: &HubView, key: &Key, live: Option<&Arc<Rendering>>) -> BTreeMap<Str, Version> {
        let mut versions = BTreeMap::new();
        // The policy that selects the source for a cluster comes before another whose old revision has it too.
        let mut keepers = HashMap::new();
        if let Some(live) = live {
            for cluster in live.inputs.clusters.iter().map(|cluster| cluster.key().name.clone()) {
                let claim = live.inputs.claim_on(&cluster);
                if is_in_revisions(claim) && self.get(&claim.policy.uid).is_some() {
                    keepers.insert(cluster, claim.policy.uid.clone());
                } else {
                    let rendering = live.clone();
                    versions.insert(cluster, Version { rendering, is_of_revision: false, is_behind: false });
                }
            }
        }
        for kept in self.with(key) {
            for &number in kept.revisions.keys() {
                let Some(rendering) = kept.render(hub, key, number).await.map(Arc::new) else { continue };
                let is_behind = number != kept.state.target || kept.obstacle.is_some();
                for (cluster, _) in kept.numbers.iter().filter(|(_, it)| **it == Some(number)) {
                    if !versions.contains_key(cluster) || keepers.get(cluster) == Some(&kept.policy.uid) {
                        let rendering = rendering.clone();
                        versions.insert(cluster.clone(), Version { rendering, is_of_revision: true, is_behind });
                    }
                }
            }
        }
        versions
    }

    /// Whether a copy's removal has to wait until a rollout reaches its cluster.
    pub fn hold_back(&self, hub: &HubView, entry: &Entry, is_source_deleted: bool) -> bool {
        let Some(kept) = self.get(&entry.policy_uid).filter(|_| entry.selector != AS_HOOK) else { return false };
        match kept.numbers.get(&entry.cluster) {
            Some(number) => kept.revision(*number).is_none_or(|it| it.has(&entry.source, &entry.source_uid)),
            None => is_source_deleted && hub.is_in_kept_revision(entry),
        }
    }
}

impl Kept {
    fn read(hub: &HubView, policy: Arc<ParsedPolicy>) -> Option<Self> {
        // A policy that is only gaining its stages has the hub's sources on its clusters.
        let state = hub.governing(&policy).filter(|state| state.is_staged || state.is_rolled_back)?;
        let obstacle = match state.lacks(&hub.capture(&policy)) {
            true => Some(obstacle(hub, &policy)?),
            false => None,
        };

        let find = |number| PolicyRevision::find(&hub.snapshot, &policy, number);
        let base = state.base.and_then(find);
        let mut numbers = HashMap::new();
        for cluster in hub.clusters(&policy) {
            let may_have_it = state.moved.contains_key(cluster.uid())
                || base.as_ref().is_some_and(|base| base.may_start_on(&policy, &cluster));
            numbers.insert(cluster.key().name.clone(), state.revision_of(cluster.uid()).filter(|_| may_have_it));
        }
        let needed: BTreeSet<i64> = numbers.values().flatten().copied().chain([state.target]).collect();
        let revisions = needed.into_iter().filter_map(|number| Some((number, find(number)?))).collect();
        Some(Self { policy, state, obstacle, numbers, revisions })
    }

    /// The keys of the sources in its revisions.
    pub fn keys(&self) -> BTreeSet<&Key> {
        self.revisions.values().flat_map(|revision| revision.parts.keys()).collect()
    }

    fn revision(&self, number: Option<i64>) -> Option<&Arc<PolicyRevision>> {
        self.revisions.get(&number?)
    }

    /// What a revision makes of a source. `None` if it lacks that, or if no cluster is kept at it.
    async fn render(&self, hub: &HubView, key: &Key, number: i64) -> Option<Rendering> {
        let revision = self.revisions.get(&number).filter(|_| self.numbers.values().any(|it| *it == Some(number)))?;
        let part = revision.parts.get(key)?;
        let source = revision.source(&hub.snapshot, &self.policy, key)?;
        let resource = hub.catalog.of_kind(&part.api_version, &part.kind).filter(|it| it.served)?;
        let policy = revision.policy(&self.policy);
        let claim = PolicyClaim::of_revision(&policy, resource, &part.selector);

        let mut rendering = Rendering::new(hub, source, claim, hub.clusters(&self.policy)).await;
        if let Some(user) = [&policy.author, &self.policy.author].into_iter().find(|user| !hub.may_read(user, key)) {
            rendering.rendered = Err(format!("{:?} may not read its source on the hub", user.name));
        }
        Some(rendering)
    }

    /// Why the clusters are not compared with the hub's sources, unless they are all to have those.
    pub fn note(&self) -> Option<String> {
        let target = self.state.target;
        let why = match (&self.obstacle, &self.state.progress) {
            (Some(why), _) => format!("makes no revision of its sources ({why})"),
            (None, Progress::Halted { .. }) => format!("has halted the rollout of revision {target}"),
            (None, Progress::UnderWay) => format!("goes on to revision {target} stage by stage"),
            (None, Progress::Over) if self.state.is_rolled_back => {
                format!("is rolled back to revision {target} until its sources change again")
            }
            (None, Progress::Over) => return None,
        };
        let name = &self.policy.key.name;
        Some(format!("the policy {name:?} {why}; each cluster is compared with the revision that it is kept at"))
    }

    /// What a rollout that is under way has yet to do to a source's copies.
    pub fn outlook(&self, key: &Key) -> Option<String> {
        let number = self.state.target;
        let target = self.revisions.get(&number).filter(|_| self.state.progress == Progress::UnderWay)?;
        let wanted = target.parts.get(key);
        let present = self.numbers.values().map(|it| self.revision(*it).and_then(|it| it.parts.get(key)));
        let verb = match (present.filter(|part| *part != wanted).max_by_key(Option::is_some)?, wanted) {
            (None, _) => "writes",
            (_, None) => "drops",
            (Some(old), Some(new)) if old.uid != new.uid => "replaces",
            _ => "changes",
        };
        Some(format!("{key}: revision {number} {verb} it on the clusters that the rollout has yet to reach"))
    }
}

/// Why a policy's sources cannot become a revision.
fn obstacle(hub: &HubView, policy: &ParsedPolicy) -> Option<String> {
    let refused = policy.rules.iter().find(|rule| hub.resolve(policy, rule).is_err());
    let withheld = || hub.withheld_from_release(policy).or_else(|| hub.withheld_dependency(policy));
    refused.map(|rule| format!("spec.resources[{}] cannot be followed", rule.position)).or_else(withheld)
}

//! What a policy has on its clusters, as far as that decides whether and where it can move.

use std::collections::{BTreeMap, HashMap, HashSet};

use roadstead_model::{Str, Value};
use roadstead_store::{Key, Record, stored};

use crate::hub::HubView;
use crate::kind::{CLAIMS, CRDS};
use crate::ledger::{Entry, EntryState};
use crate::policy::ParsedPolicy;

/// The fields by which a workload or a custom resource asks for storage that outlives its pods.
const CLAIM_FIELDS: [&str; 3] = ["persistentVolumeClaim", "volumeClaimTemplate", "volumeClaimTemplates"];

/// The resources of which unrelated workloads may use the same object.
const SHARED_RESOURCES: [&str; 3] = ["configmaps", "secrets", "serviceaccounts"];

/// How much a policy has on a cluster, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    /// Its assignment names the cluster.
    Chosen,
    /// Its sources have copies there against which nothing has been decided.
    Running,
    /// They have copies there that are to be removed, or that were left, as claims are.
    Former,
    Absent,
}

pub(super) struct Footprint {
    presence: HashMap<Str, Presence>,
    /// The clusters on which the policy itself keeps a copy of a source that is still there.
    kept_on: HashSet<Str>,
    /// The first thing that ties the policy to the data on its clusters, in words.
    pub claim: Option<String>,
    /// Whether it has a source whose replicas can be shared out.
    pub is_scalable: bool,
}

impl Footprint {
    pub fn of(hub: &HubView, policy: &ParsedPolicy) -> Self {
        let selected = hub.candidates(policy).filter(|source| source.owners().next().is_none());
        let mut sources: BTreeMap<Key, Option<Record>> = selected.map(|it| (it.key().clone(), Some(it))).collect();
        // A typo or a lost right hides a source from its policy, and its data is there all the same.
        let mut kept_on = HashSet::new();
        let entries = Entry::of_policy(&hub.snapshot, &policy.uid);
        for entry in entries.filter(|entry| entry.is_copy() && entry.state == EntryState::Current) {
            let source = sources.entry(entry.source.clone()).or_insert_with(|| hub.snapshot.get(&entry.source));
            let is_its_source = |source: &Record| source.uid() == entry.source_uid && source.owners().next().is_none();
            if source.as_ref().is_some_and(is_its_source) && !SHARED_RESOURCES.contains(&entry.source.resource.as_str())
            {
                kept_on.insert(entry.cluster.clone());
            }
        }

        let can_scale = |key: &Key| {
            hub.catalog.stored_as(&key.resource).is_some_and(|resource| resource.form.strategy.scale().is_some())
        };
        let claim = sources.iter().find_map(|(key, source)| claim_of(key, source.as_ref()));
        Self {
            presence: presence(hub, policy, sources.keys()),
            kept_on,
            claim: claim.or_else(|| policy.placing.overrides_claims.then(|| "an override names a claim".into())),
            is_scalable: sources.keys().any(can_scale),
        }
    }

    pub fn is_kept_on(&self, cluster: &str) -> bool {
        self.kept_on.contains(cluster)
    }

    pub fn presence_on(&self, cluster: &str) -> Presence {
        self.presence.get(cluster).copied().unwrap_or(Presence::Absent)
    }
}

/// Where the sources have copies. Those of another policy count too, since this one may be its successor.
fn presence<'a>(
    hub: &HubView,
    policy: &ParsedPolicy,
    sources: impl Iterator<Item = &'a Key>,
) -> HashMap<Str, Presence> {
    let others: HashSet<_> =
        hub.policies(&policy.key.namespace).map(|other| other.uid.clone()).filter(|uid| *uid != policy.uid).collect();
    let is_unrelated = |entry: &Entry| {
        SHARED_RESOURCES.contains(&entry.source.resource.as_str()) && others.contains(&entry.policy_uid)
    };

    let mut presence = HashMap::new();
    for entry in sources.flat_map(|source| Entry::of_source(&hub.snapshot, source)) {
        if entry.is_copy() && !is_unrelated(&entry) && hub.cluster_of(&entry).is_some() {
            let here = if entry.state == EntryState::Current { Presence::Running } else { Presence::Former };
            let most = presence.entry(entry.cluster.clone()).or_insert(here);
            *most = here.min(*most);
        }
    }
    presence
}

/// The [digest](Record::digest) of a source that says whether its spec asks for storage.
struct NamesClaim(bool);

fn claim_of(key: &Key, source: Option<&Record>) -> Option<String> {
    if [CLAIMS, "persistentvolumes"].contains(&key.resource.as_str()) {
        return Some(format!("{}/{} holds data", key.resource, key.name));
    }
    // What cannot be read is taken to have one.
    let read = |source: &Record| NamesClaim(stored::decode_lean(source).map_or(true, |it| has_claim(&it["spec"])));
    let names_claim = key.resource != CRDS && source.is_some_and(|source| source.digest(read).0);
    names_claim.then(|| format!("{}/{} has a claim", key.resource, key.name))
}

/// Looks at every depth, so that the templates in CronJobs and custom resources count. An ephemeral volume goes with
/// its pod anyway.
fn has_claim(value: &Value) -> bool {
    let is_or_has_claim = |(name, field): (&str, &Value)| match name {
        "ephemeral" => false,
        _ if CLAIM_FIELDS.contains(&name) => !field.is_zero(),
        _ => has_claim(field),
    };
    value.entries().iter().any(is_or_has_claim) || value.items().iter().any(has_claim)
}

/// Whether overrides name a claim, in a value, a path or an expression.
pub(super) fn mentions_claim(overrides: &Value) -> bool {
    fn is_in_text(value: &Value) -> bool {
        CLAIM_FIELDS.iter().any(|field| value.str().contains(field))
            || value.entries().values().chain(value.items()).any(is_in_text)
    }
    has_claim(overrides) || is_in_text(overrides)
}

//! One moment of the hub: which objects follow which policy, where they go, and which copies may be removed.
//!
//! A snapshot always holds every source, so no answer here rests on a view that is still filling.

mod claim;
mod content;
mod departures;
mod dependencies;
mod fate;
mod release;
mod roster;
mod sharing;

use std::collections::HashSet;
use std::sync::Arc;

use roadstead_api::{Api, Catalog, Resource, Target};
use roadstead_fleet::proxy_attributes;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS, RBAC};
use roadstead_model::{Str, User};
use roadstead_store::{Event, Key, Record, Scope, Snapshot, stored};

pub(crate) use self::claim::{Audience, PolicyClaim};
pub(crate) use self::content::{SourceDigest, is_written_by_hub};
pub(crate) use self::departures::{Departures, is_drastic};
use self::dependencies::UsersCache;
pub(crate) use self::dependencies::{AS_DEPENDENCY, DEPENDENCIES, named_by};
pub(crate) use self::fate::{Fate, Orphaned};
pub(crate) use self::release::{AS_HOOK, AS_RELEASE, OtherRun, Verdict, recorded_release};
pub(crate) use self::roster::{Matching, RosterCache};
use crate::fingerprint;
use crate::kind::NAMESPACES;
use crate::placing::{Availability, KnownPlacements};
use crate::policy::{ParsedPolicy, ResourceRule};
use crate::render::Variant;

/// The hub at one revision.
#[derive(Clone)]
pub(crate) struct HubView {
    pub api: Api,
    pub snapshot: Snapshot,
    pub catalog: Arc<Catalog>,
    pub placements: Arc<KnownPlacements>,
    users: UsersCache,
}

pub(crate) fn has_policies(snapshot: &Snapshot) -> bool {
    [PROPAGATIONS, CLUSTER_PROPAGATIONS].iter().any(|resource| snapshot.count(&Scope::resource(resource), None) > 0)
}

/// Whether the object under this key is a role or a binding.
pub(crate) fn grants_rights(key: &Key) -> bool {
    key.resource.split_once('.').is_some_and(|(_, group)| group == RBAC)
}

/// Whether a Cluster gets copies at all. One that repeats another would otherwise take a share that runs nowhere.
pub(crate) fn is_member(cluster: &Record) -> bool {
    let is_duplicate = || Some(stored::cached(cluster).ok()?.condition("Ready")?["reason"] == "Duplicate");
    !cluster.is_deleting() && is_duplicate() != Some(true)
}

/// Whether a change of a Cluster can change which policies select it, or may be placed on it.
pub(crate) fn alters_membership(event: &Event) -> bool {
    differ_in_membership(event.previous.as_ref(), event.current.as_ref())
}

fn differ_in_membership(old: Option<&Record>, new: Option<&Record>) -> bool {
    let terms = |cluster: &Record| {
        let Availability { is_cordoned, is_draining, .. } = Availability::of(cluster);
        (is_member(cluster), is_cordoned, is_draining)
    };
    match (old, new) {
        (Some(old), Some(new)) => old.uid() != new.uid() || terms(old) != terms(new) || old.labels().ne(new.labels()),
        _ => true,
    }
}

impl HubView {
    pub fn at(api: &Api, snapshot: Snapshot) -> Self {
        Self {
            api: api.clone(),
            snapshot,
            catalog: api.catalog(),
            placements: Arc::default(),
            users: UsersCache::default(),
        }
    }

    pub fn now(api: &Api) -> Self {
        Self::at(api, api.store().snapshot())
    }

    /// The hub, unless it is plain that no policy selects this object. A server without policies pays next to nothing.
    pub fn near(api: &Api, snapshot: &Snapshot, object: &Record) -> Option<Self> {
        (object.owners().next().is_none() && has_policies(snapshot)).then(|| Self::at(api, snapshot.clone()))
    }

    /// What tells this hub's copies from another's. It is the same on every replica, and in a backup.
    pub fn id(&self) -> &str {
        self.snapshot.find(NAMESPACES, "", "kube-system").map_or("", |namespace| namespace.uid())
    }

    /// The policy under a key, if it is in force. It no longer is once its deletion, or that of its namespace, has
    /// begun: that comes before the deletion of any source in the namespace, whose copies therefore stay.
    pub fn policy(&self, key: &Key) -> Option<Arc<ParsedPolicy>> {
        self.in_force(&self.snapshot.get(key)?)
    }

    fn in_force(&self, record: &Record) -> Option<Arc<ParsedPolicy>> {
        let namespace = &record.key().namespace;
        let is_open =
            namespace.is_empty() || self.snapshot.find(NAMESPACES, "", namespace).is_some_and(|it| !it.is_deleting());
        ParsedPolicy::of(record).filter(|_| is_open && !record.is_deleting())
    }

    /// The policies in force for the objects of a namespace, or for those that have none.
    pub fn policies(&self, namespace: &str) -> impl Iterator<Item = Arc<ParsedPolicy>> {
        let resource = if namespace.is_empty() { CLUSTER_PROPAGATIONS } else { PROPAGATIONS };
        let records = self.snapshot.scan(&Scope::resource(resource).in_namespace(namespace), None);
        records.filter_map(|record| self.in_force(&record))
    }

    /// The policy with a uid, if it is in force for the objects of a namespace.
    pub fn policy_by_uid(&self, namespace: &str, uid: &str) -> Option<Arc<ParsedPolicy>> {
        self.policies(namespace).find(|policy| policy.uid == uid)
    }

    /// Every policy that is in force.
    pub fn all_policies(&self) -> impl Iterator<Item = Arc<ParsedPolicy>> {
        let scans = [PROPAGATIONS, CLUSTER_PROPAGATIONS].map(|it| self.snapshot.scan(&Scope::resource(it), None));
        scans.into_iter().flatten().filter_map(|record| self.in_force(&record))
    }

    /// The resource that a rule names, or why the policy cannot have it.
    pub fn resolve(&self, policy: &ParsedPolicy, rule: &ResourceRule) -> Result<Arc<Resource>, String> {
        let resource = self.resource_of(rule)?;
        let namespace = &policy.key.namespace;
        match (resource.namespaced, namespace.is_empty()) {
            (true, true) => return Err(format!("a {} has a namespace: select it with a Propagation", rule.kind)),
            (false, false) => {
                return Err(format!("a {} has no namespace: select it with a ClusterPropagation", rule.kind));
            }
            _ => {}
        }
        let target = Target::new(resource.clone(), namespace, &rule.name);
        let asked = target.attributes(if rule.name.is_empty() { "list" } else { "get" });
        self.api.authorize(&policy.author, &asked).map_err(|refusal| refusal.message.clone())?;
        Ok(resource)
    }

    fn resource_of(&self, rule: &ResourceRule) -> Result<Arc<Resource>, String> {
        let resource = self.catalog.of_kind(&rule.api_version, &rule.kind).filter(|it| it.served && it.allows("watch"));
        resource.cloned().ok_or_else(|| format!("the hub stores no kind {:?} in {:?}", rule.kind, rule.api_version))
    }

    /// The objects that a policy may select, some perhaps twice.
    pub fn candidates<'a>(&'a self, policy: &'a ParsedPolicy) -> impl Iterator<Item = Record> + 'a {
        self.listed_candidates(policy).flat_map(|record| {
            let dependencies = self.dependencies_to_take(policy, &record);
            std::iter::once(record).chain(dependencies)
        })
    }

    /// The candidates for which a policy has an entry.
    fn listed_candidates<'a>(&'a self, policy: &'a ParsedPolicy) -> impl Iterator<Item = Record> + 'a {
        let of_releases = policy.releases.iter().flat_map(|rule| self.release_candidates(policy, rule));
        policy.rules.iter().flat_map(|rule| self.candidates_of(policy, rule)).chain(of_releases)
    }

    fn candidates_of<'a>(
        &'a self,
        policy: &'a ParsedPolicy,
        rule: &'a ResourceRule,
    ) -> impl Iterator<Item = Record> + 'a {
        let resource = self.resolve(policy, rule).ok().filter(|_| !rule.is_void());
        resource.into_iter().flat_map(|resource| {
            let scope = Scope::resource(&resource.stored_as).in_namespace(&policy.key.namespace);
            let scope = if rule.name.is_empty() { scope } else { scope.named(&rule.name) };
            self.snapshot.scan(&scope, None).filter(|record| rule.accepts_labels(record))
        })
    }

    /// The Clusters that get copies, by name.
    pub fn members(&self) -> impl Iterator<Item = Record> + use<> {
        self.snapshot.scan(&Scope::resource(CLUSTERS), None).filter(is_member)
    }

    /// The member Clusters that a policy is placed on, by name.
    pub fn clusters(&self, policy: &ParsedPolicy) -> Vec<Record> {
        self.placed(policy).clusters.iter().filter_map(|name| self.cluster(name)).cloned().collect()
    }

    /// A fingerprint of all that a source's copies are made from.
    pub fn inputs(&self, source: &Record, claim: &PolicyClaim) -> Str {
        let clusters = self.destinations(claim);
        let of_variants = self.variant_inputs(claim, &clusters);
        let generation = claim.policy.generation.to_string();
        let of_clusters = clusters.iter().flat_map(|it| it.labels().flat_map(<[_; 2]>::from).chain([it.uid()]));
        fingerprint::of(
            [&*SourceDigest::of(source).fingerprint, &*claim.policy.uid, &*generation]
                .into_iter()
                .chain(of_clusters)
                .chain(of_variants.as_deref()),
        )
    }

    /// What the hub's rights and its other policies decide about one cluster's copy.
    pub fn variant(&self, claim: &PolicyClaim, cluster: &Record) -> Variant {
        let keeper = self.keeper_on(claim, cluster);
        let policy = &claim.keeper(keeper).policy;
        Variant { keeper, reads_cluster: policy.has_expressions() && self.allows(&policy.author, "get", cluster.key()) }
    }

    /// A fingerprint of what copies are made from only if they have sharers or expressions.
    fn variant_inputs(&self, claim: &PolicyClaim, clusters: &[Record]) -> Option<Str> {
        if claim.sharers.is_empty() && !claim.policy.has_expressions() {
            return None;
        }
        let of_sharers = claim.sharers.iter().map(|it| format!("{} {}", it.policy.uid, it.policy.generation));
        let of_clusters = clusters.iter().map(|cluster| {
            let Variant { keeper, reads_cluster } = self.variant(claim, cluster);
            let readable = stored::cached(cluster).ok().filter(|_| reads_cluster);
            format!("{keeper} {:?}", readable.map(|it| fingerprint::of_value(it.at("metadata.annotations"))))
        });
        Some(fingerprint::of(of_sharers.chain(of_clusters)))
    }

    /// How many copies a policy calls for.
    pub fn copies_wanted(&self, policy: &ParsedPolicy) -> usize {
        let follows =
            |source: &Record| !source.is_deleting() && self.claim(source).is_some_and(|it| it.has_keeper(&policy.uid));
        let sources: HashSet<_> = self.candidates(policy).filter(follows).map(|it| it.key().clone()).collect();
        sources.len() * self.clusters(policy).len()
    }

    /// The first rule of a policy that names an object which it cannot have, and why not.
    pub fn missing_source(&self, policy: &ParsedPolicy) -> Option<String> {
        let named = policy.rules.iter().filter(|rule| !rule.name.is_empty()).find_map(|rule| {
            let resource = self.resolve(policy, rule).ok()?;
            let why = match self.snapshot.find(&resource.stored_as, &policy.key.namespace, &rule.name) {
                None => "does not exist",
                Some(source) if source.is_deleting() => "is being deleted",
                Some(source) if source.owners().next().is_some() => "has an owner, and so is not propagated",
                Some(source) if SourceDigest::of(source).is_generated => "is the hub's own, and so is not propagated",
                Some(_) => return None,
            };
            Some(format!("spec.resources[{}]: the {} {:?} {why}", rule.position, rule.kind, rule.name))
        });
        named.or_else(|| self.missing_release(policy))
    }

    /// Whether a user may do this to the object under a key, or with an empty name to its collection.
    pub fn allows(&self, user: &User, verb: &str, key: &Key) -> bool {
        self.catalog.stored_as(&key.resource).is_some_and(|resource| {
            let target = Target::new(resource.clone(), &key.namespace, &key.name);
            self.api.allows(user, &target.attributes(verb))
        })
    }

    /// Whether a user may read the object under a key, by its name or in a list.
    pub fn may_read(&self, user: &User, key: &Key) -> bool {
        self.allows(user, "get", key) || self.allows(user, "list", &Key::new(&key.resource, &key.namespace, ""))
    }

    /// Whether a user may know of a cluster: they may reach it, or read its Cluster.
    pub fn shows(&self, user: &User, cluster: &str) -> bool {
        self.api.allows(user, &proxy_attributes("get", cluster))
            || self.allows(user, "get", &Key::new(CLUSTERS, "", cluster))
    }
}

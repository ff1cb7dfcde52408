//! One moment of the hub: which objects follow which policy, where they go, and which copies may be removed.
//!
//! A snapshot always holds every source, so no answer here rests on a view that is still filling.

mod content;

use std::sync::Arc;

use roadstead_api::authz::Attributes;
use roadstead_api::{Api, Catalog, Resource, Target, stored};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS, RBAC};
use roadstead_model::{Str, User};
use roadstead_store::{Key, Record, Scope, Snapshot};

pub(crate) use self::content::{Content, is_written_by_hub};
use crate::fingerprint;
use crate::kind::{Kind, NAMESPACES};
use crate::ledger::Removal;
use crate::marks::Marks;
use crate::policy::{Policy, Rule};

#[derive(Clone)]
pub(crate) struct Hub {
    pub api: Api,
    pub snapshot: Snapshot,
    pub catalog: Arc<Catalog>,
}

/// A policy's selection of an object.
#[derive(Clone)]
pub(crate) struct Claim {
    pub policy: Arc<Policy>,
    /// The object's resource, in the version that the policy names.
    pub resource: Arc<Resource>,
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

impl Hub {
    pub fn at(api: &Api, snapshot: Snapshot) -> Self {
        Self { api: api.clone(), snapshot, catalog: api.catalog() }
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

    /// The policy under a key, if it is in force. It no longer is once its deletion, or that of its namespace, has begun:
    /// that comes before the deletion of any source in the namespace, whose copies therefore stay.
    pub fn policy(&self, key: &Key) -> Option<Arc<Policy>> {
        self.in_force(&self.snapshot.get(key)?)
    }

    fn in_force(&self, record: &Record) -> Option<Arc<Policy>> {
        let namespace = &record.key().namespace;
        let is_open =
            namespace.is_empty() || self.snapshot.find(NAMESPACES, "", namespace).is_some_and(|it| !it.is_deleting());
        Policy::of(record).filter(|_| is_open && !record.is_deleting())
    }

    /// The policies in force for the objects of a namespace, or for those that have none.
    pub fn policies(&self, namespace: &str) -> impl Iterator<Item = Arc<Policy>> {
        let resource = if namespace.is_empty() { CLUSTER_PROPAGATIONS } else { PROPAGATIONS };
        let records = self.snapshot.scan(&Scope::resource(resource).in_namespace(namespace), None);
        records.filter_map(|record| self.in_force(&record))
    }

    /// The resource that a rule names, or why the policy cannot have it.
    pub fn resolve(&self, policy: &Policy, rule: &Rule) -> Result<Arc<Resource>, String> {
        let (resource, namespace) = (self.resource_of(rule)?, &policy.key.namespace);
        match (resource.namespaced, namespace.is_empty()) {
            (true, true) => return Err(format!("a {} has a namespace: select it with a Propagation", rule.kind)),
            (false, false) => {
                return Err(format!("a {} has no namespace: select it with a ClusterPropagation", rule.kind));
            }
            _ => {}
        }
        let target = Target::new(resource.clone(), namespace, &rule.name);
        let asked = Attributes::of(if rule.name.is_empty() { "list" } else { "get" }, &target);
        self.api.authorize(&policy.author, &asked).map_err(|refusal| refusal.message.clone())?;
        Ok(resource)
    }

    pub fn resource_of(&self, rule: &Rule) -> Result<Arc<Resource>, String> {
        let resource = self.catalog.of_kind(&rule.api_version, &rule.kind).filter(|it| it.served && it.allows("watch"));
        resource.cloned().ok_or_else(|| format!("the hub stores no kind {:?} in {:?}", rule.kind, rule.api_version))
    }

    /// The objects that a policy may select, some perhaps twice.
    pub fn candidates<'a>(&'a self, policy: &'a Policy) -> impl Iterator<Item = Record> + 'a {
        let usable = policy.rules.iter().filter(|rule| !rule.is_void());
        usable.filter_map(|rule| Some((rule, self.resolve(policy, rule).ok()?))).flat_map(|(rule, resource)| {
            let scope = Scope::resource(&resource.stored_as).in_namespace(&policy.key.namespace);
            let scope = if rule.name.is_empty() { scope } else { scope.named(&rule.name) };
            self.snapshot.scan(&scope, None).filter(|record| rule.accepts_labels(record))
        })
    }

    /// Every policy that selects an object and whose author may read it. The object follows the first.
    pub fn claims(&self, record: &Record) -> Vec<Claim> {
        let key = record.key();
        let stored = self.catalog.stored_as(&key.resource).filter(|_| record.owners().next().is_none());
        let Some(stored) = stored else { return Vec::new() };
        let fits =
            |rule: &&Rule| rule.covers(&stored.name.group, &stored.form.kind, &key.name) && rule.accepts_labels(record);
        let claim = |policy: Arc<Policy>| {
            let resource = policy.rules.iter().filter(fits).find_map(|rule| self.resolve(&policy, rule).ok())?;
            Some(Claim { policy, resource })
        };
        let mut claims: Vec<_> = self.policies(&key.namespace).filter_map(claim).collect();
        claims.retain(|_| !Content::of(record).is_generated);
        claims.sort_by(|a, b| a.policy.precedence().cmp(&b.policy.precedence()));
        claims
    }

    /// The policy that an object follows.
    pub fn claim(&self, record: &Record) -> Option<Claim> {
        self.claims(record).into_iter().next()
    }

    /// The Clusters that get copies, by name.
    pub fn members(&self) -> impl Iterator<Item = Record> + use<> {
        self.snapshot.scan(&Scope::resource(CLUSTERS), None).filter(is_member)
    }

    /// Those that a policy selects.
    pub fn clusters(&self, policy: &Policy) -> Vec<Record> {
        self.members().filter(|cluster| policy.selects_cluster(cluster)).collect()
    }

    /// A fingerprint of all that a source's copies are made from.
    pub fn inputs(&self, source: &Record, claim: &Claim) -> Str {
        let (clusters, generation) = (self.clusters(&claim.policy), claim.policy.generation.to_string());
        let of_clusters = clusters.iter().flat_map(|it| it.labels().flat_map(<[_; 2]>::from).chain([it.uid()]));
        fingerprint::of(
            [&*Content::of(source).fingerprint, &*claim.policy.uid, &*generation].into_iter().chain(of_clusters),
        )
    }

    /// In whose name one of our copies is to be removed from a cluster, unless it is to stay.
    pub fn remover(&self, key: &Key, kind: &Kind, marks: &Marks, cluster: &Record) -> Option<Arc<User>> {
        // It would take with it whatever else the member keeps there.
        if key.resource == NAMESPACES || cluster.is_deleting() {
            return None;
        }
        let policy = |uid: &str| self.policies(&key.namespace).find(|policy| policy.uid == uid);
        if let Some(removal) = Removal::find(&self.snapshot, key, &marks.source_uid)
            && removal.clusters.iter().any(|uid| uid == cluster.uid())
        {
            return Some(policy(&removal.policy_uid).map_or_else(|| removal.author.clone(), |it| it.author.clone()));
        }

        let source = self.snapshot.get(key).filter(|source| !source.is_deleting());
        let claims = source.as_ref().map(|source| self.claims(source)).unwrap_or_default();
        let claim = claims.first();
        if claim.is_some_and(|claim| claim.policy.selects_cluster(cluster)) {
            return None;
        }
        // A rule that cannot be followed, for a typo or a lost right, may be why the source seems unwanted.
        let maker = policy(&marks.policy_uid)?;
        let is_deselected = source.is_some() && claim.is_none();
        let matters =
            |rule: &&Rule| is_deselected || rule.covers(&kind.route.version.group, &kind.route.kind, &key.name);
        // If its maker still wants the copy, the removal is the doing of the policy that has come first.
        let is_outranked = maker.selects_cluster(cluster) && claims.iter().any(|it| it.policy.uid == maker.uid);
        let cause = claim.filter(|_| is_outranked).map_or(&maker, |first| &first.policy);
        maker.rules.iter().filter(matters).all(|rule| self.resolve(&maker, rule).is_ok()).then(|| cause.author.clone())
    }
}

//! Which policy an object follows, and what that may take from the hub.

use std::sync::Arc;

use roadstead_api::Resource;
use roadstead_fleet::proxy_attributes;
use roadstead_kinds::roadstead::cluster::{CLUSTERS, secret_of};
use roadstead_kinds::roadstead::propagation::ACTING_RESOURCES;
use roadstead_model::{Str, User};
use roadstead_store::{Key, Record, Scope, stored};

use super::{AS_DEPENDENCY, AS_HOOK, AS_RELEASE, HubView, SourceDigest};
use crate::ledger::{Entry, EntryState};
use crate::policy::{ParsedPolicy, ResourceRule};

/// A policy's claim to an object that it selects. Of several claims, the object follows the first.
#[derive(Clone)]
pub(crate) struct PolicyClaim {
    pub policy: Arc<ParsedPolicy>,
    /// The object's resource, in the version that the policy names.
    pub resource: Arc<Resource>,
    /// The label selector of the rule that selects it.
    pub selector: Str,
    pub also_on_hub: bool,
    /// In the first claim to an object, the others whose workloads depend on it. It goes to their clusters too.
    pub sharers: Vec<PolicyClaim>,
    /// Whether a workload of the policy depends on the object.
    is_needed: bool,
    /// Whether the policy's author may update the object on the hub.
    may_update: bool,
    reach: Reach,
}

/// How a policy selects an object.
pub(super) struct Grounds {
    resource: Arc<Resource>,
    selector: Str,
    also_on_hub: bool,
}

/// Where the hub lets a policy's author write, from the most to the least.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// The author may write to a member that the policy selects.
    Selected,
    /// The author may write only to other members, or to any that joins.
    Others,
    Nowhere,
}

impl PolicyClaim {
    /// The claim by which the copies of a source in a stored revision are made. It never competes with another.
    pub fn of_revision(policy: &Arc<ParsedPolicy>, resource: &Arc<Resource>, selector: &Str) -> Self {
        Self {
            policy: policy.clone(),
            resource: resource.clone(),
            selector: selector.clone(),
            also_on_hub: false,
            sharers: Vec::new(),
            is_needed: false,
            may_update: true,
            reach: Reach::Selected,
        }
    }

    /// Whether the policy speaks for the object on the hub, so that waits for the object count its copies. One whose
    /// author may only read the object just copies it.
    pub fn is_in_charge(&self) -> bool {
        self.may_update && self.reach != Reach::Nowhere
    }

    /// Sorts a policy that can write before one that cannot, then one in charge before one that only reads, and
    /// then one that has an entry for the object before one that only depends on it.
    fn rank(&self) -> (bool, bool, bool) {
        (self.reach != Reach::Selected, !self.is_in_charge(), self.selector == AS_DEPENDENCY)
    }
}

impl HubView {
    /// Every policy that selects an object and whose author may read it. The object follows the first.
    pub fn claims(&self, record: &Record) -> Vec<PolicyClaim> {
        if record.owners().next().is_some() {
            return Vec::new();
        }
        let claim = |policy: Arc<ParsedPolicy>| {
            let needed = self.grounds_as_dependency(&policy, record);
            let is_needed = needed.is_some();
            let Grounds { resource, selector, also_on_hub } = self.grounds(&policy, record).or(needed)?;
            Some(PolicyClaim {
                resource,
                selector,
                also_on_hub,
                sharers: Vec::new(),
                is_needed,
                may_update: self.may_update(&policy.author, record),
                reach: self.reach(&policy),
                policy: policy.clone(),
            })
        };
        let mut claims: Vec<_> = self.policies(&record.key().namespace).filter_map(claim).collect();
        claims.sort_by(|a, b| (a.rank(), a.policy.seniority()).cmp(&(b.rank(), b.policy.seniority())));
        if let [first, others @ ..] = &mut claims[..] {
            first.sharers = others.iter().filter(|claim| claim.is_needed).cloned().collect();
        }
        claims
    }

    /// How an entry of a policy selects an object, if one does and the author may read the object.
    pub(super) fn grounds(&self, policy: &ParsedPolicy, record: &Record) -> Option<Grounds> {
        let mut rules = policy.rules.iter().filter(|rule| self.fits(rule, record));
        if let Some((rule, resource)) = rules.find_map(|rule| Some((rule, self.resolve(policy, rule).ok()?))) {
            let also_on_hub = rule.also_on_hub || rules.any(|rule| rule.also_on_hub);
            return Some(Grounds { resource, selector: rule.selector.clone(), also_on_hub });
        }
        let release = policy.releases.iter().find(|rule| self.is_in_release(rule, record))?;
        Some(Grounds {
            resource: self.resolve_in_release(policy, record).ok()?,
            selector: if SourceDigest::of(record).is_hook { AS_HOOK } else { AS_RELEASE }.into(),
            also_on_hub: release.also_on_hub,
        })
    }

    fn grounds_as_dependency(&self, policy: &ParsedPolicy, record: &Record) -> Option<Grounds> {
        if !self.is_dependency_of(policy, record) {
            return None;
        }
        let resource = self.resolve_dependency(policy, record.key()).ok()?;
        Some(Grounds { resource, selector: AS_DEPENDENCY.into(), also_on_hub: false })
    }

    /// Whether a policy would select an object with a release or as a dependency, whatever the rights of its author.
    pub(super) fn implies(&self, policy: &ParsedPolicy, record: &Record) -> bool {
        policy.releases.iter().any(|rule| self.is_in_release(rule, record)) || self.is_dependency_of(policy, record)
    }

    /// Whether a rule selects an object, whatever the rights of its policy's author.
    pub(super) fn fits(&self, rule: &ResourceRule, record: &Record) -> bool {
        let key = record.key();
        let Some(stored) = self.catalog.stored_as(&key.resource) else { return false };
        rule.covers(&stored.name.group, &stored.form.kind, &key.name)
            && rule.accepts_labels(record)
            && !SourceDigest::of(record).is_generated
            && !(rule.name.is_empty() && self.is_credential(record))
    }

    /// The policy that an object follows.
    pub fn claim(&self, record: &Record) -> Option<PolicyClaim> {
        self.claims(record).into_iter().next()
    }

    /// Whether a user may update a source. For a role binding, that also takes the rights that it grants.
    fn may_update(&self, user: &User, source: &Record) -> bool {
        let may_bind = |binding| roadstead_admission::may_bind(&self.api, user, &source.key().namespace, binding);
        self.allows(user, "update", source.key()) && SourceDigest::of(source).binding.as_ref().is_none_or(may_bind)
    }

    fn reach(&self, policy: &ParsedPolicy) -> Reach {
        let may_write = |cluster: &str| self.api.allows(&policy.author, &proxy_attributes("patch", cluster));
        if self.matching(policy).all.iter().any(|cluster| may_write(cluster)) {
            Reach::Selected
        } else if may_write("") || self.members().any(|cluster| may_write(&cluster.key().name)) {
            Reach::Others
        } else {
            Reach::Nowhere
        }
    }

    /// Whether a policy can write to a member that it selects.
    pub fn can_deliver(&self, policy: &ParsedPolicy) -> bool {
        self.reach(policy) == Reach::Selected
    }

    /// Whether an object is the kubeconfig of a member, which no other member is to get by way of a selector.
    pub(super) fn is_credential(&self, record: &Record) -> bool {
        let place = (record.key().namespace.as_str(), record.key().name.as_str());
        let names_it = |cluster: Record| stored::cached(&cluster).is_ok_and(|cluster| secret_of(cluster) == place);
        SourceDigest::of(record).has_kubeconfig && self.snapshot.scan(&Scope::resource(CLUSTERS), None).any(names_it)
    }

    /// Whether a source runs on members in place of the hub, and has the status of its copies. That goes on while
    /// copies that a slip has deselected are held.
    pub fn runs_elsewhere(&self, source: &Key, claim: &PolicyClaim) -> bool {
        let is_kept = |entry: Arc<Entry>| {
            entry.is_copy() && entry.policy_uid == claim.policy.uid && entry.state != EntryState::Left
        };
        claim.is_in_charge()
            && !claim.also_on_hub
            && (claim.reach == Reach::Selected || Entry::of_source(&self.snapshot, source).any(is_kept))
    }
}

/// What the policies that select an object say about its acting on the hub.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Audience {
    MembersOnly,
    AlsoHub,
    /// It stays as it is, so that a binding for members grants nothing on the hub when its policy goes.
    Unsaid,
}

impl Audience {
    pub fn of(source: &Key, claims: &[PolicyClaim]) -> Self {
        let mut in_charge = claims.iter().filter(|claim| claim.is_in_charge()).peekable();
        if !ACTING_RESOURCES.contains(&source.resource.as_str()) || in_charge.peek().is_none() {
            Self::Unsaid
        } else if in_charge.all(|claim| claim.also_on_hub) {
            Self::AlsoHub
        } else {
            Self::MembersOnly
        }
    }

    /// Whether the object's annotation says the same.
    pub fn is_that_of(self, source: &Record) -> bool {
        self == Self::Unsaid || SourceDigest::of(source).is_members_only == (self == Self::MembersOnly)
    }
}

//! What is to become of a copy that is in the ledger. Nothing else decides that one is removed.

use std::fmt;
use std::sync::Arc;

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{GroupVersion, User};
use roadstead_store::{Key, Record};

use super::dependencies::Use;
use super::{AS_DEPENDENCY, AS_HOOK, HubView, PolicyClaim};
use crate::ledger::{Entry, EntryState, Order, Origin};
use crate::policy::{ParsedPolicy, ResourceRule};

/// What is to become of one copy.
pub(crate) enum Fate {
    /// A source and a policy select it.
    Wanted,
    /// Its source was deleted.
    Ordered(Arc<Order>),
    /// Its policy no longer selects it.
    Dropped(Deselection),
    /// This policy has taken its cluster to a revision that lacks it, and no other order will remove it.
    Withdrawn(Arc<ParsedPolicy>),
    /// It stays as it is until its source's deletion ends, its policy can be followed again, or its dead cluster returns.
    Undecided,
    /// It stays, and nothing keeps it in step.
    Orphan(Orphaned),
}

/// How a copy has come to be no longer selected.
pub(crate) struct Deselection {
    pub policy: Arc<ParsedPolicy>,
    /// In whose name it is to be removed.
    pub remover: Arc<User>,
    /// Whether that is only because the source's own labels have changed, or what implied it is gone.
    pub is_relabelled: bool,
}

/// Why nothing keeps a copy in step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Orphaned {
    ClusterLeft,
    PolicyGone,
    SourceGone,
    SourceOwned,
    Outranked,
    Left,
}

impl fmt::Display for Orphaned {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::ClusterLeft => "its cluster left the fleet",
            Self::PolicyGone => "its policy was deleted",
            Self::SourceGone => "its source is gone",
            Self::SourceOwned => "its source has gained an owner",
            Self::Outranked => "its source follows another policy",
            Self::Left => "its policy no longer selects it",
        })
    }
}

/// A source, looked at once for all its copies.
pub(crate) struct EvaluatedSource<'a> {
    hub: &'a HubView,
    record: Option<Record>,
    /// The policies that select the source. There are none while it is being deleted.
    claims: Vec<PolicyClaim>,
}

impl HubView {
    pub fn evaluate(&self, source: &Key) -> EvaluatedSource<'_> {
        let record = self.snapshot.get(source);
        let claims = record.as_ref().filter(|it| !it.is_deleting()).map(|it| self.claims(it)).unwrap_or_default();
        EvaluatedSource { hub: self, record, claims }
    }

    pub fn fate(&self, entry: &Entry) -> Fate {
        self.evaluate(&entry.source).fate(entry)
    }

    /// The policy for which an order is carried out on a copy: the one that keeps the copy, or else the one that gave
    /// the order, or else the one that is waiting to put a new copy in its place.
    pub fn executor(&self, order: &Order, entry: &Entry) -> Option<Arc<ParsedPolicy>> {
        let mut uids = [&entry.policy_uid, &order.policy_uid].into_iter();
        let successor = || Some(self.claim(&self.snapshot.get(&entry.source)?)?.policy);
        uids.find_map(|uid| self.policy_by_uid(&entry.source.namespace, uid)).or_else(successor)
    }

    /// The Cluster through which a copy was written, unless it has left.
    pub fn cluster_of(&self, entry: &Entry) -> Option<&Record> {
        let cluster = self.snapshot.find(CLUSTERS, "", &entry.cluster)?;
        let id = roadstead_store::stored::cached(cluster).ok()?.at("status.id").str();
        let is_same = cluster.uid() == entry.cluster_uid && (id.is_empty() || id == entry.member);
        (is_same && super::is_member(cluster)).then_some(cluster)
    }
}

impl EvaluatedSource<'_> {
    /// Whether the source is to have a copy on a cluster.
    pub fn goes_to(&self, cluster: &Record) -> bool {
        self.claims.first().is_some_and(|claim| claim.keepers().any(|it| self.hub.places(&it.policy, cluster)))
    }

    pub fn fate(&self, entry: &Entry) -> Fate {
        let hub = self.hub;
        let Some(cluster) = hub.cluster_of(entry) else { return Fate::Orphan(Orphaned::ClusterLeft) };
        if let Some(order) = Order::find(&hub.snapshot, &entry.source, &entry.source_uid)
            && order.covers(cluster.uid())
            && entry.origin.goes_with_source()
        {
            return if order.is_due { Fate::Ordered(order) } else { Fate::Undecided };
        }
        let is_selected = self.goes_to(cluster);
        if let Some(policy) = hub.withdrawer(entry, cluster, is_selected) {
            return Fate::Withdrawn(policy);
        }
        if is_selected {
            return Fate::Wanted;
        }
        let mut keepers = self.claims.first().into_iter().flat_map(PolicyClaim::keepers);
        if keepers.any(|claim| hub.placed(&claim.policy).awaits(&entry.cluster)) {
            return Fate::Undecided;
        }
        if entry.state == EntryState::Left || entry.origin == Origin::Own {
            return Fate::Orphan(Orphaned::Left);
        }
        let Some(policy) = hub.policy_by_uid(&entry.source.namespace, &entry.policy_uid) else {
            return Fate::Orphan(Orphaned::PolicyGone);
        };
        match self.record.as_ref().filter(|source| source.uid() == entry.source_uid) {
            None => Fate::Orphan(Orphaned::SourceGone),
            Some(source) if source.is_deleting() => Fate::Undecided,
            Some(source) if source.owners().next().is_some() => Fate::Orphan(Orphaned::SourceOwned),
            Some(_) => self.fate_of_deselected(entry, cluster, policy),
        }
    }

    fn fate_of_deselected(&self, entry: &Entry, cluster: &Record, policy: Arc<ParsedPolicy>) -> Fate {
        let group = GroupVersion::parse(&entry.api_version).unwrap_or_default().group;
        let covers = |rule: &&ResourceRule| rule.covers(&group, &entry.kind, &entry.source.name);
        let is_claimed = self.claims.iter().any(|claim| claim.policy.uid == policy.uid);
        // A rule that cannot be followed, for a typo or a lost right, may be why the source seems unwanted. One that
        // fits and has made no claim was refused a moment ago, even if an authorization webhook allows it by now.
        let fits = |rule| self.record.as_ref().is_some_and(|source| self.hub.fits(rule, source));
        if !is_claimed && policy.rules.iter().any(|rule| fits(rule) || self.hub.resolve(&policy, rule).is_err()) {
            return Fate::Undecided;
        }
        if !is_claimed && self.record.as_ref().is_some_and(|source| self.hub.implies(&policy, source)) {
            return Fate::Undecided;
        }
        let is_no_longer_implied = !is_claimed
            && self.hub.places(&policy, cluster)
            && match entry.selector.as_str() {
                AS_DEPENDENCY => policy.includes_dependencies,
                AS_HOOK => !policy.releases.is_empty(),
                _ => false,
            };
        // A dependency shares the fate of the workloads that use it, whatever has taken those out of the policy.
        match is_no_longer_implied.then(|| self.hub.use_of(entry)).flatten() {
            Some(Use::Kept) => return Fate::Undecided,
            Some(Use::Orphaned) => return Fate::Orphan(Orphaned::Left),
            None => {}
        }
        let mut remover = policy.author.clone();
        if let Some(first) = self.claims.first().filter(|_| is_claimed && self.hub.places(&policy, cluster)) {
            // An older policy is outranked only for what its author may not do, and a lost right removes nothing.
            if policy.seniority() < first.policy.seniority() {
                return Fate::Orphan(Orphaned::Outranked);
            }
            remover = first.policy.author.clone();
        }
        let has_same_rule = policy.rules.iter().filter(covers).any(|rule| rule.selector == entry.selector);
        let is_relabelled =
            !is_claimed && has_same_rule && !entry.selector.is_empty() && self.hub.places(&policy, cluster);
        Fate::Dropped(Deselection { policy, remover, is_relabelled: is_relabelled || is_no_longer_implied })
    }
}

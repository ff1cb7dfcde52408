//! Holding back the reply to an edit of a policy or a Cluster until the sources' statuses reflect the edit.
//!
//! Such an edit changes no source, so a workload's status goes on reading as rolled out until the leader has rewritten
//! it. `kubectl rollout status` as the next command would pass on that.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::Api;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::ACTING_RESOURCES;
use roadstead_kinds::settled::{self, Standing};
use roadstead_store::{Key, Record, stored};

use crate::hub::{Audience, HubView, has_policies};
use crate::ledger::Placement;
use crate::policy::ParsedPolicy;

/// How long a reply is held back at most, as when no replica leads.
pub(super) const TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const INTERVAL: Duration = Duration::from_millis(10);

/// The policies whose copies a write changes although it changes none of their sources.
pub(crate) fn concerned(api: &Api, old: Option<&Record>, new: &Record) -> Vec<Arc<ParsedPolicy>> {
    if let Some(policy) = ParsedPolicy::of(new) {
        let is_edited = old.and_then(ParsedPolicy::of).is_none_or(|old| old.generation != policy.generation);
        return Vec::from_iter(is_edited.then_some(policy));
    }
    let is_relabelled = |old: &&Record| new.key().resource == CLUSTERS && old.labels().ne(new.labels());
    let Some(old) = old.filter(is_relabelled).filter(|_| has_policies(&api.store().snapshot())) else {
        return Vec::new();
    };
    let is_swayed = |policy: &Arc<ParsedPolicy>| match (policy.selects_cluster(old), policy.selects_cluster(new)) {
        (true, true) => policy.varies_by_cluster(),
        (before, after) => before != after,
    };
    HubView::now(api).all_policies().filter(is_swayed).collect()
}

pub(crate) async fn wait(api: Api, policies: Vec<Arc<ParsedPolicy>>) {
    let sources: Vec<_> = {
        let hub = HubView::now(&api);
        policies.iter().flat_map(|policy| hub.candidates(policy)).map(|source| source.key().clone()).collect()
    };
    let all_fresh = async {
        for source in sources.iter().filter(|key| is_workload(key) || ACTING_RESOURCES.contains(&&*key.resource)) {
            while is_stale(&HubView::now(&api), source) {
                tokio::time::sleep(INTERVAL).await;
            }
            tokio::task::consume_budget().await;
        }
    };
    tokio::time::timeout(TIMEOUT, all_fresh).await.ok();
}

pub(super) fn is_workload(key: &Key) -> bool {
    matches!(key.resource.as_str(), "daemonsets.apps" | "deployments.apps" | "replicasets.apps" | "statefulsets.apps")
}

/// Whether a source still acts on the hub although it should not, or looks rolled out although its copies are not.
fn is_stale(hub: &HubView, key: &Key) -> bool {
    let Some(source) = hub.snapshot.get(key).filter(|source| !source.is_deleting()) else { return false };
    let claims = hub.claims(&source);
    if !is_workload(key) {
        return !Audience::of(key, &claims).is_that_of(&source);
    }
    let Some(claim) = claims.first().filter(|claim| hub.runs_elsewhere(key, claim)) else { return false };
    let Ok(mut object) = stored::decode_lean(&source) else { return false };
    claim.resource.form.stamp(&mut object);
    settled::standing(&object, None) == Standing::Settled
        && Placement::standing(hub, &source, claim) != Standing::Settled
}

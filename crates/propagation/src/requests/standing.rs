//! What a wait for a source or a policy sees of the copies.

use roadstead_api::Api;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_kinds::settled::Standing;
use roadstead_operations::Readiness;
use roadstead_store::{Key, Record, Scope, Snapshot};

use crate::hub::HubView;
use crate::kind::CLAIMS;
use crate::ledger::{PLACEMENTS, Placement, placement_key};
use crate::policy::ParsedPolicy;
use crate::rollout::is_in_revisions;

/// A source, or a policy, is ready only once its copies are.
pub(crate) struct Copies;

impl Readiness for Copies {
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing {
        match HubView::near(api, snapshot, object) {
            Some(hub) => with_copies(&hub, object, own),
            None => own,
        }
    }

    fn decided_by(&self, key: &Key) -> Option<Scope> {
        let nearby = Scope::resource(PLACEMENTS).in_namespace(&key.namespace);
        let is_policy = [PROPAGATIONS, CLUSTER_PROPAGATIONS].contains(&key.resource.as_str());
        Some(if is_policy { nearby } else { nearby.named(&placement_key(key).name) })
    }
}

fn with_copies(hub: &HubView, object: &Record, own: Standing) -> Standing {
    if let Some(claim) = hub.claim(object).filter(|claim| claim.is_in_charge()) {
        let of_copies = Placement::standing(hub, object, &claim);
        // The placement of one source lags behind a change to another of the same revision.
        if !matches!(of_copies, Standing::Pending(_)) && is_in_revisions(&claim) {
            let of_rollout = hub.rollout_standing(&claim.policy);
            if of_rollout != Standing::Settled {
                return of_rollout;
            }
        }
        if of_copies != Standing::Settled {
            return of_copies;
        }
        // A claim's status cannot say that its copies only wait for their first consumers.
        if object.key().resource == CLAIMS && !object.is_deleting() {
            return Standing::Settled;
        }
    }
    // A policy's status lags behind a change to one of its sources.
    let Some(policy) = ParsedPolicy::of(object).filter(|_| !matches!(own, Standing::Pending(_))) else { return own };
    match hub.rollout_standing(&policy) {
        Standing::Settled if own == Standing::Settled => {}
        Standing::Settled => {
            return Standing::Pending("its status has yet to show that its rollout is complete".into());
        }
        of_rollout => return of_rollout,
    }
    if let Some(missing) = hub.missing_source(&policy) {
        return Standing::Pending(missing);
    }
    let lags = |source: &Record| {
        let claim = hub.claim(source).filter(|_| !source.is_deleting());
        claim.is_some_and(|claim| Placement::standing(hub, source, &claim) != Standing::Settled)
    };
    match hub.candidates(&policy).find(lags) {
        Some(source) => Standing::Pending(format!("{} has not settled on every cluster", source.key())),
        None => own,
    }
}

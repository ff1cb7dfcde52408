//! What a wait for a source or a policy sees of the copies.

use roadstead_kinds::settled::Standing;
use roadstead_store::Record;

use crate::hub::Hub;
use crate::kind::CLAIMS;
use crate::ledger::Placement;
use crate::policy::Policy;

/// How far an object is, given how far it is by its own status.
pub(crate) fn of(hub: &Hub, object: &Record, own: Standing) -> Standing {
    if let Some(claim) = hub.claim(object).filter(|claim| claim.is_in_charge()) {
        let of_copies = Placement::standing(hub, object, &claim);
        if of_copies != Standing::Settled {
            return of_copies;
        }
        // A claim's status cannot say that its copies only wait for their first consumers.
        if object.key().resource == CLAIMS && !object.is_deleting() {
            return Standing::Settled;
        }
    }
    // A policy's status lags behind a change to one of its sources.
    let Some(policy) = Policy::of(object).filter(|_| own == Standing::Settled) else { return own };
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

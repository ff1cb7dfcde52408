//! Keeps objects of the hub, the *sources*, in step on the members that policies select, where they are *copies*.
//!
//! What is to be, and what may be removed, follows from one snapshot of the hub: `hub` selects, `render` makes each
//! cluster's copy, and `summary` sums them up again. `engine` does the writing, on the replica that leads, and `preview`
//! asks the same functions about a snapshot that is made up.

mod autoscaler;
mod copy;
mod engine;
mod fingerprint;
mod hub;
mod kind;
mod ledger;
mod marks;
mod owned;
mod policy;
mod preview;
mod remote;
mod render;
mod summary;
mod verdict;

use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;
use roadstead_api::copies::Copies;
use roadstead_api::{Api, Call, Result};
use roadstead_control::ManagedElsewhere;
use roadstead_fleet::Fleet;
use roadstead_kinds::settled::Standing;
use roadstead_model::{Status, Value};
use roadstead_store::{Event, Record, Snapshot, Txn};

use self::hub::Hub;
use self::ledger::{Placement, Removal};
use self::policy::Policy;

/// Propagation, as the API and the hub's controllers are told of it.
#[derive(Debug, Default)]
pub struct Propagator {
    /// Weak, because the fleet holds the API, which holds this.
    fleet: OnceLock<Weak<Fleet>>,
}

impl Propagator {
    /// Answers plans from now on and, if it `writes`, keeps the copies in step whenever this replica leads.
    pub fn start(&self, api: &Api, fleet: &Fleet, writes: bool) {
        let kept = Arc::new(fleet.clone());
        self.fleet.get_or_init(|| Arc::downgrade(&kept));
        api.spawn(async move {
            let _until_shutdown = kept;
            std::future::pending().await
        });
        if writes {
            let fleet = fleet.clone();
            api.when_leading(move |leader| leader.spawn(engine::run(leader.clone(), fleet.clone())));
        }
    }
}

impl ManagedElsewhere for Propagator {
    fn claims(&self, api: &Api, snapshot: &Snapshot, workload: &Record) -> bool {
        Hub::near(api, snapshot, workload).is_some_and(|hub| hub.claim(workload).is_some())
    }

    fn is_swayed_by(&self, snapshot: &Snapshot, event: &Event) -> bool {
        Policy::is_changed_by(event) || (hub::grants_rights(event.key()) && hub::has_policies(snapshot))
    }
}

impl Copies for Propagator {
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing {
        let Some(hub) = Hub::near(api, snapshot, object) else { return own };
        let of_copies = |source: &Record| {
            let standing = Placement::standing(&hub, source, &hub.claim(source)?);
            (standing != Standing::Settled).then_some(standing)
        };
        // A policy's status lags behind a change to one of its sources.
        let of_sources = || {
            let policy = Policy::of(object).filter(|_| own == Standing::Settled)?;
            let lagging =
                hub.candidates(&policy).find(|source| !source.is_deleting() && of_copies(source).is_some())?;
            Some(Standing::Pending(format!("{} has not settled on every cluster", lagging.key())))
        };
        of_copies(object).or_else(of_sources).unwrap_or(own)
    }

    fn stage_removal(&self, api: &Api, snapshot: &Snapshot, object: &Record, txn: &mut Txn) {
        if let Some(removal) = Hub::near(api, snapshot, object).and_then(|hub| Removal::after(&hub, object)) {
            removal.stage(txn);
        }
    }

    fn plan<'a>(&'a self, api: &'a Api, call: &'a Call, spec: Value) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let fleet = self.fleet.get().and_then(Weak::upgrade);
            preview::answer(api, &*fleet.ok_or_else(|| Status::unavailable("the server is shutting down"))?, call, spec)
                .await
        })
    }
}

//! Keeps objects of the hub, the *sources*, in step on the members that policies select, where they are *copies*.
//!
//! What is to be follows from one snapshot of the hub: `hub` selects, `render` makes each cluster's copy, and `summary` sums
//! them up again. `engine` does the writing, on the replica that leads, and `preview` asks the same functions about a
//! snapshot that is made up.
//!
//! A copy is removed only on a recorded order. The `ledger` has what the hub wrote and the orders, and `hub::Fate` is the one
//! place that reads them. `timeline` notices a hub that has gone back in time, and `pause` then stops it.

mod autoscaler;
mod census;
mod copy;
mod engine;
mod fingerprint;
mod hub;
mod kind;
mod ledger;
mod marks;
mod orphans;
mod owned;
mod pause;
mod policy;
mod preview;
mod remote;
mod render;
mod requests;
mod summary;
mod timeline;
mod verdict;

use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;
use roadstead_api::copies::{Copies, Deletion, Request};
use roadstead_api::{Api, Call, Result};
use roadstead_control::ManagedElsewhere;
use roadstead_fleet::Fleet;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::settled::Standing;
use roadstead_model::{Status, Value};
use roadstead_store::{Event, Key, Record, Snapshot, Txn};

pub use self::census::Census;
use self::hub::Hub;
use self::ledger::{COPIES, Entry, State};
pub use self::pause::pause_after_restore;
use self::policy::Policy;
use self::requests::{deletion, edit, freshness, standing};

/// Propagation, as the API and the hub's controllers are told of it.
#[derive(Debug, Default)]
pub struct Propagator {
    /// Weak, because the fleet holds the API, which holds this.
    fleet: OnceLock<Weak<Fleet>>,
    census: Arc<Census>,
}

impl Propagator {
    /// Answers plans from now on and, if it `writes`, keeps the copies in step whenever this replica leads. A hub that was
    /// restored is paused when this returns.
    pub async fn start(&self, api: &Api, fleet: &Fleet, writes: bool) -> Result<()> {
        pause::carry_out(api).await?;
        let kept = Arc::new(fleet.clone());
        self.fleet.get_or_init(|| Arc::downgrade(&kept));
        api.spawn(async move {
            let _until_shutdown = kept;
            std::future::pending().await
        });
        if writes {
            let (fleet, census) = (fleet.clone(), self.census.clone());
            api.when_leading(move |leader| leader.spawn(engine::run(leader.clone(), fleet.clone(), census.clone())));
        }
        Ok(())
    }

    /// The numbers for the metrics.
    pub fn census(&self) -> Arc<Census> {
        self.census.clone()
    }
}

impl ManagedElsewhere for Propagator {
    fn claims(&self, api: &Api, snapshot: &Snapshot, workload: &Record) -> bool {
        let Some(hub) = Hub::near(api, snapshot, workload) else { return false };
        hub.claim(workload).is_some_and(|claim| hub.runs_elsewhere(workload.key(), &claim))
    }

    fn is_swayed_by(&self, api: &Api, snapshot: &Snapshot, event: &Event) -> bool {
        match event.key().resource.as_str() {
            CLUSTERS => hub::alters_membership(event) && hub::has_policies(snapshot),
            // A policy that selects no cluster keeps its workloads off the hub until its last copies are gone.
            COPIES => {
                let (hub, entry) = (Hub::at(api, snapshot.clone()), Entry::of(event.record()));
                let is_released = event.current.is_none() || entry.state == State::Left;
                let policy = is_released.then(|| hub.policy_by_uid(&entry.source.namespace, &entry.policy_uid));
                policy.flatten().is_some_and(|policy| !hub.can_deliver(&policy))
            }
            _ => Policy::is_changed_by(event) || (hub::grants_rights(event.key()) && hub::has_policies(snapshot)),
        }
    }
}

impl Copies for Propagator {
    fn standing(&self, api: &Api, snapshot: &Snapshot, object: &Record, own: Standing) -> Standing {
        match Hub::near(api, snapshot, object) {
            Some(hub) => standing::of(&hub, object, own),
            None => own,
        }
    }

    fn stage_write(&self, request: Request<'_>, key: &Key, object: &mut Value, txn: &mut Txn) {
        edit::stage(request, key, object, txn);
    }

    fn after_write(&self, api: &Api, old: Option<&Record>, new: &Record) -> Option<BoxFuture<'static, ()>> {
        let policies = freshness::concerned(api, old, new);
        if policies.is_empty() { None } else { Some(Box::pin(freshness::wait(api.clone(), policies))) }
    }

    fn stage_deletion(&self, request: Request<'_>, object: &Record, step: Deletion, txn: &mut Txn) {
        deletion::stage(request, object, step, txn);
    }

    fn answer<'a>(&'a self, api: &'a Api, call: &'a Call, kind: &'a str, spec: Value) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let fleet = self.fleet.get().and_then(Weak::upgrade);
            let fleet = fleet.ok_or_else(|| Status::unavailable("the server is shutting down"))?;
            match kind {
                "OrphanReview" => orphans::answer(api, &fleet, call, spec).await,
                _ => preview::answer(api, &fleet, call, spec).await,
            }
        })
    }
}

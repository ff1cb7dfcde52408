//! Keeps objects of the hub, the *sources*, in step on the members that policies select, where they are *copies*.
//!
//! A *policy* is a Propagation or a ClusterPropagation. What each member should have follows from one snapshot of the
//! hub, so the engine keeps no state that a crash could lose.
//!
//! The engine removes a copy only on a recorded *order*: a deleted source's `Order`, or a `Dropped` entry. The *ledger*
//! has those and what the hub wrote, and `hub::Fate` is the one place that decides from them.
//!
//! # Where to start
//!
//! [`install`] adds propagation to an API. Follow a source from `engine/sources.rs` to `engine/worker/`, where
//! `next_action.rs` decides what to do about a copy, and `delivery.rs` when it may be written. `engine/tests` runs the
//! engine with fake members on a paused clock.
//!
//! | Module | Holds |
//! |---|---|
//! | `policy` | A policy, parsed |
//! | `hub` | Which policy an object follows, where it goes, and what becomes of each copy |
//! | `placing` | Which of the clusters that a policy matches get its copies |
//! | `render` | Each cluster's copy of a source, with its share of the replicas and its overrides |
//! | `rollout` | A policy's revisions, and which of them each cluster is kept at |
//! | `engine` | The controller on the replica that leads, with a worker and informers for each member |
//! | `remote` | The calls that read, apply and delete one copy |
//! | `marks` | The label and annotations by which a copy is found on its member |
//! | `copy_status`, `summary` | How far each copy is, and a source's status from those |
//! | `workloads` | Keeping the hub's own controllers from running a source |
//! | `ledger` | The hub's records of copies, orders and placements |
//! | `requests` | The write hook and the readiness check, which run on every replica |
//! | `preview`, `orphans` | PropagationPlans and OrphanReviews, which are answered and not stored |
//! | `timeline`, `pause` | Noticing a hub that has gone back in time, and stopping its writes |

mod autoscaler;
mod copy;
mod copy_status;
mod engine;
mod fingerprint;
mod hub;
mod kind;
mod ledger;
mod marks;
mod metrics;
mod orphans;
mod owned;
mod pause;
mod placing;
mod policy;
mod preview;
mod remote;
mod render;
mod requests;
mod rollout;
mod summary;
mod timeline;
mod workloads;

use std::sync::Arc;

use roadstead_access::authz::ImplicitGrant;
use roadstead_api::{Api, Builder, Result};
use roadstead_control::{ControllerName, ManagedElsewhere, Registration};
use roadstead_fleet::Fleet;
use roadstead_kinds::roadstead::propagation::{self, orphan_review, plan};
use roadstead_model::{Status, value};

pub use self::metrics::PropagationMetrics;
pub use self::pause::pause_after_restore;
pub use self::rollout::REVISIONS;

/// The names by which `--controllers` knows propagation.
pub const CONTROLLER: ControllerName = ControllerName { name: "propagation-controller", alias: "propagation" };

/// How much of propagation a replica does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    /// It stores policies, and they have no effect.
    Off,
    /// It takes part in requests, for another replica that writes the copies.
    Requests,
    /// It also writes the copies whenever it leads.
    RequestsAndCopies,
}

/// Serves the kinds of propagation, and does this replica's duty. Install it after the fleet and Operations.
pub fn install(builder: &mut Builder, duty: Duty) {
    for kind in [propagation::KIND, propagation::CLUSTER_KIND, plan::KIND, orphan_review::KIND] {
        builder.kind(kind);
    }
    builder.action("propagationplans.roadstead.dev", requests::questions::plan);
    builder.action("orphanreviews.roadstead.dev", requests::questions::review_orphans);
    // Both show only what their caller may read.
    builder.grant(ImplicitGrant::to_everyone(value!([
        {"verbs": ["create"], "apiGroups": ["roadstead.dev"], "resources": ["orphanreviews", "propagationplans"]},
    ])));
    // Reading is all: whoever may update a policy can resume and approve what runs with its author's rights.
    let reading = value!([
        {"verbs": ["get", "list", "watch"], "apiGroups": ["roadstead.dev"], "resources": ["propagations", "propagations/status"]},
    ]);
    builder.grant(ImplicitGrant::to_holders_of("admin", reading));
    roadstead_control::register(builder, Registration::name_only(CONTROLLER));
    if duty == Duty::Off {
        return;
    }

    builder.write_hook(requests::PropagationHook);
    roadstead_operations::add_readiness(builder, requests::standing::Copies);
    builder.provide::<Arc<dyn ManagedElsewhere>>(Arc::new(workloads::Propagated));
    builder.provide(Arc::<PropagationMetrics>::default());
    builder.provide(Arc::<hub::RosterCache>::default());
    builder.on_start(move |api| start(api, duty));
}

/// The numbers for the metrics. `None` if propagation is off.
pub fn metrics(api: &Api) -> Option<Arc<PropagationMetrics>> {
    api.extension().cloned()
}

/// A hub that was restored is paused when this returns.
async fn start(api: Api, duty: Duty) -> Result<()> {
    pause::carry_out(&api).await?;
    if duty == Duty::RequestsAndCopies {
        let fleet = fleet_of(&api)?;
        let metrics = metrics(&api).unwrap_or_default();
        api.when_leading(move |leader| {
            leader.spawn(engine::run(leader.clone(), fleet.clone(), Arc::new(remote::Network), metrics.clone()));
        });
    }
    Ok(())
}

/// The fleet, or a 503 if propagation has none to work on.
fn fleet_of(api: &Api) -> Result<Fleet> {
    if metrics(api).is_none() {
        return Err(Status::unavailable("propagation is switched off"));
    }
    Fleet::of(api).ok_or_else(|| Status::unavailable("the server is shutting down"))
}

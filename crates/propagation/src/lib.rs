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
mod workloads;

use std::sync::Arc;

use roadstead_access::authz::ImplicitGrant;
use roadstead_api::{Api, Builder, Result};
use roadstead_control::{ControllerName, ManagedElsewhere, Registration};
use roadstead_fleet::Fleet;
use roadstead_kinds::roadstead::propagation::{self, orphan_review, plan};
use roadstead_model::{Status, value};

pub use self::census::Census;
pub use self::pause::pause_after_restore;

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
    roadstead_control::register(builder, Registration::name_only(CONTROLLER));
    if duty == Duty::Off {
        return;
    }

    builder.write_hook(requests::PropagationHook);
    roadstead_operations::add_readiness(builder, requests::standing::Copies);
    builder.provide::<Arc<dyn ManagedElsewhere>>(Arc::new(workloads::Propagated));
    builder.provide(Arc::<Census>::default());
    builder.on_start(move |api| start(api, duty));
}

/// The numbers for the metrics. `None` if propagation is off.
pub fn census(api: &Api) -> Option<Arc<Census>> {
    api.extension().cloned()
}

/// A hub that was restored is paused when this returns.
async fn start(api: Api, duty: Duty) -> Result<()> {
    pause::carry_out(&api).await?;
    if duty == Duty::RequestsAndCopies {
        let fleet = fleet_of(&api)?;
        let census = census(&api).unwrap_or_default();
        api.when_leading(move |leader| {
            leader.spawn(engine::run(leader.clone(), fleet.clone(), Arc::new(remote::Network), census.clone()));
        });
    }
    Ok(())
}

/// The fleet, or a 503 if propagation has none to work on.
fn fleet_of(api: &Api) -> Result<Fleet> {
    if census(api).is_none() {
        return Err(Status::unavailable("propagation is switched off"));
    }
    Fleet::of(api).ok_or_else(|| Status::unavailable("the server is shutting down"))
}

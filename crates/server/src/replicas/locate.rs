//! Finds the holder, the replica that serves `/fleet`, or makes this replica the holder.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::Result;
use roadstead_fleet::{Holder, HolderClaim};
use roadstead_model::Status;
use tokio::time::Instant;

use super::link::{self, HolderLink};
use super::{Replicas, TRIES, trust};

/// How long a failure to reach a live holder is repeated to further requests.
const FAILURE_AGE: Duration = Duration::from_secs(2);

pub(crate) enum Place {
    Here,
    There(Arc<HolderLink>),
}

/// The outcome of the latest search.
#[derive(Default)]
pub(super) enum Located {
    #[default]
    Nothing,
    Reached(Arc<HolderLink>),
    /// The holder responds through the store, but cannot be reached over the network.
    OutOfReach {
        claim: HolderClaim,
        failure: Status,
        found: Instant,
    },
}

impl Located {
    /// What is known of the holder without asking.
    fn recall(&self, holder: &Holder) -> Option<Result<Place>> {
        match (holder, self) {
            (Holder::Here, _) => Some(Ok(Place::Here)),
            (Holder::Elsewhere(claim), Self::Reached(link)) if link.claim == *claim && link.is_sound() => {
                Some(Ok(Place::There(link.clone())))
            }
            (Holder::Elsewhere(now), Self::OutOfReach { claim, failure, found })
                if claim == now && found.elapsed() < FAILURE_AGE =>
            {
                Some(Err(failure.clone()))
            }
            _ => None,
        }
    }
}

impl Replicas {
    pub async fn locate(self: &Arc<Self>) -> Result<Place> {
        if let Some(known) = self.located.lock().await.recall(&self.fleet.holder()) {
            return known;
        }
        // In a task of its own, or clients that give up early would keep the search from ever ending.
        tokio::spawn(self.clone().search()).await.map_err(Status::internal)?
    }

    async fn search(self: Arc<Self>) -> Result<Place> {
        let (mut located, own) = (self.located.lock().await, self.tls.replica_certificate());
        let mut tries = 0..TRIES;
        loop {
            let holder = self.fleet.holder();
            if let Some(known) = located.recall(&holder) {
                return known;
            }
            tries.next().ok_or_else(|| Status::unavailable("/fleet is moving between replicas").retry_after(1))?;
            let former = match holder {
                Holder::Elsewhere(claim) => Some(claim),
                Holder::Here | Holder::Nobody => None,
            };
            if let Some(claim) = &former
                && let Some(found) = self.reach(claim).await?
            {
                *located = found;
                continue;
            }
            *located = Located::Nothing;
            self.fleet.take_over(former.as_ref(), &link::contact(own, &self.addresses.candidates().await)).await?;
        }
    }

    /// Connects to the holder. `None` if it is dead, or gives way.
    async fn reach(&self, claim: &HolderClaim) -> Result<Option<Located>> {
        let own = self.tls.replica_certificate();
        trust::introduce(&self.api, &own.fingerprint).await?;
        let mut outcome = HolderLink::connect(claim, own).await;
        if outcome.is_err() {
            if !self.fleet.challenge().await? {
                return Ok(None);
            }
            // The holder may only have been busy.
            outcome = HolderLink::connect(claim, own).await;
        }
        Ok(Some(match outcome {
            Ok(link) => {
                let link = Arc::new(link);
                self.api.spawn(HolderLink::supervise(Arc::downgrade(&link), self.fleet.clone()));
                Located::Reached(link)
            }
            Err(why) => {
                tracing::warn!("the replica that serves /fleet is out of reach; see its --advertise-address: {why}");
                let failure =
                    Status::unavailable("this replica cannot reach the one that serves /fleet; its log says why");
                Located::OutOfReach { claim: claim.clone(), failure: failure.retry_after(1), found: Instant::now() }
            }
        }))
    }
}

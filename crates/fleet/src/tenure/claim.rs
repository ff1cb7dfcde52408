//! Which of several replicas serves `/fleet`.
//!
//! A record names it, and has no heartbeat. A replica that cannot reach the holder challenges it through the store, and
//! takes over unless the holder answers there. Taking over from a live holder is safe, since it looks at the record
//! before each request and requires it in each write.

use std::time::Duration;

use roadstead_api::Result;
use roadstead_model::{Status, Value, json};
use roadstead_store::{Envelope, Expect, Key, Revision, Scope, Snapshot, Txn};
use tokio::time::{sleep, timeout};

use super::{RETRY, Tenure};
use crate::Fleet;

const RESOURCE: &str = "roadstead:fleet-holder";
/// How long a holder has to answer a challenge.
const CHALLENGE_TIMEOUT: Duration = Duration::from_secs(1);
/// A holder that has had no request for this long gives way. Perhaps nobody can reach it.
const IDLE: Duration = Duration::from_secs(10);

fn claim_key() -> Key {
    Key::new(RESOURCE, "", "claim")
}

fn challenge_key() -> Key {
    Key::new(RESOURCE, "", "challenge")
}

/// Who serves `/fleet`.
pub enum Holder {
    /// This server.
    Here,
    /// Another replica, which may be dead.
    Elsewhere(HolderClaim),
    /// No replica so far, or the last has stopped in order.
    Nobody,
}

/// What a replica has stored in order to serve `/fleet`.
#[derive(Clone, Debug, PartialEq)]
pub struct HolderClaim {
    revision: Revision,
    /// How it is reached.
    pub contact: Value,
}

pub(super) fn revision(snapshot: &Snapshot) -> Option<Revision> {
    snapshot.get(&claim_key()).map(|record| record.revision())
}

pub(super) fn require(claimed: Revision, txn: &mut Txn) {
    txn.require(claim_key(), Expect::At(claimed));
}

impl Fleet {
    /// Who serves `/fleet`, as far as this server's snapshot shows.
    pub fn holder(&self) -> Holder {
        if !self.api().store().is_shared() || self.current_tenure().is_some() {
            return Holder::Here;
        }
        match self.api().store().snapshot().get(&claim_key()) {
            Some(record) => {
                let contact = roadstead_store::stored::parse_part(&record, record.body()).unwrap_or_default();
                Holder::Elsewhere(HolderClaim { revision: record.revision(), contact })
            }
            None => Holder::Nobody,
        }
    }

    /// Becomes the holder in place of `former`, unless another replica has been quicker. `contact` is for the others.
    pub async fn take_over(&self, former: Option<&HolderClaim>, contact: &Value) -> Result<()> {
        let mut txn = Txn::new();
        txn.require(claim_key(), former.map_or(Expect::Absent, |claim| Expect::At(claim.revision)));
        txn.put(claim_key(), Envelope { body: &json::to_vec(contact), ..Envelope::default() }.encode());
        txn.delete(challenge_key());
        self.begin_tenure(txn).await
    }

    /// Whether the holder is alive and in use. This takes a second if it is not.
    pub async fn challenge(&self) -> Result<bool> {
        let store = self.api().store();
        let mut txn = Txn::new();
        txn.put(challenge_key(), Envelope::default().encode());
        store.commit(txn).await.map_err(Status::unavailable)?;
        let answered = self.await_change(|snapshot| snapshot.get(&challenge_key()).is_none());
        Ok(timeout(CHALLENGE_TIMEOUT, answered).await.is_ok())
    }

    /// Waits until a claim is given up or replaced.
    pub async fn lapse_of(&self, claim: &HolderClaim) {
        self.await_change(|snapshot| revision(snapshot) != Some(claim.revision)).await;
    }

    async fn await_change(&self, has_happened: impl Fn(&Snapshot) -> bool) {
        let store = self.api().store();
        loop {
            let snapshot = store.snapshot();
            if has_happened(&snapshot) {
                return;
            }
            let watch = store.watch(Scope::resource(RESOURCE), snapshot.revision());
            drop(snapshot);
            let has_changed = match watch {
                Ok(mut watch) => watch.next().await.is_ok(),
                Err(_) => false,
            };
            if !has_changed {
                sleep(RETRY / 10).await;
            }
        }
    }
}

impl Tenure {
    /// Answers challenges, and returns once the claim is another's.
    pub(super) async fn defend_claim(&self, fleet: &Fleet) {
        tracing::info!("this replica serves /fleet");
        let challenge = |snapshot: &Snapshot| snapshot.get(&challenge_key()).map(|record| record.revision());
        let mut seen = None;
        loop {
            fleet.await_change(|snapshot| revision(snapshot) != self.claimed || challenge(snapshot) != seen).await;
            let snapshot = fleet.api().store().snapshot();
            if revision(&snapshot) != self.claimed {
                return tracing::info!("this replica no longer serves /fleet");
            }
            seen = challenge(&snapshot);
            if seen.is_some() && self.last_request.lock().elapsed() < IDLE {
                let mut txn = Txn::new();
                txn.delete(challenge_key());
                self.commit(fleet, txn).await.ok();
            }
        }
    }

    /// Deletes the claim, so that the next holder need not challenge this one.
    pub(super) async fn release_claim(&self, fleet: &Fleet) {
        if self.claimed.is_some() {
            let mut txn = Txn::new();
            txn.delete(claim_key());
            self.commit(fleet, txn).await.ok();
        }
    }
}

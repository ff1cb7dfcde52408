//! A *tenure* is one unbroken time in which this process serves `/fleet`. It begins with the first request, and owns
//! the mirrors and their versions. Of several replicas only one, the *holder*, has a tenure, and the others pass their
//! requests on to it.

mod claim;
pub(crate) mod counter;
mod synthetic_versions;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use roadstead_api::Result;
use roadstead_model::Status;
use roadstead_store::{CommitError, Revision, Txn};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use self::claim::{Holder, HolderClaim};
use self::counter::Counter;
pub(crate) use self::synthetic_versions::SyntheticVersions;
use crate::mirror::Mirrors;
use crate::{Fleet, last_seen};

const RETRY: Duration = Duration::from_secs(1);
/// How long a shutdown waits for the last writes.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Tenure {
    /// The revision of its claim, which each of its writes requires. `None` if the store has no other user.
    claimed: Option<Revision>,
    pub counter: Arc<Counter>,
    pub mirrors: Mirrors,
    pub synthetic_versions: SyntheticVersions,
    pub flush_signal: last_seen::FlushSignal,
    pub ended: CancellationToken,
    last_request: Mutex<Instant>,
}

/// The latest tenure of this process.
#[derive(Default)]
pub(crate) struct Tenures {
    current: Mutex<Option<Arc<Tenure>>>,
    /// The task that ends once the latest tenure has made its last write. It is locked while a tenure begins.
    writer: tokio::sync::Mutex<Option<JoinHandle<()>>>,
}

impl Fleet {
    /// Begins to serve `/fleet` on a store that is not shared, as its first request does. See also
    /// [`take_over`](Self::take_over).
    pub async fn hold(&self) -> Result<()> {
        if self.current_tenure().is_none() && !self.api().store().is_shared() {
            self.begin_tenure(Txn::new()).await?;
        }
        Ok(())
    }

    /// The current tenure, which begins now if the store is not shared. 503 if this replica has none.
    pub(crate) async fn tenure(&self) -> Result<Arc<Tenure>> {
        self.hold().await?;
        let moved = || Status::unavailable("this server has just stopped serving /fleet").retry_after(1);
        let tenure = self.current_tenure().ok_or_else(moved)?;
        *tenure.last_request.lock() = Instant::now();
        Ok(tenure)
    }

    fn current_tenure(&self) -> Option<Arc<Tenure>> {
        let snapshot = self.api().store().snapshot();
        let tenure = self.0.tenures.current.lock().clone()?;
        if tenure.claimed.is_some() && tenure.claimed != claim::revision(&snapshot) {
            tenure.ended.cancel();
        }
        (!tenure.ended.is_cancelled()).then_some(tenure)
    }

    /// Begins a tenure together with `txn`, unless there is one or a condition fails.
    async fn begin_tenure(&self, mut txn: Txn) -> Result<()> {
        let (mut writer, store) = (self.0.tenures.writer.lock().await, self.api().store());
        if self.current_tenure().is_some() || self.0.stopping.is_cancelled() {
            return Ok(());
        }
        let counter = Counter::start(&store.snapshot(), SystemTime::now(), &mut txn);
        let claimed = match store.commit(txn).await {
            Ok(revision) => store.is_shared().then_some(revision),
            Err(CommitError::Conflict(_)) => return Ok(()),
            // Reads go on while the disk is full.
            Err(_) if !store.is_shared() && counter.is_set_by_clock => None,
            Err(error) => return Err(Status::unavailable(format_args!("/fleet cannot begin: {error}"))),
        };
        last_seen::recall_members(self);
        let tenure = Arc::new(Tenure {
            claimed,
            counter: Arc::new(counter),
            mirrors: Mirrors::default(),
            synthetic_versions: SyntheticVersions::default(),
            flush_signal: last_seen::FlushSignal::default(),
            ended: self.0.stopping.child_token(),
            last_request: Instant::now().into(),
        });
        *self.0.tenures.current.lock() = Some(tenure.clone());
        *writer = Some(tokio::spawn(self.clone().serve(tenure)));
        Ok(())
    }

    async fn serve(self, tenure: Arc<Tenure>) {
        let upkeep = async {
            tokio::select! {
                () = tenure.keep_ceiling_ahead(&self) => {}
                () = tenure.defend_claim(&self), if tenure.claimed.is_some() => tenure.ended.cancel(),
            }
        };
        tokio::join!(tenure.ended.run_until_cancelled(upkeep), last_seen::record(&self, &tenure));
        self.0.tenures.current.lock().take_if(|current| Arc::ptr_eq(current, &tenure));
        tenure.release_claim(&self).await;
    }

    /// Once the API has shut down, waits a moment for what was last seen to be stored and for `/fleet` to be given up.
    pub async fn leave(&self) {
        let last_writes = async {
            if let Some(writer) = self.0.tenures.writer.lock().await.take() {
                writer.await.ok();
            }
        };
        timeout(SHUTDOWN_TIMEOUT, last_writes).await.ok();
    }
}

impl Tenure {
    /// Writes to the hub's store, unless another replica has taken over.
    pub async fn commit(&self, fleet: &Fleet, mut txn: Txn) -> Result<Revision, CommitError> {
        if let Some(claimed) = self.claimed {
            claim::require(claimed, &mut txn);
        }
        fleet.api().store().commit(txn).await
    }

    async fn keep_ceiling_ahead(&self, fleet: &Fleet) {
        loop {
            let (ceiling, txn) = self.counter.next_ceiling().await;
            match self.commit(fleet, txn).await {
                Ok(_) => self.counter.raise_ceiling(ceiling),
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}

//! Many clusters behind one endpoint: who the members are, who may reach them, and their objects as those of one cluster.
//!
//! A call on a member, under the fleet's identity rules:
//!
//! ```ignore
//! let member = fleet.member("eu").ok_or_else(not_found)?;
//! let offered = member.offer().of_kind("apps/v1", "Deployment").ok_or_else(not_found)?;
//! let client = fleet.client(&member, &user, &offered.attributes("patch", "shop", "web"))?;
//! fleet.call(&member, client.apply(&offered.path("shop", "web"), "a-manager", &object)).await?;
//! ```

mod absence;
mod access;
mod last_seen;
mod member;
mod merged;
mod mirror;
mod names;
mod offer;
mod proxy;
mod registry;
mod selection;
mod tenure;

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::{Api, Result};
use roadstead_model::Status;
use roadstead_outbound::{ApiError, CallError};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use access::{as_members_see, passage};
pub use last_seen::forget_after_restore;
pub use member::{Identity, Member, Members, Outage};
pub use merged::{Addressed, Bodies, Collection, Kind, Need, Sent, Visit, Watcher, is_own_review};
pub use mirror::order::Sort;
pub use names::CLUSTER_LABEL;
pub use offer::{Offer, Offered, OfferedSubresource};
pub use selection::Selection;
pub use tenure::{Claim, Holder};

/// How the fleet is set up.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `--fleet`
    pub enabled: bool,
    /// `--fleet-allow-exec`: the credential plugins that a stored kubeconfig may run.
    pub allowed_plugins: Vec<String>,
    /// `--fleet-cache-size`: how many bytes of whole objects are mirrored. Beyond it, only metadata is.
    pub cache_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, allowed_plugins: Vec::new(), cache_bytes: 1 << 30 }
    }
}

/// The members of a hub. Cheap to clone.
#[derive(Clone)]
pub struct Fleet(Arc<Parts>);

struct Parts {
    api: Api,
    settings: Settings,
    roster: registry::Roster,
    tenures: tenure::Tenures,
    stopping: CancellationToken,
}

impl Fleet {
    /// Begins to keep in touch with the hub's Clusters, until the API shuts down. `None` if the fleet is switched off.
    pub fn start(api: &Api, settings: Settings) -> Option<Self> {
        if !settings.enabled {
            return None;
        }
        let (roster, tenures, stopping) = Default::default();
        let fleet = Self(Arc::new(Parts { api: api.clone(), settings, roster, tenures, stopping }));
        registry::start(&fleet);
        Some(fleet)
    }

    /// The members as they are now, reachable or not. A Cluster that repeats another is not among them.
    pub fn members(&self) -> Members {
        self.0.roster.members.borrow().clone()
    }

    /// The member of that name, as it is now.
    pub fn member(&self, name: &str) -> Option<Arc<Member>> {
        self.0.roster.members.borrow().get(name).cloned()
    }

    /// Changes when a member joins or leaves, and when its labels, identity, health, credentials or resources do.
    pub fn changes(&self) -> watch::Receiver<Members> {
        self.0.roster.members.subscribe()
    }

    /// Runs a call on a member, but only until that is found unreachable. A failure starts with the member's name.
    pub async fn call<T>(&self, member: &Member, call: impl Future<Output = Result<T, ApiError>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = call => outcome.map_err(|error| member.blame(error)),
            failure = self.lost(member) => Err(failure),
        }
    }

    /// Like [`call`](Self::call), and for no longer than `patience`.
    pub async fn call_within<T>(
        &self,
        member: &Member,
        patience: Duration,
        call: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T> {
        let late = || Err(CallError::Timeout(patience).into());
        self.call(member, async { tokio::time::timeout(patience, call).await.unwrap_or_else(|_| late()) }).await
    }

    /// Waits until a member is unreachable or has left, and says which. Streams from it are of no more use then.
    pub async fn lost(&self, member: &Member) -> Status {
        let mut changes = self.changes();
        loop {
            let present = changes.borrow_and_update().get(member.name()).filter(|it| it.uid == member.uid).cloned();
            match present.map(|present| present.client().map(drop)) {
                Some(Ok(())) => changes.changed().await.expect("the fleet holds the sender"),
                Some(Err(unreachable)) => return unreachable,
                None => return Status::unavailable(format_args!("cluster {:?} has left the fleet", member.name())),
            }
        }
    }

    fn api(&self) -> &Api {
        &self.0.api
    }
}

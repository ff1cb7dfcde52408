//! Many clusters behind one endpoint: who the members are, who may reach them, and their objects as those of one
//! cluster.
//!
//! A *hub* is a Roadstead that has Cluster objects, and a *member* is the cluster that one of those stands for. The hub
//! serves each member under `/clusters/NAME`, and all of them as one under `/fleet`, where objects are named
//! `name@cluster`.
//!
//! # Where to start
//!
//! [`install`] adds the fleet to an API, and [`Fleet`] gives its [`Member`]s. A request to `/fleet` is a
//! [`FleetRequest`]: follow one from `merged/list.rs`.
//!
//! | Module | Holds |
//! |---|---|
//! | `registry` | One prober for each Cluster, which checks its member, reads its [`Discovery`] and publishes a [`Member`] |
//! | `access` | Whom a member sees as the caller, and what it allows them |
//! | `agents` | Members that dial in: their credentials, and the tunnels that their clients connect through |
//! | `proxy` | `/clusters/NAME`, which relays a request to one member |
//! | `mirror` | For each resource in use, a cache in memory, which one reflector for each member fills |
//! | `merged` | `/fleet`, which serves the mirrors as one cluster |
//! | `names`, `selection` | `name@cluster` in objects, and in selectors |
//! | `on_behalf` | Finding members and writing to them, for work that the hub does in a user's name |
//! | `tenure` | Which replica of the hub serves `/fleet`, and the versions that it issues |
//! | `last_seen` | The mirrors' metadata in the hub's store, for members that are unreachable after a restart |
//!
//! # Example
//!
//! A call on a member, under the fleet's rules for identity:
//!
//! ```
//! # use roadstead_model::{Status, User, Value};
//! # async fn apply(fleet: &roadstead_fleet::Fleet, user: &User, object: &Value) -> Result<(), Status> {
//! let member = fleet.member("eu").ok_or_else(|| Status::unavailable("it has not joined"))?;
//! let api_resource = member.discovery().of_kind("apps/v1", "Deployment").ok_or_else(Status::no_route)?;
//! let client = fleet.client(&member, user, &api_resource.attributes("patch", "shop", "web"))?;
//! fleet.call(&member, client.apply(&api_resource.path("shop", "web"), "a-manager", object)).await?;
//! # Ok(())
//! # }
//! ```

mod absence;
mod access;
mod agents;
mod cluster_secret;
mod discovery;
mod last_seen;
mod member;
mod merged;
mod mirror;
mod names;
mod on_behalf;
mod pages;
mod proxy;
mod registry;
mod selection;
mod tenure;
#[cfg(feature = "testing")]
mod testing;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use roadstead_api::{Api, Builder, Result};
use roadstead_model::Status;
use roadstead_outbound::{ApiError, CallError};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use access::proxy_attributes;
pub use agents::{
    AGENT_CREDENTIAL_PATH, AGENT_PROCESS_HEADER, AGENT_TUNNEL_PATH, AgentRelay, AgentSession, AgentToken,
    AuthenticatedAgent,
};
pub use discovery::{ApiResource, ApiSubresource, Discovery};
pub use last_seen::{LAST_SEEN, forget_after_restore};
pub use member::{IdentityMode, Member, Members, Outage};
pub use merged::{
    Bodies, CollectionRequest, Completeness, FleetKind, FleetRequest, FleetWatcher, MemberObject, MemberRequest,
    Spelling, is_own_review,
};
pub use names::CLUSTER_LABEL;
pub use on_behalf::{ChosenMembers, MemberWrite, ObjectInMember};
pub use pages::{ListPage, ListPages};
pub use registry::{VirtualConnection, VirtualMembers};
pub use selection::Selection;
pub use tenure::{Holder, HolderClaim};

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
    member_list: registry::MemberList,
    tenures: tenure::Tenures,
    agents: agents::Agents,
    stopping: CancellationToken,
}

/// The API's way to its fleet. It is weak, because the fleet holds the API.
#[derive(Default)]
struct Installed {
    fleet: OnceLock<Weak<Parts>>,
}

/// Serves the kind Cluster and, unless the fleet is switched off, keeps in touch with the members from the API's start
/// on.
///
/// Their status is written by the replica that leads. One that runs no controllers must not be `electable`, since none
/// would run anywhere if it won.
pub fn install(builder: &mut Builder, settings: Settings, electable: bool) {
    builder.kind(roadstead_kinds::roadstead::cluster::KIND);
    builder.admission_plugin(Arc::new(cluster_secret::ClusterSecret));
    builder.write_hook(agents::SigningKeys);
    if !settings.enabled {
        return;
    }

    builder.provide(Installed::default());
    builder.on_start(async move |api| {
        let fleet = Fleet::start(&api, settings);
        if electable {
            fleet.report_when_leading();
        }
        api.spawn(async move {
            let _until_shutdown = fleet;
            std::future::pending().await
        });
        Ok(())
    });
}

impl Fleet {
    /// The fleet of an API, from its start to its shutdown. `None` if the fleet is switched off.
    pub fn of(api: &Api) -> Option<Self> {
        api.extension::<Installed>()?.fleet.get()?.upgrade().map(Self)
    }

    fn start(api: &Api, settings: Settings) -> Self {
        let fleet = Self(Arc::new(Parts {
            api: api.clone(),
            settings,
            member_list: Default::default(),
            tenures: Default::default(),
            agents: Default::default(),
            stopping: Default::default(),
        }));
        if let Some(installed) = api.extension::<Installed>() {
            installed.fleet.get_or_init(|| Arc::downgrade(&fleet.0));
        }
        registry::start(&fleet);
        fleet
    }

    /// The members as they are now, reachable or not. A Cluster that repeats another is not among them.
    pub fn members(&self) -> Members {
        self.0.member_list.members.borrow().clone()
    }

    /// The member of that name, as it is now.
    pub fn member(&self, name: &str) -> Option<Arc<Member>> {
        self.0.member_list.members.borrow().get(name).cloned()
    }

    /// Changes when a member joins or leaves, and when its labels, identity, health, credentials or resources do.
    pub fn changes(&self) -> watch::Receiver<Members> {
        self.0.member_list.members.subscribe()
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
        time_limit: Duration,
        call: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T> {
        let late = || Err(CallError::Timeout(time_limit).into());
        self.call(member, async { tokio::time::timeout(time_limit, call).await.unwrap_or_else(|_| late()) }).await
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

    /// The hub's own API.
    pub fn api(&self) -> &Api {
        &self.0.api
    }
}

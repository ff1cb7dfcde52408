//! Virtual clusters: whole clusters within one server, each with its own store, API and controllers.
//!
//! A VirtualCluster is an object of the *host*. Its contents are a [guest](roadstead_store::guest) of the host's store,
//! which starts from an image: a template for an empty cluster, or a capture of its origin for a fork. What it costs
//! depends on how lately it was used:
//!
//! | It is | It has |
//! |---|---|
//! | Closed | Only its records in the host. An ephemeral cluster is never closed |
//! | Open | A store in memory, with its history |
//! | Awake | An API too. Its controllers start once it is written to, or has work that is due |
//!
//! | Module | Holds |
//! |---|---|
//! | [`kind`] | The kind VirtualCluster |
//! | `stored` | The record beside each one, with its keys, its creator and where its contents are |
//! | `requests` | Creating, resetting and deleting one, each in a single transaction of the host |
//! | `entrance` | Who gets in, and as whom |
//! | `lifecycle` | Opening, waking, falling asleep, work that is due, and expiry |
//! | [`import`] | Copies of real clusters |
//! | `members` | Virtual clusters as members of the fleet |
//!
//! Start at `requests/create.rs`, and then follow a request from `entrance.rs`.

mod entrance;
pub mod import;
mod keys;
pub mod kind;
mod lifecycle;
mod members;
mod requests;
mod stored;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use roadstead_access::authz::ImplicitGrant;
use roadstead_api::{Api, Builder, Hosting, Result};
use roadstead_model::{Release, SettingsError, Status, value};
use roadstead_store::Store;
use roadstead_store::guest::{Guests, Sweeper};

pub use self::entrance::{Credentials, Entry, Refusal};
pub use self::keys::ClusterKeys;
pub use self::lifecycle::Visit;
pub use self::stored::{STATES, VirtualCluster};

/// How virtual clusters are set up.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `--max-virtual-clusters`
    pub max_clusters: usize,
    /// How long an import that is being uploaded may be silent before it has failed.
    pub upload_patience: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_clusters: 20_000, upload_patience: Duration::from_secs(300) }
    }
}

/// What this crate needs of the server, which knows the features of a cluster and has the port.
pub trait Assembler: Send + Sync {
    /// The API of one virtual cluster, which has yet to be started.
    fn assemble(&self, order: ApiOrder<'_>) -> Result<Api, SettingsError>;

    /// Refuses a `spec.controllers` that names an unknown controller.
    fn check_controllers(&self, controllers: &str) -> Result<(), SettingsError>;

    /// How this process reaches its own port.
    fn loopback(&self) -> Loopback;
}

/// What is particular to one virtual cluster's API.
pub struct ApiOrder<'a> {
    /// Its store.
    pub store: Store,
    /// What it has of the host.
    pub hosting: Hosting,
    /// Its release, nodes and controllers.
    pub setup: &'a kind::Setup,
    /// Its keys. It must be given none of the host's.
    pub keys: &'a ClusterKeys,
}

/// The way from a process to its own port.
pub struct Loopback {
    /// Where it listens.
    pub address: SocketAddr,
    /// The name to ask for in the TLS handshake.
    pub server_name: &'static str,
    /// The certificate that is then shown, in PEM.
    pub certificate: Vec<u8>,
}

/// The virtual clusters of a host. Cheap to clone.
#[derive(Clone)]
pub struct VirtualClusters(Arc<Parts>);

struct Parts {
    host: Api,
    settings: Settings,
    assembler: Arc<dyn Assembler>,
    guests: Guests,
    hub_secret: members::HubSecret,
    templates: requests::Templates,
    registry: lifecycle::Registry,
}

/// The API's way to its virtual clusters. It is weak, because they hold the API.
#[derive(Default)]
struct Installed {
    clusters: OnceLock<Weak<Parts>>,
}

/// Serves the kind VirtualCluster, and looks after its objects from the API's start on. Install it before the fleet.
///
/// Their controllers run on the replica that leads. One that runs no controllers of its own must not be `electable`.
pub fn install(builder: &mut Builder, settings: Settings, assembler: Arc<dyn Assembler>, electable: bool) {
    builder.kind(kind::KIND);
    requests::install(builder);
    let hub_secret = members::install(builder, assembler.clone());
    let rules = value!([{"verbs": ["delete"], "apiGroups": ["roadstead.dev"], "resources": ["virtualclusters"]}]);
    builder.grant(ImplicitGrant::to_identity(&lifecycle::account(), rules));

    builder.provide(Installed::default());
    builder.on_start(async move |host| {
        let clusters = VirtualClusters(Arc::new(Parts {
            guests: Guests::new(host.store().clone()),
            host: host.clone(),
            settings,
            assembler,
            hub_secret,
            templates: Default::default(),
            registry: Default::default(),
        }));
        if let Some(installed) = host.extension::<Installed>() {
            installed.clusters.get_or_init(|| Arc::downgrade(&clusters.0));
        }
        host.spawn(Sweeper::new(host.store().clone()).run());
        lifecycle::start(&clusters, electable);
        Ok(())
    });
}

impl VirtualClusters {
    /// The virtual clusters of an API, from its start to its shutdown. `None` if it has none, as a virtual one has not.
    pub fn of(api: &Api) -> Option<Self> {
        api.extension::<Installed>()?.clusters.get()?.upgrade().map(Self)
    }

    /// The same as [`of`](Self::of), or else a 503.
    fn serving(api: &Api) -> Result<Self> {
        Self::of(api).ok_or_else(|| Status::unavailable("the server is stopping"))
    }

    fn host(&self) -> &Api {
        &self.0.host
    }

    /// The release of a virtual cluster that names none and has no origin.
    fn default_release(&self) -> Release {
        self.host().features().release()
    }
}

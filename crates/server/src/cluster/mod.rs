//! A cluster: a store, the API over it with every feature, and the controllers. It has no port and no files of its own.

mod guests;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use roadstead_api::{Api, Builder};
use roadstead_builtin::HostServer;
use roadstead_control::{Certificates, ControllerName, ControllerSelection};
use roadstead_fleet::Fleet;
use roadstead_model::SettingsError;
use roadstead_propagation::Duty;
use roadstead_store::Store;

use self::guests::GuestAssembler;
use crate::tls::Tls;
use crate::{Client, StartError, encryption, tidying};

/// How long a cluster that stops takes to tell the other replicas, which would otherwise find out by waiting.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);

/// The part of a [`Config`](crate::Config) that is about the cluster, and not about how it is reached.
#[derive(Clone, Debug, Default)]
pub struct ClusterConfig {
    /// Which resources are served and to whom; the release, and the clock.
    pub api: roadstead_api::Settings,
    /// Which admission plugins run.
    pub admission: roadstead_admission::Settings,
    /// The ranges of Services, and how long Events are kept.
    pub builtin: roadstead_builtin::Settings,
    /// Which controllers run.
    pub control: roadstead_control::Settings,
    /// Whether other clusters are served, and how.
    pub fleet: roadstead_fleet::Settings,
    /// What history records.
    pub history: roadstead_history::Settings,
}

/// What a cluster is told about the server through which it is reached.
#[derive(Default)]
pub(crate) struct ServerFacts {
    pub host: HostServer,
    pub certificates: Certificates,
    /// Without a port, a cluster has no virtual ones.
    pub port: Option<ServerPort>,
}

/// What virtual clusters need of the server.
pub(crate) struct ServerPort {
    pub tls: Arc<Tls>,
    /// Where this process reaches the port.
    pub address: SocketAddr,
    pub virtual_clusters: roadstead_virtual::Settings,
}

/// A running cluster, which a [`Client`] reaches without a network. Any number can run in one process, and they share
/// nothing. Dropping it ends its tasks.
pub struct Cluster {
    api: Api,
}

impl Cluster {
    /// Starts a cluster in memory on the current Tokio runtime, with no server. It has the default storage quota.
    pub async fn start(config: ClusterConfig) -> Result<Self, StartError> {
        let store = Store::in_memory(roadstead_store::Options {
            clock: config.api.clock.clone(),
            ..crate::memory_limit::store_options()
        });
        let cluster = Self::assemble(store, config, ServerFacts::default())?;
        cluster.run(|| {}).await?;
        Ok(cluster)
    }

    /// Puts the features together. Their order is that of their hooks, plugins and start tasks. Nothing is written yet.
    pub(crate) fn assemble(store: Store, config: ClusterConfig, server: ServerFacts) -> Result<Self, SettingsError> {
        let ClusterConfig { api, admission, builtin, control, fleet, history } = config.clone();
        let has_replicas = store.is_shared();
        let is_electable = !has_replicas || !control.controllers.is_empty();
        let duty = match (fleet.enabled, control.controllers.includes(roadstead_propagation::CONTROLLER)) {
            (true, true) => Duty::RequestsAndCopies,
            // A replica that runs no controllers may have a leader that does.
            (true, false) if has_replicas => Duty::Requests,
            _ => Duty::Off,
        };

        let mut builder = Builder::new(store, api);
        builder.on_start(async |api| {
            encryption::reseal(&api).await;
            Ok(())
        });
        install_core(&mut builder, &admission, builtin, history, server.host)?;
        if let Some(ServerPort { tls, address, virtual_clusters }) = server.port {
            let assembler = GuestAssembler { host: config, host_release: builder.features().release(), tls, address };
            roadstead_virtual::install(&mut builder, virtual_clusters, Arc::new(assembler), is_electable);
        }
        roadstead_profiles::install(&mut builder, fleet.enabled);
        roadstead_fleet::install(&mut builder, fleet, is_electable);
        roadstead_propagation::install(&mut builder, duty);
        roadstead_control::install(&mut builder, control, server.certificates)?;
        Ok(Self { api: builder.build()? })
    }

    /// Stores the objects that every cluster has, and starts the tasks.
    pub(crate) async fn run(&self, release_memory: fn()) -> Result<(), StartError> {
        self.api.spawn(tidying::run(self.api.store().clone(), release_memory));
        self.api.start().await.map_err(StartError::Bootstrap)
    }

    /// A client that acts as the administrator.
    pub fn client(&self) -> Client {
        Client::administrator(&self.api)
    }

    pub(crate) fn api(&self) -> &Api {
        &self.api
    }

    /// Ends every watch and task, and gives up whatever another replica can take over.
    pub(crate) async fn leave(&self) {
        let fleet = Fleet::of(&self.api);
        self.api.shutdown();
        let farewell = async { tokio::join!(self.api.resign(), roadstead_builtin::withdraw(&self.api)) };
        tokio::time::timeout(FAREWELL_TIMEOUT, farewell).await.ok();
        if let Some(fleet) = fleet {
            fleet.leave().await;
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.api.shutdown();
    }
}

/// The features that every cluster has, a virtual one too.
fn install_core(
    builder: &mut Builder,
    admission: &roadstead_admission::Settings,
    builtin: roadstead_builtin::Settings,
    history: roadstead_history::Settings,
    server: HostServer,
) -> Result<(), SettingsError> {
    roadstead_admission::install(builder, admission)?;
    roadstead_builtin::install(builder, builtin, server);
    roadstead_api::crd_controller::install(builder);
    roadstead_operations::install(builder);
    roadstead_history::install(builder, history);
    roadstead_changes::install(builder);
    crate::rest::install(builder);
    roadstead_api::query::install(builder);
    Ok(())
}

/// Reads `--controllers`, and refuses a name that none of Roadstead's own controllers has.
pub fn parse_controllers(text: &str) -> Result<ControllerSelection, SettingsError> {
    check_controllers(text, [roadstead_propagation::CONTROLLER, roadstead_profiles::CONTROLLER])
}

/// Reads a selection among the controllers that every cluster has, and these.
fn check_controllers(
    text: &str,
    further: impl IntoIterator<Item = ControllerName>,
) -> Result<ControllerSelection, SettingsError> {
    let of_features = [roadstead_operations::CONTROLLER, roadstead_operations::MIGRATOR];
    let known: Vec<_> = roadstead_control::controller_names().chain(of_features).chain(further).collect();
    let Ok(selection) = text.parse::<ControllerSelection>();
    selection.check(&known)?;
    Ok(selection)
}

#[cfg(test)]
mod tests;

//! Starting and stopping: the one place where the parts are put together.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use roadstead_api::Api;
use roadstead_api::authn::service_account::JWKS_PATH;
use roadstead_propagation::Propagator;
use roadstead_store::Store;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::connect::Connector;
use crate::data_dir::DataDir;
use crate::listener::Listener;
use crate::metrics::HubMetrics;
use crate::replicas::{Addresses, Replicas};
use crate::rest::OwnComponents;
use crate::router::Router;
use crate::shutdown::{Shutdown, Timing};
use crate::support::Support;
use crate::tls::{self, Tls};
use crate::{Config, StartError, Storage};

/// A running server. Dropping it begins a shutdown; [`shutdown`](Self::shutdown) also waits for the end.
pub struct Server {
    address: SocketAddr,
    kubeconfig: PathBuf,
    tls: Arc<Tls>,
    stop: DropGuard,
    hurried: CancellationToken,
    running: JoinHandle<()>,
}

impl Server {
    /// Starts a server on the current Tokio runtime, and returns once it is ready for requests.
    pub async fn start(mut config: Config) -> Result<Self, StartError> {
        let mut data_dir = DataDir::prepare(config.data_dir.as_deref())?;
        let etcd_servers = match &config.storage {
            Storage::Etcd(etcd) => etcd.servers.clone(),
            Storage::Embedded | Storage::Memory => Vec::new(),
        };
        config.store.assume_readers |= matches!(config.storage, Storage::Etcd(_));
        let store = match config.storage {
            Storage::Embedded => Store::open(data_dir.path(), config.store)?,
            Storage::Memory => Store::in_memory(config.store),
            Storage::Etcd(etcd) => Store::connect(etcd, config.store).await?,
        };
        data_dir.lock()?;
        if store.is_shared() && Store::exists(data_dir.path()) {
            tracing::warn!(
                "the store in the data directory is not used; `roadstead backup` and `restore` move one to etcd"
            );
        }
        let listener = Listener::bind(config.address)?;
        let (address, kubeconfig) = (listener.local_address(), data_dir.kubeconfig());
        let advertised = config.advertise_address.unwrap_or(config.address.ip());
        config.api.advertise_address = (advertised, address.port()).into();
        config.api.replica_name = format!("{}:{}", tls::host_name().unwrap_or_default(), address.port());
        let in_cluster =
            [config.api.service_cluster_ip_range.first_address()].into_iter().chain(config.advertise_address);
        config.tls.names.extend(in_cluster.map(|ip| ip.to_string()));
        let has_shared_keys = tls::has_keys(&data_dir)
            || (config.tls.serving.is_some() && config.api.authentication.service_accounts.signing_key_file.is_some());
        if store.is_shared() && !has_shared_keys {
            tracing::warn!(
                "this replica makes keys of its own; unless the others have a copy of its pki/keys.pem, \
                 they refuse the certificates and tokens that it signs with them"
            );
        }
        let proxy_names = config.api.authentication.request_headers.allowed_names.clone();
        let tls = Arc::new(Tls::new(config.tls, proxy_names, &data_dir, address)?);
        config.api.front_proxy = tls.front_proxy.subscribe();

        let accounts = &mut config.api.authentication.service_accounts;
        accounts.default_key.get_or_insert_with(|| tls.service_account_key().into());
        if !advertised.is_unspecified() {
            accounts.jwks_uri.get_or_insert_with(|| format!("https://{}{JWKS_PATH}", config.api.advertise_address));
        }
        let propagates = config.control.controllers.includes(roadstead_control::PROPAGATION);
        // A replica that runs no controllers may have a leader that does.
        let propagator = (config.fleet.enabled && (propagates || store.is_shared())).then(Arc::<Propagator>::default);
        config.api.copies = propagator.clone().map(|it| it as _);
        config.control.managed_elsewhere = propagator.clone().map(|it| it as _).or(config.control.managed_elsewhere);
        let api = Api::new(store.clone(), config.api)?;
        api.spawn(crate::tidying::run(store.clone(), config.release_memory));
        let connector = Connector::new(api.clone(), config.connect)?;
        api.start().await.map_err(StartError::Bootstrap)?;
        let fleet = roadstead_fleet::Fleet::start(&api, config.fleet);
        // A replica without controllers must not win the election, or none would run anywhere.
        if let Some(fleet) = fleet.as_ref().filter(|_| !store.is_shared() || !config.control.controllers.is_empty()) {
            fleet.report_when_leading();
        }
        if let Some((propagator, fleet)) = propagator.as_ref().zip(fleet.as_ref()) {
            propagator.start(&api, fleet, propagates).await.map_err(StartError::Bootstrap)?;
        }
        let components = OwnComponents {
            controller_manager: !config.control.controllers.is_empty(),
            scheduler: config.control.simulated_nodes > 0,
        };
        config.control.certificate_signer = Some(tls.clone());
        roadstead_control::start(&api, roadstead_control::Settings { root_ca: tls.root_ca.clone(), ..config.control });
        api.spawn(tls.clone().follow_files());
        let shutdown = Shutdown::default();
        let addresses = Addresses::new(listener.address, config.advertise_address, etcd_servers);
        let replicas = fleet.as_ref().filter(|_| store.is_shared());
        let replicas = replicas.map(|fleet| Replicas::new(&api, fleet, tls.clone(), addresses));
        if let Some(fleet) = &fleet {
            tidy_up_later(&api, fleet, replicas.clone());
        }
        let hub_metrics = fleet.clone().map(|fleet| HubMetrics { fleet, census: propagator.map(|it| it.census()) });
        let support = Support::new(api.clone(), hub_metrics, components, shutdown.announced.clone());
        let router =
            Router::new(api.clone(), fleet.clone(), replicas, support, connector, &config.limits, shutdown.clone());
        tracing::info!(address = %listener.address, data_dir = ?data_dir.path(), "serving");

        let serving = listener.serve(tls.clone(), Arc::new(router), shutdown.clone());
        let timing = Timing { delay: config.shutdown_delay, request_timeout: config.limits.request_timeout };
        let (stop, hurried) = (shutdown.announced.clone(), shutdown.hurried.clone());
        let running = tokio::spawn(async move {
            shutdown.run(serving, &api, fleet, timing).await;
            store.close().await;
            drop(data_dir);
        });
        Ok(Self { address, kubeconfig, tls, stop: stop.drop_guard(), hurried, running })
    }

    /// Where a client on this machine reaches the server.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The kubeconfig of the administrator.
    pub fn kubeconfig(&self) -> &std::path::Path {
        &self.kubeconfig
    }

    /// The certificates, in PEM, by which a client recognizes the server.
    pub fn certificate_authority(&self) -> String {
        self.tls.trust()
    }

    /// Lets requests under way finish, ends the watches, and releases the port and the data directory.
    pub async fn shutdown(self) {
        self.shutdown_by(std::future::pending()).await;
    }

    /// Like [`shutdown`](Self::shutdown), but once `hurry` is ready it waits neither for the delay nor for requests.
    pub async fn shutdown_by(mut self, hurry: impl Future<Output = ()>) {
        drop(self.stop);
        let ended = tokio::select! {
            ended = &mut self.running => ended,
            () = hurry => {
                self.hurried.cancel();
                self.running.await
            }
        };
        if let Err(error) = ended {
            tracing::error!("the server did not stop in order: {error}");
        }
    }
}

/// What an earlier run has stored for `/fleet` is dropped in time, even if nobody uses that path again.
fn tidy_up_later(api: &Api, fleet: &roadstead_fleet::Fleet, replicas: Option<Arc<Replicas>>) {
    let Some(due) = fleet.leftovers_are_due() else { return };
    let fleet = fleet.clone();
    api.spawn(async move {
        due.await;
        match replicas {
            Some(replicas) => drop(replicas.locate().await),
            None => drop(fleet.hold().await),
        }
    });
}

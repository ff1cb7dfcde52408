//! A server: a [`Cluster`] behind a listener, with TLS and a data directory.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use roadstead_access::authn::service_account::JWKS_PATH;
use roadstead_api::Api;
use roadstead_builtin::HostServer;
use roadstead_control::Certificates;
use roadstead_fleet::Fleet;
use roadstead_store::Store;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::cluster::{ServerFacts, ServerPort};
use crate::connect::StreamClients;
use crate::data_dir::DataDir;
use crate::listener::Listener;
use crate::metrics::HubMetrics;
use crate::replicas::{ReplicaAddresses, Replicas};
use crate::rest::OwnComponents;
use crate::router::Router;
use crate::server_info::ServerInfo;
use crate::shutdown::{Shutdown, Timing};
use crate::tls::{self, Tls};
use crate::zpages::ZPages;
use crate::{Client, Cluster, ClusterConfig, Config, StartError, Storage};

/// A running server. Dropping it begins a shutdown; [`shutdown`](Self::shutdown) also waits for the end.
pub struct Server {
    address: SocketAddr,
    kubeconfig: PathBuf,
    tls: Arc<Tls>,
    client: Client,
    stop: DropGuard,
    hurried: CancellationToken,
    running: JoinHandle<()>,
}

impl Server {
    /// Starts a server on the current Tokio runtime, and returns once it is ready for requests.
    pub async fn start(mut config: Config) -> Result<Self, StartError> {
        let mut data_dir = DataDir::prepare(config.data_dir.as_deref())?;
        let store = open_store(&config, &mut data_dir).await?;
        let listener = Listener::bind(config.address)?;
        let address = listener.local_address();
        let tls = set_up_tls(&config, &store, &data_dir, address)?;
        let facts = introduce(&mut config, &tls, address);

        let components = OwnComponents::of(&config.control.controllers, config.control.simulated_nodes);
        let Config { api, admission, builtin, control, fleet, history, .. } = config;
        let cluster = Cluster::assemble(
            store.clone(),
            ClusterConfig { api, admission, builtin, control, fleet, history },
            facts,
        )?;
        let api = cluster.api();
        let stream_clients = StreamClients::new(config.connect)?;
        cluster.run(config.release_memory).await?;
        api.spawn(tls.clone().follow_files());

        let fleet = Fleet::of(api);
        let replicas = match (&fleet, config.storage) {
            (Some(fleet), Storage::Etcd(etcd)) => {
                let addresses = ReplicaAddresses::new(listener.address, config.advertise_address, etcd.servers);
                Some(Replicas::new(api, fleet, tls.clone(), addresses))
            }
            _ => None,
        };
        if let Some(fleet) = &fleet {
            tidy_up_later(api, fleet, replicas.clone());
        }

        let shutdown = Shutdown::default();
        let hub_metrics =
            fleet.clone().map(|fleet| HubMetrics { fleet, propagation: roadstead_propagation::metrics(api) });
        let zpages = ZPages::new(api, config.shown_flags);
        let server_info = ServerInfo::new(api.clone(), hub_metrics, components, zpages, shutdown.announced.clone());
        let router =
            Router::new(api.clone(), fleet, replicas, server_info, stream_clients, &config.limits, shutdown.clone());
        tracing::info!(address = %listener.address, data_dir = ?data_dir.path(), "serving");

        let serving = listener.serve(tls.clone(), Arc::new(router), shutdown.clone());
        let timing = Timing { delay: config.shutdown_delay, request_timeout: config.limits.request_timeout };
        Ok(Self {
            address,
            kubeconfig: data_dir.kubeconfig(),
            tls,
            client: cluster.client(),
            stop: shutdown.announced.clone().drop_guard(),
            hurried: shutdown.hurried.clone(),
            running: tokio::spawn(async move {
                shutdown.run(serving, &cluster, timing).await;
                store.close().await;
                drop(data_dir);
            }),
        })
    }

    /// A client in this process that acts as the administrator.
    pub fn client(&self) -> Client {
        self.client.clone()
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

    /// [Shuts down](Self::shutdown), but once `hurry` is ready it waits neither for the delay nor for requests.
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

async fn open_store(config: &Config, data_dir: &mut DataDir) -> Result<Store, StartError> {
    let mut options = config.store.clone();
    options.clock = config.api.clock.clone();
    options.assume_readers |= matches!(config.storage, Storage::Etcd(_));
    let store = match &config.storage {
        Storage::Embedded => Store::open(data_dir.path(), options)?,
        Storage::Memory => Store::in_memory(options),
        Storage::Etcd(etcd) => Store::connect(etcd.clone(), options).await?,
    };
    data_dir.lock()?;
    if store.is_shared() && Store::exists(data_dir.path()) {
        tracing::warn!(
            "the store in the data directory is not used; `roadstead backup` and `restore` move one to etcd"
        );
    }
    Ok(store)
}

fn set_up_tls(config: &Config, store: &Store, data_dir: &DataDir, address: SocketAddr) -> Result<Arc<Tls>, StartError> {
    let authentication = &config.api.authentication;
    let brings_own_keys = config.tls.serving.is_some() && authentication.service_accounts.signing_key_file.is_some();
    if store.is_shared() && !tls::has_keys(data_dir) && !brings_own_keys {
        tracing::warn!(
            "this replica makes keys of its own; unless the others have a copy of its pki/keys.pem, \
             they refuse the certificates and tokens that it signs with them"
        );
    }

    let mut settings = config.tls.clone();
    let in_cluster =
        [config.builtin.service_cluster_ip_range.first_address()].into_iter().chain(config.advertise_address);
    settings.names.extend(in_cluster.map(|ip| ip.to_string()));
    let proxy_names = authentication.request_headers.allowed_names.clone();
    Ok(Arc::new(Tls::new(settings, proxy_names, data_dir, address)?))
}

/// Tells the cluster where it is reached, and which keys and certificates it has.
fn introduce(config: &mut Config, tls: &Arc<Tls>, address: SocketAddr) -> ServerFacts {
    let advertise_address = SocketAddr::new(config.advertise_address.unwrap_or(config.address.ip()), address.port());
    config.api.replica_name = format!("{}:{}", tls::host_name().unwrap_or_default(), address.port());

    let accounts = &mut config.api.authentication.service_accounts;
    accounts.default_key.get_or_insert_with(|| tls.service_account_key().into());
    if !advertise_address.ip().is_unspecified() {
        accounts.jwks_uri.get_or_insert_with(|| format!("https://{advertise_address}{JWKS_PATH}"));
    }
    ServerFacts {
        host: HostServer { advertise_address, front_proxy: tls.front_proxy.subscribe() },
        certificates: Certificates { root_ca: tls.root_ca.clone(), signer: Some(tls.clone()) },
        port: Some(ServerPort { tls: tls.clone(), address, virtual_clusters: config.virtual_clusters.clone() }),
    }
}

/// What an earlier run has stored for `/fleet` is dropped in time, even if nobody uses that path again.
fn tidy_up_later(api: &Api, fleet: &Fleet, replicas: Option<Arc<Replicas>>) {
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

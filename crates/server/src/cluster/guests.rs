//! Putting a virtual cluster together. It has the host's settings, except for whatever would let it act as the host.

use std::net::SocketAddr;
use std::sync::Arc;

use roadstead_access::authn::{self, ServiceAccountSettings};
use roadstead_api::{Api, Builder};
use roadstead_builtin::aggregation::FrontProxy;
use roadstead_builtin::{HostServer, ServiceRanges};
use roadstead_control::{Certificates, ControllerSelection};
use roadstead_model::{Features, Release, SettingsError};
use roadstead_virtual::{ApiOrder, Assembler, ClusterKeys, Loopback};
use tokio::sync::watch;

use super::{ClusterConfig, check_controllers, install_core};
use crate::tls::{REPLICA_NAME, Tls};

/// The port that the `kubernetes` Service of a virtual cluster names. It has no endpoints, which would lead to the host.
const NOMINAL_PORT: u16 = 6443;

pub(super) struct GuestAssembler {
    pub host: ClusterConfig,
    pub host_release: Release,
    pub tls: Arc<Tls>,
    pub address: SocketAddr,
}

impl Assembler for GuestAssembler {
    fn assemble(&self, ApiOrder { store, hosting, setup, keys }: ApiOrder<'_>) -> Result<Api, SettingsError> {
        let mut builtin = roadstead_builtin::Settings { reconcile_endpoints: false, ..self.host.builtin.clone() };
        if let Some(own) = ServiceRanges::stored_in(&store.snapshot()) {
            builtin.service_cluster_ip_range = own;
        }
        let Ok(controllers) = setup.controllers.parse::<ControllerSelection>();
        let control = roadstead_control::Settings {
            controllers,
            simulated_nodes: setup.simulated_nodes,
            extra: self.host.control.extra.clone(),
        };
        // The host's authority must sign nothing for a guest, since the host believes whatever it has signed.
        let certificates = Certificates { root_ca: self.tls.root_ca.clone(), signer: None };

        let mut builder = Builder::hosted(store, self.api_settings(setup.release, keys)?, hosting);
        let admission = self.host.admission.for_guest(Features::of(setup.release));
        install_core(&mut builder, &admission, builtin, self.host.history, self.server(keys))?;
        roadstead_control::install(&mut builder, control, certificates)?;
        builder.build()
    }

    fn check_controllers(&self, controllers: &str) -> Result<(), SettingsError> {
        check_controllers(controllers, self.host.control.extra.iter().map(|extra| extra.name())).map(drop)
    }

    fn loopback(&self) -> Loopback {
        let certificate = self.tls.replica_certificate().identity.certificate.clone();
        Loopback { address: self.address, server_name: REPLICA_NAME, certificate }
    }
}

impl GuestAssembler {
    fn api_settings(&self, release: Release, keys: &ClusterKeys) -> Result<roadstead_api::Settings, SettingsError> {
        let host = &self.host.api;
        let unreadable = || SettingsError::about("the virtual cluster".into(), "its signing key cannot be read");
        let service_accounts = ServiceAccountSettings {
            default_key: Some(Arc::new(keys.signing_key().ok_or_else(unreadable)?)),
            max_token_expiration: host.authentication.service_accounts.max_token_expiration,
            ..ServiceAccountSettings::default()
        };
        let mut settings = roadstead_api::Settings {
            emulated_version: Some(release),
            clock: host.clock.clone(),
            kinds: host.kinds.clone(),
            authentication: authn::Settings {
                anonymous: false,
                service_accounts,
                // No proxy authenticates inside, but its headers must not reach an aggregated API server.
                request_headers: host.authentication.request_headers.clone(),
                ..authn::Settings::default()
            },
            allow_privileged: host.allow_privileged,
            enable_garbage_collector: host.enable_garbage_collector,
            min_request_timeout: host.min_request_timeout,
            etcd_max_request_bytes: host.etcd_max_request_bytes,
            ..roadstead_api::Settings::default()
        };
        // Another release may not have the gates and the versions that these name.
        if release == self.host_release {
            settings.feature_gates = host.feature_gates.clone();
            settings.runtime_config = host.runtime_config.clone();
        }
        Ok(settings)
    }

    fn server(&self, keys: &ClusterKeys) -> HostServer {
        let front_proxy = FrontProxy {
            identity: Some(keys.client_identity()),
            authorities: keys.client_certificate().into(),
            allowed_names: vec![ClusterKeys::CLIENT_NAME.into()],
            client_authorities: keys.client_certificate().into(),
        };
        HostServer {
            advertise_address: (self.address.ip(), NOMINAL_PORT).into(),
            front_proxy: watch::Sender::new(Arc::new(front_proxy)).subscribe(),
        }
    }
}

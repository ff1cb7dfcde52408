//! What a [`Server`](crate::Server) is started with.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use crate::memory_limit;

/// Everything that `roadstead serve` has flags for.
///
/// The default is a throwaway server for a test: in memory, on a free loopback port.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where to listen. Port 0 picks a free one.
    pub address: SocketAddr,
    /// Where pods and nodes reach the server, if not at `address`.
    pub advertise_address: Option<IpAddr>,
    /// Where the store, the keys and `admin.kubeconfig` are kept. Without it, a temporary directory that goes with the
    /// server.
    pub data_dir: Option<PathBuf>,
    /// Where objects are kept.
    pub storage: Storage,
    /// How the store is tuned.
    pub store: roadstead_store::Options,
    /// Has the program's allocator give its free memory back to the system. It is called every few seconds, and may block.
    pub release_memory: fn(),
    /// The certificates that the server shows and trusts.
    pub tls: TlsConfig,
    /// Which resources are served, and to whom. The server sets `replica_name`.
    pub api: roadstead_api::Settings,
    /// Which admission plugins run.
    pub admission: roadstead_admission::Settings,
    /// The ranges of Services, and how long Events are kept.
    pub builtin: roadstead_builtin::Settings,
    /// How kubelets and pods are reached.
    pub connect: ConnectConfig,
    /// How much the server takes on.
    pub limits: Limits,
    /// How long a shutdown goes on serving while `/readyz` fails, so that a load balancer can take the server out.
    pub shutdown_delay: Duration,
    /// Which controllers run, and how.
    pub control: roadstead_control::Settings,
    /// Whether other clusters are served, and how.
    pub fleet: crate::FleetSettings,
    /// What history records. [`store`](Self::store) says for how long.
    pub history: crate::HistorySettings,
    /// How many virtual clusters there may be.
    pub virtual_clusters: crate::VirtualClusterSettings,
    /// The names and values that `/flagz` shows. They must hold no secret.
    pub shown_flags: BTreeMap<String, String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            advertise_address: None,
            data_dir: None,
            storage: Storage::Memory,
            store: memory_limit::store_options(),
            release_memory: || {},
            tls: TlsConfig::default(),
            api: roadstead_api::Settings::default(),
            admission: roadstead_admission::Settings::default(),
            builtin: roadstead_builtin::Settings::default(),
            connect: ConnectConfig::default(),
            limits: Limits::default(),
            shutdown_delay: Duration::ZERO,
            control: roadstead_control::Settings::default(),
            fleet: crate::FleetSettings::default(),
            history: crate::HistorySettings::default(),
            virtual_clusters: crate::VirtualClusterSettings::default(),
            shown_flags: BTreeMap::new(),
        }
    }
}

/// How much the server takes on. Each count is shared fairly between users, and 0 is no limit. Administrators and health
/// checks are not counted.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Reads in flight. A list counts until its last byte is sent.
    pub reads: usize,
    /// Writes in flight.
    pub writes: usize,
    /// Open watches, and other requests that last as long as their client likes.
    pub watches: usize,
    /// How long a request has to arrive and to be answered. A watch or a list may then stream for longer, unless its client
    /// reads nothing for this long.
    pub request_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { reads: 400, writes: 200, watches: 20_000, request_timeout: Duration::from_secs(60) }
    }
}

/// Where objects are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In a file in the data directory.
    Embedded,
    /// Only for as long as the server runs.
    Memory,
    /// In etcd, where several servers act as one.
    Etcd(roadstead_store::EtcdOptions),
}

/// The certificates that the server shows and trusts. By default it makes its own.
#[derive(Clone, Debug, Default)]
pub struct TlsConfig {
    /// A serving certificate to use in place of the server's own.
    pub serving: Option<CertificateFiles>,
    /// Without `serving`: a directory whose `apiserver.crt` and `apiserver.key` are used, or written if missing.
    pub cert_dir: Option<PathBuf>,
    /// The authorities that pods are given to recognize the server, in place of those of the serving certificate.
    pub root_ca_file: Option<PathBuf>,
    /// The authorities whose client certificates are accepted, besides the one in the data directory.
    pub client_ca_file: Option<PathBuf>,
    /// The authorities whose client certificates may name any user in headers.
    pub requestheader_client_ca_file: Option<PathBuf>,
    /// The certificate that aggregated API servers are shown, in place of the server's own.
    pub proxy_client: Option<CertificateFiles>,
    /// More host names and IP addresses for the server's own serving certificate.
    pub names: Vec<String>,
}

/// How kubelets and pods are reached, for logs, streams and the `proxy` subresources.
#[derive(Clone, Debug)]
pub struct ConnectConfig {
    /// The authorities that vouch for kubelets. Without them, a kubelet's certificate is not checked.
    pub kubelet_certificate_authority: Option<PathBuf>,
    /// The certificate that kubelets are shown.
    pub kubelet_client: Option<CertificateFiles>,
    /// Which of a node's addresses to call, the best first.
    pub kubelet_preferred_address_types: Vec<String>,
    /// How long a kubelet has to begin a log or a stream.
    pub kubelet_timeout: Duration,
    /// Whether a `proxy` subresource may lead to a loopback address.
    pub allow_loopback_proxy: bool,
}

impl ConnectConfig {
    /// The types of a node's addresses, in the default order.
    pub const ADDRESS_TYPES: [&str; 5] = ["Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"];
}

impl Default for ConnectConfig {
    fn default() -> Self {
        Self {
            kubelet_certificate_authority: None,
            kubelet_client: None,
            kubelet_preferred_address_types: Self::ADDRESS_TYPES.map(String::from).into(),
            kubelet_timeout: Duration::from_secs(30),
            allow_loopback_proxy: false,
        }
    }
}

/// A certificate and its key, in PEM.
#[derive(Clone, Debug)]
pub struct CertificateFiles {
    /// The certificate, followed by those of its issuers.
    pub certificate: PathBuf,
    /// The private key: PKCS#8, PKCS#1 or SEC1.
    pub key: PathBuf,
}

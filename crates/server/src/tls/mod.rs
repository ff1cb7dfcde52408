//! What the server shows and trusts in a handshake, and what pods are told to trust. A new connection looks for changed
//! files, ageing certificates and a clock that was set back, at most once a second. A timer does too, if there are files.

mod authority;
mod client;
mod front_proxy;
mod kubeconfig;
mod pem;
mod replica;
mod signer;
#[cfg(test)]
mod tests;
mod trust;

use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use roadstead_builtin::aggregation::FrontProxy;
use roadstead_model::time::Timestamp;
use rustls::ServerConfig;
use rustls::server::NoServerSessionStorage;
use rustls::sign::CertifiedKey;
use rustls_pki_types::PrivateKeyDer;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use self::authority::{Authority, IssuedCertificate, Keys};
use self::client::ClientAuthorities;
pub(crate) use self::client::ClientIdentity;
use self::replica::Resolver;
pub(crate) use self::replica::{ReplicaCertificate, SERVER_NAME as REPLICA_NAME};
use crate::data_dir::{DataDir, Durability, write_private};
use crate::socket::ClientSocket;
use crate::{CertificateFiles, StartError, TlsConfig};

pub(crate) const HTTP2: &[u8] = b"h2";
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// The names by which the server is reached from its own machine and from inside its cluster.
const OWN_NAMES: [&str; 7] = [
    "localhost",
    "127.0.0.1",
    "::1",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];

pub(crate) fn host_name() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/hostname").map(|name| name.trim().to_lowercase()).ok()
}

pub(crate) fn has_keys(data_dir: &DataDir) -> bool {
    data_dir.pki().join(authority::KEYS_FILE).exists()
}

/// Accepts TLS connections.
pub(crate) struct Tls {
    source: TlsSource,
    current: ArcSwap<Material>,
    /// Publishes the present certificates for aggregated API servers, which the API follows.
    pub front_proxy: watch::Sender<Arc<FrontProxy>>,
    /// Publishes the present root CA for pods, which the controllers follow.
    pub root_ca: watch::Sender<String>,
    checked: Mutex<Instant>,
    /// The versions of the files at the last attempt to load them, so that a bad file is complained about once.
    tried: Mutex<Stamps>,
}

/// Where the [`Material`] comes from.
struct TlsSource {
    config: TlsConfig,
    /// `--requestheader-allowed-names`
    proxy_names: Vec<String>,
    keys: Keys,
    replica: replica::Own,
    pki: PathBuf,
    kubeconfig: PathBuf,
    address: SocketAddr,
}

struct Material {
    acceptor: TlsAcceptor,
    clients: Arc<ClientAuthorities>,
    /// The certificates, in PEM, by which a client recognizes the server.
    trust: String,
    /// The certificates, in PEM, by which pods recognize the server.
    root_ca: String,
    front_proxy: Arc<FrontProxy>,
    /// From when the material was made until it is due for renewal. Before that period, its certificates may not be
    /// valid yet.
    good_during: Range<Timestamp>,
}

/// Tells versions of the user's files apart: for each, its inode, its length and the time of its last change.
type Stamps = Vec<Option<(u64, u64, i64, i64)>>;

impl Tls {
    /// Loads or makes the certificates, and writes a kubeconfig that leads to `address`.
    pub fn new(
        config: TlsConfig,
        proxy_names: Vec<String>,
        data_dir: &DataDir,
        address: SocketAddr,
    ) -> Result<Self, StartError> {
        let pki = data_dir.pki();
        let (keys, replica, kubeconfig) = (Keys::open(&pki)?, Default::default(), data_dir.kubeconfig());
        let source = TlsSource { config, proxy_names, keys, replica, pki, kubeconfig, address };
        let mut tried = source.stamps();
        let current = ArcSwap::from_pointee(source.load(Timestamp::now(), &mut tried)?);
        let front_proxy = watch::Sender::new(current.load().front_proxy.clone());
        let root_ca = watch::Sender::new(current.load().root_ca.clone());
        Ok(Self { source, current, front_proxy, root_ca, checked: Instant::now().into(), tried: tried.into() })
    }

    /// The certificates, in PEM, by which a client recognizes the server.
    pub fn trust(&self) -> String {
        self.current.load().trust.clone()
    }

    /// The data directory's key for service account tokens.
    pub fn service_account_key(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::Pkcs8(self.source.keys.service_accounts.serialize_der().into())
    }

    /// What this process shows to the other replicas, as a client and as a server.
    pub fn replica_certificate(&self) -> &ReplicaCertificate {
        self.source.replica.get_or_init(ReplicaCertificate::new)
    }

    /// Shakes hands, and says what the client's certificate is worth if it showed one.
    pub async fn accept(
        self: &Arc<Self>,
        socket: ClientSocket,
    ) -> io::Result<(TlsStream<ClientSocket>, Option<ClientIdentity>)> {
        if self.is_check_due() {
            let tls = self.clone();
            tokio::task::spawn_blocking(move || tls.refresh(Timestamp::now())).await?;
        }
        let material = self.current.load_full();
        let stream = material.acceptor.accept(socket).await?;
        let (_, session) = stream.get_ref();
        let identity = session.peer_certificates().map(|chain| {
            let mut identity = material.clients.identify(chain);
            if session.server_name() == Some(REPLICA_NAME) {
                identity.replica = chain.first().map(replica::fingerprint);
            }
            identity
        });
        Ok((stream, identity))
    }

    /// Notices changed files while no connection is made: pods need a new authority before the server shows its certificate.
    pub async fn follow_files(self: Arc<Self>) {
        while !self.source.files().is_empty() {
            tokio::time::sleep(FILE_CHECK_INTERVAL).await;
            let tls = self.clone();
            tokio::task::spawn_blocking(move || tls.refresh(Timestamp::now())).await.ok();
        }
    }

    fn is_check_due(&self) -> bool {
        let mut checked = self.checked.lock();
        let is_due = checked.elapsed() >= CHECK_INTERVAL;
        if is_due {
            *checked = Instant::now();
        }
        is_due
    }

    fn refresh(&self, now: Timestamp) {
        let Some(mut tried) = self.tried.try_lock() else { return };
        let stamps = self.source.stamps();
        if stamps == *tried && self.current.load().good_during.contains(&now) {
            return;
        }
        *tried = stamps;
        match self.source.load(now, &mut tried) {
            Ok(material) => {
                self.front_proxy.send_replace(material.front_proxy.clone());
                if *self.root_ca.borrow() != material.root_ca {
                    self.root_ca.send_replace(material.root_ca.clone());
                }
                self.current.store(Arc::new(material));
                tracing::info!("the certificates are reloaded");
            }
            Err(error) => tracing::warn!("the present certificates stay in use: {error}"),
        }
    }
}

impl TlsSource {
    /// Loads the certificates. `stamps` is updated for the files that this writes itself, so that those do not count as
    /// a change.
    fn load(&self, now: Timestamp, stamps: &mut Stamps) -> Result<Material, StartError> {
        const CLIENT_CA: &str = "client CA file";
        const PROXY_CA: &str = "request header CA file";
        let authority = Authority::of_cluster(&self.keys, &self.pki, now);
        let (root, admin) = (authority.root()?, authority.admin()?);
        let mut renew_at = root.renew_at.min(admin.renew_at);
        let client_ca = self.config.client_ca_file.as_deref();
        let mut roots = client_ca.map(|path| pem::read_certificates(CLIENT_CA, path)).transpose()?.unwrap_or_default();
        roots.push(root.der.clone());
        let given_roots = self.given_roots()?;
        let (serving, trust) = match self.given_certificate(&authority)? {
            Some(given) => {
                let known = given_roots.iter().flatten().chain(&roots).cloned().collect();
                let trust = pem::encode(&self.trust_in(&given.cert, known));
                (given, trust)
            }
            None => {
                let own = self.own_certificate(&authority, &root)?;
                renew_at = renew_at.min(own.renew_at);
                if self.config.cert_dir.is_some() {
                    *stamps = self.stamps();
                }
                (
                    roadstead_outbound::pair(vec![own.der], own.key.as_bytes()).expect("the key was made for it"),
                    root.certificate(),
                )
            }
        };

        if given_roots.as_ref().is_some_and(|given| !trust::leads_to(&serving.cert, given)) {
            tracing::warn!("--root-ca-file does not vouch for the serving certificate, so pods may refuse the server");
        }
        let root_ca = given_roots.map_or_else(|| trust.clone(), |given| pem::encode(&given));

        let proxy_ca = self.config.requestheader_client_ca_file.as_deref();
        let proxies = proxy_ca.map(|path| pem::read_certificates(PROXY_CA, path)).transpose()?.unwrap_or_default();
        let (front_proxy, front_renew_at) = self.front_proxy(now, &proxies, &roots)?;
        let (front_proxy, renew_at) = (Arc::new(front_proxy), renew_at.min(front_renew_at));
        let clients = Arc::new(ClientAuthorities::new(roots, proxies));
        kubeconfig::maintain(&self.kubeconfig, self.address, &serving.cert[0], &trust, &admin)?;

        let mut config = ServerConfig::builder_with_provider(roadstead_outbound::crypto())
            .with_safe_default_protocol_versions()
            .expect("aws-lc has cipher suites for TLS 1.2 and 1.3")
            .with_client_cert_verifier(clients.clone())
            .with_cert_resolver(Arc::new(Resolver { serving: serving.into(), replica: self.replica.clone() }));
        config.alpn_protocols = vec![HTTP2.into(), b"http/1.1".into()];
        // Kubernetes clients keep their connections and do not resume sessions.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Material {
            acceptor: Arc::new(config).into(),
            clients,
            trust,
            root_ca,
            front_proxy,
            good_during: now..renew_at,
        })
    }

    /// The serving certificate that the user supplied. One of ours in the certificate directory does not count.
    fn given_certificate(&self, authority: &Authority<'_>) -> Result<Option<CertifiedKey>, StartError> {
        if let Some(files) = &self.config.serving {
            return pem::read_pair(files).map(Some);
        }
        let Some(files) = self.cert_dir_files().filter(|files| files.certificate.exists()) else { return Ok(None) };
        if authority.signed(&pem::read_certificates("serving certificate", &files.certificate)?[0]) {
            return Ok(None);
        }
        pem::read_pair(&files).map(Some)
    }

    fn own_certificate(
        &self,
        authority: &Authority<'_>,
        root: &IssuedCertificate,
    ) -> Result<IssuedCertificate, StartError> {
        let host = host_name().filter(|name| rustls_pki_types::DnsName::try_from(name.as_str()).is_ok());
        let mut names = Vec::from(OWN_NAMES.map(String::from));
        names.extend(self.config.names.iter().cloned().chain(host).chain([self.address.ip().to_string()]));
        names.sort();
        names.dedup();
        let own = authority.serving(names)?;
        if let Some(files) = self.cert_dir_files() {
            // These are written durably: if damaged, they would be taken for somebody else's files and stop the next
            // start.
            write_private(&files.key, &own.key, Durability::Original)?;
            write_private(&files.certificate, &(own.certificate() + &root.certificate()), Durability::Original)?;
        }
        Ok(own)
    }

    fn cert_dir_files(&self) -> Option<CertificateFiles> {
        let dir = self.config.cert_dir.as_ref()?;
        Some(CertificateFiles { certificate: dir.join("apiserver.crt"), key: dir.join("apiserver.key") })
    }

    fn serving_files(&self) -> Option<CertificateFiles> {
        self.config.serving.clone().or_else(|| self.cert_dir_files())
    }

    /// The user's certificate and key files that are read, or would be if they existed.
    fn files(&self) -> Vec<PathBuf> {
        let config = &self.config;
        let pairs = self.serving_files().into_iter().chain(config.proxy_client.clone());
        let authorities = [&config.client_ca_file, &config.requestheader_client_ca_file, &config.root_ca_file];
        let authorities = authorities.into_iter().flatten().cloned().chain(self.neighbour());
        pairs.flat_map(|files| [files.certificate, files.key]).chain(authorities).collect()
    }

    fn stamps(&self) -> Stamps {
        let files = self.files().into_iter().map(|path| std::fs::metadata(path).ok());
        files.map(|file| file.map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))).collect()
    }
}

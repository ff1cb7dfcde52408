//! Where etcd is, and how to reach it.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs};

use http::Uri;
use roadstead_outbound::Identity;

/// An etcd cluster, and the store's place in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdOptions {
    /// Its members. The first that answers is used until it fails.
    pub servers: Vec<EtcdServer>,
    /// Where the store's keys lie. Stores that share a cluster need prefixes of which none lies within another.
    pub prefix: String,
    /// The authorities that vouch for the members. Without it, the system's.
    pub ca_file: Option<PathBuf>,
    /// The client certificate and its key. Like `ca_file`, they are read anew for each connection.
    pub identity_files: Option<(PathBuf, PathBuf)>,
    /// How often etcd's history is compacted, for all prefixes. Zero leaves that to somebody else.
    pub compaction_interval: Duration,
}

impl EtcdOptions {
    /// These members, with the default for everything else.
    pub fn new(servers: Vec<EtcdServer>) -> Self {
        let compaction_interval = Duration::from_secs(5 * 60);
        Self { servers, prefix: "/roadstead".into(), ca_file: None, identity_files: None, compaction_interval }
    }

    pub(super) fn tls(&self) -> Result<roadstead_outbound::Options, String> {
        let read = |path: &Path| fs::read(path).map_err(|cause| format!("cannot read {path:?}: {cause}"));
        let ca_bundle = self.ca_file.as_deref().map(read).transpose()?;
        let identity = match &self.identity_files {
            Some((certificate, key)) => Some(Identity { certificate: read(certificate)?, key: read(key)? }),
            None => None,
        };
        Ok(roadstead_outbound::Options { ca_bundle, identity, ..Default::default() })
    }

    /// Finds the mistakes that waiting for etcd would not mend.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.servers.is_empty() {
            return Err("no member is named".into());
        }
        let has_tls_files = self.ca_file.is_some() || self.identity_files.is_some();
        if let Some(plain) = self.servers.iter().find(|server| has_tls_files && !server.is_secure) {
            return Err(format!("certificates are given, but {plain} would not use them; write https://"));
        }
        roadstead_outbound::Client::new(&self.tls()?).map(drop).map_err(|error| error.to_string())
    }
}

/// The client URL of a member, such as `https://10.0.0.1:2379`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdServer {
    pub(super) is_secure: bool,
    host: String,
    pub(super) port: u16,
}

impl EtcdServer {
    /// The name or address, without the brackets of IPv6.
    pub(super) fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }
}

impl FromStr for EtcdServer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let url: Uri = text.parse().ok()?;
            let is_secure = [("http", false), ("https", true)].into_iter().find(|it| url.scheme_str() == Some(it.0))?.1;
            let server =
                Self { is_secure, host: url.host().filter(|it| !it.is_empty())?.into(), port: url.port_u16()? };
            server.to_string().eq_ignore_ascii_case(text.trim_end_matches('/')).then_some(server)
        };
        read().ok_or("give http:// or https://, a host and a port, such as https://10.0.0.1:2379")
    }
}

impl fmt::Display for EtcdServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}://{}:{}", if self.is_secure { "https" } else { "http" }, self.host, self.port)
    }
}

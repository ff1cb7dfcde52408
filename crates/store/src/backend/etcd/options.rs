//! Where etcd is, and how to reach it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use roadstead_outbound::Identity;

use super::EtcdServer;

/// An etcd cluster, and the store's place in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdOptions {
    /// Its members. The first that answers is used until it fails.
    pub servers: Vec<EtcdServer>,
    /// Where the store's keys lie. Stores that share a cluster need prefixes of which none lies within another.
    pub prefix: String,
    /// The certificate authorities of the members. By default, the system's.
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

    /// Whether this member is called with TLS. Where its URL leaves that open, certificates decide.
    pub fn uses_tls(&self, server: &EtcdServer) -> bool {
        server.tls.unwrap_or(self.has_tls_files())
    }

    fn has_tls_files(&self) -> bool {
        self.ca_file.is_some() || self.identity_files.is_some()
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

    /// Finds the mistakes in the options that waiting for etcd would not fix.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.servers.is_empty() {
            return Err("no member is named".into());
        }
        if let Some(plain) = self.servers.iter().find(|server| self.has_tls_files() && !self.uses_tls(server)) {
            return Err(format!("certificates are given, but {plain} would not use them; write https://"));
        }
        roadstead_outbound::Client::new(&self.tls()?).map(drop).map_err(|error| error.to_string())
    }
}

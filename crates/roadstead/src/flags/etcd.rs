//! The store in etcd.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::Args;
use roadstead_store::EtcdOptions;

use super::{GoSyntax, duration, items};

#[derive(Args)]
pub struct EtcdFlags {
    /// Keep objects in this etcd cluster, where several servers act as one, such as https://10.0.0.1:2379,…
    #[arg(long, value_name = "URLS", list = ',')]
    etcd_servers: Vec<String>,

    /// Authorities that vouch for etcd's members [default: the system's]
    #[arg(long, value_name = "FILE", requires = "etcd_servers")]
    etcd_cafile: Option<PathBuf>,

    /// Client certificate for etcd. Read again for each connection
    #[arg(long, value_name = "FILE", requires_all = ["etcd_servers", "etcd_keyfile"])]
    etcd_certfile: Option<PathBuf>,

    /// Private key of --etcd-certfile
    #[arg(long, value_name = "FILE", requires = "etcd_certfile")]
    etcd_keyfile: Option<PathBuf>,

    /// Where the keys lie in etcd [default: /roadstead]
    #[arg(long, value_name = "PREFIX", requires = "etcd_servers")]
    etcd_prefix: Option<String>,

    /// How often all of etcd is compacted; 0 for never [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "etcd_servers")]
    etcd_compaction_interval: Option<Duration>,
}

impl EtcdFlags {
    /// `None` without `--etcd-servers`.
    pub fn into_options(self) -> anyhow::Result<Option<EtcdOptions>> {
        if self.etcd_servers.is_empty() {
            return Ok(None);
        }
        // An unset variable in a unit file must not turn a replica into a cluster of its own.
        let urls = items(self.etcd_servers);
        ensure!(!urls.is_empty(), "--etcd-servers is empty; name a member, or leave the flag out");
        let parse = |url: &String| url.parse().map_err(|advice| anyhow!("--etcd-servers: {advice}"));
        let usual = EtcdOptions::new(urls.iter().map(parse).collect::<Result<_, _>>()?);
        Ok(Some(EtcdOptions {
            prefix: self.etcd_prefix.unwrap_or(usual.prefix),
            ca_file: self.etcd_cafile,
            identity_files: self.etcd_certfile.zip(self.etcd_keyfile),
            compaction_interval: self.etcd_compaction_interval.unwrap_or(usual.compaction_interval),
            servers: usual.servers,
        }))
    }
}

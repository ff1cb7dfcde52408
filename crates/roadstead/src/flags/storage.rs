//! Where things are kept.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use roadstead_server::{Config, Storage};

use super::GoSyntax;
use super::etcd::EtcdFlags;

#[derive(Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageFlags {
    /// Directory for the store, the keys and admin.kubeconfig [default: ~/.local/share/roadstead]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// Keep objects only while the server runs. Without --data-dir, the keys and kubeconfig are temporary too
    #[arg(long, switch = false)]
    in_memory: bool,

    #[command(flatten)]
    etcd: EtcdFlags,
}

impl StorageFlags {
    pub fn apply(self, config: &mut Config) -> anyhow::Result<()> {
        config.storage = match (self.etcd.into_options()?, self.in_memory) {
            (Some(_), true) => anyhow::bail!("give either --in-memory or --etcd-servers"),
            (Some(etcd), false) => Storage::Etcd(etcd),
            (None, true) => Storage::Memory,
            (None, false) => Storage::Embedded,
        };
        config.data_dir = match self.data_dir {
            None if !self.in_memory => Some(default_data_dir().context("there is no home directory; set --data-dir")?),
            given => given,
        };
        Ok(())
    }
}

fn default_data_dir() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("roadstead"))
}

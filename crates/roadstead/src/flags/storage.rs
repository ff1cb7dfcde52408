//! Where things are kept.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use roadstead_server::{Config, Storage};

use super::GoSyntax;
use super::etcd::EtcdFlags;

/// An empty cluster takes a third of this.
const MIN_QUOTA: usize = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageFlags {
    /// Keep objects only while the server runs. Without --data-dir, the keys and kubeconfig are temporary too
    #[arg(long, switch = false)]
    in_memory: bool,

    /// How much the objects may take, such as 512Mi; 0 is no limit [default: 2Gi, or a quarter of the memory limit if less]
    #[arg(long, value_name = "SIZE", value_parser = super::fleet::bytes)]
    storage_quota: Option<usize>,

    /// How long the earlier states of objects are kept, for `history` and `undo`; 0 keeps none, and removes those there are
    #[arg(long, value_name = "DURATION", value_parser = super::duration, default_value = "24h")]
    history_retention: Duration,

    #[command(flatten)]
    store: StoreFlags,
}

/// The flags that `restore` shares.
#[derive(Args)]
pub struct StoreFlags {
    /// Directory for the store, the keys and admin.kubeconfig [default: ~/.local/share/roadstead]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// An EncryptionConfiguration: which resources are encrypted at rest and in backups, and with which keys
    #[arg(long, value_name = "FILE")]
    encryption_provider_config: Option<PathBuf>,

    #[command(flatten)]
    etcd: EtcdFlags,
}

impl StorageFlags {
    pub fn apply(self, config: &mut Config) -> anyhow::Result<()> {
        if let Some(bytes) = self.storage_quota {
            ensure!(bytes == 0 || bytes >= MIN_QUOTA, "--storage-quota is {bytes} bytes: give at least 1Mi, or 0");
            config.store.quota = (bytes > 0).then_some(bytes as u64);
        }
        config.store.journal_retention = self.history_retention;
        config.release_memory = || mimalloc::collect(true);
        self.store.apply(self.in_memory, config)
    }
}

impl StoreFlags {
    pub fn apply(self, in_memory: bool, config: &mut Config) -> anyhow::Result<()> {
        let etcd = self.etcd.into_options()?;
        ensure!(!in_memory || etcd.is_none(), "give either --in-memory or --etcd-servers");
        config.storage = etcd.map_or(if in_memory { Storage::Memory } else { Storage::Embedded }, Storage::Etcd);
        config.data_dir = self.data_dir;
        if let Some(path) = self.encryption_provider_config {
            config.store.encryption = roadstead_server::command_line::read_encryption_config(&path)?;
        }
        Ok(())
    }
}

/// Gives a server that keeps its objects a data directory, if the flags gave it none.
pub fn default_to_home(config: &mut Config) -> anyhow::Result<()> {
    if config.data_dir.is_none() && config.storage != Storage::Memory {
        config.data_dir = Some(default_data_dir().context("there is no home directory; set --data-dir")?);
    }
    Ok(())
}

fn default_data_dir() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("roadstead"))
}

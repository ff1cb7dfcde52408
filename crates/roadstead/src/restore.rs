//! `roadstead restore`.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, ValueHint};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_server::{Config, Storage};
use roadstead_store::{Backup, BackupError, BackupHeader};

use crate::flags::{StoreFlags, default_to_home};
use crate::terminal::say;
use crate::{client, progress};

#[derive(Args)]
#[command(after_help = "Examples:
  roadstead restore cluster.backup --data-dir=/var/lib/roadstead
  roadstead restore cluster.backup --etcd-servers=https://etcd.example.com:2379 --etcd-prefix=/restored")]
pub struct RestoreFlags {
    /// What `roadstead backup` has saved
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten, next_help_heading = "Storage, as for serve")]
    store: StoreFlags,
}

pub fn run(RestoreFlags { file, store }: RestoreFlags) -> anyhow::Result<()> {
    let mut config = Config::default();
    store.apply(false, &mut config)?;
    default_to_home(&mut config)?;
    let place = match &config.storage {
        Storage::Etcd(etcd) => format!("under {:?} in etcd", etcd.prefix),
        _ => format!("in {:?}", config.data_dir.clone().unwrap_or_default()),
    };
    let failed = || format!("cannot restore {file:?}");
    let mut backup = read(&file).with_context(failed)?;
    let (BackupHeader { revision, records }, has_keys) = (backup.header(), !config.store.encryption.is_empty());
    let restored = client::block_on(async {
        let bar = progress::items(records, "records");
        roadstead_server::command_line::restore(&mut backup, config, |done| bar.set_position(done))
            .await
            .with_context(failed)
    })?;
    say(format_args!("Restored {records} records of revision {revision} {place}, at revision {restored}."));
    let keys = Vec::from_iter(backup.key_names());
    if !has_keys && !keys.is_empty() {
        say(format_args!("The server needs an --encryption-provider-config with the keys {keys:?}."));
    }
    if backup.has_any(CLUSTERS) {
        say("Propagation will be paused, since the members may have newer copies than the backup.");
        say("Once the server runs, `roadstead resume --all` shows what resuming would change.");
    }
    Ok(())
}

fn read(path: &Path) -> Result<Backup, BackupError> {
    let file = File::open(path)?;
    let bar = progress::bytes(file.metadata()?.len());
    Backup::read(BufReader::with_capacity(128 << 10, bar.wrap_read(file)))
}

//! `roadstead backup --verify`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, anyhow};
use indicatif::HumanBytes;
use roadstead_model::json;
use roadstead_store::{Backup, BackupEntry, BackupHeader, Encryption};

use crate::progress;
use crate::terminal::{say, table};

/// Checks a backup, and prints what it holds. Sealed records are opened too if there is a configuration with their keys.
pub fn run(path: &Path, encryption_config: Option<&Path>) -> anyhow::Result<()> {
    let encryption = encryption_config.map(roadstead_server::command_line::read_encryption_config).transpose()?;
    let mut contents = BackupContents { encryption, ..BackupContents::default() };
    let (BackupHeader { revision, records }, size) =
        contents.read(path).with_context(|| format!("{path:?} does not pass"))?;

    say(format_args!("{path:?} is a whole backup: {records} records of revision {revision} ({}).", HumanBytes(size)));
    say("");
    contents.print();
    Ok(())
}

#[derive(Default)]
struct BackupContents {
    encryption: Option<Encryption>,
    resources: BTreeMap<String, Share>,
    /// The server's own records, such as those of allocated ports.
    bookkeeping: Share,
    /// The entries of the objects' history.
    history: Share,
    key_names: BTreeSet<String>,
    /// What is wrong with the first record that could not be read.
    fault: Option<anyhow::Error>,
}

#[derive(Default)]
struct Share {
    count: u64,
    sealed: u64,
    bytes: u64,
}

impl BackupContents {
    fn read(&mut self, path: &Path) -> anyhow::Result<(BackupHeader, u64)> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let source = BufReader::with_capacity(128 << 10, progress::bytes(size).wrap_read(file));
        let header = Backup::inspect(source, |entry| self.add(&entry))?;
        match self.fault.take() {
            Some(fault) => Err(fault),
            None => Ok((header, size)),
        }
    }

    fn add(&mut self, entry: &BackupEntry<'_>) {
        if self.fault.is_none() {
            self.fault = self.check(entry).err();
        }
        let share = if entry.is_history() {
            &mut self.history
        } else if is_object(entry) {
            self.resources.entry(entry.key.resource.to_string()).or_default()
        } else {
            &mut self.bookkeeping
        };
        share.count += 1;
        share.bytes += entry.size() as u64;
        if let Some(name) = entry.key_name() {
            share.sealed += 1;
            self.key_names.insert(name.into());
        }
    }

    fn check(&self, entry: &BackupEntry<'_>) -> anyhow::Result<()> {
        let states = match &self.encryption {
            Some(encryption) => entry.open(encryption)?,
            None if entry.key_name().is_some() => return Ok(()),
            None => entry.open(&Encryption::default())?,
        };
        for state in states.iter().filter(|_| is_object(entry)) {
            json::parse_stored(state.body()).map_err(|error| anyhow!("{} cannot be read: {error}", entry.key))?;
        }
        Ok(())
    }

    fn print(&self) {
        let objects = self.resources.iter().map(|(resource, share)| (resource.as_str(), share));
        let own = [("(the server's own records)", &self.bookkeeping), ("(history)", &self.history)];
        let own = own.into_iter().filter(|(_, share)| share.count > 0);
        let rows = objects.chain(own).map(|(name, Share { count, sealed, bytes })| {
            [name.into(), count.to_string(), sealed.to_string(), HumanBytes(*bytes).to_string()]
        });
        table([["RESOURCE", "COUNT", "ENCRYPTED", "SIZE"].map(String::from)].into_iter().chain(rows));

        let keys = Vec::from_iter(&self.key_names);
        if keys.is_empty() {
            return;
        }
        say("");
        say(format_args!("A server needs the keys {keys:?} for it."));
        say(match self.encryption {
            Some(_) => "The configuration has them, and they open every record.",
            None => "The encrypted records were not opened; --encryption-provider-config checks those too.",
        });
    }
}

/// A colon marks the server's own bookkeeping.
fn is_object(entry: &BackupEntry<'_>) -> bool {
    !entry.key.resource.contains(':')
}

//! Revisions, snapshots and watches over keys and bytes.
//!
//! A [`Store`] answers every read from memory. Its back end orders the writes, makes them durable, and only then
//! publishes them: as a new [`Snapshot`], as history, and to each [`Watch`] that they concern.

mod backend;
mod backup;
mod collection;
mod encryption;
mod error;
mod history;
mod janitor;
mod key;
mod payload;
mod publisher;
mod quota;
mod record;
mod scope;
mod snapshot;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod txn;
mod watch;

pub use backend::etcd::{EtcdAddress, EtcdOptions, EtcdServer, EtcdStatus};
pub use backup::{Backup, BackupEntry, BackupHeader, BackupWriter};
pub use collection::Scan;
pub use encryption::{Encryption, EncryptionRule, Provider, SealingKey};
pub use error::{
    BackupError, CommitError, OpenError, QuotaError, RecordError, RestoreError, RevisionError, StoreError, WatchError,
};
pub use janitor::Janitor;
pub use key::{Key, Revision};
pub use payload::{Envelope, Payload};
pub use record::Record;
pub use scope::{Index, Scope};
pub use snapshot::Snapshot;
pub use store::{Options, Store};
pub use table::Table;
pub use txn::{Expect, Priority, Txn};
pub use watch::{Event, Watch};

//! A transactional key-value store with revisions, snapshots and watches: what etcd and the watch cache are to
//! kube-apiserver.
//!
//! It knows keys and bytes, not kinds. A [`Store`] answers every read from memory. Its back end orders the writes,
//! makes them durable, and only then publishes them: as a new [`Snapshot`], as history, and to each [`Watch`] that
//! they concern. The back end is [memory](Store::in_memory), [a directory](Store::open) or [etcd](Store::connect).
//! One contract suite in `tests/` holds all three to the same behaviour.
//!
//! # Where to start
//!
//! Read [`Store`], then [`Txn`]. `backend/mod.rs` has the trait that a back end implements.
//!
//! | Type | Is |
//! |---|---|
//! | [`Key`] | A resource, a namespace and a name |
//! | [`Payload`] | An object's bytes, in an [`Envelope`] with the labels, fields and owners that the store indexes |
//! | [`Record`] | A payload with its key, and the [`Revision`] that wrote it. Clients see that as `resourceVersion` |
//! | [`Snapshot`] | The whole store at one revision. Taking one costs a pointer, and it holds no lock |
//! | [`Txn`] | Writes that take effect together, if their conditions hold |
//! | [`Scope`] | The records that a scan or a [`Watch`] is about |
//! | [`Journal`](journal::Journal) | Earlier states of records, which the back end keeps for a while |
//! | [`Backup`], [`Encryption`] | A snapshot as one file, and encryption at rest |
//! | [`Guest`](guest::Guest) | A store within another, which shares the records of an image |
//!
//! # Example
//!
//! ```
//! use roadstead_store::{CommitError, Envelope, Expect, Key, Options, Scope, Store, Txn};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let store = Store::in_memory(Options::default());
//! let before = store.snapshot();
//! let mut watch = store.watch(Scope::resource("configmaps"), before.revision())?;
//!
//! let key = Key::new("configmaps", "shop", "prices");
//! let create = || {
//!     let payload = Envelope { body: b"{}", ..Envelope::default() }.encode();
//!     let mut txn = Txn::new();
//!     txn.require(key.clone(), Expect::Absent).put(key.clone(), payload);
//!     txn
//! };
//! let revision = store.commit(create()).await?;
//! assert!(matches!(store.commit(create()).await, Err(CommitError::Conflict(_))));
//!
//! // A snapshot never changes, so only a new one shows the write.
//! assert!(before.get(&key).is_none());
//! assert!(store.snapshot().get(&key).is_some());
//! assert_eq!(watch.next().await?[0].revision, revision);
//! # Ok(())
//! # }
//! ```

mod backend;
mod backup;
mod collection;
mod encryption;
mod error;
mod format;
pub mod guest;
mod history;
mod janitor;
pub mod journal;
mod key;
mod payload;
mod publisher;
mod quota;
mod record;
mod scope;
mod snapshot;
mod store;
pub mod stored;
mod table;
#[cfg(test)]
mod tests;
mod txn;
pub mod unreadable;
mod watch;

pub use backend::etcd::{EtcdAddress, EtcdOptions, EtcdServer, EtcdStatus};
pub use backup::{Backup, BackupEntry, BackupHeader, BackupWriter};
pub use collection::Scan;
pub use encryption::{Encryption, EncryptionRule, Provider, SealingKey};
pub use error::{
    BackupError, CommitError, OpenError, QuotaError, RecordError, RestoreError, RevisionError, StoreError, WatchError,
};
pub use format::{AGENT_KEYS, GOVERNED_POLICIES, LATER_POLICIES, MEMBER_OPERATIONS, release_key};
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

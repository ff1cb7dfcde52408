//! The store's errors.

use std::io;
use std::path::PathBuf;

use crate::{Key, Revision};

/// Why a store cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another server holds the directory.
    #[error("the data directory {0:?} is in use by another server; stop that one, or choose another directory")]
    InUse(PathBuf),
    /// The store does not hold all that was written to it.
    #[error("the store in {dir:?} is damaged: {cause}; restore it from a backup, or choose another directory")]
    Damaged {
        /// The data directory.
        dir: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A later release wrote the store.
    #[error("the store in {dir:?} has format {found}, and this release reads up to {supported}; use a newer release")]
    NewerFormat {
        /// The data directory.
        dir: PathBuf,
        /// The format that it records.
        found: u32,
        /// The latest format that this release reads.
        supported: u32,
    },
    /// The operating system refused a read or a write.
    #[error("cannot open the store in {dir:?}: {cause}")]
    Io {
        /// The data directory.
        dir: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The store is intact, but the encryption keys cannot open it.
    #[error("cannot open the store in {dir:?}: {cause}")]
    Unreadable {
        /// The data directory.
        dir: PathBuf,
        /// The first record that cannot be read.
        cause: Box<RecordError>,
    },
    /// etcd is out of reach, or the prefix cannot hold the store.
    #[error("cannot open the store under {prefix:?} in etcd: {cause}")]
    Etcd {
        /// The prefix.
        prefix: String,
        /// What is wrong.
        cause: String,
    },
}

/// Why the stored form of the record under a key cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// No rule has a key of this name.
    #[error("{:?} is encrypted with the key {:?}; give an --encryption-provider-config that has it", .0.to_string(), .1)]
    MissingKey(Key, String),
    /// The key of this name does not open it.
    #[error(
        "{:?} cannot be decrypted: the secret of the key {:?} is not the one that it was written with, or the record was \
         tampered with", .0.to_string(), .1
    )]
    WrongKey(Key, String),
    /// It is not sealed, and its rule insists on that.
    #[error(
        "{:?} is not encrypted; list `identity` last among its providers until a MigrateStorage operation has rewritten it",
        .0.to_string()
    )]
    NotSealed(Key),
    /// The bytes are not a valid payload.
    #[error("{:?} is malformed", .0.to_string())]
    Malformed(Key),
}

/// Why a file cannot be used as a backup.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// The file is not a backup.
    #[error("it is not a Roadstead backup")]
    Foreign,
    /// The file has been changed or cut short.
    #[error("the backup is damaged: {0}")]
    Damaged(&'static str),
    /// A later release wrote it.
    #[error("the backup has format {found}, and this release reads up to {supported}; use a newer release")]
    NewerFormat {
        /// The format that it records.
        found: u64,
        /// The latest format that this release reads.
        supported: u64,
    },
    /// The operating system refused a read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Why a backup was not restored.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    /// The directory or prefix is not empty. It was left as it was.
    #[error("{0} already holds data; restore into an empty one")]
    Occupied(String),
    /// The directory cannot be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// The disk or etcd has failed.
    #[error("{0}")]
    Failed(String),
}

/// The back end cannot do its work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The store was closed. Nothing was written.
    #[error("the store is closed")]
    Closed,
    /// The guest has been reset, removed or cut off from its host. Nothing was written.
    #[error("the virtual cluster has just been reset or deleted")]
    Discarded,
    /// The disk is full or failing, or the back end is out of reach. Nothing was written.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The back end takes no transaction of this size. Nothing was written.
    #[error("the write is too large for the store: {0}")]
    TooLarge(String),
    /// The write may or may not have taken effect, so it must not be repeated as if it had failed.
    #[error("the store cannot tell whether the write was saved: {0}")]
    UnknownOutcome(String),
}

/// A transaction does not fit the storage quota. Nothing was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuotaError {
    /// The store as a whole is full.
    #[error(
        "exceeded storage quota: the server holds {} of {}; delete objects, or raise --storage-quota",
        mebibytes(*used), mebibytes(*quota)
    )]
    Exceeded {
        /// What the store holds.
        used: u64,
        /// What it may hold.
        quota: u64,
    },
    /// The namespace has used its share, and the rest of the quota is kept for others.
    #[error(
        "exceeded storage quota: {} {} of the server's {}, and what is left is kept for others; delete objects, or \
         raise --storage-quota",
        holder(namespace), mebibytes(*held), mebibytes(*quota)
    )]
    ShareExceeded {
        /// Empty for cluster-scoped records.
        namespace: String,
        /// What the namespace holds.
        held: u64,
        /// What the store may hold.
        quota: u64,
    },
    /// A guest has used up its own quota, or a namespace of it has used its share.
    #[error(
        "exceeded storage quota: the virtual cluster holds {} of {}; delete objects, or raise its spec.storageQuota",
        mebibytes(*used), mebibytes(*quota)
    )]
    OfGuest {
        /// What the guest holds.
        used: u64,
        /// What it may hold.
        quota: u64,
    },
    /// The host has no room for more of a guest. Its figures are not for the guest's users.
    #[error("exceeded storage quota: the host has no more room for this namespace's virtual clusters")]
    OfHost,
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

fn holder(namespace: &str) -> String {
    match namespace {
        "" => "cluster-scoped objects hold".to_owned(),
        namespace => format!("namespace {namespace:?} holds"),
    }
}

/// Why a transaction was not acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommitError {
    /// The condition on this key does not hold. Nothing was written.
    #[error("{0} is not in the expected state")]
    Conflict(Key),
    /// There is no room for it.
    #[error(transparent)]
    Quota(#[from] QuotaError),
    /// The back end failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A revision lies outside history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RevisionError {
    /// History has moved on.
    #[error("the revision is too old: history starts at {oldest}")]
    Gone {
        /// The oldest revision that the same call accepts.
        oldest: Revision,
    },
    /// The store has not got that far.
    #[error("the revision is ahead of the store, which is at {current}")]
    Future {
        /// The store's revision.
        current: Revision,
    },
}

/// Why a watch has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WatchError {
    /// Changes that the watcher had not seen have left history: it read too slowly, or the store itself missed them.
    #[error("the watcher fell too far behind")]
    Lagged,
    /// The store was closed, and the watcher has seen all of its changes.
    #[error("the store is closed")]
    Closed,
}

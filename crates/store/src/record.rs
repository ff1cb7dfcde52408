//! One version of one object.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::guest::LAYER_RECORDS;
use crate::quota::footprint;
use crate::{Key, Payload, Revision};

/// A payload with its key and the revision that wrote it. Clones share all three.
#[derive(Clone, Debug)]
pub struct Record(Arc<RecordInner>);

#[derive(Debug)]
struct RecordInner {
    /// Shared by all versions of the object and by the indexes, which an update therefore leaves alone.
    key: Arc<Key>,
    revision: Revision,
    payload: Payload,
    digest: OnceLock<Box<Digest>>,
}

#[derive(Debug)]
struct Digest<T: ?Sized = dyn Any + Send + Sync> {
    /// The summaries of other types, as a linked list.
    next: OnceLock<Box<Digest>>,
    value: T,
}

impl Record {
    /// A record that is in no store, as the result of a dry run is.
    pub fn new(key: Key, revision: Revision, payload: Payload) -> Self {
        Self::sharing(Arc::new(key), revision, payload)
    }

    pub(crate) fn sharing(key: Arc<Key>, revision: Revision, payload: Payload) -> Self {
        Self(Arc::new(RecordInner { key, revision, payload, digest: OnceLock::new() }))
    }

    /// Where the record lives.
    pub fn key(&self) -> &Key {
        &self.0.key
    }

    /// The revision that wrote it.
    pub fn revision(&self) -> Revision {
        self.0.revision
    }

    /// What it holds.
    pub fn payload(&self) -> &Payload {
        &self.0.payload
    }

    /// A summary that is worked out once for each type `T` and lives as long as this version, for readers that would
    /// otherwise parse the body again and again.
    pub fn digest<T: Any + Send + Sync>(&self, summarize: impl Fn(&Self) -> T) -> &T {
        let mut slot = &self.0.digest;
        loop {
            let digest = slot.get_or_init(|| Box::new(Digest { next: OnceLock::new(), value: summarize(self) }));
            match digest.value.downcast_ref() {
                Some(value) => return value,
                None => slot = &digest.next,
            }
        }
    }

    /// The body, shared rather than copied.
    pub fn body_bytes(&self) -> Bytes {
        struct SharedBody(Payload);
        impl AsRef<[u8]> for SharedBody {
            fn as_ref(&self) -> &[u8] {
                self.0.body()
            }
        }
        Bytes::from_owner(SharedBody(self.payload().clone()))
    }

    /// Whether its labels, fields and owners mean anything in its store. Those of a guest's record are not the host's.
    pub(crate) fn is_indexed(&self) -> bool {
        self.key().resource != LAYER_RECORDS
    }

    pub(crate) fn shared_key(&self) -> &Arc<Key> {
        &self.0.key
    }

    /// The record's identity: equal for all its clones, and different from that of any other live record.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// An equal record that shares no memory with this one.
    pub(crate) fn duplicate(&self) -> Self {
        Self::new(self.key().clone(), self.revision(), self.payload().duplicate())
    }

    /// About how many bytes of memory the record keeps alive.
    pub(crate) fn weight(&self) -> usize {
        size_of::<RecordInner>() + size_of::<Key>() + self.as_bytes().len()
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.key(), self.revision(), self.payload()) == (other.key(), other.revision(), other.payload())
    }
}

impl Eq for Record {}

impl Deref for Record {
    type Target = Payload;

    fn deref(&self) -> &Payload {
        self.payload()
    }
}

/// What one revision did to one key. At least one of the two records is there.
#[derive(Clone)]
pub(crate) struct Change {
    pub revision: Revision,
    pub previous: Option<Record>,
    pub current: Option<Record>,
    /// The revision at which the resource had last changed before this.
    pub follows: Revision,
}

impl Change {
    pub fn key(&self) -> &Key {
        self.records().next().expect("a change has a record").key()
    }

    /// What the key counted for in the quota before and after.
    pub fn footprints(&self) -> [u64; 2] {
        [&self.previous, &self.current].map(|record| record.as_deref().map_or(0, footprint))
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.current.iter().chain(&self.previous)
    }
}

//! The protobuf and the table rows of records that clients have read in those forms.
//!
//! Every informer of client-go lists in protobuf and every `kubectl get` asks for a table, and making either from the stored
//! JSON costs many times what copying it does.

use std::borrow::Cow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use roadstead_api::{Api, Builder, Result};
use roadstead_kinds::Strategy;
use roadstead_model::schema::Shape;
use roadstead_model::time::Timestamp;
use roadstead_store::{Record, stored};

use super::row::Row;

/// How many more bytes of encodings a cluster and its virtual ones may cache. Beyond that, a record is encoded for each reader.
struct CacheBudget {
    room: Arc<AtomicUsize>,
}

pub(crate) fn install(builder: &mut Builder) {
    let room = match builder.hosting().and_then(|hosting| hosting.host.extension()) {
        Some(CacheBudget { room }) => room.clone(),
        None => Arc::new(AtomicUsize::new(builder.settings().encoding_cache_bytes)),
    };
    builder.provide(CacheBudget { room });
}

/// An encoding that is cached with its record, and so is dropped at the object's next change.
struct CachedEncoding<T> {
    value: T,
    bytes: usize,
    room: Arc<AtomicUsize>,
}

impl<T> CachedEncoding<T> {
    fn if_room(api: &Api, bytes: usize, value: impl FnOnce() -> T) -> Option<Self> {
        let CacheBudget { room } = api.extension()?;
        room.try_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).ok()?;
        Some(Self { value: value(), bytes, room: room.clone() })
    }
}

impl<T> Drop for CachedEncoding<T> {
    fn drop(&mut self) {
        self.room.fetch_add(self.bytes, Relaxed);
    }
}

/// The object as a bare message. `shape` is that of the version in which it is stored.
pub(super) fn message<'r>(api: &Api, record: &'r Record, shape: &Shape) -> Result<Cow<'r, [u8]>> {
    let slot = record.digest(|_| OnceLock::<CachedEncoding<Box<[u8]>>>::new());
    if let Some(kept) = slot.get() {
        return Ok(Cow::Borrowed(&kept.value));
    }
    let message = stored::to_protobuf(record, record.revision(), shape)?;
    if let Some(kept) = CachedEncoding::if_room(api, message.len(), || message.as_slice().into()) {
        drop(slot.set(kept));
    }
    Ok(Cow::Owned(message))
}

/// Shows the object's row to `read`. `strategy` is that of the version in which it is stored.
pub(super) fn with_row<T>(
    api: &Api,
    record: &Record,
    strategy: &dyn Strategy,
    now: Timestamp,
    read: impl FnOnce(&Row) -> T,
) -> Result<T> {
    let slot = record.digest(|_| OnceLock::<CachedEncoding<Row>>::new());
    if let Some(kept) = slot.get() {
        return Ok(read(&kept.value));
    }
    let row = Row::of(record, strategy, now)?;
    let result = read(&row);
    if row.lasts
        && let Some(kept) = CachedEncoding::if_room(api, row.bytes(), || row)
    {
        drop(slot.set(kept));
    }
    Ok(result)
}

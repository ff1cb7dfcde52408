//! The protobuf and the table rows of records that clients have read in those forms.
//!
//! Every informer of client-go lists in protobuf and every `kubectl get` asks for a table, and making either from the stored
//! JSON costs many times what copying it does.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use roadstead_api::{Result, stored};
use roadstead_kinds::Strategy;
use roadstead_model::schema::Shape;
use roadstead_model::time::Timestamp;
use roadstead_store::Record;

use super::row::Row;

/// How many more bytes the process may keep. Beyond that, a record is encoded for each reader.
static ROOM: AtomicUsize = AtomicUsize::new(192 << 20);

/// It goes with its record, and so at the object's next change.
struct Kept<T> {
    value: T,
    bytes: usize,
}

impl<T> Kept<T> {
    fn if_room(bytes: usize, value: impl FnOnce() -> T) -> Option<Self> {
        ROOM.try_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).ok()?;
        Some(Self { value: value(), bytes })
    }
}

impl<T> Drop for Kept<T> {
    fn drop(&mut self) {
        ROOM.fetch_add(self.bytes, Relaxed);
    }
}

/// The object as a bare message. `shape` is that of the version in which it is stored.
pub(super) fn message<'r>(record: &'r Record, shape: &Shape) -> Result<Cow<'r, [u8]>> {
    let slot = record.digest(|_| OnceLock::<Kept<Box<[u8]>>>::new());
    if let Some(kept) = slot.get() {
        return Ok(Cow::Borrowed(&kept.value));
    }
    let message = stored::to_protobuf(record, record.revision(), shape)?;
    if let Some(kept) = Kept::if_room(message.len(), || message.as_slice().into()) {
        drop(slot.set(kept));
    }
    Ok(Cow::Owned(message))
}

/// Shows the object's row to `read`. `strategy` is that of the version in which it is stored.
pub(super) fn with_row<T>(
    record: &Record,
    strategy: &dyn Strategy,
    now: Timestamp,
    read: impl FnOnce(&Row) -> T,
) -> Result<T> {
    let slot = record.digest(|_| OnceLock::<Kept<Row>>::new());
    if let Some(kept) = slot.get() {
        return Ok(read(&kept.value));
    }
    let row = Row::of(record, strategy, now)?;
    let result = read(&row);
    if row.lasts
        && let Some(kept) = Kept::if_room(row.bytes(), || row)
    {
        drop(slot.set(kept));
    }
    Ok(result)
}

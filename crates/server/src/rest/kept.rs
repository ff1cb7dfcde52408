//! The protobuf of records that clients have read in it.
//!
//! Every informer of client-go lists in protobuf, and making it from the stored JSON costs fifty times what copying it does.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use roadstead_api::{Result, stored};
use roadstead_model::protobuf;
use roadstead_model::schema::Shape;
use roadstead_store::Record;

/// How many more bytes the process may keep. Beyond that, a record is encoded for each reader.
static ROOM: AtomicUsize = AtomicUsize::new(192 << 20);

/// It goes with its record, and so at the object's next change.
struct Kept(Box<[u8]>);

impl Drop for Kept {
    fn drop(&mut self) {
        ROOM.fetch_add(self.0.len(), Relaxed);
    }
}

/// The object as a bare message. `shape` is that of the version in which it is stored.
pub(super) fn message<'r>(record: &'r Record, shape: &Shape) -> Result<Cow<'r, [u8]>> {
    let slot = record.digest(|_| OnceLock::<Kept>::new());
    if let Some(kept) = slot.get() {
        return Ok(Cow::Borrowed(&kept.0));
    }
    let mut message = Vec::with_capacity(record.body().len());
    protobuf::encode_message(shape, &stored::decode(record)?, &mut message);
    if ROOM.try_update(Relaxed, Relaxed, |room| room.checked_sub(message.len())).is_ok() {
        drop(slot.set(Kept(message.as_slice().into())));
    }
    Ok(Cow::Owned(message))
}

//! The *ledger*: the hub's own records about copies. They are bookkeeping in the store, and no API objects.
//!
//! An [`Entry`] says what the hub has written to one member, and an [`Order`] that a source was deleted. A copy is
//! removed only if it has an entry, and either an order covers it or the entry itself is
//! [dropped](EntryState::Dropped). A [`Placement`] says how far the copies of a source are.
//! An [`Assignment`] says which clusters were chosen for a policy.

mod assignment;
mod entry;
mod format;
mod order;
mod placement;

use roadstead_model::{Value, json};
use roadstead_store::{Envelope, Payload, Record};

pub(crate) use self::assignment::{Assignment, Avoidance, StoredAssignment, assignment_key};
pub(crate) use self::entry::{Arrival, COPIES, Entry, EntryState, Origin};
pub(crate) use self::format::stage_format;
pub(crate) use self::order::{CANCELLATIONS, Order, REMOVALS, policy_name};
pub(crate) use self::placement::{PLACEMENTS, Placement, Shares, placement_key};

/// The payload of a record that has nothing but a body.
pub(crate) fn payload(body: &Value) -> Payload {
    Envelope { body: &json::to_vec(body), ..Envelope::default() }.encode()
}

/// Parses the body of a bookkeeping record. What cannot be read is null, which orders nothing and vouches for nothing.
pub(crate) fn body(record: &Record) -> Value {
    roadstead_store::stored::parse_part(record, record.body()).unwrap_or_default()
}

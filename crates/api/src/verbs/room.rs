//! Which writes go on when the store, or an object, has no room left.

use roadstead_model::Status;
use roadstead_store::{Key, Payload, Priority, Record};

use super::MAX_OBJECT_BYTES;
use crate::Result;

/// How far an object that is being deleted may pass the size limit, for the marks of that and what controllers add to them.
const DELETION_ALLOWANCE: usize = 64 << 10;

/// A write that adds more than this is ordinary, whatever it is to.
const MAX_FAVOURED_GROWTH: usize = 16 << 10;

/// An update that takes something away may still add this much, for the entry of a new field manager.
const INCIDENTAL_GROWTH: usize = 512;

const PODS: &str = "pods";
const EVENTS: &str = "events";
const LEASES: &str = "leases.coordination.k8s.io";

fn size(payload: &Payload) -> usize {
    payload.body().len() + payload.hidden().len()
}

/// Refuses an object that grows beyond the size limit, unless that is needed to delete it.
pub(super) fn check_size(old: Option<&Record>, new: &Payload) -> Result<()> {
    let allowance = if new.is_deleting() { DELETION_ALLOWANCE } else { 0 };
    let limit = (MAX_OBJECT_BYTES + allowance).max(old.map_or(0, |old| size(old)));
    if size(new) > limit {
        return Err(Status::too_large(format_args!("the object would pass the limit of {MAX_OBJECT_BYTES} bytes")));
    }
    Ok(())
}

/// The priority of a create or an update.
///
/// A runaway workload makes pods without number. What is written about them ranks below the rest, so that it leaves room
/// for the condition and the Event that say why the workload has stopped.
pub(super) fn priority(key: &Key, subresource: &str, old: Option<&Record>, new: &Payload) -> Priority {
    let growth = size(new).saturating_sub(old.map_or(0, |old| size(old)));
    if growth > MAX_FAVOURED_GROWTH {
        return Priority::Ordinary;
    }
    let is_report = subresource == "status";
    let is_incidental = old.is_some() && growth <= INCIDENTAL_GROWTH;

    match key.resource.as_str() {
        _ if new.is_deleting() => Priority::Vital,
        LEASES => Priority::Vital,
        EVENTS if new.field("type") != Some("Warning") => Priority::Ordinary,
        EVENTS if new.field("involvedObject.kind") == Some("Pod") => Priority::Progress,
        EVENTS => Priority::Vital,
        PODS if is_report || is_incidental => Priority::Progress,
        _ if is_report || is_incidental => Priority::Vital,
        _ => Priority::Ordinary,
    }
}

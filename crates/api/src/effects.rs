//! What a write stores besides its own object, in the same transaction.

use roadstead_model::Value;
use roadstead_store::{Snapshot, Txn};

use crate::{Api, Result, event_expiry, service};

/// Keys that must change together with a resource's objects, such as the addresses of a Service.
pub(crate) trait Effects: Sync {
    /// Adds to the write's transaction, and may complete the object. It runs after mutating admission and before the
    /// strategy prepares and validates. If a condition that it adds fails at the commit, the write starts over.
    fn stage(&self, api: &Api, change: Change<'_>, txn: &mut Txn) -> Result<()>;
}

/// One write, as [`Effects`] see it.
pub(crate) struct Change<'a> {
    /// The state that the write is based on.
    pub snapshot: &'a Snapshot,
    /// What is to be stored; `None` when the object goes.
    pub object: Option<&'a mut Value>,
    /// What is stored now; `None` for a create.
    pub old: Option<&'a Value>,
    /// Whether the transaction will be thrown away.
    pub dry_run: bool,
}

/// The effects of the resource with this name in the store.
pub(crate) fn find(stored_as: &str) -> Option<&'static dyn Effects> {
    const EFFECTS: &[(&str, &dyn Effects)] = &[
        ("events", &event_expiry::WriteTimes),
        ("ipaddresses.networking.k8s.io", &service::Guard),
        ("services", &service::Allocator),
    ];
    EFFECTS.iter().find(|(name, _)| *name == stored_as).map(|(_, effects)| *effects)
}

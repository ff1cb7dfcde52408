//! The warning for a refused write that has no Event of its own, so that no controller stops in silence.

use roadstead_api::Api;
use roadstead_model::{Status, Value, value};
use roadstead_store::Key;

use super::events::NewEvent;
use super::{Write, WriteVerb};

/// What to warn about if a write is refused.
pub(super) struct RefusalWarning {
    key: Key,
    reason: &'static str,
    /// For a create, whose object does not exist: the reference to its owner, or null.
    owner: Value,
}

impl RefusalWarning {
    /// The warning for a write. An Operation's step has none: it reports in the Operation's status, which only its
    /// creator may read.
    pub fn of(write: &Write) -> Option<Self> {
        if write.announcement.is_some() || write.caller.is_some() {
            return None;
        }
        let (reason, owner) = match &write.verb {
            WriteVerb::Create(object) => ("FailedCreate", object.owners().first().cloned()),
            WriteVerb::Delete(_) => ("FailedDelete", None),
            _ => ("FailedUpdate", None),
        };
        Some(Self { key: write.key.clone(), reason, owner: owner.unwrap_or_default() })
    }

    /// The Event, if authorization, admission or validation refused the write. Races and outages pass by themselves.
    pub fn warning(self, api: &Api, failure: &Status) -> Option<NewEvent> {
        if !matches!(failure.code, 400 | 403 | 422) {
            return None;
        }
        let Self { key, reason, owner } = self;

        let about = if owner.is_set() {
            let metadata = value!({"namespace": &key.namespace, "name": &owner["name"], "uid": &owner["uid"]});
            value!({"apiVersion": &owner["apiVersion"], "kind": &owner["kind"], "metadata": metadata})
        } else {
            let record = api.store().snapshot().get(&key);
            let uid = record.as_ref().map(|record| record.uid());
            let mut object = value!({"metadata": {"namespace": &key.namespace, "name": &key.name, "uid": uid}});
            api.catalog().stored_as(&key.resource)?.form.stamp(&mut object);
            object
        };
        Some(NewEvent::new(&about, true, reason, failure.to_string()))
    }
}

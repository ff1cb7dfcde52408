//! Keeps a release that knows only the first stored format away from a policy that it would misread.
//!
//! It would drop the fields that it does not know, and then overwrite or remove copies. So each policy that has such a
//! field has a record beside it, and any of those raises the store's format.

use roadstead_model::Value;
use roadstead_store::{Key, LATER_POLICIES, Snapshot, Txn};

use super::payload;

/// The fields of a policy's spec that the first format lacks.
const LATER_FIELDS: [&str; 4] = ["failover", "includeDependencies", "placement", "rollout"];

fn has_later_fields(spec: &Value) -> bool {
    let is_later_override = |entry: &Value| {
        entry.has("strategicMergePatch") || entry["patch"].items().iter().any(|operation| operation.has("expression"))
    };
    LATER_FIELDS.iter().any(|field| !spec[*field].is_zero())
        || spec["resources"].items().iter().any(|entry| entry.has("helmRelease"))
        || spec["overrides"].items().iter().any(is_later_override)
}

/// Writes or deletes the record of the policy under a key. The spec of a policy that is being removed is null.
pub(crate) fn stage_format(snapshot: &Snapshot, policy: &Key, spec: &Value, txn: &mut Txn) {
    let key = Key::new(LATER_POLICIES, &policy.namespace, &policy.name);
    match (snapshot.get(&key).is_some(), has_later_fields(spec)) {
        (false, true) => {
            txn.put(key, payload(&Value::object()));
        }
        (true, false) => {
            txn.delete(key);
        }
        _ => {}
    }
}

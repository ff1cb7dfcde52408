//! What `kubectl apply --server-side` does first to an object that `kubectl apply` has written from the client side.

use roadstead_model::{Value, patch, value};
use roadstead_store::Record;

use crate::{Call, Result, Target};

const SERVER_SIDE: &str = "kubectl";
const CLIENT_SIDE: &str = "kubectl-client-side-apply";

/// The merge patch that hands the fields of kubectl's client-side manager to its server-side one, if the call is by that.
///
/// A field that the file no longer has would otherwise stay for ever. kubectl's client makes the same write.
pub async fn client_side_handover(call: &Call, target: &Target, record: &Record) -> Result<Option<Value>> {
    // The search spares most records a parse.
    if call.manager != SERVER_SIDE || !str::from_utf8(record.body()).is_ok_and(|body| body.contains(CLIENT_SIDE)) {
        return Ok(None);
    }
    let mut managers = target.resource.read(record).await?.take("metadata.managedFields");
    let entries = managers.make_array();
    let is_of = |entry: &Value, manager: &str| entry["manager"] == manager && !entry.has("subresource");
    let Some(position) = entries.iter().position(|entry| is_of(entry, CLIENT_SIDE)) else { return Ok(None) };

    let mut handed = entries.remove(position);
    match entries.iter_mut().find(|entry| is_of(entry, SERVER_SIDE) && entry["operation"] == "Apply") {
        Some(own) if own["apiVersion"] == handed["apiVersion"] => {
            patch::merge(own.entry("fieldsV1"), handed.take("fieldsV1"))
        }
        // The fields of two versions cannot be joined.
        Some(_) => return Ok(None),
        None => {
            handed.set("manager", SERVER_SIDE);
            handed.set("operation", "Apply");
            entries.insert(0, handed);
        }
    }
    Ok(Some(value!({"metadata": {"managedFields": managers}})))
}

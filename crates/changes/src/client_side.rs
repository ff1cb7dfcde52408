//! Objects that `kubectl apply` has written without `--server-side`.
//!
//! Their fields belong to another manager than a server-side apply's, so one that the file no longer has would stay for
//! ever. kubectl's client hands them over by itself, and a change set does the same for a caller with kubectl's manager.

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Call, Patch, Result, Target};
use roadstead_model::{Value, patch, value};
use roadstead_store::Record;

use crate::item::Write;

const SERVER_SIDE: &str = "kubectl";
const CLIENT_SIDE: &str = "kubectl-client-side-apply";

/// The write that hands the fields over, if the object has any such.
pub(crate) async fn handover(call: &Call, target: &Target, record: &Record) -> Result<Option<Write>> {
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
    let patch = value!({"metadata": {"managedFields": managers}});
    Ok(Some(Write { verb: WriteVerb::Patch(Patch::Merge, patch), hook: None }))
}

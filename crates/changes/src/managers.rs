//! The two cases in which a change set treats field managers otherwise than a plain apply does.

use std::sync::Arc;

use roadstead_api::admission::Request;
use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Call, Patch, Result, Target, WriteHook};
use roadstead_model::{Value, patch, value};
use roadstead_store::{Record, Txn};

use crate::item::Write;

pub(crate) const MANAGED_FIELDS: &str = "metadata.managedFields";

const SERVER_SIDE: &str = "kubectl";
const CLIENT_SIDE: &str = "kubectl-client-side-apply";

/// The write that hands the fields of `kubectl apply` without `--server-side` to kubectl's server-side manager.
///
/// A field that the file no longer has would otherwise stay for ever. kubectl's client makes the same write.
pub(crate) async fn handover(call: &Call, target: &Target, record: &Record) -> Result<Option<Write>> {
    if call.manager != SERVER_SIDE || !mentions(record, CLIENT_SIDE) {
        return Ok(None);
    }
    let mut managers = target.resource.read(record).await?.take(MANAGED_FIELDS);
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

/// The hook for an apply to this record, if it has no managers.
///
/// An object that is applied with only a name, as many a Namespace is, gets none. Kubernetes then invents one at the second
/// apply, which would count as a change although the file is the same.
pub(crate) fn hook_for(record: &Record) -> Option<Arc<dyn WriteHook>> {
    if mentions(record, "\"fieldsV1\":{") { None } else { Some(Arc::new(StayUnmanaged)) }
}

struct StayUnmanaged;

impl WriteHook for StayUnmanaged {
    fn before_validation(&self, _: &Request<'_>, object: &mut Value, _: &mut Txn) -> Result<()> {
        if object.at(MANAGED_FIELDS).items().iter().all(|entry| entry["manager"] == "before-first-apply") {
            object.take(MANAGED_FIELDS);
        }
        Ok(())
    }
}

/// A quick test that spares most records a parse.
fn mentions(record: &Record, text: &str) -> bool {
    str::from_utf8(record.body()).is_ok_and(|body| body.contains(text))
}

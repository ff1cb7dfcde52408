//! The two cases in which a change set treats field managers otherwise than a plain apply does.

use std::sync::Arc;

use roadstead_api::admission::Request;
use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Call, Patch, Result, Target, WriteHook, client_side_handover};
use roadstead_model::Value;
use roadstead_store::{Record, Txn};

use crate::item::Write;

pub(crate) const MANAGED_FIELDS: &str = "metadata.managedFields";

/// The write that hands the fields of `kubectl apply` without `--server-side` to kubectl's server-side manager.
pub(crate) async fn handover(call: &Call, target: &Target, record: &Record) -> Result<Option<Write>> {
    let patch = client_side_handover(call, target, record).await?;
    Ok(patch.map(|patch| Write { verb: WriteVerb::Patch(Patch::Merge, patch), hook: None }))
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

//! What follows a patch, be it a webhook's or a policy's.

use roadstead_api::catalog::Form;
use roadstead_api::{Call, MAX_OBJECT_BYTES};
use roadstead_model::{Value, json, ownership, schema};

const OWNERS: &str = "metadata.managedFields";

/// Conforms a patched object and gives it its defaults, as if the client had sent it. Returns the paths of the unknown
/// fields that it has lost.
pub(super) fn complete(form: &Form, object: &mut Value) -> Result<Vec<String>, String> {
    // Without this, each patch could add as much again.
    if json::to_vec(object).len() > 2 * MAX_OBJECT_BYTES {
        return Err("the object becomes too large".into());
    }
    let unknown = schema::conform(&form.shape, object).map_err(|error| error.to_string())?;
    if ![form.kind.as_str(), ""].contains(&object["kind"].str())
        || ![form.api_version.as_str(), ""].contains(&object["apiVersion"].str())
    {
        return Err("the object's kind or apiVersion changes".into());
    }
    form.stamp(object);
    form.complete(object);
    Ok(unknown)
}

/// Restores `managedFields` that a patch has damaged. A webhook that is built on old types drops the parts that it does
/// not know. `culprit` is for the warning.
pub(super) fn restore_spoiled_owners(call: &Call, object: &mut Value, original: &Value, culprit: &str) {
    if object.at(OWNERS) != original.at(OWNERS) && !ownership::is_readable(object.at(OWNERS)) {
        object.copy_from(original, OWNERS);
        call.warn(format!(
            ".{OWNERS} was in an invalid state after admission, so a {culprit}'s change to it was undone"
        ));
    }
}

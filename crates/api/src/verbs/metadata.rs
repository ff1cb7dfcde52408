//! What a request's path and its object must agree on, and owner references that are given twice.

use std::collections::HashSet;

use roadstead_model::{Status, Value};

use crate::{Call, Result, Target};

/// Gives the object the path's namespace, and refuses an object that names another.
pub(super) fn place(target: &Target, object: &mut Value) -> Result<()> {
    if target.resource.namespaced && !["", target.namespace.as_str()].contains(&object.namespace()) {
        return Err(Status::bad_request(
            "the namespace of the provided object does not match the namespace sent on the request",
        ));
    }
    object.set("metadata.namespace", target.resource.namespaced.then_some(&target.namespace));
    Ok(())
}

/// Requires the object to have the path's name.
pub(super) fn check_name(target: &Target, object: &Value) -> Result<()> {
    let (given, expected) = (object.name(), &target.name);
    if given == expected {
        return Ok(());
    }
    Err(Status::bad_request(match given {
        "" => format!("the name of the object ({expected} based on URL) was undeterminable: name must be provided"),
        _ => format!("the name of the object ({given}) does not match the name on the URL ({expected})"),
    }))
}

/// Drops exact repeats among the owner references, with a warning.
pub(super) fn merge_repeated_owners(call: &Call, object: &mut Value) {
    if object.owners().len() > 1 {
        let mut seen = HashSet::new();
        object.entry("metadata.ownerReferences").make_array().retain(|owner| {
            let first = seen.insert(owner.to_string());
            if !first {
                call.warn(format!(
                    ".metadata.ownerReferences contains duplicate entries; API server dedups owner references, and kept \
                     one with the UID {}",
                    owner["uid"].str()
                ));
            }
            first
        });
    }
}

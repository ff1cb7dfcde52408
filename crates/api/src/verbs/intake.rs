//! From a client's document to a canonical object whose fields have owners.

use std::collections::HashSet;

use roadstead_model::json::Parsed;
use roadstead_model::ownership::Writer;
use roadstead_model::{Status, Value};

use super::Attempt;
use super::decode::{Source, decode};
use crate::catalog::{Role, Siblings};
use crate::{Call, Result, Target};

/// Reads the body of a POST or PUT.
pub(super) fn accept(call: &Call, target: &Target, document: Parsed) -> Result<Value> {
    let mut object = decode(call, target.form(), Source::Body, document)?;
    place(target, &mut object)?;
    Ok(object)
}

/// Gives the object the path's namespace, unless it names another.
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

impl Attempt<'_> {
    /// Runs `work` with the record keeper of who owns which field.
    pub(crate) fn with_writer<T>(&self, work: impl FnOnce(&Writer<'_>) -> T) -> T {
        let (resource, form) = (&*self.target.resource, self.target.form());
        let strategy = &resource.stored_form().strategy;
        let unowned = match self.target.role() {
            Role::Whole if resource.subresource("status").is_some() => strategy.traits().unowned,
            Role::Status => strategy.traits().status_ignores,
            Role::Part(position) => strategy.parts()[position].unowned,
            _ => &[],
        };
        let old = resource.defined.as_ref().and_then(|_| self.target.find(self.snapshot));
        work(&Writer {
            manager: &self.call.manager,
            api_version: &form.api_version,
            subresource: self.target.subresource_name(),
            shape: &form.shape,
            now: self.now,
            unowned,
            versions: &Siblings { api: self.api, resource, old },
        })
    }
}

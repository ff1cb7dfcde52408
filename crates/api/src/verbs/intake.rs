//! From a client's document to a canonical object whose fields have owners.

use std::collections::HashSet;

use roadstead_model::json::Parsed;
use roadstead_model::ownership::Writer;
use roadstead_model::{Status, Value, schema};

use super::Attempt;
use crate::catalog::{Role, Siblings};
use crate::{Call, FieldValidation, Result, Target};

/// Why a document is not an object of the route's kind.
pub(super) struct Unfit(pub String);

/// Reads the body of a POST or PUT.
pub(super) fn accept(call: &Call, target: &Target, document: Parsed) -> Result<Value> {
    let form = target.form();
    let mut object = fit(call, target, document).map_err(|Unfit(why)| {
        let (kind, version) = (&form.kind, &form.version.version);
        Status::bad_request(format_args!("{kind} in version {version:?} cannot be handled as a {kind}: {why}"))
    })?;
    place(target, &mut object)?;
    Ok(object)
}

/// Makes a document a canonical object of the route's kind, with its defaults.
pub(super) fn fit(call: &Call, target: &Target, document: Parsed) -> Result<Value, Unfit> {
    let (form, Parsed { value: mut object, duplicates }) = (target.form(), document);
    if object.is_null() {
        object = Value::object();
    }
    let unknown = schema::conform(&form.shape, &mut object).map_err(|error| Unfit(error.to_string()))?;
    // Drain tools built before 1.22 send an Eviction in this version, which Kubernetes still reads.
    if form.kind == "Eviction" && object["apiVersion"] == "policy/v1beta1" {
        object.take("apiVersion");
    }
    for (field, expected) in [("apiVersion", &form.api_version), ("kind", &form.kind)] {
        // A custom resource must say both. If its kind is wrong, its strategy blames that field.
        let fits = match object[field].str() {
            "" => !form.is_custom(),
            given => given == expected || (form.is_custom() && field == "kind"),
        };
        if !fits {
            return Err(Unfit(format!(
                "the {field} in the data ({}) does not match the expected {expected}",
                object[field]
            )));
        }
    }
    report_strays(call, &duplicates, &unknown)?;
    // An empty list clears the owners, as a list of one empty entry does, but would not survive canonical form.
    if let Some(Value::Array(entries)) = object.at_mut("metadata.managedFields")
        && entries.is_empty()
    {
        entries.push(Value::object());
    }
    if !form.is_custom() {
        form.stamp(&mut object);
    }
    form.complete(&mut object);
    Ok(object)
}

/// Deals with repeated and unknown fields as the call asks.
pub(super) fn report_strays(call: &Call, duplicates: &[String], unknown: &[String]) -> Result<(), Unfit> {
    let duplicates = duplicates.iter().map(|path| format!("duplicate field {path:?}"));
    let strays: Vec<_> = duplicates.chain(unknown.iter().map(|path| format!("unknown field {path:?}"))).collect();
    match call.field_validation {
        FieldValidation::Strict if !strays.is_empty() => {
            return Err(Unfit(format!("strict decoding error: {}", strays.join(", "))));
        }
        FieldValidation::Warn => strays.into_iter().for_each(|stray| call.warn(stray)),
        _ => {}
    }
    Ok(())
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
    Err(Status::bad_request(format_args!(
        "the name of the object ({given}) does not match the name on the URL ({expected})"
    )))
}

/// Drops exact repeats among the owner references, with a warning.
pub(super) fn merge_repeated_owners(call: &Call, object: &mut Value) {
    if object.owners().len() > 1 {
        let mut seen = HashSet::new();
        object.entry("metadata.ownerReferences").make_array().retain(|owner| {
            let first = seen.insert(owner.to_string());
            if !first {
                call.warn(format!(
                    ".metadata.ownerReferences contains duplicate entries; kept one for the uid {}",
                    owner["uid"]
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

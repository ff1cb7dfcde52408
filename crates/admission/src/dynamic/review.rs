//! A write as webhooks and expressions are shown it.

use std::borrow::Cow;
use std::sync::Arc;

use roadstead_api::admission::{Operation, Request};
use roadstead_api::{Resource, Result, Target};
use roadstead_model::{Value, value};
use roadstead_store::Record;

const GRACE: &str = "gracePeriodSeconds";

/// A write, in the version of its resource that a rule asked for.
pub(super) struct AdmissionReview<'a> {
    pub request: &'a Request<'a>,
    /// The request's target, in that version.
    pub target: Target,
    /// The new object. Null for a delete.
    pub object: Cow<'a, Value>,
    /// The stored object. Null for a create.
    pub old: Cow<'a, Value>,
    /// The object in the request's version.
    sent: &'a Value,
}

impl<'a> AdmissionReview<'a> {
    pub async fn new(request: &'a Request<'a>, object: &'a Value, resource: Arc<Resource>) -> Result<Self> {
        static NULL: Value = Value::Null;
        let asked = request.target;
        let subresource = resource.subresource(asked.subresource_name()).cloned();
        let target = Target { resource, subresource, ..asked.clone() };
        let converted = convert(request, Cow::Borrowed(object), asked, &target).await?;
        let old = convert(request, Cow::Borrowed(request.old.unwrap_or(&NULL)), asked, &target).await?;
        Ok(Self { request, target, object: converted, old, sent: object })
    }

    /// What a webhook has made of the object, in the request's version.
    pub async fn take_back(&self, patched: Value) -> Result<Value> {
        let (request, asked) = (self.request, self.request.target);
        let was_converted = patched["apiVersion"] != self.sent["apiVersion"];
        match was_converted.then(|| asked.resource.convert_back(&patched, self.sent, record(request))).flatten() {
            Some(restored) => restored,
            None => Ok(convert(request, Cow::Owned(patched), &self.target, asked).await?.into_owned()),
        }
    }

    /// The `AdmissionRequest`, without its uid and its objects.
    pub fn attributes(&self) -> Value {
        let (request, asked) = (self.request, self.request.target);
        let kind = |target: &Target| {
            let form = target.form();
            value!({"group": &form.version.group, "version": &form.version.version, "kind": &form.kind})
        };
        let resource = |target: &Target| {
            let (name, version) = (&target.resource.name, &target.resource.form.version.version);
            value!({"group": &name.group, "version": version, "resource": &name.resource})
        };
        let mut attributes = value!({
            "kind": kind(&self.target),
            "resource": resource(&self.target),
            "subResource": asked.subresource_name(),
            "requestKind": kind(asked),
            "requestResource": resource(asked),
            "requestSubResource": asked.subresource_name(),
            "name": reviewed_name(request, &self.object),
            "namespace": reviewed_namespace(request, &self.object),
            "operation": request.operation.as_str(),
            "userInfo": request.call.user.to_value(),
            "dryRun": request.call.dry_run,
            "options": options(request, ),
        });
        attributes.make_object().retain(|_, field| *field != "");
        attributes
    }
}

/// The record that the write replaces.
fn record<'a>(request: &Request<'a>) -> Option<&'a Record> {
    let Target { resource, namespace, name, .. } = request.target;
    request.old.and_then(|_| request.snapshot.find(&resource.stored_as, namespace, name))
}

/// An object of one route as another version of that route has it.
async fn convert<'a>(
    request: &Request<'_>,
    object: Cow<'a, Value>,
    from: &Target,
    to: &Target,
) -> Result<Cow<'a, Value>> {
    if object.is_null() || from.form().api_version == to.form().api_version {
        return Ok(object);
    }
    Ok(Cow::Owned(from.resource.convert(object.into_owned(), record(request), &to.resource).await?))
}

/// The name that a review shows. It is empty while a name has yet to be generated, and for each object of a collection
/// that is deleted.
pub(super) fn reviewed_name<'a>(request: &'a Request<'_>, object: &'a Value) -> &'a str {
    match request.target.name.as_str() {
        _ if request.call.deletes_collection => "",
        "" => object.name(),
        name => name,
    }
}

/// The namespace that a review shows. For a Namespace, that is its own name.
pub(super) fn reviewed_namespace<'a>(request: &'a Request<'_>, object: &'a Value) -> &'a str {
    if request.target.resource.name.is("", "namespaces") {
        reviewed_name(request, object)
    } else {
        &request.target.namespace
    }
}

/// The options that a review shows. For a patch, they are those of the create or update that it amounts to.
fn options(request: &Request<'_>) -> Value {
    let mut options = request.call.options.clone();
    options.take("force");
    options.make_object().retain(|name, option| name != "preconditions" || !option.is_zero());
    options.set("dryRun", request.call.dry_run.then(|| value!(["All"])));
    options.set("apiVersion", "meta.k8s.io/v1");
    if let Some(old) = request.old.filter(|old| request.operation == Operation::Delete && !old.is_deleting())
        && let Some(seconds) = request.target.form().strategy.grace_period(old, options[GRACE].as_int())
    {
        options.set(GRACE, seconds);
    }
    let kind = match request.operation {
        Operation::Create => "CreateOptions",
        Operation::Update => "UpdateOptions",
        Operation::Delete => "DeleteOptions",
        Operation::Connect => return Value::Null,
    };
    options.set("kind", kind);
    options
}

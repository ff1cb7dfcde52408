//! A write as webhooks and expressions are shown it.

use std::borrow::Cow;
use std::sync::Arc;

use roadstead_model::{Value, value};
use roadstead_store::Record;

use crate::admission::{Operation, Request};
use crate::{Resource, Result, Target};

const GRACE: &str = "gracePeriodSeconds";

/// A write, in the version of its resource that a rule asked for.
pub(super) struct Review<'a> {
    pub request: &'a Request<'a>,
    /// The request's target, in that version.
    pub target: Target,
    /// Null for a delete.
    pub object: Cow<'a, Value>,
    /// Null for a create.
    pub old: Cow<'a, Value>,
    /// The object in the request's version.
    sent: &'a Value,
}

impl<'a> Review<'a> {
    pub async fn new(request: &'a Request<'a>, object: &'a Value, resource: Arc<Resource>) -> Result<Self> {
        static NULL: Value = Value::Null;
        let asked = request.target;
        let subresource = resource.subresource(asked.subresource_name()).cloned();
        let target = Target { resource, subresource, ..asked.clone() };
        let converted = request.convert(Cow::Borrowed(object), asked, &target).await?;
        let old = request.convert(Cow::Borrowed(request.old.unwrap_or(&NULL)), asked, &target).await?;
        Ok(Self { request, target, object: converted, old, sent: object })
    }

    /// What a webhook has made of the object, in the request's version.
    pub async fn take_back(&self, patched: Value) -> Result<Value> {
        let (request, asked) = (self.request, self.request.target);
        let defined = asked.resource.defined.as_ref().filter(|_| patched["apiVersion"] != self.sent["apiVersion"]);
        match defined.and_then(|it| it.family.convert_back(&patched, self.sent, request.record())) {
            Some(restored) => restored,
            None => Ok(request.convert(Cow::Owned(patched), &self.target, asked).await?.into_owned()),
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
            "name": request.reviewed_name(&self.object),
            "namespace": request.reviewed_namespace(&self.object),
            "operation": request.operation.as_str(),
            "userInfo": request.call.user.to_value(),
            "dryRun": request.call.dry_run,
            "options": request.options(),
        });
        attributes.make_object().retain(|_, field| *field != "");
        attributes
    }
}

impl Operation {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

impl Request<'_> {
    /// The record that the write replaces.
    fn record(&self) -> Option<&Record> {
        let Target { resource, namespace, name, .. } = self.target;
        self.old.and_then(|_| self.snapshot.find(&resource.stored_as, namespace, name))
    }

    /// An object of one route as another version of that route has it.
    async fn convert<'a>(&self, object: Cow<'a, Value>, from: &Target, to: &Target) -> Result<Cow<'a, Value>> {
        if object.is_null() || from.form().api_version == to.form().api_version {
            return Ok(object);
        }
        Ok(Cow::Owned(from.resource.convert(object.into_owned(), self.record(), &to.resource).await?))
    }

    /// Empty while a name has yet to be generated, and for each object of a collection that is deleted.
    pub(super) fn reviewed_name<'a>(&'a self, object: &'a Value) -> &'a str {
        match self.target.name.as_str() {
            _ if self.call.deletes_collection => "",
            "" => object.name(),
            name => name,
        }
    }

    /// A Namespace lies in itself.
    pub(super) fn reviewed_namespace<'a>(&'a self, object: &'a Value) -> &'a str {
        if self.target.resource.name.is("", "namespaces") { self.reviewed_name(object) } else { &self.target.namespace }
    }

    /// A patch is shown with the options of the create or update that it amounts to.
    fn options(&self) -> Value {
        let mut options = self.call.options.clone();
        options.take("force");
        options.make_object().retain(|name, option| name != "preconditions" || !option.is_zero());
        options.set("dryRun", self.call.dry_run.then(|| value!(["All"])));
        options.set("apiVersion", "meta.k8s.io/v1");
        if let Some(old) = self.old.filter(|old| self.operation == Operation::Delete && !old.is_deleting())
            && let Some(seconds) = self.target.form().strategy.grace_period(old, options[GRACE].as_int())
        {
            options.set(GRACE, seconds);
        }
        let kind = match self.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            Operation::Connect => return Value::Null,
        };
        options.set("kind", kind);
        options
    }
}

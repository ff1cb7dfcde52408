//! What a request is about, and what it is answered with.

use std::sync::Arc;

use roadstead_access::authz::{Attributes, OwnObjects};
use roadstead_model::{Status, Str, Value, value};
use roadstead_store::{Key, Record, Snapshot};

use crate::Result;
use crate::catalog::{Form, Handler, Resource, Subresource};

/// What a request's path names: a collection, an object or one of its subresources.
#[derive(Clone)]
pub struct Target {
    /// The resource, in the version asked for.
    pub resource: Arc<Resource>,
    /// The namespace. It is empty for a cluster-scoped resource, and for a collection across namespaces.
    pub namespace: Str,
    /// The object's name. It is empty for a collection.
    pub name: Str,
    /// The subresource, if any.
    pub subresource: Option<Arc<Subresource>>,
    /// Set if the caller may reach only their own objects, and says which those are. The request finds no others.
    pub only: Option<OwnObjects>,
}

impl Target {
    /// An object, or with an empty name a collection.
    pub fn new(resource: Arc<Resource>, namespace: &str, name: &str) -> Self {
        Self { resource, namespace: namespace.into(), name: name.into(), subresource: None, only: None }
    }

    /// A subresource of this object, if it has one of that name.
    pub fn subresource(self, name: &str) -> Option<Self> {
        Some(Self { subresource: Some(self.resource.subresource(name)?.clone()), ..self })
    }

    /// The subresource's name, or `""`.
    pub fn subresource_name(&self) -> &str {
        self.subresource.as_ref().map_or("", |subresource| &subresource.name)
    }

    /// The kind that this path takes and returns.
    pub fn form(&self) -> &Form {
        self.subresource.as_ref().map_or(&self.resource.form, |subresource| &subresource.form)
    }

    /// Where the object is stored.
    pub fn key(&self) -> Key {
        Key::new(&self.resource.stored_as, &self.namespace, &self.name)
    }

    /// The attributes that authorizers are asked about, for a verb on this target.
    pub fn attributes<'a>(&'a self, verb: &'a str) -> Attributes<'a> {
        Attributes {
            verb,
            group: &self.resource.name.group,
            version: &self.resource.form.version.version,
            resource: &self.resource.name.resource,
            subresource: self.subresource_name(),
            namespace: &self.namespace,
            name: &self.name,
            ..Attributes::default()
        }
    }

    /// The object's record, if it exists and the request may find it.
    pub fn find<'s>(&self, snapshot: &'s Snapshot) -> Option<&'s Record> {
        let record = snapshot.find(&self.resource.stored_as, &self.namespace, &self.name)?;
        self.only.as_ref().is_none_or(|own| own.include(record)).then_some(record)
    }

    /// The object's record, or 404.
    pub fn stored<'s>(&self, snapshot: &'s Snapshot) -> Result<&'s Record> {
        self.find(snapshot).ok_or_else(|| self.absence())
    }

    pub(crate) fn handler(&self) -> Handler {
        match (&self.subresource, self.resource.handler) {
            (Some(subresource), Handler::Whole) => subresource.handler,
            (_, handler) => handler,
        }
    }

    /// The error for an object that does not exist: 404, or 400 if no object can have the name.
    pub(crate) fn absence(&self) -> Status {
        let name = &self.name;
        let why = match name.matches(['/', '%']).next() {
            Some(forbidden) => format!("may not contain '{forbidden}'"),
            None if name == "." || name == ".." => format!("may not be '{name}'"),
            None => return Status::not_found(&self.resource.name, name),
        };
        Status::bad_request(format_args!("Name parameter invalid: {name:?}: {why}"))
    }

    /// Refuses a route that has no objects to read or write.
    pub(crate) fn require_objects(&self) -> Result<()> {
        match self.handler() {
            Handler::Objectless => {
                Err(Status::method_not_allowed("the server does not allow this method on this route"))
            }
            _ => Ok(()),
        }
    }
}

/// An object on its way to a caller.
#[derive(Clone, Debug)]
pub enum Object {
    /// As the store has it, so that it may be sent without being parsed.
    Stored(Record),
    /// Made for this answer, with its `apiVersion` and `kind`.
    Made(Value),
}

impl Object {
    /// The object as a tree, in the version of `resource`.
    pub async fn into_value(self, resource: &Resource) -> Result<Value> {
        match self {
            Self::Stored(record) => resource.read(&record).await,
            Self::Made(value) => Ok(value),
        }
    }
}

/// The result of a request that has succeeded.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The HTTP status code.
    pub code: u16,
    /// The body.
    pub object: Object,
}

impl Answer {
    /// A 200 with this object.
    pub fn ok(object: Object) -> Self {
        Self { code: 200, object }
    }

    /// A 201 with this object.
    pub fn created(object: Object) -> Self {
        Self { code: 201, object }
    }

    /// A `Status` of `Success` with these further fields.
    pub fn success(code: u16, fields: Value) -> Self {
        let mut status = value!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"});
        status.make_object().extend(fields.entries().iter());
        Self { code, object: Object::Made(status) }
    }
}

//! Objects on their way from the reader to the loader.

use roadstead_api::Result;
use roadstead_model::{GroupResource, GroupVersion, Status, Str, Value, value};

/// Some objects of one resource. As JSON it fits the body of a request.
#[derive(Debug)]
pub struct Batch {
    pub(super) version: GroupVersion,
    pub(super) plural: Str,
    pub(super) items: Vec<Value>,
}

impl Batch {
    /// The body of the request that uploads it.
    pub fn into_value(self) -> Value {
        value!({"apiVersion": self.version.to_string(), "resource": self.plural, "items": self.items})
    }

    pub(super) fn from_value(mut body: Value) -> Result<Self> {
        let version = body["apiVersion"].as_str().and_then(GroupVersion::parse);
        let plural = body["resource"].as_str().map(Str::from);
        match (version, plural, body.take("items")) {
            (Some(version), Some(plural), Value::Array(items)) => Ok(Self { version, plural, items }),
            _ => Err(Status::bad_request("an upload has either apiVersion, resource and items, or finished: true")),
        }
    }

    pub(super) fn resource(&self) -> GroupResource {
        GroupResource::new(&self.version.group, &self.plural)
    }
}

/// `namespace/name`, or the name of an object that has no namespace.
pub(super) fn full_name(object: &Value) -> String {
    match object.namespace() {
        "" => object.name().into(),
        namespace => format!("{namespace}/{}", object.name()),
    }
}

//! The shape of a kind that is described by a structural OpenAPI v3 schema.

use std::sync::Arc;

use super::{Field, List, ListKind, MapOf, Shape, Special, Struct, StructRef, object_meta};
use crate::{Str, Value};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// The shape of a whole object, which has `apiVersion`, `kind` and `metadata` whether or not its schema says so.
pub fn from_openapi(schema: &Value) -> Shape {
    object(schema, true, Reading::Typed)
}

/// The fields of a custom resource as server-side apply sees them.
pub(crate) fn resource_fields(schema: &Value) -> Struct {
    declared(schema, true, Reading::Merged)
}

/// What a shape is for.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// To decode objects by.
    Typed,
    /// The shape is for merging objects. It lets some values pass that pruning and validation deal with later.
    Merged,
    /// The shape is for merging objects, anywhere below a schema that preserves unknown fields.
    MergedOpenly,
}

fn shape(schema: &Value, reading: Reading) -> Shape {
    let reading = reading.at(schema);
    let is_merged = reading != Reading::Typed;
    match schema["type"].str() {
        "boolean" => Shape::Bool,
        "integer" if schema["format"] == "int32" => Shape::Int32,
        "integer" => Shape::Int64,
        "number" => Shape::Float,
        "string" if is_merged && !["", "byte"].contains(&schema["format"].str()) => {
            Shape::Special(Special::IntOrString)
        }
        "string" => Shape::String,
        "array" => {
            let item = shape(&schema["items"], reading);
            Shape::List(Arc::new(List { item, kind: list_kind(schema), wrapped: false }))
        }
        "object" => object(schema, schema["x-kubernetes-embedded-resource"].is_true(), reading),
        _ if schema["x-kubernetes-int-or-string"].is_true() && !is_merged => Shape::Special(Special::IntOrString),
        _ => Shape::Any,
    }
}

impl Reading {
    fn at(self, schema: &Value) -> Self {
        if self == Self::Merged && schema[PRESERVE].is_true() { Self::MergedOpenly } else { self }
    }
}

pub(crate) fn list_kind(schema: &Value) -> ListKind {
    match schema["x-kubernetes-list-type"].str() {
        "set" => ListKind::Set,
        "map" => {
            let mut keys: Vec<_> = schema["x-kubernetes-list-map-keys"].strs().map(Str::from).collect();
            keys.sort_unstable();
            ListKind::Keyed(keys)
        }
        _ => ListKind::Atomic,
    }
}

fn object(schema: &Value, is_resource: bool, reading: Reading) -> Shape {
    match declared(schema, is_resource, reading) {
        Struct { fields, additional: Some(value), atomic, .. } if fields.is_empty() => {
            Shape::Map(Arc::new(MapOf { value, atomic }))
        }
        declared => Shape::Struct(StructRef::Owned(Arc::new(declared))),
    }
}

fn declared(schema: &Value, is_resource: bool, reading: Reading) -> Struct {
    let reading = reading.at(schema);
    let atomic = schema["x-kubernetes-map-type"] == "atomic";
    let is_open = match reading {
        Reading::Typed => schema[PRESERVE].is_true(),
        Reading::Merged => !is_resource && schema["properties"].is_zero(),
        Reading::MergedOpenly => true,
    };
    let additional = match &schema["additionalProperties"] {
        values @ Value::Object(_) => Some(shape(values, reading)),
        allowed => (allowed.is_true() || is_open).then_some(Shape::Any),
    };

    let declared = |(name, schema): (&str, &Value)| Field {
        default: schema.get("default").cloned(),
        ..Field::new(name, shape(schema, reading))
    };
    let mut fields: Vec<_> = schema["properties"].entries().iter().map(declared).collect();
    if is_resource {
        let metadata = Field { pointer: false, ..Field::new("metadata", object_meta()) };
        let common = [Field::new("apiVersion", Shape::String), Field::new("kind", Shape::String), metadata];
        fields.retain(|field| common.iter().all(|common| common.name != field.name));
        fields.extend(common);
        fields.sort_by(|a, b| a.name.cmp(&b.name));
    }
    Struct { fields, additional, atomic, ..Struct::default() }
}

#[cfg(test)]
mod tests {
    use crate::{schema, value};

    #[test]
    fn an_object_keeps_what_its_schema_declares_or_leaves_open() {
        let spec = value!({"size": {"type": "integer"}, "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let shape = super::from_openapi(
            &value!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}}),
        );
        let mut object = value!({"kind": "Widget", "spec": {"size": 0, "free": {"any": [1]}, "typo": 1}});
        assert_eq!(schema::conform(&shape, &mut object).unwrap(), ["spec.typo"]);
        assert_eq!(object, value!({"kind": "Widget", "metadata": {}, "spec": {"size": 0, "free": {"any": [1]}}}));
    }
}

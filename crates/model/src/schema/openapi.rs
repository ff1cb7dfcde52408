//! The shape of a kind that is described by a structural OpenAPI v3 schema.

use std::sync::Arc;

use super::{Field, List, ListKind, MapOf, Shape, Special, Struct, StructRef, object_meta};
use crate::{Str, Value};

/// The shape of a whole object, which has `apiVersion`, `kind` and `metadata` whether or not its schema says so.
pub fn from_openapi(schema: &Value) -> Shape {
    object(schema, true)
}

pub(crate) fn resource_fields(schema: &Value) -> Struct {
    declared(schema, true)
}

fn shape(schema: &Value) -> Shape {
    match schema["type"].str() {
        "boolean" => Shape::Bool,
        "integer" if schema["format"] == "int32" => Shape::Int32,
        "integer" => Shape::Int64,
        "number" => Shape::Float,
        "string" => Shape::String,
        "array" => {
            Shape::List(Arc::new(List { item: shape(&schema["items"]), kind: list_kind(schema), wrapped: false }))
        }
        "object" => object(schema, schema["x-kubernetes-embedded-resource"].is_true()),
        _ if schema["x-kubernetes-int-or-string"].is_true() => Shape::Special(Special::IntOrString),
        _ => Shape::Any,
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

fn object(schema: &Value, is_resource: bool) -> Shape {
    match declared(schema, is_resource) {
        Struct { fields, additional: Some(value), atomic, .. } if fields.is_empty() => {
            Shape::Map(Arc::new(MapOf { value, atomic }))
        }
        declared => Shape::Struct(StructRef::Owned(Arc::new(declared))),
    }
}

fn declared(schema: &Value, is_resource: bool) -> Struct {
    let atomic = schema["x-kubernetes-map-type"] == "atomic";
    let additional = match &schema["additionalProperties"] {
        values @ Value::Object(_) => Some(shape(values)),
        allowed => {
            (allowed.is_true() || schema["x-kubernetes-preserve-unknown-fields"].is_true()).then_some(Shape::Any)
        }
    };
    let declared = |(name, schema): (&str, &Value)| Field {
        default: schema.get("default").cloned(),
        ..Field::new(name, shape(schema))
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

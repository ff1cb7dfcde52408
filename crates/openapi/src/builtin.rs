//! Schemas for the types of the built-in table.

use roadstead_model::schema::{self, Field, Shape, Special, Struct};
use roadstead_model::{Map, Value, value};

use crate::Dialect;
use crate::definitions::{Definitions, META};

const EXTENSIONS: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1";

/// The schema of a type; for one with a name, a reference to it.
pub(crate) fn schema(shape: &Shape, definitions: &mut Definitions) -> Value {
    match shape {
        Shape::Any => value!({}),
        Shape::Bool => value!({"type": "boolean"}),
        Shape::Int32 => value!({"type": "integer", "format": "int32"}),
        Shape::Int64 => value!({"type": "integer", "format": "int64"}),
        Shape::Float => value!({"type": "number", "format": "double"}),
        Shape::String => value!({"type": "string"}),
        Shape::Bytes => value!({"type": "string", "format": "byte"}),
        Shape::List(list) => value!({"type": "array", "items": element(&list.item, definitions)}),
        Shape::Map(map) => value!({"type": "object", "additionalProperties": element(&map.value, definitions)}),
        Shape::Struct(declared) => definitions.define(&declared.name, |definitions| object(declared, definitions)),
        Shape::Special(kind) => {
            let (package, name, schema) = special(*kind, definitions.dialect);
            definitions.define(&format!("{package}.{name}"), |_| schema)
        }
    }
}

/// The schema of a list's items or a map's values, which default to their zero value.
fn element(shape: &Shape, definitions: &mut Definitions) -> Value {
    let default = match shape {
        _ if definitions.dialect == Dialect::V2 => Value::Null,
        Shape::Struct(_) => value!({}),
        Shape::Bool | Shape::Int32 | Shape::Int64 | Shape::Float | Shape::String => schema::zero(shape),
        _ => Value::Null,
    };
    definitions.dialect.annotate(schema(shape, definitions), value!({"default": default}))
}

fn special(kind: Special, dialect: Dialect) -> (&'static str, &'static str, Value) {
    let string_or = |other: &str, format: Option<&str>| match dialect {
        Dialect::V2 => value!({"type": "string", "format": format}),
        Dialect::V3 => value!({"oneOf": [{"type": other}, {"type": "string"}], "format": format}),
    };
    match kind {
        Special::Time => (META, "Time", value!({"type": "string", "format": "date-time"})),
        Special::MicroTime => (META, "MicroTime", value!({"type": "string", "format": "date-time"})),
        Special::Duration => (META, "Duration", value!({"type": "string"})),
        Special::FieldsV1 => (META, "FieldsV1", value!({"type": "object"})),
        Special::Quantity => ("io.k8s.apimachinery.pkg.api.resource", "Quantity", string_or("number", None)),
        Special::IntOrString => {
            ("io.k8s.apimachinery.pkg.util.intstr", "IntOrString", string_or("integer", Some("int-or-string")))
        }
        Special::RawExtension => ("io.k8s.apimachinery.pkg.runtime", "RawExtension", value!({"type": "object"})),
        Special::Json => (EXTENSIONS, "JSON", value!({})),
        Special::SchemaOrArray => (EXTENSIONS, "JSONSchemaPropsOrArray", value!({})),
        Special::SchemaOrBool => (EXTENSIONS, "JSONSchemaPropsOrBool", value!({})),
        Special::SchemaOrStringArray => (EXTENSIONS, "JSONSchemaPropsOrStringArray", value!({})),
    }
}

fn object(declared: &Struct, definitions: &mut Definitions) -> Value {
    let properties: Map =
        declared.fields.iter().map(|field| (field.name.clone(), property(declared, field, definitions))).collect();
    let required = declared.fields.iter().filter(|field| field.published.required).map(|field| field.name.as_str());
    value!({
        "type": "object",
        "description": listed_kind(declared).map(list_description),
        "properties": (!properties.is_empty()).then_some(Value::Object(properties)),
        "required": strings(required),
        "x-kubernetes-map-type": is_atomic(declared).then_some("atomic"),
    })
}

/// Whether the type itself is atomic. A field of that type may override this, so the field cannot be asked.
fn is_atomic(declared: &Struct) -> bool {
    matches!(schema::builtin(&declared.name), Some(Shape::Struct(original)) if original.atomic)
}

/// The kind that a list holds: `Pod` for `PodList`. The source of the descriptions has none for lists.
fn listed_kind(declared: &Struct) -> Option<&str> {
    declared.field("items").and(declared.name.rsplit('.').next()?.strip_suffix("List"))
}

pub(crate) fn list_description(kind: &str) -> String {
    format!("A list of {kind} objects.")
}

fn property(parent: &Struct, field: &Field, definitions: &mut Definitions) -> Value {
    let mut schema = schema(&field.shape, definitions);
    let joined = |text: &'static str| strings(text.split(',').filter(|_| !text.is_empty()));
    let scalar = match field.shape {
        Shape::List(_) => schema.entry("items"),
        Shape::Map(_) => schema.entry("additionalProperties"),
        _ => &mut schema,
    };
    scalar.set("enum", joined(field.published.choices));

    let descriptions = &definitions.descriptions;
    let description = descriptions.of_field(&parent.name, &field.name).or_else(|| match field.name.as_str() {
        _ if listed_kind(parent).is_none() => None,
        "items" => Some("The objects."),
        "metadata" => descriptions.of_type(&format!("{META}.ListMeta")),
        _ => descriptions.of_common_field(&field.name),
    });
    let strategy =
        [(field.patch.merge, "merge"), (field.patch.replace, "replace"), (field.patch.retain_keys, "retainKeys")];
    let strategy: Vec<_> = strategy.into_iter().filter_map(|(applies, name)| applies.then_some(name)).collect();
    let unless_empty = |text: &str| (!text.is_empty()).then(|| Value::from(text));
    let keywords = value!({
        "description": description,
        "default": field.default.clone().filter(|_| definitions.dialect == Dialect::V3),
        "x-kubernetes-list-type": unless_empty(field.published.list_type),
        "x-kubernetes-list-map-keys": joined(field.published.list_keys),
        "x-kubernetes-map-type": unless_empty(field.published.map_type),
        "x-kubernetes-patch-strategy": unless_empty(&strategy.join(",")),
        "x-kubernetes-patch-merge-key": field.patch.merge_key.as_deref(),
    });
    definitions.dialect.annotate(schema, keywords)
}

/// A list of strings, or null in place of an empty one.
fn strings<'a>(texts: impl Iterator<Item = &'a str>) -> Value {
    let items: Vec<Value> = texts.map(Value::from).collect();
    if items.is_empty() { Value::Null } else { Value::Array(items) }
}

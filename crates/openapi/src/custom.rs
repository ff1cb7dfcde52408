//! Schemas for kinds that bring an `openAPIV3Schema` of their own.

use roadstead_model::{Release, Value, value};

use crate::Dialect;
use crate::builtin::list_description;
use crate::definitions::Definitions;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// The published form of a kind's schema.
pub(crate) fn object(schema: Option<&Value>, definitions: &mut Definitions) -> Value {
    // Validating by v2, kubectl refuses every undeclared field of an object that declares any.
    let Some(schema) = schema.filter(|schema| definitions.dialect == Dialect::V3 || !schema[KEEPS_UNKNOWN].is_true())
    else {
        return value!({"type": "object"});
    };
    let mut schema = schema.clone();
    publish(&mut schema, definitions);
    add_common_fields(&mut schema, "ObjectMeta", definitions);
    schema
}

/// The schema of the list of a kind.
pub(crate) fn list(kind: &str, plural: &str, item: Value, definitions: &mut Definitions) -> Value {
    let mut schema = value!({
        "type": "object",
        "description": list_description(kind),
        "required": ["items"],
        "properties": {"items": {"type": "array", "items": item, "description": format!("The {plural}.")}},
    });
    add_common_fields(&mut schema, "ListMeta", definitions);
    schema
}

fn add_common_fields(schema: &mut Value, metadata_type: &str, definitions: &mut Definitions) {
    let string = || value!({"type": "string"});
    for (name, field) in [("apiVersion", string()), ("kind", string()), ("metadata", definitions.meta(metadata_type))] {
        let description = value!({"description": definitions.descriptions.of_common_field(name)});
        schema.entry("properties").set(name, definitions.dialect.annotate(field, description));
    }
}

fn publish(schema: &mut Value, definitions: &mut Definitions) {
    if definitions.types.release() < Release::V1_36 {
        schema.make_object().retain(|keyword, _| !matches!(keyword, "example" | "externalDocs"));
    }
    if definitions.dialect == Dialect::V2 {
        reduce_to_v2(schema);
    } else if schema["x-kubernetes-int-or-string"].is_true() {
        spell_out_int_or_string(schema);
    }
    for place in ["items", "additionalProperties"] {
        if let Some(inner @ Value::Object(_)) = schema.get_mut(place) {
            publish(inner, definitions);
        }
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.iter_mut().for_each(|(_, inner)| publish(inner, definitions));
    }
    let is_open_in_v2 = definitions.dialect == Dialect::V2 && schema[KEEPS_UNKNOWN].is_true();
    if schema["x-kubernetes-embedded-resource"].is_true() && !is_open_in_v2 {
        add_common_fields(schema, "ObjectMeta", definitions);
        for name in ["kind", "apiVersion"] {
            if !schema["required"].strs().any(|required| required == name) {
                schema.push("required", name);
            }
        }
    }
}

/// Adds an `anyOf` of integer and string, for readers that do not know `x-kubernetes-int-or-string`.
fn spell_out_int_or_string(schema: &mut Value) {
    let either = value!([{"type": "integer"}, {"type": "string"}]);
    if !schema.has("anyOf") {
        schema.set("anyOf", either);
    } else if schema["anyOf"] != either && schema["allOf"][0]["anyOf"] != either {
        schema.entry("allOf").make_array().insert(0, value!({"anyOf": either}));
    }
}

/// Drops what v2 cannot say, and whatever would then make kubectl refuse a valid object.
fn reduce_to_v2(schema: &mut Value) {
    let is_open = schema["nullable"].is_true() || schema[KEEPS_UNKNOWN].is_true();
    let is_untyped = schema["nullable"].is_true()
        || (schema["type"].str() == "object" && is_open)
        || (schema["type"].str() == "array" && (is_open || !schema.has("items")));
    let may_be_null = |name: &str| schema["properties"][name]["nullable"].is_true();
    let mut required: Vec<Value> =
        schema["required"].strs().filter(|name| !may_be_null(name)).map(Value::from).collect();
    if schema["additionalProperties"]["nullable"].is_true() {
        required.clear();
    }
    schema.set("required", (!required.is_empty()).then_some(Value::Array(required)));
    schema.make_object().retain(|keyword, _| match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "nullable" | "default" => false,
        "items" | "properties" => !is_open,
        "type" => !is_untyped,
        _ => true,
    });
}

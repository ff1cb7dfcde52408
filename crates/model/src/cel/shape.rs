//! The types of whole objects as OpenAPI publishes them, which is what a policy's expressions are checked against.

use std::sync::Arc;

use super::Type;
use super::types::{ObjectFields, ObjectType, identity};
use crate::Value;
use crate::schema::{self, Shape, Special, Struct};

impl Type {
    /// The type of a built-in kind.
    pub fn of_builtin(shape: &Shape) -> Option<Self> {
        derive(shape, 0, &mut Vec::new()).as_ref().and_then(as_resource)
    }

    /// The type of a kind with this `openAPIV3Schema`. Unlike the type that a CRD's own rules see, it has all of
    /// `metadata`.
    pub fn of_custom(schema: &Value) -> Option<Self> {
        Self::from_schema(schema, true).as_ref().and_then(as_resource)
    }
}

fn as_resource(root: &Type) -> Option<Type> {
    let Type::Object(root) = root.bare() else { return None };
    let mut fields: ObjectFields = root.fields.iter().cloned().collect();
    fields.extend(["apiVersion", "kind"].map(|name| (name.into(), Type::String)));
    fields.insert("metadata".into(), derive(&schema::object_meta(), identity("metadata"), &mut Vec::new())?);
    Some(object(fields, root.identity))
}

/// A quantity has no one type in OpenAPI, so Kubernetes' checker does not know the fields that hold one.
fn derive<'a>(shape: &'a Shape, place: u64, enclosing: &mut Vec<&'a str>) -> Option<Type> {
    Some(match shape {
        Shape::Bool => Type::Bool,
        Shape::Int32 | Shape::Int64 => Type::Int,
        Shape::Float => Type::Double,
        Shape::String | Shape::Special(Special::Duration) => Type::String,
        Shape::Bytes => Type::Bytes,
        Shape::Special(Special::Time | Special::MicroTime) => Type::Timestamp,
        Shape::Special(Special::IntOrString) => Type::Dyn,
        Shape::Special(Special::RawExtension | Special::FieldsV1) => object(ObjectFields::new(), place),
        Shape::Any | Shape::Special(_) => return None,
        Shape::List(list) => Type::list(derive(&list.item, identity(place), enclosing)?),
        Shape::Map(map) => Type::map(Type::String, derive(&map.value, identity(place), enclosing)?),
        Shape::Struct(declared) => object(fields(declared, place, enclosing), place),
    })
}

/// A type that contains itself has no fields the second time.
fn fields<'a>(declared: &'a Struct, place: u64, enclosing: &mut Vec<&'a str>) -> ObjectFields {
    if enclosing.contains(&declared.name.as_str()) {
        return ObjectFields::new();
    }
    enclosing.push(&declared.name);
    let known = declared.fields.iter().filter_map(|field| {
        Some((field.name.clone(), derive(&field.shape, identity((place, &field.name)), enclosing)?))
    });
    let fields = known.collect();
    enclosing.pop();
    fields
}

fn object(fields: ObjectFields, identity: u64) -> Type {
    let fields = fields.into_iter().collect();
    Type::Object(Arc::new(ObjectType { name: "object", identity, fields, is_of_schema: true }))
}

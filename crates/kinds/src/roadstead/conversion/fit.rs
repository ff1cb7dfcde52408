//! What a version can hold.

use roadstead_model::Value;
use roadstead_model::schema::{Shape, Special};

/// What becomes of a field that the version does not declare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Undeclared {
    Drop,
    Keep,
}

pub(super) fn field<'a>(shape: &'a Shape, name: &str) -> Option<&'a Shape> {
    match shape {
        Shape::Struct(declared) => declared.field(name).map(|field| &field.shape).or(declared.additional.as_ref()),
        Shape::Map(map) => Some(&map.value),
        Shape::Any => Some(shape),
        _ => None,
    }
}

pub(super) fn item(shape: &Shape) -> Option<&Shape> {
    match shape {
        Shape::List(list) => Some(&list.item),
        Shape::Any => Some(shape),
        _ => None,
    }
}

/// The JSON type of a shape's values, or `None` if they can have several.
pub(super) fn type_name(shape: &Shape) -> Option<&'static str> {
    Some(match shape {
        Shape::Bool => "boolean",
        Shape::Int32 | Shape::Int64 => "integer",
        Shape::Float => "number",
        Shape::String | Shape::Bytes => "string",
        Shape::List(_) => "array",
        Shape::Map(_) | Shape::Struct(_) => "object",
        Shape::Any | Shape::Special(_) => return None,
    })
}

/// Removes the fields of `value` that the shape cannot hold, and says whether it can hold what is left.
pub(super) fn fit(shape: &Shape, value: &mut Value, undeclared: Undeclared) -> bool {
    match (shape, value) {
        (_, Value::Null) => true,
        (Shape::Struct(_) | Shape::Map(_), Value::Object(fields)) => {
            fields.retain(|name, value| {
                field(shape, name).map_or(undeclared == Undeclared::Keep, |shape| fit(shape, value, undeclared))
            });
            true
        }
        (Shape::List(list), Value::Array(items)) => items.iter_mut().all(|item| fit(&list.item, item, undeclared)),
        (Shape::Int32, Value::Int(number)) => i32::try_from(*number).is_ok(),
        (Shape::Int32 | Shape::Int64, Value::Float(number)) => number.fract() == 0.0,
        (Shape::Float, Value::Int(_)) => true,
        (Shape::Special(Special::IntOrString), value) => matches!(value, Value::Int(_) | Value::String(_)),
        (shape, value) => type_name(shape).is_none_or(|name| name == value.type_name()),
    }
}

/// A copy with only what the shape declares.
pub(super) fn fitted(shape: &Shape, value: &Value) -> Value {
    let mut copy = value.clone();
    fit(shape, &mut copy, Undeclared::Drop);
    copy
}

//! The arithmetic of `enum`, `multipleOf`, `minimum` and `maximum`, with the roundings that Kubernetes has.

use std::cmp::Ordering;

use crate::{Value, go};

/// The largest whole number that no other rounds to as a float.
const MAX_SAFE: f64 = 9_007_199_254_740_991.0;

/// Whether a float will do for an integer. A positive one may be a little above it.
pub(super) fn is_whole(number: f64) -> bool {
    let below = number.trunc();
    number.abs() <= MAX_SAFE && (number == below || (below > 0.0 && (number - below) / (number + below) < 1e-9))
}

/// Whether a number is in the range of a `type` and its `format`.
pub(super) fn is_in_range(number: &Value, kind: &str, format: &str) -> bool {
    let whole = match *number {
        Value::Int(whole) => Some(i128::from(whole)),
        _ => number.as_float().filter(|number| number.fract() == 0.0).map(|number| number as i128),
    };
    match (kind, format) {
        ("integer", "int32") => whole.is_some_and(|whole| i32::try_from(whole).is_ok()),
        ("integer", _) => whole.is_some_and(|whole| i64::try_from(whole).is_ok()),
        ("number", "float") => number.as_float().is_some_and(|number| (number as f32).is_finite()),
        _ => true,
    }
}

/// A keyword's number as it applies to a value: for an integer it loses its fraction.
pub(super) fn for_value(keyword: f64, value: &Value) -> Value {
    if value.as_int().is_some() { Value::Int(go::int(keyword)) } else { Value::Float(keyword) }
}

/// A value as it is compared with a keyword's number: beside a float, an integer is one too.
pub(super) fn like(value: &Value, operand: &Value) -> Value {
    match (value, operand) {
        (Value::Int(whole), Value::Float(_)) => Value::Float(*whole as f64),
        _ => value.clone(),
    }
}

pub(super) fn compare(value: &Value, bound: &Value) -> Option<Ordering> {
    match (value, bound) {
        (Value::Int(value), Value::Int(bound)) => Some(value.cmp(bound)),
        _ => value.as_float().partial_cmp(&bound.as_float()),
    }
}

/// The factor is above zero.
pub(super) fn is_multiple(value: &Value, factor: &Value) -> bool {
    match (value, factor) {
        (Value::Int(value), Value::Int(factor)) => value % factor == 0,
        (Value::Int(value), Value::Float(_)) => is_multiple(&Value::Float(*value as f64), factor),
        (Value::Float(value), Value::Float(factor)) if *factor < 1.0 => is_whole(1.0 / factor * value),
        (Value::Float(value), Value::Float(factor)) => is_whole(value / factor),
        _ => false,
    }
}

/// A number takes the type of the choice before they are compared, and null is never among the choices.
pub(super) fn is_choice(value: &Value, choice: &Value) -> bool {
    match (value, choice) {
        (Value::Null, _) => false,
        (Value::Float(value), Value::Int(choice)) => go::int(*value) == *choice,
        (Value::Int(value), Value::Float(choice)) => *value as f64 == *choice,
        _ => value == choice,
    }
}

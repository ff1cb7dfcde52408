//! What an unquoted scalar means to Kubernetes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use compact_str::format_compact;

use crate::{Str, Value};

/// The value of a plain scalar. A float may be infinite here, as a key may be.
pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::Bool(false),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

/// The value of a scalar with one of YAML's own tags, such as `!!int`; nothing if the two do not agree.
pub(super) fn resolve_tagged(tag: &str, text: &str) -> Option<Value> {
    match (tag, resolve(text)) {
        ("null", value @ Value::Null) | ("bool", value @ Value::Bool(_)) => Some(value),
        ("int" | "float", value @ Value::Int(_)) | ("float", value @ Value::Float(_)) => Some(value),
        ("null" | "bool" | "int" | "float", _) => None,
        ("timestamp", _) => (text.split_once('-')?.0.len() == 4).then(|| text.into()),
        ("binary", _) => {
            let bytes = STANDARD.decode(text.split_ascii_whitespace().collect::<String>()).ok()?;
            Some(Value::String(Str::from_utf8_lossy(&bytes)))
        }
        _ => Some(text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    if !matches!(text.as_bytes(), [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..]) {
        return None;
    }
    let text: Str = text.chars().filter(|c| *c != '_').collect();
    integer(&text).or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    match i64::try_from(if text.starts_with('-') { -magnitude } else { magnitude }) {
        Ok(number) => Some(Value::Int(number)),
        Err(_) => (text == unsigned).then_some(Value::Float(magnitude as f64)),
    }
}

/// Kubernetes reads YAML by way of JSON text, where a whole float is written as an integer.
pub(super) fn whole_floats_to_ints(value: &mut Value) {
    match value {
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(63) => {
            *value = Value::Int(*number as i64);
        }
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_ints),
        Value::Object(entries) => entries.iter_mut().for_each(|(_, entry)| whole_floats_to_ints(entry)),
        _ => {}
    }
}

/// The name that a key has in JSON; null, lists and maps have none.
pub(super) fn key_name(key: Value) -> Option<Str> {
    match key {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Int(_) => Some(format_compact!("{key}")),
        Value::Float(number) => Some(float_name(number as f32)),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// Go's `%g`, at single precision.
fn float_name(number: f32) -> Str {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => format_compact!("{number}"),
        Some((digits, exponent)) => format_compact!("{digits}e{exponent:+03}"),
        None if number.is_nan() => ".nan".into(),
        None if number < 0.0 => "-.inf".into(),
        None => ".inf".into(),
    }
}

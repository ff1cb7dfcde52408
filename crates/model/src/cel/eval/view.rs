//! The values of an object, as their declared types have them.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;

use super::Val;
use crate::cel::Type;
use crate::cel::budget::Meter;
use crate::cel::error::{EvalResult, fail};
use crate::cel::library::time;
use crate::cel::types::DYN;
use crate::{Value, go};

impl<'a> Val<'a> {
    /// Views a value as its declared type. Only a type from a schema turns strings into bytes, times and durations.
    pub fn view(value: &'a Value, declared: &'a Type) -> EvalResult<Self> {
        match (value, declared) {
            (Value::Null, Type::Optional(_)) => return Ok(Self::Optional(None)),
            // Kubernetes forgets the schema of what is in an optional `oldSelf`, and with it escapes and formats.
            (_, Type::Optional(inner)) => return Self::optional(Some(Self::view(value, inner)?.without_schema())),
            (_, Type::Bounded(bounded)) => match (value, &bounded.bare) {
                (Value::Int(number), Type::Double) => return Ok(Self::Double(*number as f64)),
                (Value::String(text), Type::Bytes) => return decode(text, bounded.is_strict),
                (Value::String(text), Type::Timestamp) => return time::from_field(text),
                (Value::String(text), Type::Duration) => return time::duration_from_field(text),
                (_, bare) if bounded.is_strict => check_type(value, bare)?,
                (Value::Float(number), Type::Int) if *number as i64 as f64 == *number => {
                    return Ok(Self::Int(*number as i64));
                }
                _ => {}
            },
            _ => {}
        }
        Ok(match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Double(*number),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::Items(items, declared),
            Value::Object(entries) => Self::Entries(entries, declared),
        })
    }

    /// Views a value as its declared type, and counts the work of what has to be decoded.
    pub fn read(value: &'a Value, declared: &'a Type, meter: &mut Meter) -> EvalResult<Self> {
        if matches!(declared.bare(), Type::Bytes | Type::Timestamp | Type::Duration) {
            meter.step(value.str().len() / 2)?;
        }
        Self::view(value, declared)
    }

    /// Whether it is a list or a map of a custom resource.
    pub fn has_schema(&self) -> bool {
        matches!(self, Self::Items(_, declared) | Self::Entries(_, declared) if declared.is_strict())
    }

    /// As plain JSON.
    pub fn without_schema(self) -> Self {
        match self {
            Self::Items(items, _) if self.has_schema() => Self::Items(items, &DYN),
            Self::Entries(entries, _) if self.has_schema() => Self::Entries(entries, &DYN),
            other => other,
        }
    }
}

/// Decodes bytes. A CRD's rule reads base64 with the URL alphabet, though the format `byte` asks for the standard one.
fn decode(text: &str, is_strict: bool) -> EvalResult<Val<'static>> {
    let decoded =
        if is_strict { URL_SAFE.decode(text) } else { base64::engine::general_purpose::STANDARD.decode(text) };
    let at = match decoded {
        Ok(bytes) => return Ok(Val::Bytes(bytes.into())),
        Err(base64::DecodeError::InvalidByte(at, _)) => at,
        Err(_) => text.len() / 4 * 4,
    };
    fail(format_args!("Invalid byte formatted string {text}: illegal base64 data at input byte {at}"))
}

/// Checks a value's JSON type. A stored value may be older than its schema, and validation takes `2.0` for an integer.
fn check_type(value: &Value, declared: &Type) -> EvalResult<()> {
    let expected = match (value, declared) {
        (Value::Null, _)
        | (Value::Bool(_), Type::Bool)
        | (Value::Int(_), Type::Int | Type::Dyn)
        | (Value::Float(_), Type::Double)
        | (Value::String(_), Type::String | Type::Dyn)
        | (Value::Array(_), Type::List(_))
        | (Value::Object(_), Type::Map(_) | Type::Object(_)) => return Ok(()),
        (_, Type::Dyn) => return fail("invalid data, expected XIntOrString value to be either a string or integer"),
        (_, Type::List(_)) => return fail("invalid data, expected an array for the provided schema with type=array"),
        (_, Type::Map(_) | Type::Object(_)) => {
            return fail("invalid data, expected a map for the provided schema with type=object");
        }
        (_, Type::Bool) => "bool",
        (_, Type::Int) => "int",
        (_, Type::Double) => "float",
        _ => "string",
    };
    fail(format_args!("invalid data, expected {expected}, got {}", go::type_name(value)))
}

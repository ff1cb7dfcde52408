//! Values as Go prints them, for the messages about patches that quote one.

use std::fmt::{self, Display};

use crate::Value;

/// How many characters of a value a message quotes.
const MAX_PRINTED: usize = 1024;

/// A value in the manner of Go's `%v`, such as `map[name:a ports:[80]]`.
pub(crate) fn printed(value: &Value) -> String {
    Printed(value).to_string().chars().take(MAX_PRINTED).collect()
}

/// The Go type that a value has in an unstructured object.
pub(crate) fn unstructured_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int64",
        Value::Float(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
    }
}

struct Printed<'a>(&'a Value);

impl Display for Printed<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = |index| if index == 0 { "" } else { " " };
        match self.0 {
            Value::Null => out.write_str("<nil>"),
            Value::String(text) => out.write_str(text),
            Value::Array(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{}", gap(index), Printed(item))?;
                }
                out.write_str("]")
            }
            Value::Object(fields) => {
                out.write_str("map[")?;
                for (index, (name, field)) in fields.iter().enumerate() {
                    write!(out, "{}{name}:{}", gap(index), Printed(field))?;
                }
                out.write_str("]")
            }
            scalar => scalar.fmt(out),
        }
    }
}

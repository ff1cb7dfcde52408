//! `additionalPrinterColumns`.

use std::sync::Arc;

use roadstead_model::jsonpath::JsonPath;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, value};

use crate::table::{self, Cell, Column};

/// The table of a version that declares these columns.
pub fn all(declared: &[Value]) -> Vec<Column> {
    let age = [value!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})];
    let declared = if declared.is_empty() { &age } else { declared };
    [table::NAME].into_iter().chain(declared.iter().map(column)).collect()
}

fn column(declared: &Value) -> Column {
    let text = |name: &str| declared[name].str().to_owned().into();
    let source = declared["jsonPath"].str();
    let (path, kind) = (JsonPath::parse(source).ok(), Str::from(declared["type"].str()));
    let read = move |object: &Value, now| path.as_ref().map_or(Value::Null, |it| cell(&kind, it.first(object), now));
    Column {
        name: text("name"),
        kind: text("type"),
        format: text("format"),
        description: if declared.has("description") { text("description") } else { source.to_owned().into() },
        priority: declared["priority"].int(),
        cell: Cell::Dynamic(Arc::new(read)),
    }
}

/// A value that does not fit its column's type shows as nothing.
fn cell(kind: &str, found: &Value, now: Timestamp) -> Value {
    match (kind, found) {
        ("string", Value::String(_))
        | ("integer" | "number", Value::Int(_))
        | ("number", Value::Float(_))
        | ("boolean", Value::Bool(_)) => found.clone(),
        ("string", _) if found.is_set() => found.to_string().into(),
        ("integer", Value::Float(number)) => Value::Int(*number as i64),
        ("date", Value::String(text)) if text.is_empty() || found.time().is_some() => table::since(found, now).into(),
        ("date", Value::String(_)) => "<invalid>".into(),
        _ => Value::Null,
    }
}

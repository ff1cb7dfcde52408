//! `additionalPrinterColumns`.

use std::sync::Arc;

use roadstead_model::jsonpath::JsonPath;
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, go, value};

use crate::table::{self, Cell, Column};

const AGE: &str = "The time since the object was created.";

/// The table of a version that declares these columns.
pub fn all(declared: &[Value]) -> Vec<Column> {
    let age = [value!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp", "description": AGE})];
    let declared = if declared.is_empty() { &age } else { declared };
    let readable = declared.iter().take_while(|column| is_readable(column["jsonPath"].str()));
    [table::NAME].into_iter().chain(readable.map(column)).collect()
}

/// Kubernetes ends a table before the first path that it cannot read, such as one with a key in double quotes. It reads
/// any filter that is closed, and finds its faults only when it runs.
fn is_readable(path: &str) -> bool {
    !path.contains("[\"") && (path.contains(")]") || JsonPath::parse(path).is_ok())
}

fn column(declared: &Value) -> Column {
    let text = |name: &str| declared[name].str().to_owned().into();
    let source = declared["jsonPath"].str();
    let path = JsonPath::parse(source).ok();
    let kind = Str::from(declared["type"].str());
    let read = move |object: &Value, now| {
        let found = path.as_ref().and_then(|path| path.find(object).first().copied());
        found.map_or(Value::Null, |found| cell(&kind, found, now))
    };
    let fallback = || format!("Custom resource definition column (in JSONPath format): {source}").into();
    Column {
        name: text("name"),
        kind: text("type"),
        format: text("format"),
        description: if declared.has("description") { text("description") } else { fallback() },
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
        ("string", Value::Null) => "<no value>".into(),
        ("string", Value::Array(_) | Value::Object(_)) => go::json(found).into(),
        ("string", _) => go::plain(found).into(),
        ("integer", Value::Float(number)) => Value::Int(go::int(*number)),
        ("date", Value::String(text)) if text.is_empty() || found.time().is_some() => table::since(found, now).into(),
        ("date", Value::String(_)) => "<invalid>".into(),
        _ => Value::Null,
    }
}

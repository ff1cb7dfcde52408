//! The difference between an object as the rules derive it and as it really is.
//!
//! A delta is stored, so its form is fixed:
//!
//! | Delta | Does |
//! |---|---|
//! | `null` | Nothing |
//! | `[]` | Removes the field |
//! | `[value]` | Sets it |
//! | `{name: delta, …}` | Edits the fields of an object, which it makes if there is none |
//! | `[length, {position: delta, …}]` | Edits the items of a list, if that has this length |
//!
//! An object is edited and never set whole, so that it does not hide what a later rule or default puts into it.

use std::collections::HashSet;

use roadstead_model::{Map, Value, value};

/// The delta that turns `derived` into `actual`.
pub(super) fn between(derived: &Value, actual: &Value) -> Value {
    compare(Some(derived), Some(actual))
}

fn compare(derived: Option<&Value>, actual: Option<&Value>) -> Value {
    match (derived, actual) {
        (Some(Value::Object(derived)), Some(Value::Object(actual))) => {
            let edits = compare_fields(derived, actual);
            if edits.is_empty() { Value::Null } else { Value::Object(edits) }
        }
        (_, Some(Value::Object(actual))) => Value::Object(compare_fields(&Map::new(), actual)),
        (Some(Value::Array(derived)), Some(Value::Array(actual))) if derived.len() == actual.len() => {
            let edits = derived.iter().zip(actual).map(|(derived, actual)| between(derived, actual)).enumerate();
            let edits: Map = edits.filter(|(_, edit)| edit.is_set()).map(|(at, edit)| (at.to_string(), edit)).collect();
            if edits.is_empty() { Value::Null } else { value!([actual.len(), Value::Object(edits)]) }
        }
        _ if derived == actual => Value::Null,
        _ => actual.into_iter().collect(),
    }
}

fn compare_fields(derived: &Map, actual: &Map) -> Map {
    let names = actual.keys().chain(derived.keys().filter(|name| !actual.contains_key(name)));
    names.map(|name| (name, compare(derived.get(name), actual.get(name)))).filter(|(_, edit)| edit.is_set()).collect()
}

/// Makes the edits of a delta.
pub(super) fn apply(value: &mut Value, delta: &Value) {
    match (delta, delta.items()) {
        (Value::Object(edits), _) => edit_fields(value.make_object(), edits),
        (_, [new]) => *value = new.clone(),
        (_, [length, edits]) if *length == Value::from(value.items().len()) => {
            for (position, edit) in edits.entries().iter() {
                if let Some(item) = position.parse().ok().and_then(|at: usize| value.as_array_mut()?.get_mut(at)) {
                    apply(item, edit);
                }
            }
        }
        _ => {}
    }
}

/// The object is rebuilt once, however many fields it gains or loses.
fn edit_fields(fields: &mut Map, edits: &Map) {
    let mut added = Vec::new();
    let mut removed = HashSet::new();
    for (name, edit) in edits.iter() {
        match (edit.as_array().map(<[Value]>::len), fields.get_mut(name)) {
            (Some(0), _) => _ = removed.insert(name),
            (_, Some(field)) => apply(field, edit),
            (Some(2), None) => {}
            (_, None) => {
                let mut field = Value::Null;
                apply(&mut field, edit);
                added.push((name, field));
            }
        }
    }
    fields.retain(|name, _| !removed.contains(name));
    fields.extend(added);
}

/// The path of a value that `before` has and `after` has nothing for.
pub(super) fn first_loss(before: &Value, after: &Value) -> Option<String> {
    match before {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| Some(format!(".{name}{}", first_loss(field, &after[name])?)))
        }
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, item)| Some(format!("[{at}]{}", first_loss(item, &after[at])?)))
        }
        _ => (before.is_set() && after.is_null()).then(String::new),
    }
}

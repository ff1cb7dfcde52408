//! The difference between an object as the rules derive it and as it really is.
//!
//! A delta is stored, so its form is fixed: a list of edits, each `[path, value]` to set or `[path]` to remove, where a path
//! is a list of names and positions. Positions are safe, because a delta is only ever applied to the record it is in.

use std::collections::HashSet;

use roadstead_model::Value;

/// The edits that turn `derived` into `actual`.
pub(super) fn between(derived: &Value, actual: &Value) -> Vec<Value> {
    let mut edits = Vec::new();
    compare(Some(derived), Some(actual), &mut Vec::new(), &mut edits);
    edits
}

fn compare(derived: Option<&Value>, actual: Option<&Value>, path: &mut Vec<Value>, edits: &mut Vec<Value>) {
    let mut below = |step: Value, derived, actual| {
        path.push(step);
        compare(derived, actual, path, edits);
        path.pop();
    };
    match (derived, actual) {
        _ if derived == actual => {}
        (Some(Value::Object(derived)), Some(Value::Object(actual))) => {
            let names = actual.keys().chain(derived.keys().filter(|name| !actual.contains_key(name)));
            names.for_each(|name| below(name.into(), derived.get(name), actual.get(name)));
        }
        (Some(Value::Array(derived)), Some(Value::Array(actual))) if derived.len() == actual.len() => {
            (0..actual.len()).for_each(|at| below(at.into(), derived.get(at), actual.get(at)));
        }
        _ => edits.push([Value::Array(path.clone())].into_iter().chain(actual.cloned()).collect()),
    }
}

/// Makes the edits. One whose list item is not there, as after a change of the rules, is passed over.
pub(super) fn apply(object: &mut Value, edits: &[Value]) {
    edit_below(object, edits, 0);
}

/// Edits with the same start are neighbours, so each object is rebuilt once however many fields it gains or loses.
fn edit_below(value: &mut Value, edits: &[Value], depth: usize) {
    let (mut added, mut removed) = (Vec::new(), HashSet::new());
    for edits in edits.chunk_by(|a, b| a[0][depth] == b[0][depth]) {
        let (path, new) = (edits[0][0].items(), edits[0].items().get(1));
        let ends_here = path.len() == depth + 1;
        match path.get(depth) {
            Some(Value::String(name)) if ends_here => match new {
                Some(new) => added.push((name.clone(), new.clone())),
                None => _ = removed.insert(name.as_str()),
            },
            Some(Value::String(name)) => match value.get_mut(name) {
                Some(field) => edit_below(field, edits, depth + 1),
                None => {
                    let mut field = Value::Null;
                    edit_below(&mut field, edits, depth + 1);
                    added.extend(field.is_set().then(|| (name.clone(), field)));
                }
            },
            Some(Value::Int(at)) => match value.as_array_mut().and_then(|items| items.get_mut(*at as usize)) {
                Some(item) if ends_here => *item = new.cloned().unwrap_or_default(),
                Some(item) => edit_below(item, edits, depth + 1),
                None => {}
            },
            _ => {}
        }
    }
    if let Some(fields) = value.as_object_mut().filter(|_| !removed.is_empty()) {
        fields.retain(|name, _| !removed.contains(name));
    }
    if !added.is_empty() {
        value.make_object().extend(added);
    }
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

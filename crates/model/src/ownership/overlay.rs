//! The apply configuration of a mutating policy: it merges as an apply does, but has no owner and removes nothing.

use super::check::{check_live, check_mergeable};
use super::layout::is_atomic;
use super::merge::merge;
use crate::Value;
use crate::schema::Shape;

/// How many atomic fields a refusal names.
const MAX_NAMED: usize = 20;

/// Merges `applied` into `target`. It may not hold a list, map or struct that is atomic, since that would replace
/// whatever the client has put there.
pub fn overlay(shape: &Shape, target: &mut Value, applied: Value) -> Result<(), String> {
    check_mergeable(shape, &applied).map_err(|why| format!("failed to convert patch object to typed object: {why}"))?;

    let mut atomic = Vec::new();
    find_atomic(shape, &applied, "", &mut atomic);
    if !atomic.is_empty() {
        let paths = atomic.join(", ");
        return Err(format!("invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {paths}"));
    }

    check_live(shape, target).map_err(|why| format!("failed to convert original object to typed object: {why}"))?;
    merge(shape, target, applied);
    Ok(())
}

/// Like Kubernetes, this follows declared fields and the items of lists, but not the entries of maps.
fn find_atomic(shape: &Shape, value: &Value, path: &str, found: &mut Vec<String>) {
    if is_atomic(shape) && value.is_set() && found.len() < MAX_NAMED {
        found.push(path.into());
    }
    match shape {
        Shape::Struct(object) => {
            for (name, field) in value.entries().iter() {
                if let Some(declared) = object.field(name) {
                    find_atomic(&declared.shape, field, &format!("{path}.{name}"), found);
                }
            }
        }
        Shape::List(list) => {
            for (index, item) in value.items().iter().enumerate() {
                find_atomic(&list.item, item, &format!("{path}[{index}]"), found);
            }
        }
        _ => {}
    }
}

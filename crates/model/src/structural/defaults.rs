//! Filling in defaults.

use super::node::SchemaNode;
use crate::Value;

/// The most bytes that defaults may add. A long list of empty items can ask for any number of copies, and past this the
/// object is too large to be stored anyway.
const MAX_ADDED_BYTES: usize = 4 * 1024 * 1024;

pub(super) fn apply(root: &SchemaNode, value: &mut Value) {
    fill(root, value, &mut 0);
}

fn fill(node: &SchemaNode, value: &mut Value, added: &mut usize) {
    if !node.holds.defaults || *added > MAX_ADDED_BYTES {
        return;
    }
    if let Some((default, bytes)) = node.default.as_deref().filter(|_| value.is_null() && !node.nullable) {
        crate::effort::spend(*bytes);
        *value = default.clone();
        *added += bytes;
    }
    match (value, &node.items) {
        (Value::Object(fields), _) => {
            for (name, property) in &node.properties {
                if let Some((default, bytes)) = property.default.as_deref().filter(|_| !fields.contains_key(name)) {
                    fields.insert(name, default);
                    *added += name.len() + bytes;
                }
            }
            for (name, field) in fields.iter_mut() {
                if let Some(member) = node.member(name) {
                    fill(member, field, added);
                }
            }
        }
        (Value::Array(items), Some(node)) => items.iter_mut().for_each(|item| fill(node, item, added)),
        _ => {}
    }
}

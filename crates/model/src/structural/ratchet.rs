//! Validation ratcheting: finds the part of the stored object that corresponds to a part of the new one.

use std::collections::HashMap;

use super::node::SchemaNode;
use crate::schema::ListKind;
use crate::{Str, Value, json};

/// Finds the earlier form of a list's items. Only the keys of a list of type `map` tell which is which.
pub(super) struct OldItems<'a> {
    list: &'a SchemaNode,
    by_key: HashMap<Vec<u8>, &'a Value>,
}

impl<'a> OldItems<'a> {
    pub fn new(list: &'a SchemaNode, old: Option<&'a Value>) -> Self {
        let items = old.filter(|_| matches!(list.list, ListKind::Keyed(_))).map_or(&[][..], Value::items);
        // Of items with one key, the first counts.
        let keyed = items.iter().rev().filter(|item| has_keys(list, item));
        Self { list, by_key: keyed.map(|item| (identity(list, item), item)).collect() }
    }

    pub fn of(&self, item: &Value) -> Option<&'a Value> {
        if self.by_key.is_empty() { None } else { self.by_key.get(&identity(self.list, item)).copied() }
    }
}

/// Whether an item has all its keys, as scalars. One that does not corresponds to no old item.
fn has_keys(list: &SchemaNode, item: &Value) -> bool {
    let ListKind::Keyed(keys) = &list.list else { return false };
    let default = |key: &str| list.items.as_ref()?.property(key)?.default_value();
    let is_scalar = |key: &Value| !matches!(key, Value::Null | Value::Array(_) | Value::Object(_));
    item.as_object().is_some() && keys.iter().all(|key| item.get(key).or_else(|| default(key)).is_some_and(is_scalar))
}

/// What must differ between the items of a list of type `set` or `map`.
pub(super) fn identity(list: &SchemaNode, item: &Value) -> Vec<u8> {
    let ListKind::Keyed(keys) = &list.list else { return json::to_vec(item) };
    let mut identity = Vec::new();
    for key in keys {
        let default = || list.items.as_ref()?.property(key)?.default_value();
        if let Some(value) = item.get(key).or_else(default) {
            json::write(value, &mut identity);
        }
        identity.push(b',');
    }
    identity
}

/// Whether a value is as it was. The items of a list of type `map` may have moved. To Kubernetes, an object with a
/// field that its schema does not declare has always changed, and so has a whole resource, by its metadata.
pub(super) fn is_unchanged(node: &SchemaNode, new: &Value, old: &Value) -> bool {
    match (new, old, node.items.as_deref()) {
        (Value::Object(fields), Value::Object(before), _) => {
            let values = node.additional.as_deref().filter(|_| node.allows_any_other.is_none());
            let is_same = |((name, new), (old_name, old)): (&(Str, Value), &(Str, Value))| {
                name == old_name && node.property(name).or(values).is_some_and(|node| is_unchanged(node, new, old))
            };
            fields.len() == before.len() && fields.as_slice().iter().zip(before.as_slice()).all(is_same)
        }
        (Value::Array(items), Value::Array(before), Some(item)) if matches!(node.list, ListKind::Keyed(_)) => {
            items.len() == before.len() && {
                let olds = OldItems::new(node, Some(old));
                items.iter().all(|new| olds.of(new).is_some_and(|old| is_unchanged(item, new, old)))
            }
        }
        _ => new == old,
    }
}

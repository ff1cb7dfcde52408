//! Which part of the stored object a part of the new one stands for.

use std::collections::HashMap;

use super::node::Node;
use crate::schema::ListKind;
use crate::{Str, Value, json};

/// Finds the earlier form of a list's items. Only the keys of a list of type `map` tell which is which.
pub(super) struct OldItems<'a> {
    list: &'a Node,
    by_key: HashMap<Vec<u8>, &'a Value>,
}

impl<'a> OldItems<'a> {
    pub fn new(list: &'a Node, old: Option<&'a Value>) -> Self {
        let items = old.filter(|_| matches!(list.list, ListKind::Keyed(_))).map_or(&[][..], Value::items);
        // Of items with one key, the first counts.
        Self { list, by_key: items.iter().rev().map(|item| (identity(list, item), item)).collect() }
    }

    pub fn of(&self, item: &Value) -> Option<&'a Value> {
        if self.by_key.is_empty() { None } else { self.by_key.get(&identity(self.list, item)).copied() }
    }
}

/// What must differ between the items of a list of type `set` or `map`.
pub(super) fn identity(list: &Node, item: &Value) -> Vec<u8> {
    let ListKind::Keyed(keys) = &list.list else { return json::to_vec(item) };
    let mut identity = Vec::new();
    for key in keys {
        let default = || list.items.as_ref()?.property(key)?.default_value();
        item.get(key).or_else(default).inspect(|value| json::write(value, &mut identity));
        identity.push(b',');
    }
    identity
}

/// Whether a value is as it was. The items of a list of type `map` may have moved.
pub(super) fn is_unchanged(node: &Node, new: &Value, old: &Value) -> bool {
    match (new, old, node.items.as_deref()) {
        (Value::Object(fields), Value::Object(before), _) if node.holds.extensions => {
            let is_same = |((name, new), (old_name, old)): (&(Str, Value), &(Str, Value))| {
                name == old_name && node.member(name).map_or_else(|| new == old, |node| is_unchanged(node, new, old))
            };
            fields.len() == before.len() && fields.as_slice().iter().zip(before.as_slice()).all(is_same)
        }
        (Value::Array(items), Value::Array(before), Some(item)) if matches!(node.list, ListKind::Keyed(_)) => {
            let is_reordered = || {
                let olds = OldItems::new(node, Some(old));
                items.iter().all(|new| olds.of(new).is_some_and(|old| is_unchanged(item, new, old)))
            };
            items.len() == before.len() && (items == before || is_reordered())
        }
        _ => new == old,
    }
}

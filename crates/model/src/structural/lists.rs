//! Lists of the types `set` and `map`, whose items must differ.

use std::collections::HashSet;

use super::node::SchemaNode;
use super::ratchet::identity;
use crate::schema::ListKind;
use crate::{Cursor, Report, Value};

pub(super) fn validate(root: &SchemaNode, value: Cursor<'_>, old: Option<&Value>) {
    let has_repeats = |value: &Value| {
        let repeats = Report::default();
        root.each_extension(Cursor::new(value, &repeats), &distinct_items);
        repeats.count() > 0
    };
    // As in Kubernetes, an object that is stored with a duplicate may have any duplicates.
    if has_repeats(&value) && !old.is_some_and(has_repeats) {
        root.each_extension(value, &distinct_items);
    }
}

fn distinct_items(node: &SchemaNode, list: Cursor<'_>) {
    let keys = match &node.list {
        ListKind::Atomic => return,
        ListKind::Set => None,
        ListKind::Keyed(keys) => Some(keys),
    };
    if let Some(odd) = keys.and_then(|_| list.each().find(|item| item.is_set() && item.as_object().is_none())) {
        return odd.invalid("must be an object for an array of list-type map");
    }
    if list.items().len() < 2 {
        return;
    }
    let mut seen = HashSet::new();
    let mut reported = HashSet::new();
    for item in list.each() {
        if seen.replace(identity(node, &item)).is_some_and(|repeated| reported.insert(repeated)) {
            let key =
                |keys: &Vec<_>| item.entries().iter().filter(|(name, _)| keys.iter().any(|it| it == name)).collect();
            item.holding(&keys.map_or_else(|| item.value().clone(), |keys| Value::Object(key(keys)))).duplicate();
        }
    }
}

//! Where the items of a list end up after a strategic merge.

use std::collections::HashMap;

use super::{malformed, printed};
use crate::{Status, Str, Value};

/// What tells a list item from the others: its merge key, or the item itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum ItemIdentity {
    Absent,
    Int(i64),
    Text(Str),
    Json(Vec<u8>),
}

impl ItemIdentity {
    pub(super) fn of(item: &Value, merge_key: Option<&str>) -> Self {
        match merge_key.map_or(Some(item), |key| item.get(key)) {
            None => Self::Absent,
            Some(Value::Int(number)) => Self::Int(*number),
            Some(Value::String(text)) => Self::Text(text.clone()),
            Some(other) => Self::Json(crate::json::to_vec(other)),
        }
    }

    /// The identity of an item that the client wrote, which must have the merge key.
    pub(super) fn required(item: &Value, merge_key: Option<&str>) -> Result<Self, Status> {
        match (Self::of(item, merge_key), merge_key) {
            (Self::Absent, Some(key)) => {
                Err(malformed(format_args!("map: {} does not contain declared merge key: {key}", printed(item))))
            }
            (identity, _) => Ok(identity),
        }
    }
}

/// The position at which each identity first occurs in a list.
pub(super) type Ranks = HashMap<ItemIdentity, usize>;

pub(super) fn ranks<'a>(items: impl IntoIterator<Item = &'a Value>, merge_key: Option<&str>) -> Ranks {
    let mut ranks = Ranks::new();
    for (at, item) in items.into_iter().enumerate() {
        ranks.entry(ItemIdentity::of(item, merge_key)).or_insert(at);
    }
    ranks
}

/// Puts the items that the client named in the order `wanted`. Each of the others goes ahead of the next named item only
/// if it was ahead of it `before`, so new items come first.
pub(super) fn arrange(items: &mut Vec<Value>, merge_key: Option<&str>, wanted: &Ranks, before: &Ranks) {
    let mut named = Vec::new();
    let mut others = Vec::new();
    for item in items.drain(..) {
        let identity = ItemIdentity::of(&item, merge_key);
        let was = before.get(&identity).copied();
        match wanted.get(&identity) {
            Some(rank) => named.push((*rank, was, item)),
            None => others.push((was.unwrap_or(usize::MAX), item)),
        }
    }
    named.sort_by_key(|(rank, ..)| *rank);
    others.sort_by_key(|(was, _)| *was);
    let mut others = others.into_iter().peekable();
    for (_, was, item) in named {
        while let Some((_, other)) = others.next_if(|(other_was, _)| was.is_some_and(|was| *other_was < was)) {
            items.push(other);
        }
        items.push(item);
    }
    items.extend(others.map(|(_, other)| other));
}

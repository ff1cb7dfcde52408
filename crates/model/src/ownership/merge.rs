//! Laying an applied object over the live one.

use std::collections::{HashMap, HashSet};

use super::layout::{Layout, has_parts};
use super::step;
use crate::Value;
use crate::schema::{List, Shape};

/// Adds what `applied` says to `target`. It removes nothing but the former content of a value that is owned as a whole.
pub(super) fn merge(shape: &Shape, target: &mut Value, applied: Value) {
    if !has_parts(target) {
        *target = applied;
        return;
    }
    match (Layout::of(shape, &applied), target, applied) {
        (Layout::Fields(_), Value::Object(_), Value::Null) | (Layout::Items(_), Value::Array(_), Value::Null) => {}
        (Layout::Fields(fields), Value::Object(present), Value::Object(applied)) => {
            let mut fresh = Vec::new();
            for (name, field) in applied {
                match present.get_mut(&name) {
                    Some(target) => merge(fields.shape(&name), target, field),
                    None => fresh.push((name, field)),
                }
            }
            present.extend(fresh);
        }
        (Layout::Items(list), Value::Array(present), Value::Array(applied)) => merge_items(list, present, applied),
        (_, target, applied) => *target = applied,
    }
}

/// Merges a list. The applied items come in their own order. The others keep theirs, and stay ahead of the applied item
/// that they preceded.
fn merge_items(list: &List, items: &mut Vec<Value>, applied: Vec<Value>) {
    let steps: Vec<_> = applied.iter().map(|item| step::to_item(list, item)).collect();
    let named: HashSet<_> = steps.iter().collect();
    // The live list, in which each item that is applied too has left only its step behind.
    let mut live = Vec::with_capacity(items.len());
    let mut shared = HashMap::new();
    for item in items.drain(..) {
        match named.get(&step::to_item(list, &item)) {
            Some(&step) => {
                // Items that repeat a key are replaced rather than merged.
                shared.entry(step).and_modify(|first| *first = Value::Null).or_insert(item);
                live.push(Err(step));
            }
            None => live.push(Ok(item)),
        }
    }
    let mut live = live.into_iter().peekable();
    let mut awaited = steps.iter().filter(|step| shared.contains_key(step)).collect::<Vec<_>>().into_iter().peekable();
    for (step, item) in steps.iter().zip(applied) {
        let next_shared = awaited.peek().copied();
        while let Some(slot) = live.next_if(|slot| slot.as_ref().err().copied() != next_shared || slot.is_ok()) {
            match slot {
                Ok(other) => items.push(other),
                Err(_) if next_shared.is_none() => break,
                Err(_) => {}
            }
        }
        if awaited.next_if_eq(&step).is_some() {
            live.next();
        }
        let mut merged = shared.remove(step).unwrap_or_default();
        merge(&list.item, &mut merged, item);
        items.push(merged);
    }
    items.extend(live.flatten());
}

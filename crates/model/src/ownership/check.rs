//! Whether an applied object fits its schema well enough to be merged.

use std::collections::HashSet;
use std::fmt::Display;

use super::step;
use crate::schema::{List, ListKind, Shape, Special};
use crate::{Str, Value};

/// How many faults of one object are reported.
const MAX_FAULTS: usize = 20;

/// The faults in `object`, each after its path.
pub(super) fn faults(shape: &Shape, object: &Value) -> Vec<String> {
    let mut checker = Checker::default();
    checker.value(shape, object);
    checker.faults
}

#[derive(Default)]
struct Checker {
    path: Vec<Str>,
    faults: Vec<String>,
}

impl Checker {
    fn fault(&mut self, fault: impl Display) {
        if self.faults.len() < MAX_FAULTS {
            let path: String = self.path.iter().map(|step| step::display(step)).collect();
            self.faults.push(format!("{path}: {fault}"));
        }
    }

    fn below(&mut self, step: Str, shape: Option<&Shape>, value: &Value) {
        self.path.push(step);
        match shape {
            Some(shape) => self.value(shape, value),
            // GitOps tools look for this phrase.
            None => self.fault("field not declared in schema"),
        }
        self.path.pop();
    }

    fn value(&mut self, shape: &Shape, value: &Value) {
        let expected = match (shape, value) {
            (_, Value::Null)
            | (Shape::Any, _)
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Int32 | Shape::Int64 | Shape::Float, Value::Int(_) | Value::Float(_))
            | (Shape::String | Shape::Bytes, Value::String(_)) => return,
            (Shape::Struct(object), Value::Object(fields)) => {
                for (name, field) in fields.iter() {
                    let shape = object.field(name).map(|declared| &declared.shape).or(object.additional.as_ref());
                    self.below(step::to_field(name), shape, field);
                }
                return;
            }
            (Shape::Map(map), Value::Object(entries)) => {
                return entries
                    .iter()
                    .for_each(|(key, entry)| self.below(step::to_field(key), Some(&map.value), entry));
            }
            (Shape::List(list), Value::Array(items)) => return self.items(list, items),
            (
                Shape::Special(
                    Special::Time | Special::MicroTime | Special::Duration | Special::Quantity | Special::IntOrString,
                ),
                Value::Array(_) | Value::Object(_),
            ) => "a string or number",
            (Shape::Special(_), _) => return,
            (Shape::Bool, _) => "boolean",
            (Shape::Int32 | Shape::Int64 | Shape::Float, _) => "numeric",
            (Shape::String | Shape::Bytes, _) => "string",
            (Shape::List(_), _) => "list",
            (Shape::Map(_) | Shape::Struct(_), _) => "map",
        };
        self.fault(format_args!("expected {expected}, got {}", value.type_name()));
    }

    fn items(&mut self, list: &List, items: &[Value]) {
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            match &list.kind {
                ListKind::Atomic => self.below(compact_str::format_compact!("i:{index}"), Some(&list.item), item),
                _ if item.is_null() => self.fault(format_args!("item {index} is null")),
                ListKind::Keyed(keys) if keys.iter().all(|key| step::key_of(list, item, key).is_none()) => {
                    self.fault(format_args!("item {index} has none of the list's keys: {}", keys.join(", ")));
                }
                _ => {
                    let step = step::to_item(list, item);
                    if !seen.insert(step.clone()) {
                        self.fault(format_args!("duplicate entries for key {}", step::display(&step)));
                    }
                    self.below(step, Some(&list.item), item);
                }
            }
        }
    }
}

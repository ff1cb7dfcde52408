//! Whether an object fits its schema well enough to be merged. Tools such as Flux and Argo CD look for these phrases.

use std::collections::HashSet;
use std::fmt::Display;

use super::step;
use crate::patch::{printed, unstructured_type};
use crate::schema::{List, ListKind, Shape, Special};
use crate::{Str, Value};

/// How many faults of one object are reported.
const MAX_FAULTS: usize = 20;

/// Requires an object that is applied, or converted for an owner in another version, to fit its shape.
pub fn check_mergeable(shape: &Shape, object: &Value) -> Result<(), String> {
    MergeChecker::default().run(shape, object)
}

/// Requires a stored object to fit its shape. Unlike those of an applied object, its lists may repeat a key.
pub(super) fn check_live(shape: &Shape, object: &Value) -> Result<(), String> {
    MergeChecker { allows_repeats: true, ..MergeChecker::default() }.run(shape, object)
}

#[derive(Default)]
struct MergeChecker {
    allows_repeats: bool,
    path: Vec<Str>,
    faults: Vec<String>,
}

impl MergeChecker {
    fn run(mut self, shape: &Shape, object: &Value) -> Result<(), String> {
        self.value(shape, object);
        match self.faults.as_slice() {
            [] => Ok(()),
            [only] => Err(only.clone()),
            all => Err(format!("errors:\n  {}", all.join("\n  "))),
        }
    }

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
            None => self.fault("field not declared in schema"),
        }
        self.path.pop();
    }

    fn value(&mut self, shape: &Shape, value: &Value) {
        match (shape, value) {
            (_, Value::Null)
            | (Shape::Any, _)
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Int32 | Shape::Int64 | Shape::Float, Value::Int(_) | Value::Float(_))
            | (Shape::String | Shape::Bytes, Value::String(_)) => {}
            (Shape::Struct(object), Value::Object(fields)) => {
                for (name, field) in fields.iter() {
                    let shape = object.field(name).map(|declared| &declared.shape).or(object.additional.as_ref());
                    self.below(step::to_field(name), shape, field);
                    // Kubernetes reads no further in an object once it has met a field that is not declared.
                    if shape.is_none() {
                        break;
                    }
                }
            }
            (Shape::Map(map), Value::Object(entries)) => {
                entries.iter().for_each(|(key, entry)| self.below(step::to_field(key), Some(&map.value), entry));
            }
            (Shape::List(list), Value::Array(items)) => self.items(list, items),
            (
                Shape::Special(
                    Special::Time | Special::MicroTime | Special::Duration | Special::Quantity | Special::IntOrString,
                ),
                Value::Array(_) | Value::Object(_),
            ) => self.expected("any scalar", value),
            (Shape::Special(_), _) => {}
            (Shape::Bool, _) => self.expected("boolean", value),
            (Shape::List(_), _) => self.expected("list", value),
            (Shape::Map(_) | Shape::Struct(_), _) => self.expected("map", value),
            (Shape::Int32 | Shape::Int64 | Shape::Float, _) => {
                self.fault(format_args!("expected numeric (int or float), got {}", unstructured_type(value)));
            }
            (Shape::String | Shape::Bytes, _) => {
                self.fault(format_args!("expected string, got &value.valueUnstructured{{Value:{}}}", printed(value)));
            }
        }
    }

    fn expected(&mut self, wanted: &str, value: &Value) {
        self.fault(format_args!("expected {wanted}, got &{{{}}}", printed(value)));
    }

    fn items(&mut self, list: &List, items: &[Value]) {
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            if list.kind == ListKind::Atomic {
                self.below(compact_str::format_compact!("i:{index}"), Some(&list.item), item);
                continue;
            }
            if let Some(why) = why_nameless(list, item) {
                return self.fault(format_args!("element {index}: {why}"));
            }

            let step = step::to_item(list, item);
            if !self.allows_repeats && !seen.insert(step.clone()) {
                self.fault(format_args!("duplicate entries for key {}", step::display(&step)));
            }
            self.below(step, Some(&list.item), item);
        }
    }
}

/// Why no path can name this item of a set or keyed list, if that is so.
fn why_nameless(list: &List, item: &Value) -> Option<String> {
    let why = match (&list.kind, item) {
        (ListKind::Keyed(_), Value::Null) => "associative list with keys may not have a null element",
        (ListKind::Keyed(keys), Value::Object(_)) => {
            let omits_all = keys.iter().all(|key| step::key_of(list, item, key).is_none());
            return omits_all.then(|| {
                let keys: Vec<_> = keys.iter().map(|key| format!("{key:?}")).collect();
                format!(
                    "associative list with keys has an element that omits all key fields [{}] (and doesn't have \
                     default values for any key fields)",
                    keys.join(" ")
                )
            });
        }
        (ListKind::Keyed(_), _) => "associative list with keys may not have non-map elements",
        (_, Value::Null) => "associative list without keys has an element that's an explicit null",
        (_, Value::Object(_)) => "associative list without keys has an element that's a map type",
        (_, Value::Array(_)) => "not supported: associative list with lists as elements",
        _ => return None,
    };
    Some(why.to_owned())
}

//! How a value divides into parts that can have different owners.

use std::cmp::Ordering;

use super::step;
use crate::schema::{List, ListKind, Shape, Struct};
use crate::{Str, Value};

pub(super) enum Layout<'a> {
    /// It has one owner, or the same owners throughout.
    Whole,
    Fields(FieldTypes<'a>),
    Items(&'a List),
}

/// The types of an object's fields.
#[derive(Clone, Copy)]
pub(super) struct FieldTypes<'a> {
    declared: Option<&'a Struct>,
    others: &'a Shape,
}

impl<'a> Layout<'a> {
    /// Null divides like an empty value of its type. A value of the wrong type does not divide.
    pub(super) fn of(shape: &'a Shape, value: &Value) -> Self {
        match (shape, value) {
            (Shape::List(list), Value::Array(_) | Value::Null) if list.kind != ListKind::Atomic => Self::Items(list),
            (_, Value::Object(_) | Value::Null) if !is_atomic(shape) => {
                FieldTypes::of(shape).map_or(Self::Whole, Self::Fields)
            }
            _ => Self::Whole,
        }
    }
}

/// Whether this is a list or object type that is owned as a whole.
pub(super) fn is_atomic(shape: &Shape) -> bool {
    match shape {
        Shape::List(list) => list.kind == ListKind::Atomic,
        Shape::Map(map) => map.atomic,
        Shape::Struct(object) => object.atomic,
        _ => false,
    }
}

impl<'a> FieldTypes<'a> {
    pub(super) fn of(shape: &'a Shape) -> Option<Self> {
        match shape {
            Shape::Struct(object) => {
                let object: &Struct = object;
                Some(Self { declared: Some(object), others: object.additional.as_ref().unwrap_or(&Shape::Any) })
            }
            Shape::Map(map) => Some(Self { declared: None, others: &map.value }),
            Shape::Any => Some(Self { declared: None, others: &Shape::Any }),
            _ => None,
        }
    }

    pub(super) fn declared(self, name: &str) -> Option<&'a Shape> {
        Some(&self.declared?.field(name)?.shape)
    }

    pub(super) fn shape(self, name: &str) -> &'a Shape {
        self.declared(name).unwrap_or(self.others)
    }
}

/// Whether a value has any fields or items.
pub(super) fn has_parts(value: &Value) -> bool {
    !value.entries().is_empty() || !value.items().is_empty()
}

/// The items of a list by step. Stored lists may repeat a key, and then all those items count as one whole.
pub(super) fn by_step<'v>(list: &List, items: &'v [Value]) -> Vec<(Str, Items<'v>)> {
    let mut steps: Vec<_> = items.iter().map(|item| (step::to_item(list, item), Items::One(item))).collect();
    steps.sort_by(|(a, _), (b, _)| a.cmp(b));
    steps.dedup_by(|(step, later), (kept_step, kept)| {
        let repeated = step == kept_step;
        if let (true, Items::One(later)) = (repeated, later) {
            match kept {
                Items::One(first) => *kept = Items::Repeated(vec![first, later]),
                Items::Repeated(all) => all.push(later),
            }
        }
        repeated
    });
    steps
}

/// The items that one step leads to.
#[derive(PartialEq)]
pub(super) enum Items<'v> {
    One(&'v Value),
    Repeated(Vec<&'v Value>),
}

/// Walks two lists that are sorted by name side by side.
pub(super) fn pair_up<'a, T>(
    mut left: &'a [(Str, T)],
    mut right: &'a [(Str, T)],
) -> impl Iterator<Item = (&'a Str, Option<&'a T>, Option<&'a T>)> {
    std::iter::from_fn(move || {
        let order = match (left.first(), right.first()) {
            (Some((a, _)), Some((b, _))) => crate::value::compare(a, b),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let a = if order.is_le() { left.split_off_first() } else { None };
        let b = if order.is_ge() { right.split_off_first() } else { None };
        let (name, _) = a.or(b)?;
        Some((name, a.map(|(_, value)| value), b.map(|(_, value)| value)))
    })
}

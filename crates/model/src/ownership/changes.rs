//! Which fields an object has, and which differ between two objects.

use super::layout::{Items, Layout, by_step, has_parts, pair_up};
use super::set::{Below, FieldSet};
use super::step;
use crate::patch::same;
use crate::schema::Shape;
use crate::{Str, Value};

/// What a write does to an object.
#[derive(Default)]
pub(super) struct Changes {
    /// Added or given another value.
    pub(super) written: FieldSet,
    pub(super) removed: FieldSet,
}

impl Changes {
    pub(super) fn between(shape: &Shape, old: &Value, new: &Value) -> Self {
        let Self { written, removed } = compare(shape, Some(old), Some(new));
        Self { written: written.without_root(), removed: removed.without_root() }
    }
}

/// The changes one step below the value being compared.
#[derive(Default)]
struct ChildChanges {
    written: Below,
    removed: Below,
}

impl ChildChanges {
    fn push(&mut self, step: impl Fn() -> Str, changes: Changes) {
        self.written.push(&step, changes.written);
        self.removed.push(&step, changes.removed);
    }
}

fn compare(shape: &Shape, old: Option<&Value>, new: Option<&Value>) -> Changes {
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) if old != new => (old, new),
        (Some(old), None) => return Changes { removed: every_path(shape, old), ..Changes::default() },
        (None, Some(new)) => return Changes { written: every_path(shape, new), ..Changes::default() },
        _ => return Changes::default(),
    };
    let mut parts = ChildChanges::default();
    let old_layout = Layout::of(shape, old);
    let new_layout = Layout::of(shape, new);
    match (&old_layout, &new_layout) {
        (Layout::Fields(fields), _) | (_, Layout::Fields(fields)) => {
            for (name, old, new) in pair_up(old.entries().as_slice(), new.entries().as_slice()) {
                if old != new {
                    parts.push(|| step::to_field(name), compare(fields.shape(name), old, new));
                }
            }
        }
        (Layout::Items(list), _) | (_, Layout::Items(list)) => {
            for (step, old, new) in pair_up(&by_step(list, old.items()), &by_step(list, new.items())) {
                parts.push(|| step.clone(), compare_items(&list.item, old, new));
            }
        }
        (Layout::Whole, Layout::Whole) => {}
    }
    let whole = matches!(old_layout, Layout::Whole) || matches!(new_layout, Layout::Whole);
    let rewritten = (whole || !(has_parts(old) || has_parts(new))) && !same(old, new);
    Changes { written: parts.written.finish(rewritten), removed: parts.removed.finish(false) }
}

fn compare_items(shape: &Shape, old: Option<&Items<'_>>, new: Option<&Items<'_>>) -> Changes {
    let paths = |items: Option<&Items<'_>>| items.map(|items| paths_of_items(shape, items)).unwrap_or_default();
    match (old, new) {
        (Some(Items::One(old)), Some(Items::One(new))) => compare(shape, Some(old), Some(new)),
        _ if old == new => Changes::default(),
        (Some(Items::Repeated(_)), Some(Items::Repeated(_))) => Changes { written: paths(new), ..Changes::default() },
        _ => Changes { written: paths(new), removed: paths(old) },
    }
}

fn paths_of_items(shape: &Shape, items: &Items<'_>) -> FieldSet {
    match items {
        Items::One(item) => every_path(shape, item),
        Items::Repeated(_) => FieldSet::leaf(),
    }
}

/// A value and everything in it.
pub(super) fn every_path(shape: &Shape, value: &Value) -> FieldSet {
    if !has_parts(value) {
        return FieldSet::leaf();
    }
    let mut below = Below::with_capacity(value.entries().len() + value.items().len());
    match Layout::of(shape, value) {
        Layout::Whole => {}
        Layout::Fields(fields) => {
            for (name, field) in value.entries().iter() {
                let paths = if has_parts(field) { every_path(fields.shape(name), field) } else { FieldSet::leaf() };
                below.push(|| step::to_field(name), paths);
            }
        }
        Layout::Items(list) => {
            for (step, items) in by_step(list, value.items()) {
                below.push(|| step, paths_of_items(&list.item, &items));
            }
        }
    }
    below.finish(true)
}

/// What applying `object` claims: its leaves, list items and map entries, but not the declared fields that hold them.
pub(super) fn claimed(shape: &Shape, object: &Value) -> FieldSet {
    claims(shape, object, false).without_root()
}

fn claims(shape: &Shape, value: &Value, member: bool) -> FieldSet {
    let mut below = Below::default();
    match Layout::of(shape, value) {
        Layout::Whole => return FieldSet::leaf(),
        Layout::Fields(fields) => {
            for (name, field) in value.entries().iter() {
                let hollow = field.is_null() || field.as_object().is_some_and(|fields| fields.is_empty());
                let member = hollow || fields.declared(name).is_none();
                below.push(|| step::to_field(name), claims(fields.shape(name), field, member));
            }
        }
        Layout::Items(list) => {
            for (step, items) in by_step(list, value.items()) {
                let paths =
                    if let Items::One(item) = items { claims(&list.item, item, true) } else { FieldSet::leaf() };
                below.push(|| step, paths);
            }
        }
    }
    below.finish(member)
}

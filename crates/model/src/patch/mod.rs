//! The three patch formats that name no owner. Server-side apply is in [`ownership`](crate::ownership).
//!
//! After an error the target may be half patched, so patch a copy.

mod operations;
mod order;
mod printed;
mod strategic;
#[cfg(test)]
mod tests;

pub(crate) use crate::go::type_name as unstructured_type;
pub use operations::{MAX_COPIED_BYTES, MAX_OPERATIONS, is_failed_test, json, unknown_members};
pub(crate) use printed::printed;
pub use strategic::strategic;

use crate::{Map, Status, Str, Value};

/// How many list items and fields one patch may move or visit. A patch that touches each part of the largest object
/// once stays far below it; one that returns to a long list again and again does not.
const MAX_STEPS: usize = 20_000_000;

/// Applies a JSON merge patch (RFC 7386). The result is no deeper than the deeper of the two.
///
/// As in Kubernetes, the objects in a list lose their null fields too, unless the list takes the place of an object.
pub fn merge(target: &mut Value, mut patch: Value) {
    let Value::Object(patch) = patch else {
        if target.as_object().is_none() {
            drop_nulls(&mut patch);
        }
        *target = patch;
        return;
    };
    let mut edit = Edit::new(target.make_object());
    for (name, change) in patch {
        if change.is_null() {
            edit.remove(name);
        } else if let Some(present) = edit.fields.get_mut(&name) {
            merge(present, change);
        } else {
            let mut fresh = Value::Null;
            merge(&mut fresh, change);
            edit.add(name, fresh);
        }
    }
    edit.finish();
}

/// Removes the null fields from a value that has nothing to merge with, as they have nothing to delete.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            field.is_set()
        }),
        _ => {}
    }
}

/// Additions to a map and removals from it, made in one pass at the end: one by one they would take quadratic time.
struct Edit<'a> {
    fields: &'a mut Map,
    added: Vec<(Str, Value)>,
    removed: Vec<Str>,
}

impl<'a> Edit<'a> {
    fn new(fields: &'a mut Map) -> Self {
        Self { fields, added: Vec::new(), removed: Vec::new() }
    }

    fn add(&mut self, name: Str, value: Value) {
        self.added.push((name, value));
    }

    fn remove(&mut self, name: Str) {
        self.removed.push(name);
    }

    fn finish(mut self) {
        if !self.removed.is_empty() {
            self.removed.sort_unstable();
            self.fields.retain(|name, _| self.removed.binary_search_by(|gone| gone.as_str().cmp(name)).is_err());
        }
        if !self.added.is_empty() {
            self.fields.extend(self.added);
        }
    }
}

/// What is left of [`MAX_STEPS`].
struct StepBudget(usize);

impl StepBudget {
    fn new() -> Self {
        Self(MAX_STEPS)
    }

    fn spend(&mut self, steps: usize) -> Result<(), Status> {
        crate::effort::spend(steps);
        self.0 = self.0.checked_sub(steps).ok_or_else(|| {
            Status::too_large("the patch goes over the same long lists or maps too often; send their final value")
        })?;
        Ok(())
    }
}

/// Kubernetes answers many a malformed patch with a 500 that has no reason.
pub(crate) fn malformed(message: impl std::fmt::Display) -> Status {
    Status::new(500, "", message)
}

/// Equality in which `1` and `1.0` are the same number.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Int(int), Value::Float(float)) | (Value::Float(float), Value::Int(int)) => *int as f64 == *float,
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.as_slice()
                    .iter()
                    .zip(b.as_slice())
                    .all(|((a_name, a), (b_name, b))| a_name == b_name && same(a, b))
        }
        _ => a == b,
    }
}

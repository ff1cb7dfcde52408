//! The path in the schema from which the cost estimate takes a value's size.
//!
//! Kubernetes notes the path to each value and looks its size up there. Two of its quirks decide whether real CRDs are
//! accepted.
//!
//! First, it takes the first step of every path to be `self`. So a part of a computed value, such as a piece of a split
//! string, is as large as `self`.
//!
//! Second, paths that start alike may share their storage, and the later then overwrites the last step of the earlier.
//! So in `self.rules.all(r, r.ports.all(p, p < r.most))` the inner loop has as many rounds as `r.most` has items, which
//! is none.

use std::cell::RefCell;
use std::rc::Rc;

use super::extent::Size;
use crate::Str;
use crate::cel::Type;

/// A step from a value to one inside it.
#[derive(Clone)]
pub(super) enum SchemaStep {
    Field(Str),
    Element,
    Key,
    Index,
}

/// A path in a schema. The default stands for a computed value, which has no path.
#[derive(Clone, Default)]
pub(super) struct SchemaPath {
    root: Option<Type>,
    /// Shared with other paths. Only as many steps as `length` allows belong to this one.
    steps: Rc<RefCell<Vec<SchemaStep>>>,
    /// The length of the path, including its start.
    length: usize,
}

impl SchemaPath {
    /// The start of a path, in a schema or in none.
    pub fn start(root: Option<Type>) -> Self {
        Self { root, steps: Rc::default(), length: 1 }
    }

    pub fn after(&self, step: SchemaStep, origin: &Self) -> Self {
        let Some(taken) = self.length.checked_sub(1) else { return origin.clone() };
        // The storage is a Go slice, which has room for the next power of two.
        let is_full = self.length.is_power_of_two();
        let storage =
            if is_full { Rc::new(RefCell::new(self.steps.borrow()[..taken].to_vec())) } else { self.steps.clone() };
        let mut steps = storage.borrow_mut();
        match steps.get_mut(taken) {
            Some(earlier) => *earlier = step,
            None => steps.push(step),
        }
        Self { root: self.root.clone(), steps: storage.clone(), length: self.length + 1 }
    }

    pub fn size(&self) -> Option<Size> {
        self.declared().map(size_of)
    }

    pub fn size_of_elements(&self) -> Option<Size> {
        self.declared()?.element().map(size_of)
    }

    /// The type at this path. `None` if the schema lacks a step: it has `labels['app']`, but not `labels.app`.
    fn declared(&self) -> Option<&Type> {
        let mut holder = self.root.as_ref()?;
        for step in &self.steps.borrow()[..self.length - 1] {
            holder = match (step, holder.bare()) {
                (SchemaStep::Field(name), Type::Object(object)) => object.select_strictly(name)?,
                (SchemaStep::Element, _) => holder.element()?,
                (SchemaStep::Key, Type::Map(entry)) => &entry.key,
                _ => return None,
            };
        }
        Some(holder)
    }
}

fn size_of(declared: &Type) -> Size {
    Size::up_to(declared.max_size().unwrap_or(0))
}

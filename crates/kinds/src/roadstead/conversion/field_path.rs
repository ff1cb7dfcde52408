//! The field paths that a Conversion names.

use std::fmt;

use roadstead_model::schema::Shape;
use roadstead_model::{Str, Value};

use super::fit;

/// A move deepens an object by at most this much.
const MAX_STEPS: usize = 32;

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq)]
pub(super) enum PathSegment {
    Field(Str),
    /// `[*]`
    Each,
}

/// A field, or the same field in each item of some lists: `spec.ports[*].num`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct FieldPath(pub Vec<PathSegment>);

/// A value that was removed from a path, with its position in each list on the way.
pub(super) type Taken = (Vec<usize>, Value);

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut steps = Vec::new();
        for segment in text.strip_prefix('.').unwrap_or(text).split('.') {
            let name = segment.trim_end_matches("[*]");
            if name.is_empty() || name.contains(['[', ']', '*', ' ']) {
                return Err("must be field names joined by dots, with [*] after a list: spec.ports[*].number".into());
            }
            steps.push(PathSegment::Field(name.into()));
            steps.extend(segment.matches("[*]").map(|_| PathSegment::Each));
        }
        match &steps[..] {
            [PathSegment::Field(top), ..] if matches!(top.as_str(), "apiVersion" | "kind" | "metadata") => {
                Err(format!("may not lie in {top}, which is the same in all versions"))
            }
            [.., PathSegment::Each] => Err("must end in a field: name the list itself to move its items".into()),
            _ if steps.len() > MAX_STEPS => Err(format!("may have at most {MAX_STEPS} steps")),
            _ => Ok(Self(steps)),
        }
    }

    /// The lists on the way, the outermost first.
    pub fn lists(&self) -> impl Iterator<Item = FieldPath> {
        self.prefixes_before(|step| *step == PathSegment::Each)
    }

    /// The objects on the way, the outermost first.
    pub fn holders(&self) -> impl Iterator<Item = FieldPath> {
        self.prefixes_before(|step| *step != PathSegment::Each).filter(|holder| !holder.0.is_empty())
    }

    fn prefixes_before(&self, is_wanted: fn(&PathSegment) -> bool) -> impl Iterator<Item = FieldPath> {
        (0..self.0.len()).filter(move |at| is_wanted(&self.0[*at])).map(|at| Self(self.0[..at].to_vec()))
    }

    /// What a schema has here, if it has anything.
    pub fn shape<'a>(&self, root: &'a Shape) -> Option<&'a Shape> {
        self.0.iter().try_fold(root, |shape, step| match step {
            PathSegment::Field(name) => fit::field(shape, name),
            PathSegment::Each => fit::item(shape),
        })
    }

    /// The value at a path that has no `[*]`, or null.
    pub fn get<'a>(&self, root: &'a Value) -> &'a Value {
        self.0.iter().fold(root, |value, step| match step {
            PathSegment::Field(name) => &value[name.as_str()],
            PathSegment::Each => value,
        })
    }

    /// Removes and returns the values here for which `wanted` holds.
    pub fn take_if(&self, root: &mut Value, wanted: fn(&Value) -> bool) -> Vec<Taken> {
        let mut taken = Vec::new();
        take(&self.0, root, wanted, &mut Vec::new(), &mut taken);
        taken
    }

    pub fn take(&self, root: &mut Value) -> Vec<Taken> {
        self.take_if(root, |_| true)
    }

    /// Writes a value, making objects on the way but no items.
    pub fn put(&self, root: &mut Value, (positions, value): Taken) {
        let mut positions = positions.into_iter();
        let place = self.0.iter().try_fold(root, |holder, step| match step {
            PathSegment::Field(name) => Some(holder.make_object().entry(name)),
            PathSegment::Each => holder.as_array_mut()?.get_mut(positions.next()?),
        });
        if let Some(place) = place {
            *place = value;
        }
    }
}

fn take(
    steps: &[PathSegment],
    value: &mut Value,
    wanted: fn(&Value) -> bool,
    at: &mut Vec<usize>,
    taken: &mut Vec<Taken>,
) {
    match (steps, value) {
        ([PathSegment::Field(name)], Value::Object(fields)) if fields.get(name).is_some_and(wanted) => {
            taken.extend(fields.remove(name).map(|field| (at.clone(), field)));
        }
        ([PathSegment::Field(name), rest @ ..], Value::Object(fields)) => {
            if let Some(field) = fields.get_mut(name) {
                take(rest, field, wanted, at, taken);
            }
        }
        ([PathSegment::Each, rest @ ..], Value::Array(items)) => {
            for (position, item) in items.iter_mut().enumerate() {
                at.push(position);
                take(rest, item, wanted, at, taken);
                at.pop();
            }
        }
        _ => {}
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, step)| match step {
            PathSegment::Field(name) if index == 0 => out.write_str(name),
            PathSegment::Field(name) => write!(out, ".{name}"),
            PathSegment::Each => out.write_str("[*]"),
        })
    }
}

//! JSONPath as kubectl and printer columns have it, which is not that of RFC 9535.

mod needs;
mod syntax;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

pub(crate) use self::syntax::outermost;
use crate::value::NULL;
use crate::{Str, Value};

/// How many values one search may visit. Each `..` or union can multiply them.
const MAX_VISITS: usize = 1_000_000;

/// A path such as `.status.conditions[?(@.type=="Ready")].status`.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath(Vec<JsonPathStep>);

/// Text that is no JSONPath.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid JSONPath: {0}")]
pub struct JsonPathError(&'static str);

#[derive(Clone, Debug, PartialEq)]
enum JsonPathStep {
    Field(Str),
    /// `.*`: the fields of an object or the items of a list.
    Children,
    /// `..`: a value and every list and object below it.
    Descendants,
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: usize,
    },
    Union(Vec<JsonPath>),
    /// The items for which the operand exists, and compares as asked.
    Filter(Operand, Option<(Comparison, Operand)>),
}

#[derive(Clone, Debug, PartialEq)]
enum Operand {
    Path(JsonPath),
    Literal(Value),
}

/// The orderings for which a comparison holds.
type Comparison = &'static [Ordering];

impl JsonPath {
    /// Reads a path. As in `kubectl --sort-by`, the braces around it and its first dot may be left out.
    pub fn parse(text: &str) -> Result<Self, JsonPathError> {
        syntax::parse(text).map_err(JsonPathError)
    }

    /// The values that the path leads to. A search that would visit over a million values finds none.
    pub fn find<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.find_counting(root).map(|(found, _)| found).unwrap_or_default()
    }

    /// The values that the path leads to, and how many the search has visited. `None` if that is over a million.
    pub fn find_counting<'a>(&self, root: &'a Value) -> Option<(Vec<&'a Value>, usize)> {
        let mut search = JsonPathSearch { visits_left: MAX_VISITS };
        let found = search.follow(self, root)?;
        Some((found, MAX_VISITS - search.visits_left))
    }

    /// The first value that the path leads to, or null.
    pub fn first<'a>(&self, root: &'a Value) -> &'a Value {
        self.find(root).first().copied().unwrap_or(&NULL)
    }
}

/// Splits a list of paths at the commas that are in no brackets or quotes.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let ends = outermost(text).filter(|(_, letter)| *letter == ',').map(|(at, _)| at).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim())
}

/// Each method returns `None` once the visits are used up.
struct JsonPathSearch {
    visits_left: usize,
}

impl JsonPathSearch {
    fn follow<'a>(&mut self, path: &JsonPath, root: &'a Value) -> Option<Vec<&'a Value>> {
        let mut found = vec![root];
        for step in &path.0 {
            for value in std::mem::take(&mut found) {
                self.take(step, value, &mut found)?;
            }
        }
        Some(found)
    }

    fn pay(&mut self, visits: usize) -> Option<()> {
        crate::effort::spend(visits);
        self.visits_left.checked_sub(visits).map(|left| self.visits_left = left)
    }

    fn take<'a>(&mut self, step: &JsonPathStep, value: &'a Value, found: &mut Vec<&'a Value>) -> Option<()> {
        let items = value.items();
        let before = found.len();
        let children = || items.iter().chain(value.entries().values());
        let position = |index: i64| usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok();
        match step {
            JsonPathStep::Field(name) => found.extend(value.get(name)),
            JsonPathStep::Children => found.extend(children()),
            JsonPathStep::Descendants => {
                found.extend(children().next().map(|_| value));
                return children().try_for_each(|child| self.pay(1).and_then(|()| self.take(step, child, found)));
            }
            JsonPathStep::Index(index) => found.extend(position(*index).and_then(|at| items.get(at))),
            JsonPathStep::Slice { start, end, stride } => {
                let bounds = start.map_or(Some(0), position).zip(end.map_or(Some(items.len()), position));
                let chosen = bounds.and_then(|(start, end)| items.get(start..end)).unwrap_or_default();
                found.extend(chosen.iter().step_by(*stride));
            }
            JsonPathStep::Union(paths) => {
                for path in paths {
                    found.extend(self.follow(path, value)?);
                }
            }
            JsonPathStep::Filter(left, test) => {
                for item in items {
                    let holds = match (self.operand(left, item)?, test) {
                        (Some(left), Some((wanted, right))) => (self.operand(right, item)?)
                            .and_then(|right| compare(left, right))
                            .is_some_and(|order| wanted.contains(&order)),
                        (left, _) => left.is_some(),
                    };
                    found.extend(holds.then_some(item));
                }
            }
        }
        self.pay(1 + found.len() - before)
    }

    fn operand<'a>(&mut self, operand: &'a Operand, item: &'a Value) -> Option<Option<&'a Value>> {
        self.pay(1)?;
        Some(match operand {
            Operand::Path(path) => self.follow(path, item)?.first().copied(),
            Operand::Literal(value) => Some(value),
        })
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ => left.as_float()?.partial_cmp(&right.as_float()?),
    }
}

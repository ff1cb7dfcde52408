//! JSON Patch (RFC 6902), with the liberties that Kubernetes takes: negative indexes count from the end, and a missing
//! field reads as null, so that `test`, `copy` and `replace` accept it.

use std::borrow::Cow;
use std::fmt::Display;

use super::StepBudget;
use crate::json::{MAX_DEPTH, MAX_REPORTED, type_in_messages};
use crate::value::NULL;
use crate::{Status, Value};

/// How many operations one JSON patch may hold.
pub const MAX_OPERATIONS: usize = 10_000;

/// How much all the `copy` operations of one JSON patch may add.
pub const MAX_COPIED_BYTES: usize = 3 << 20;

/// Shifting this many neighbours of an inserted or removed item costs about as much as one step of any other kind.
const SHIFTS_PER_STEP: usize = 16;

const FAILED_TEST: &str = "the value there is another";

/// Whether a JSON patch failed because a `test` found another value.
pub fn is_failed_test(failure: &Status) -> bool {
    failure.message.ends_with(FAILED_TEST)
}

/// Applies a JSON patch.
pub fn json(target: &mut Value, patch: Value) -> Result<(), Status> {
    let operations = match patch {
        Value::Null => Vec::new(),
        Value::Array(operations) => operations,
        other => return Err(undecodable(&other, "value of type []handlers.jsonPatchOp")),
    };
    operations.iter().try_for_each(check_form)?;
    if operations.len() > MAX_OPERATIONS {
        let count = operations.len();
        let why = format!("The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}, got {count}");
        return Err(Status::too_large(format_args!("Request entity too large: {why}")));
    }
    let mut document = Document { root: target, budget: StepBudget::new(), copied: 0 };
    for (index, mut operation) in operations.into_iter().enumerate() {
        let value = operation.take("value");
        document.run(&operation, value).map_err(|mut status| {
            let op = operation["op"].str();
            let path = operation["path"].str();
            status.message = format!("JSON patch operation {index} ({op:?} at {path:?}) failed: {}", status.message);
            status
        })?;
    }
    Ok(())
}

/// The paths of what a JSON patch holds besides the members of RFC 6902. It ignores them, but they are likely typos.
pub fn unknown_members(patch: &Value) -> Vec<String> {
    let members = patch.items().iter().enumerate().flat_map(|(at, it)| it.entries().keys().map(move |name| (at, name)));
    let unknown = members.filter(|(_, name)| !["op", "path", "from", "value"].contains(name));
    unknown.take(MAX_REPORTED).map(|(at, name)| format!("[{at}].{name}")).collect()
}

fn check_form(operation: &Value) -> Result<(), Status> {
    if !matches!(operation, Value::Object(_) | Value::Null) {
        return Err(undecodable(operation, "value of type handlers.jsonPatchOp"));
    }
    for name in ["op", "path", "from"] {
        if !matches!(operation[name], Value::String(_) | Value::Null) {
            return Err(undecodable(&operation[name], &format!("struct field jsonPatchOp.{name} of type string")));
        }
    }
    Ok(())
}

fn undecodable(value: &Value, place: &str) -> Status {
    let found = type_in_messages(value);
    Status::bad_request(format_args!("error decoding patch: json: cannot unmarshal {found} into Go {place}"))
}

fn refused(why: impl Display) -> Status {
    Status::unprocessable(why).about("", "", "")
}

/// The error for a patch that exceeds one of our limits. The limit is given as its cause.
fn beyond_limit(why: impl Display) -> Status {
    refused(&why).with_cause("", "", why)
}

fn missing() -> Status {
    refused("the path leads nowhere")
}

struct Document<'a> {
    root: &'a mut Value,
    budget: StepBudget,
    copied: usize,
}

impl Document<'_> {
    fn run(&mut self, operation: &Value, value: Value) -> Result<(), Status> {
        let pointer = |name: &str| operation[name].as_str().ok_or_else(|| refused(format_args!("it has no {name}")));
        let path = pointer("path")?;
        match operation["op"].str() {
            "add" => self.add(path, value),
            "remove" => self.remove(path).map(drop),
            "replace" => self.replace(path, value),
            "move" => {
                let moved = self.remove(pointer("from")?)?;
                self.add(path, moved)
            }
            "copy" => {
                let copy = read(self.root, pointer("from")?)?.clone();
                let bytes = crate::json::to_vec(&copy).len();
                crate::effort::spend(bytes);
                self.copied += bytes;
                if self.copied > MAX_COPIED_BYTES {
                    return Err(beyond_limit(format_args!("copies may add at most {MAX_COPIED_BYTES} bytes")));
                }
                self.add(path, copy)
            }
            "test" => {
                let found = if path.is_empty() { &*self.root } else { read(self.root, path)? };
                // Kubernetes compares the text, in which `1` and `1.0` differ.
                if *found == value { Ok(()) } else { Err(refused(FAILED_TEST)) }
            }
            _ => Err(refused("op must be add, remove, replace, move, copy or test")),
        }
    }

    fn add(&mut self, path: &str, value: Value) -> Result<(), Status> {
        self.check_depth(path, &value)?;
        let (parent, last) = parent_of(self.root, path)?;
        self.budget.spend(length(parent) / SHIFTS_PER_STEP)?;
        match parent {
            Value::Object(fields) => fields.insert(last, value),
            Value::Array(items) if last == "-" => items.push(value),
            Value::Array(items) => items.insert(position(&last, items.len() + 1)?, value),
            _ => return Err(missing()),
        }
        Ok(())
    }

    fn remove(&mut self, path: &str) -> Result<Value, Status> {
        let (parent, last) = parent_of(self.root, path)?;
        self.budget.spend(length(parent) / SHIFTS_PER_STEP)?;
        match parent {
            Value::Object(fields) => fields.remove(&last).ok_or_else(missing),
            Value::Array(items) => Ok(items.remove(position(&last, items.len())?)),
            _ => Err(missing()),
        }
    }

    fn replace(&mut self, path: &str, value: Value) -> Result<(), Status> {
        self.check_depth(path, &value)?;
        if path.is_empty() {
            *self.root = value;
            return Ok(());
        }
        let (parent, last) = parent_of(self.root, path)?;
        if parent.as_object().is_some_and(|fields| !fields.contains_key(&last)) {
            return self.add(path, value);
        }
        *child(parent, &last)? = value;
        Ok(())
    }

    /// Refuses a write that would nest too deeply. It runs before each write rather than once at the end, as moves
    /// could pile up a tree too deep to measure or drop.
    fn check_depth(&mut self, path: &str, value: &Value) -> Result<(), Status> {
        let mut steps = 0;
        let depth = path.matches('/').count() + measure(value, &mut steps);
        self.budget.spend(steps)?;
        if depth > MAX_DEPTH {
            return Err(beyond_limit(format_args!("the result would nest deeper than {MAX_DEPTH} levels")));
        }
        Ok(())
    }
}

/// The depth of `value`, counting its parts in `steps`.
fn measure(value: &Value, steps: &mut usize) -> usize {
    *steps += 1;
    let parts = value.items().iter().chain(value.entries().values());
    let deepest = parts.map(|part| measure(part, steps)).max().unwrap_or(0);
    deepest + usize::from(matches!(value, Value::Array(_) | Value::Object(_)))
}

fn length(value: &Value) -> usize {
    value.items().len() + value.entries().len()
}

fn read<'v>(root: &'v mut Value, pointer: &str) -> Result<&'v Value, Status> {
    let (parent, last) = parent_of(root, pointer)?;
    match parent {
        Value::Object(fields) => Ok(fields.get(&last).unwrap_or(&NULL)),
        _ => child(parent, &last).map(|found| &*found),
    }
}

/// The value that holds the place which `pointer` names, and the last step. Kubernetes ignores text before the first slash.
fn parent_of<'v, 'p>(root: &'v mut Value, pointer: &'p str) -> Result<(&'v mut Value, Cow<'p, str>), Status> {
    let (parents, last) = pointer.rsplit_once('/').ok_or_else(|| refused("a path must start with a slash"))?;
    let parent = parents.split('/').skip(1).try_fold(root, |value, step| child(value, &unescape(step)))?;
    Ok((parent, unescape(last)))
}

fn child<'v>(parent: &'v mut Value, step: &str) -> Result<&'v mut Value, Status> {
    match parent {
        Value::Object(fields) => fields.get_mut(step).ok_or_else(missing),
        Value::Array(items) => position(step, items.len()).map(|at| &mut items[at]),
        _ => Err(missing()),
    }
}

/// Which of `places` an index names.
fn position(step: &str, places: usize) -> Result<usize, Status> {
    let index = step.parse::<isize>().map_err(|_| refused(format_args!("{step:?} is not a list index")))?;
    let at = usize::try_from(index).ok().or_else(|| places.checked_add_signed(index));
    at.filter(|at| *at < places).ok_or_else(|| refused(format_args!("index {index} is outside the list")))
}

fn unescape(step: &str) -> Cow<'_, str> {
    if step.contains('~') { step.replace("~1", "/").replace("~0", "~").into() } else { step.into() }
}

//! Sets of field paths.

use super::step::{self, Unreadable};
use crate::{Map, Str, Value};

/// Marks a member that has other members below it.
const ITSELF: &str = ".";

/// A set of field paths, held as the `fieldsV1` tree itself so that storing it converts nothing.
///
/// A node is `{}` for a member with nothing below it. Otherwise it has a node for each step down, and `"."` if it is a
/// member too. Null is the empty set, and never occurs inside a tree. Every node is a set in its own right.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct FieldSet(Value);

/// A set, or one of its nodes.
#[derive(Clone, Copy)]
pub(super) struct FieldSetRef<'a>(&'a Value);

/// The nodes one step below the one being built.
#[derive(Default)]
pub(super) struct Below(Vec<(Str, Value)>);

impl Below {
    /// Has room for `steps` and for the member mark.
    pub(super) fn with_capacity(steps: usize) -> Self {
        Self(if steps == 0 { Vec::new() } else { Vec::with_capacity(steps + 1) })
    }

    /// Adds `set`, unless it is empty. Most are, so the step is made only on demand.
    pub(super) fn push(&mut self, step: impl FnOnce() -> Str, set: FieldSet) {
        if !set.is_empty() {
            self.0.push((step(), set.0));
        }
    }

    pub(super) fn finish(mut self, member: bool) -> FieldSet {
        match (self.0.is_empty(), member) {
            (true, true) => return FieldSet::leaf(),
            (true, false) => return FieldSet::default(),
            (false, true) => self.0.insert(0, (Str::const_new(ITSELF), Value::object())),
            (false, false) => {}
        }
        FieldSet(Value::Object(Map::from_entries(self.0, |_| ())))
    }
}

impl FieldSet {
    /// A member with nothing below it.
    pub(super) fn leaf() -> Self {
        Self(Value::object())
    }

    /// The one field at a dotted path.
    pub(super) fn of_path(path: &str) -> Self {
        path.rsplit('.').fold(Self::leaf(), |set, name| {
            let mut below = Below::default();
            below.push(|| step::to_field(name), set);
            below.finish(false)
        })
    }

    /// A `fieldsV1` that this server wrote.
    pub(super) fn from_stored(fields: Value) -> Self {
        if fields.entries().is_empty() { Self::default() } else { Self(fields) }
    }

    /// A `fieldsV1` that a client wrote.
    pub(super) fn from_client(fields: &Value) -> Result<Self, Unreadable> {
        read(fields).map(|set| set.without_root())
    }

    /// The `fieldsV1`.
    pub(super) fn into_value(self) -> Value {
        if self.is_empty() { Value::object() } else { self.0 }
    }

    pub(super) fn node(&self) -> FieldSetRef<'_> {
        FieldSetRef(&self.0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    /// The object as a whole is never owned.
    pub(super) fn without_root(mut self) -> Self {
        edit(&mut self.0, |_| false, |_, _| ());
        self
    }

    /// The union of the sets. It joins them pairwise, since adding many small sets to one large one would take
    /// quadratic time.
    pub(super) fn union(mut sets: Vec<Self>) -> Self {
        if sets.len() < 2 {
            return sets.pop().unwrap_or_default();
        }
        let mut union = Self::union(sets.split_off(sets.len() / 2));
        union.add(Self::union(sets));
        union
    }

    pub(super) fn add(&mut self, other: Self) {
        add(&mut self.0, other.0);
    }

    /// Removes the members of `other`, but not what lies below them.
    pub(super) fn subtract(&mut self, other: &Self) {
        subtract(&mut self.0, other.node());
    }

    /// Removes whatever lies at or below a dotted path.
    pub(super) fn remove_tree(&mut self, path: &str) {
        remove_tree(&mut self.0, path);
    }

    /// Lets `change` rewrite each set one step down.
    pub(super) fn edit_below(&mut self, mut change: impl FnMut(&str, &mut Self)) {
        edit(
            &mut self.0,
            |member| member,
            |step, node| {
                let mut set = Self(std::mem::take(node));
                change(step, &mut set);
                *node = set.0;
            },
        );
    }
}

impl<'a> FieldSetRef<'a> {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_null()
    }

    pub(super) fn is_member(self) -> bool {
        self.0.as_object().is_some_and(|node| node.keys().next().is_none_or(|first| first == ITSELF))
    }

    pub(super) fn has_below(self) -> bool {
        !self.0.entries().is_empty()
    }

    pub(super) fn child(self, step: &str) -> Self {
        Self(&self.0[step])
    }

    pub(super) fn children(self) -> impl Iterator<Item = (&'a str, FieldSetRef<'a>)> {
        self.0.entries().iter().filter(|(step, _)| *step != ITSELF).map(|(step, node)| (step, FieldSetRef(node)))
    }

    /// Whether the field at a dotted path is a member.
    pub(super) fn contains(self, path: &str) -> bool {
        path.split('.').fold(self, |node, name| node.child(&step::to_field(name))).is_member()
    }

    pub(super) fn intersection(self, other: FieldSetRef<'_>) -> FieldSet {
        let mut below = Below::default();
        if other.has_below() {
            for (step, node) in self.children() {
                below.push(|| step.into(), node.intersection(other.child(step)));
            }
        }
        below.finish(self.is_member() && other.is_member())
    }

    /// Calls `visit` with each member's path as messages show it, those of a node before those further down.
    /// It stops, and returns false, when `visit` does.
    pub(super) fn each_path(self, path: &mut String, visit: &mut impl FnMut(&str) -> bool) -> bool {
        let length = path.len();
        let mut children: Vec<_> = self.children().collect();
        children.sort_by_cached_key(|(step, _)| step::rank(step));
        let members = children.iter().filter(|(_, node)| node.is_member()).map(|(step, _)| (step, None));
        let parents = children.iter().filter(|(_, node)| node.has_below()).map(|(step, node)| (step, Some(node)));
        members.chain(parents).all(|(step, parent)| {
            path.truncate(length);
            path.push_str(&step::display(step));
            match parent {
                Some(node) => node.each_path(path, visit),
                None => visit(path),
            }
        })
    }

    /// Whether any path passes an item that Kubernetes cannot name.
    pub(super) fn has_nameless_item(self) -> bool {
        self.0.entries().iter().any(|(step, node)| step::is_nameless(step) || FieldSetRef(node).has_nameless_item())
    }

    /// How many members there are.
    pub(super) fn count(self) -> usize {
        usize::from(self.is_member()) + self.children().map(|(_, node)| node.count()).sum::<usize>()
    }
}

fn read(node: &Value) -> Result<FieldSet, Unreadable> {
    if !matches!(node, Value::Object(_) | Value::Null) {
        return Err(Unreadable);
    }
    let mut below = Below::default();
    for (step, child) in node.entries().iter().filter(|(step, _)| *step != ITSELF) {
        if let Some(step) = step::normalize(step)? {
            below.push(|| step, read(child)?);
        }
    }
    let member = below.0.is_empty() || node.get(ITSELF).is_some();
    Ok(below.finish(member))
}

/// Changes whether a node is a member and what lies below it, then restores the form of the tree.
fn edit(node: &mut Value, member: impl FnOnce(bool) -> bool, mut change: impl FnMut(&str, &mut Value)) {
    let member = member(FieldSetRef(node).is_member());
    let Value::Object(steps) = node else { return };
    steps.retain(|step, child| {
        if step == ITSELF {
            return member;
        }
        change(step, child);
        child.is_set()
    });
    if steps.len() <= usize::from(member) {
        *node = Below::default().finish(member).0;
    }
}

fn add(node: &mut Value, other: Value) {
    let member = FieldSetRef(node).is_member() || FieldSetRef(&other).is_member();
    let Value::Object(other) = other else { return };
    let Value::Object(steps) = node else {
        *node = Value::Object(other);
        return;
    };
    let mut fresh = Vec::new();
    for (step, child) in other {
        match steps.get_mut(&step) {
            Some(present) => add(present, child),
            None => fresh.push((step, child)),
        }
    }
    if !fresh.is_empty() {
        steps.extend(fresh);
    }
    if member && !steps.is_empty() {
        steps.insert(ITSELF, Value::object());
    }
}

fn subtract(node: &mut Value, other: FieldSetRef<'_>) {
    if !other.is_empty() {
        edit(node, |member| member && !other.is_member(), |step, child| subtract(child, other.child(step)));
    }
}

fn remove_tree(node: &mut Value, path: &str) {
    edit(
        node,
        |member| member,
        |step, child| match follow(path, step) {
            Some("") => *child = Value::Null,
            Some(rest) => remove_tree(child, rest),
            None => {}
        },
    );
}

/// What is left of a dotted path after `step`, if it starts with that step.
fn follow<'p>(path: &'p str, step: &str) -> Option<&'p str> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    (step.strip_prefix("f:") == Some(first)).then_some(rest)
}

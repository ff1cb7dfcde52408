//! What any write does to the owners of an object.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Writer;
use super::changes::Changes;
use super::entries::{self, Entries, Entry, Operation};
use super::layout::{Fields, is_atomic};
use super::set::FieldSet;
use crate::schema::{self, Shape, StructRef};
use crate::{Str, Value, time};

/// The fields that say which object this is, or that the server keeps.
static UNOWNED: LazyLock<FieldSet> = LazyLock::new(|| {
    let mut set = FieldSet::default();
    for path in [
        "apiVersion",
        "kind",
        "metadata",
        "metadata.creationTimestamp",
        "metadata.generation",
        "metadata.managedFields",
        "metadata.name",
        "metadata.namespace",
        "metadata.resourceVersion",
        "metadata.selfLink",
        "metadata.uid",
    ] {
        set.add(FieldSet::of_path(path));
    }
    set
});

/// One write as each version that has an owner sees it.
pub(super) struct Effects {
    own_version: Changes,
    other_versions: HashMap<Str, Changes>,
}

impl Effects {
    /// The changes in the version of `entry`.
    pub(super) fn on(&self, entry: &Entry) -> &Changes {
        self.other_versions.get(&entry.api_version).unwrap_or(&self.own_version)
    }

    /// Takes what was written or removed from its owners, and drops those who are left with nothing.
    pub(super) fn dispossess(&self, entries: &mut Entries) {
        entries.retain_mut(|entry| {
            let changes = self.on(entry);
            entry.fields.subtract(&changes.written);
            entry.fields.subtract(&changes.removed);
            !entry.fields.is_empty()
        });
    }
}

impl Writer<'_> {
    /// Sets `metadata.managedFields` of `new` for a create (`live` is `None`), an update or a patch other than apply.
    /// Both objects are canonical.
    ///
    /// Outside subresources, entries that `new` arrives with replace the live ones, and `[]` or `[{}]` clears them. An
    /// existing object without entries is not tracked.
    pub fn record_update(&self, live: Option<&Value>, new: &mut Value) {
        let mut entries = self.entries_before(live, new.take(entries::PATH));
        match live {
            None => self.track(&self.blank(), new, &mut entries, self.manager),
            Some(live) if !entries.is_empty() => self.track(live, new, &mut entries, self.manager),
            Some(_) => {}
        }
        new.set(entries::PATH, entries.into_value());
    }

    fn entries_before(&self, live: Option<&Value>, sent: Value) -> Entries {
        if live.is_some_and(|live| *live.at(entries::PATH) == sent) {
            return Entries::from_stored(sent);
        }
        let from_client = match sent.as_array().filter(|_| self.subresource.is_empty()) {
            Some([only]) if only.entries().values().all(Value::is_zero) => Some(Entries::default()),
            Some(list) => Entries::from_client(list),
            None => None,
        };
        match from_client {
            Some(mut entries) => {
                for entry in entries.iter_mut().filter(|entry| entry.api_version == self.api_version) {
                    coarsen(self.shape, &mut entry.fields);
                }
                entries
            }
            None => live.map(Entries::of).unwrap_or_default(),
        }
    }

    /// The object before it was created.
    pub(super) fn blank(&self) -> Value {
        let mut blank = schema::zero(self.shape);
        blank.make_object();
        blank
    }

    /// Gives `manager` what differs between `old` and `new`.
    pub(super) fn track(&self, old: &Value, new: &Value, entries: &mut Entries, manager: &str) {
        let effects = self.effects(old, new, entries);
        effects.dispossess(entries);
        let written = effects.own_version.written;
        if !written.is_empty() {
            let mut entry = self.entry(if manager.is_empty() { "unknown" } else { manager }, Operation::Update);
            entry.fields = entries.take(&entry).map(|previous| previous.fields).unwrap_or_default();
            entry.fields.add(written);
            entries.push(entry);
        }
        entries.cap();
    }

    /// An entry of this moment that owns nothing yet.
    pub(super) fn entry(&self, manager: &str, operation: Operation) -> Entry {
        Entry {
            manager: manager.into(),
            operation,
            api_version: self.api_version.into(),
            subresource: self.subresource.into(),
            time: Some(time::format(self.now)),
            fields: FieldSet::default(),
        }
    }

    /// Compares `old` and `new` in the version of each entry. On the way it fits the entries to today's schemas, and drops
    /// those whose version is gone.
    pub(super) fn effects(&self, old: &Value, new: &Value, entries: &mut Entries) -> Effects {
        let mut effects = Effects { own_version: self.changes(self.shape, old, new), other_versions: HashMap::new() };
        let mut shapes = HashMap::new();
        entries.retain_mut(|entry| {
            let version = &entry.api_version;
            let shape = if version == self.api_version {
                Some(self.shape)
            } else {
                let compare = || {
                    let ((old, _), (new, shape)) = (self.in_version(old, version)?, self.in_version(new, version)?);
                    effects.other_versions.insert(version.clone(), self.changes(&shape, &old, &new));
                    Some(shape)
                };
                shapes.entry(version.clone()).or_insert_with(compare).as_ref()
            };
            match shape {
                None => return false,
                // Only a definition's schema can change under a stored object.
                Some(Shape::Struct(StructRef::Builtin(_))) => {}
                Some(shape) => coarsen(shape, &mut entry.fields),
            }
            true
        });
        effects
    }

    fn changes(&self, shape: &Shape, old: &Value, new: &Value) -> Changes {
        let mut changes = Changes::between(shape, old, new);
        for set in [&mut changes.written, &mut changes.removed] {
            self.limit_to_scope(set);
            disown_identity(set);
        }
        changes
    }

    pub(super) fn limit_to_scope(&self, set: &mut FieldSet) {
        self.unowned.iter().for_each(|path| set.remove_tree(path));
    }

    /// An object of the writer's version in any version, with its shape there.
    pub(super) fn in_version(&self, object: &Value, version: &str) -> Option<(Value, Shape)> {
        if version == self.api_version {
            return Some((object.clone(), self.shape.clone()));
        }
        self.versions.convert(object, self.api_version, version)
    }
}

/// Removes the fields that nobody can own.
pub(super) fn disown_identity(set: &mut FieldSet) {
    set.subtract(&UNOWNED);
}

/// Whoever owns part of a value that has become atomic owns all of it.
fn coarsen(shape: &Shape, set: &mut FieldSet) {
    set.edit_below(|step, below| {
        if !below.node().has_below() {
            return;
        }
        let part = match (shape, step.strip_prefix("f:")) {
            (Shape::List(list), None) => Some(&list.item),
            (_, Some(name)) => Fields::of(shape).map(|fields| fields.shape(name)),
            _ => None,
        };
        match part {
            Some(part) if is_atomic(part) => *below = FieldSet::leaf(),
            Some(Shape::Any) | None => {}
            Some(part) => coarsen(part, below),
        }
    });
}

//! What any write does to the owners of an object.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::changes::Changes;
use super::entries::{self, ManagedEntries, ManagedEntry, Operation};
use super::layout::{FieldTypes, is_atomic};
use super::set::FieldSet;
use super::{Unconvertible, Writer};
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

/// An object, with its shape, in each other version that has an owner.
pub(super) type OtherVersions = HashMap<Str, (Value, Shape)>;

/// The changes of one write, as they appear in each version that has an owner.
pub(super) struct ChangesByVersion {
    own_version: Changes,
    other_versions: HashMap<Str, Changes>,
}

impl ChangesByVersion {
    /// The changes in the version of `entry`.
    pub(super) fn on(&self, entry: &ManagedEntry) -> &Changes {
        self.other_versions.get(&entry.api_version).unwrap_or(&self.own_version)
    }

    /// Takes what was written or removed from its owners, and drops those who are left with nothing.
    pub(super) fn dispossess(&self, entries: &mut ManagedEntries) {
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
    /// existing object without entries is not tracked, and one whose write cannot be tracked
    /// [may lose](super::Versions::keep_entries_on_failure) its entries.
    pub fn record_update(&self, live: Option<&Value>, new: &mut Value) {
        let mut entries = self.entries_before(live, new.take(entries::PATH));
        let tracked = match live {
            None => self.track(&self.blank(), new, &mut entries, self.manager),
            Some(live) if !entries.is_empty() => self.track(live, new, &mut entries, self.manager),
            Some(_) => Ok(()),
        };
        if tracked.is_ok() {
            new.set(entries::PATH, entries.into_value());
        } else if let Some(live) = live.filter(|_| self.versions.keep_entries_on_failure()) {
            new.copy_from(live, entries::PATH);
        }
    }

    fn entries_before(&self, live: Option<&Value>, sent: Value) -> ManagedEntries {
        if live.is_some_and(|live| *live.at(entries::PATH) == sent) {
            return ManagedEntries::from_stored(sent);
        }
        let from_client = match sent.as_array().filter(|_| self.subresource.is_empty()) {
            Some([only]) if only.entries().values().all(Value::is_zero) => Some(ManagedEntries::default()),
            Some(list) => ManagedEntries::from_client(list),
            None => None,
        };
        match from_client {
            Some(mut entries) => {
                for entry in entries.iter_mut().filter(|entry| entry.api_version == self.api_version) {
                    coarsen(self.shape, &mut entry.fields);
                }
                entries
            }
            None => live.map(ManagedEntries::of).unwrap_or_default(),
        }
    }

    /// The object before it was created.
    pub(super) fn blank(&self) -> Value {
        let mut blank = schema::zero(self.shape);
        blank.make_object();
        blank
    }

    /// Gives `manager` what differs between `old` and `new`.
    pub(super) fn track(
        &self,
        old: &Value,
        new: &Value,
        entries: &mut ManagedEntries,
        manager: &str,
    ) -> Result<(), String> {
        let views = self.reconcile(old, entries)?;
        let effects = self.effects(old, &views, new, entries)?;
        effects.dispossess(entries);

        let written = effects.own_version.written;
        if written.node().has_nameless_item() {
            return Err("a list has an item that no path can name".into());
        }
        if !written.is_empty() {
            let mut entry = self.entry(if manager.is_empty() { "unknown" } else { manager }, Operation::Update);
            entry.fields = entries.take(&entry).map(|previous| previous.fields).unwrap_or_default();
            entry.fields.add(written);
            entries.push(entry);
        }
        entries.cap();
        Ok(())
    }

    /// An entry of this moment that owns nothing yet.
    pub(super) fn entry(&self, manager: &str, operation: Operation) -> ManagedEntry {
        ManagedEntry {
            manager: manager.into(),
            operation,
            api_version: self.api_version.into(),
            subresource: self.subresource.into(),
            time: Some(time::format(self.now)),
            fields: FieldSet::default(),
        }
    }

    /// Fits the entries to today's schemas, drops those whose version is gone, and returns `old` in the other versions.
    pub(super) fn reconcile(&self, old: &Value, entries: &mut ManagedEntries) -> Result<OtherVersions, String> {
        let mut views = OtherVersions::new();
        let mut tried = HashSet::new();
        for ManagedEntry { api_version: version, .. } in entries.iter() {
            if version == self.api_version || !tried.insert(version.clone()) {
                continue;
            }
            match self.in_version(old, version) {
                Ok(view) => drop(views.insert(version.clone(), view)),
                Err(Unconvertible::Gone) => {}
                Err(Unconvertible::Failed(why)) => return Err(why),
            }
        }

        entries.retain_mut(|entry| {
            let own = (entry.api_version == self.api_version).then_some(self.shape);
            match own.or_else(|| views.get(&entry.api_version).map(|(_, shape)| shape)) {
                None => return false,
                // Only a CRD's schema can change under a stored object.
                Some(Shape::Struct(StructRef::Builtin(_))) => {}
                Some(shape) => coarsen(shape, &mut entry.fields),
            }
            true
        });
        Ok(views)
    }

    /// Compares `old`, of which these are the `views`, with `new` in the version of each entry.
    pub(super) fn effects(
        &self,
        old: &Value,
        views: &OtherVersions,
        new: &Value,
        entries: &mut ManagedEntries,
    ) -> Result<ChangesByVersion, String> {
        let mut effects = ChangesByVersion {
            own_version: changes(self.shape, old, new, self.unowned),
            other_versions: HashMap::new(),
        };
        let unowned = if self.versions.share_unowned_paths() { self.unowned } else { &[] };
        for (version, (old, shape)) in views {
            if entries.iter().all(|entry| entry.api_version != *version) {
                continue;
            }
            match self.in_version(new, version) {
                Ok((new, _)) => {
                    drop(effects.other_versions.insert(version.clone(), changes(shape, old, &new, unowned)))
                }
                Err(Unconvertible::Gone) => entries.retain(|entry| entry.api_version != *version),
                Err(Unconvertible::Failed(why)) => return Err(format!("failed to convert new object: {why}")),
            }
        }
        Ok(effects)
    }

    pub(super) fn limit_to_scope(&self, set: &mut FieldSet) {
        self.unowned.iter().for_each(|path| set.remove_tree(path));
    }

    /// Converts an object from the writer's version to `version`, and returns its shape there too.
    pub(super) fn in_version(&self, object: &Value, version: &str) -> Result<(Value, Shape), Unconvertible> {
        if version == self.api_version {
            return Ok((object.clone(), self.shape.clone()));
        }
        self.versions.convert(object, self.api_version, version)
    }
}

fn changes(shape: &Shape, old: &Value, new: &Value, unowned: &[&str]) -> Changes {
    let mut changes = Changes::between(shape, old, new);
    for set in [&mut changes.written, &mut changes.removed] {
        unowned.iter().for_each(|path| set.remove_tree(path));
        disown_identity(set);
    }
    changes
}

/// Removes the fields that nobody can own.
pub(super) fn disown_identity(set: &mut FieldSet) {
    set.subtract(&UNOWNED);
}

/// Makes an owner of part of a value that has become atomic the owner of all of it.
fn coarsen(shape: &Shape, set: &mut FieldSet) {
    set.edit_below(|step, below| {
        if !below.node().has_below() {
            return;
        }
        let part = match (shape, step.strip_prefix("f:")) {
            (Shape::List(list), None) => Some(&list.item),
            (_, Some(name)) => FieldTypes::of(shape).map(|fields| fields.shape(name)),
            _ => None,
        };
        match part {
            Some(part) if is_atomic(part) => *below = FieldSet::leaf(),
            Some(Shape::Any) | None => {}
            Some(part) => coarsen(part, below),
        }
    });
}

//! `metadata.managedFields`: who owns which fields.

use std::collections::HashMap;

use super::set::FieldSet;
use crate::{Map, Str, Value};

/// Where an object keeps its entries.
pub(super) const PATH: &str = "metadata.managedFields";

/// How many `Update` entries an object keeps before the oldest are joined.
const MAX_UPDATE_ENTRIES: usize = 10;

/// The manager of an entry into which older ones were joined.
const ANCIENT: &str = "ancient-changes";

/// The `operation` of an entry. The variants are in the order in which entries are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Operation {
    Apply,
    Update,
}

#[derive(Clone, Debug)]
pub(super) struct ManagedEntry {
    pub(super) manager: Str,
    pub(super) operation: Operation,
    pub(super) api_version: Str,
    pub(super) subresource: Str,
    /// A canonical `Time`, which sorts as text.
    pub(super) time: Option<Str>,
    pub(super) fields: FieldSet,
}

impl ManagedEntry {
    /// What identifies the owner. An applier is the same owner in any version; an updater is not. Conflicts are listed
    /// in this order.
    pub(super) fn owner(&self) -> (&str, Operation, &str, bool, &str) {
        let version = if self.operation == Operation::Update { &self.api_version } else { "" };
        (&self.manager, self.operation, version, self.subresource.is_empty(), &self.subresource)
    }

    fn read(entry: &Value, fields: FieldSet) -> Option<Self> {
        let operation = match entry["operation"].str() {
            "Apply" => Operation::Apply,
            "Update" => Operation::Update,
            _ => return None,
        };
        (entry["fieldsType"] == "FieldsV1" && !entry["apiVersion"].is_zero()).then(|| Self {
            manager: entry["manager"].str().into(),
            operation,
            api_version: entry["apiVersion"].str().into(),
            subresource: entry["subresource"].str().into(),
            time: entry["time"].as_str().map(Str::from),
            fields,
        })
    }

    fn into_value(self) -> Value {
        let operation = if self.operation == Operation::Apply { "Apply" } else { "Update" };
        let mut fields = vec![
            (Str::const_new("apiVersion"), self.api_version.into()),
            (Str::const_new("fieldsType"), "FieldsV1".into()),
            (Str::const_new("fieldsV1"), self.fields.into_value()),
            (Str::const_new("manager"), self.manager.into()),
            (Str::const_new("operation"), operation.into()),
            (Str::const_new("subresource"), self.subresource.into()),
            (Str::const_new("time"), self.time.unwrap_or_default().into()),
        ];
        fields.retain(|(_, value): &(Str, Value)| *value != "");
        Value::Object(Map::from_entries(fields, |_| ()))
    }
}

/// At most one entry for each owner.
#[derive(Clone, Default)]
pub(super) struct ManagedEntries(Vec<ManagedEntry>);

impl std::ops::Deref for ManagedEntries {
    type Target = Vec<ManagedEntry>;

    fn deref(&self) -> &Vec<ManagedEntry> {
        &self.0
    }
}

impl std::ops::DerefMut for ManagedEntries {
    fn deref_mut(&mut self) -> &mut Vec<ManagedEntry> {
        &mut self.0
    }
}

impl ManagedEntries {
    /// The entries of a stored object.
    pub(super) fn of(object: &Value) -> Self {
        Self::from_stored(object.at(PATH).clone())
    }

    /// A list that this server wrote.
    pub(super) fn from_stored(mut list: Value) -> Self {
        let entries = list.make_array().iter_mut().map(|entry| {
            let fields = FieldSet::from_stored(entry.take("fieldsV1"));
            ManagedEntry::read(entry, fields)
        });
        Self(entries.collect::<Option<_>>().unwrap_or_default())
    }

    /// A list that a client wrote, unless any of it is unreadable. Of an owner's entries the last one counts.
    pub(super) fn from_client(list: &[Value]) -> Option<Self> {
        let read = |entry: &Value| ManagedEntry::read(entry, FieldSet::from_client(&entry["fieldsV1"]).ok()?);
        let mut entries = list.iter().rev().map(read).collect::<Option<Vec<_>>>()?;
        entries.sort_by(|a, b| a.owner().cmp(&b.owner()));
        entries.dedup_by(|a, b| a.owner() == b.owner());
        Some(Self(entries))
    }

    /// The list, or null for none.
    pub(super) fn into_value(mut self) -> Value {
        fn rank(entry: &ManagedEntry) -> impl Ord {
            (entry.operation, &entry.time, &entry.manager, &entry.api_version, &entry.subresource)
        }
        self.0.sort_by(|a, b| rank(a).cmp(&rank(b)));
        if self.is_empty() { Value::Null } else { self.0.into_iter().map(ManagedEntry::into_value).collect() }
    }

    /// Removes and returns the entry that has the same owner as `like`.
    pub(super) fn take(&mut self, like: &ManagedEntry) -> Option<ManagedEntry> {
        let at = self.iter().position(|entry| entry.owner() == like.owner())?;
        Some(self.remove(at))
    }

    /// Joins the oldest `Update` entries, version by version, until few enough are left.
    pub(super) fn cap(&mut self) {
        let updates = self.iter().filter(|entry| entry.operation == Operation::Update).count();
        let mut excess = updates.saturating_sub(MAX_UPDATE_ENTRIES);
        if excess == 0 {
            return;
        }
        self.sort_by(|a, b| (&a.time, a.owner()).cmp(&(&b.time, b.owner())));
        let is_update = |entry: &ManagedEntry| entry.operation == Operation::Update;
        let is_ancient =
            |entry: &ManagedEntry| is_update(entry) && entry.manager == ANCIENT && entry.subresource.is_empty();
        let mut groups = HashMap::<Str, Vec<ManagedEntry>>::new();
        for entry in self.extract_if(.., |entry| is_ancient(entry)) {
            groups.insert(entry.api_version.clone(), vec![entry]);
        }
        for entry in std::mem::take(&mut self.0) {
            if is_update(&entry) && excess > 0 {
                let group = groups.entry(entry.api_version.clone()).or_default();
                excess -= usize::from(!group.is_empty());
                group.push(entry);
            } else {
                self.push(entry);
            }
        }
        for mut group in groups.into_values() {
            let Some(mut newest) = group.pop() else { continue };
            if !group.is_empty() {
                newest.fields.add(FieldSet::union(group.into_iter().map(|entry| entry.fields).collect()));
                (newest.manager, newest.subresource) = (ANCIENT.into(), Str::default());
            }
            self.push(newest);
        }
    }
}

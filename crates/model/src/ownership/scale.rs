//! Ownership of the replica count, between an object and its `Scale`.

use std::collections::HashSet;

use super::entries::{self, ManagedEntries, ManagedEntry, Operation};
use super::set::FieldSet;
use crate::{Str, Value};

const SCALE_VERSION: &str = "autoscaling/v1";
const REPLICAS: &str = "spec.replicas";

/// The owners of the replica count of `parent`, as `managedFields` for its `Scale`; null for none. `path_in` gives the
/// count's dotted path in an `apiVersion`.
pub fn to_scale(parent: &Value, path_in: impl Fn(&str) -> Str) -> Value {
    let mut entries = ManagedEntries::of(parent);
    entries.retain_mut(|entry| {
        let version = std::mem::replace(&mut entry.api_version, SCALE_VERSION.into());
        let fields = std::mem::replace(&mut entry.fields, FieldSet::of_path(REPLICAS));
        fields.node().contains(&path_in(&version))
    });
    entries.into_value()
}

/// Makes the owners of the replica count in `parent` those that its `Scale` has after a write.
///
/// An owner that stays keeps its entry, unless that is an `Update` in another version. Kubernetes splits one of those
/// in two, and loses one half at the next write.
pub fn from_scale(
    parent: &mut Value,
    parent_api_version: &str,
    path_in: impl Fn(&str) -> Str,
    scale_managed_fields: &Value,
) {
    let mut on_scale = ManagedEntries::from_stored(scale_managed_fields.clone());
    on_scale.retain(|entry| entry.fields.node().contains(REPLICAS));
    let mut entries = ManagedEntries::from_stored(parent.take(entries::PATH));
    let mut kept = HashSet::new();
    let owners: HashSet<_> = on_scale.iter().map(writer_of).collect();
    entries.retain_mut(|entry| {
        let path = path_in(&entry.api_version);
        let is_same_owner = entry.operation == Operation::Apply || entry.api_version == parent_api_version;
        if is_same_owner && entry.fields.node().contains(&path) && owners.contains(&writer_of(entry)) {
            kept.insert(writer_of(entry));
        } else {
            entry.fields.subtract(&FieldSet::of_path(&path));
        }
        !entry.fields.is_empty()
    });
    for newcomer in on_scale.drain(..).filter(|entry| !kept.contains(&writer_of(entry))) {
        // Kubernetes records no time for these.
        let api_version = parent_api_version.into();
        let fields = FieldSet::of_path(&path_in(parent_api_version));
        let mut entry = ManagedEntry { api_version, time: None, fields, ..newcomer };
        if let Some(twin) = entries.take(&entry) {
            entry.fields.add(twin.fields);
            entry.time = twin.time;
        }
        entries.push(entry);
    }
    parent.set(entries::PATH, entries.into_value());
}

/// Who an entry belongs to, whichever version it is in.
fn writer_of(entry: &ManagedEntry) -> (Str, Operation, Str) {
    (entry.manager.clone(), entry.operation, entry.subresource.clone())
}

//! Ownership of the replica count, between an object and its `Scale`.

use super::entries::{self, Entries, Entry};
use super::set::FieldSet;
use crate::Value;

const REPLICAS: &str = "spec.replicas";

/// The owners of the field at the dotted `replicas_path` of `parent`, as `managedFields` for its `Scale`; null for none.
///
/// They keep the parent's `apiVersion`, so the [`Versions`](super::Versions) of a write to the `Scale` must convert it to
/// those versions, by returning it as it is.
pub fn to_scale(parent: &Value, replicas_path: &str) -> Value {
    let mut entries = Entries::of(parent);
    entries.retain_mut(|entry| {
        let fields = std::mem::replace(&mut entry.fields, FieldSet::of_path(REPLICAS));
        fields.node().contains(replicas_path.trim_start_matches('.'))
    });
    entries.into_value()
}

/// Makes the owners of `replicas_path` in `parent` those that its `Scale` has after a write.
pub fn from_scale(parent: &mut Value, parent_api_version: &str, replicas_path: &str, scale_managed_fields: &Value) {
    let replicas_path = replicas_path.trim_start_matches('.');
    let replicas = FieldSet::of_path(replicas_path);
    let mut newcomers = Entries::from_stored(scale_managed_fields.clone());
    newcomers.retain(|entry| entry.fields.node().contains(REPLICAS));
    let mut entries = Entries::from_stored(parent.take(entries::PATH));
    entries.retain_mut(|entry| {
        if entry.fields.node().contains(replicas_path) && newcomers.take(entry).is_none() {
            entry.fields.subtract(&replicas);
        }
        !entry.fields.is_empty()
    });
    for newcomer in newcomers.drain(..) {
        // Kubernetes records no time for these.
        let mut entry =
            Entry { api_version: parent_api_version.into(), time: None, fields: replicas.clone(), ..newcomer };
        entry.fields.add(entries.take(&entry).map(|previous| previous.fields).unwrap_or_default());
        entries.push(entry);
    }
    parent.set(entries::PATH, entries.into_value());
}

//! Comparing three states of an object: before a change, after it, and now. Maps are compared by key, and lists whole.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_model::{Map, Value};

use crate::managers::MANAGED_FIELDS;

/// The fields of the metadata that users write.
const WRITTEN_METADATA: [&str; 4] = ["labels", "annotations", "ownerReferences", "finalizers"];

/// The managers as which the server's controllers write.
const CONTROLLERS: [&str; 4] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "roadstead-propagation"];

/// The merge patch that gives the fields in which `after` differs from `before` their earlier values. The error is the
/// path of such a field that has been changed again.
pub(super) fn undoing_patch(before: &Value, after: &Value, current: &Value, has_status: bool) -> Result<Value, String> {
    let [before, after, current] = [before, after, current].map(|object| substance(object, has_status));
    let patch = undo(&before, &after, &current, &mut Vec::new())?;
    Ok(patch.unwrap_or(Value::object()))
}

/// The merge patch for one field, unless it needs none. Null removes the field.
fn undo<'a>(
    before: &'a Value,
    after: &'a Value,
    current: &Value,
    path: &mut Vec<&'a str>,
) -> Result<Option<Value>, String> {
    if before == after || before == current {
        return Ok(None);
    }
    // A merge patch cannot replace one map with another.
    if current == after && (before.as_object().is_none() || after.as_object().is_none()) {
        return Ok(Some(before.clone()));
    }
    if current.as_object().is_none() || !is_map_or_absent(before) || !is_map_or_absent(after) {
        return Err(path.join("."));
    }

    let mut patch = Vec::new();
    for name in names(before, after) {
        path.push(name);
        patch.extend(undo(&before[name], &after[name], &current[name], path)?.map(|field| (name, field)));
        path.pop();
    }
    Ok((!patch.is_empty()).then(|| Map::from_iter(patch).into()))
}

/// The `managedFields` of `current`, with the entries that the change has touched as they were before it.
pub(super) fn earlier_managers(before: &Value, after: &Value, current: &Value) -> Vec<Value> {
    fn by_manager(object: &Value) -> BTreeMap<[&str; 4], &Value> {
        let entries = object.at(MANAGED_FIELDS).items().iter();
        entries
            .map(|entry| (["operation", "manager", "apiVersion", "subresource"].map(|it| entry[it].str()), entry))
            .collect()
    }
    let (before, after, mut entries) = (by_manager(before), by_manager(after), by_manager(current));

    for manager in before.keys().chain(after.keys()).filter(|manager| before.get(*manager) != after.get(*manager)) {
        // An entry that has been written again since has later fields, which it keeps.
        if entries.get(manager) == after.get(manager) {
            match before.get(manager) {
                Some(entry) => entries.insert(*manager, entry),
                None => entries.remove(manager),
            };
        }
    }
    let mut entries: Vec<_> = entries.into_values().collect();
    entries.sort_by_key(|entry| (entry["operation"].str(), entry["time"].str()));
    entries.into_iter().cloned().collect()
}

/// The path of a field that somebody other than a controller has changed since the object was as `after`.
pub(super) fn later_edit(after: &Value, current: &Value, has_status: bool) -> Option<String> {
    let is_controller =
        |entry: &&Value| entry["subresource"] == "status" || CONTROLLERS.contains(&entry["manager"].str());
    let editors = current.at(MANAGED_FIELDS).items().iter().filter(|entry| !is_controller(entry));
    let owned: Vec<_> = editors.map(|entry| &entry["fieldsV1"]).collect();
    let has_managers = current.has(MANAGED_FIELDS);

    let [mut after, mut current] = [after, current].map(|object| substance(object, has_status));
    // Whoever adds a finalizer is asked before the object goes.
    after.take("metadata.finalizers");
    current.take("metadata.finalizers");
    find_edit(&after, &current, has_managers.then_some(owned.as_slice()), &mut Vec::new())
}

/// `owned` has what each editor owns below this field. Without managers, every difference is an edit.
fn find_edit<'a>(
    after: &'a Value,
    current: &'a Value,
    owned: Option<&[&Value]>,
    path: &mut Vec<&'a str>,
) -> Option<String> {
    if after == current {
        return None;
    }
    if current.as_object().is_none() || !is_map_or_absent(after) {
        let is_edit = current.is_null() || owned.is_none_or(|owned| !owned.is_empty());
        return is_edit.then(|| path.join("."));
    }
    names(after, current).into_iter().find_map(|name| {
        let step = format!("f:{name}");
        // An entry with nothing below it owns the whole of an atomic map.
        let below =
            owned.map(|owned| owned.iter().filter_map(|it| if it.is_zero() { Some(*it) } else { it.get(&step) }));
        let owned: Option<Vec<_>> = below.map(Iterator::collect);
        path.push(name);
        let found = find_edit(&after[name], &current[name], owned.as_deref(), path);
        path.pop();
        found
    })
}

/// The object without what only the server writes.
fn substance(object: &Value, has_status: bool) -> Value {
    let mut object = object.clone();
    object.make_object().retain(|name, _| name != "status" || !has_status);
    object.entry("metadata").make_object().retain(|name, _| WRITTEN_METADATA.contains(&name));
    object
}

fn is_map_or_absent(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some()
}

fn names<'a>(one: &'a Value, other: &'a Value) -> BTreeSet<&'a str> {
    one.entries().keys().chain(other.entries().keys()).collect()
}

#[cfg(test)]
mod tests {
    use roadstead_model::{patch, value};

    use super::*;

    fn reverted(before: Value, after: Value, current: Value) -> Result<Value, String> {
        let [before, after, mut current] = [before, after, current].map(|spec| value!({"spec": spec}));
        let undoing = undoing_patch(&before, &after, &current, true)?;
        patch::merge(&mut current, undoing);
        Ok(current.take("spec"))
    }

    #[test]
    fn only_the_fields_of_the_change_are_taken_back() {
        let (before, after) = (value!({"a": 1, "gone": {"x": [1]}}), value!({"a": 2, "new": {"y": 1}}));
        assert_eq!(reverted(before.clone(), after.clone(), after.clone()), Ok(before.clone()));

        let later = value!({"a": 2, "b": 7, "new": {"y": 1, "z": 1}});
        assert_eq!(reverted(before, after, later), Ok(value!({"a": 1, "b": 7, "gone": {"x": [1]}, "new": {"z": 1}})));
    }

    #[test]
    fn a_later_change_to_the_same_field_is_a_conflict() {
        for later in [value!({"a": {"b": [3]}}), value!({"a": {}}), value!({"a": 1})] {
            let conflict = reverted(value!({"a": {"b": [1]}}), value!({"a": {"b": [2]}}), later).unwrap_err();
            assert!(conflict.starts_with("spec.a"), "{conflict}");
        }
    }

    #[test]
    fn what_a_controller_adds_is_no_edit() {
        let annotated_by = |manager: &str| {
            let entry = value!({"manager": manager, "fieldsV1": {"f:metadata": {"f:annotations": {"f:a": {}}}}});
            value!({"metadata": {"annotations": {"a": "1"}, "managedFields": [entry]}, "status": {"ready": true}})
        };
        assert_eq!(later_edit(&value!({}), &annotated_by("kube-controller-manager"), true), None);
        assert_eq!(later_edit(&value!({}), &annotated_by("kubectl"), true).unwrap(), "metadata.annotations.a");
    }
}

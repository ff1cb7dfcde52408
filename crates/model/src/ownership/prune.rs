//! Removing the fields that a manager no longer applies and nobody else owns.

use std::collections::BTreeMap;

use super::changes::every_path;
use super::entries::ManagedEntry;
use super::layout::{Layout, has_parts};
use super::set::{FieldSet, FieldSetRef};
use super::{Unconvertible, Writer, step};
use crate::Value;
use crate::schema::Shape;

impl Writer<'_> {
    /// `merged` without what only `last`, the manager's previous entry, holds. `entries` has its new one.
    pub(super) fn prune<'e>(
        &self,
        mut merged: Value,
        last: &ManagedEntry,
        entries: impl Iterator<Item = &'e ManagedEntry>,
    ) -> Result<Value, String> {
        let mut by_version = BTreeMap::<&str, Vec<FieldSet>>::new();
        for entry in entries {
            by_version.entry(&entry.api_version).or_default().push(entry.fields.clone());
        }
        let mut owned: BTreeMap<_, _> =
            by_version.into_iter().map(|(version, sets)| (version, FieldSet::union(sets))).collect();
        let owned_there = owned.remove(last.api_version.as_str()).unwrap_or_default();
        if last.api_version == self.api_version && owned.is_empty() {
            prune(self.shape, &mut merged, last.fields.node(), owned_there.node());
            return Ok(merged);
        }
        match self.prune_across_versions(&merged, last, &owned_there, owned) {
            Ok(pruned) => Ok(pruned),
            Err(Unconvertible::Gone) => Ok(merged),
            Err(Unconvertible::Failed(why)) => Err(why),
        }
    }

    /// Prunes when owners are in several versions. A path has a meaning in one version only. So this prunes in the
    /// version of `last`, converts the result to each other version, and there restores the lost fields that are owned.
    fn prune_across_versions(
        &self,
        merged: &Value,
        last: &ManagedEntry,
        owned_there: &FieldSet,
        owned_elsewhere: BTreeMap<&str, FieldSet>,
    ) -> Result<Value, Unconvertible> {
        let home = last.api_version.as_str();
        let (mut result, shape) = self
            .in_version(merged, home)
            .map_err(|error| error.during("failed to convert merged object to last applied version"))?;
        let mut elsewhere = Vec::new();
        for (version, owned) in owned_elsewhere {
            let step = format!("failed add back owned items: failed to convert merged object at version {version}");
            match self.in_version(merged, version) {
                Ok(view) => elsewhere.push((version, owned, view)),
                Err(Unconvertible::Gone) => {}
                Err(error) => return Err(error.during(step)),
            }
        }

        let mut kept = result.clone();
        prune(&shape, &mut kept, last.fields.node(), owned_there.node());
        if kept == result {
            // The object makes the round trip all the same, and so loses what a webhook fails to carry.
            return self.back_from(home, result, merged);
        }
        for (version, owned, (mut whole, shape)) in elsewhere {
            let mut held = every_path(&shape, &self.versions.convert(&kept, home, version)?.0);
            held.add(owned);
            let everything = every_path(&shape, &whole);
            prune(&shape, &mut whole, everything.node(), held.node());
            kept = self.versions.convert_back(&whole, version, &kept, home)?;
        }
        prune(&shape, &mut result, last.fields.node(), every_path(&shape, &kept).node());
        reopen(&mut result, &kept);
        self.back_from(home, result, merged)
    }

    /// `original` after `edited` was made from its conversion to `version`.
    fn back_from(&self, version: &str, edited: Value, original: &Value) -> Result<Value, Unconvertible> {
        if version == self.api_version {
            return Ok(edited);
        }
        self.versions.convert_back(&edited, version, original, self.api_version)
    }
}

/// Puts back the objects that `pruned` lost for being empty, but that `kept` has: in another version they hold owned fields.
fn reopen(pruned: &mut Value, kept: &Value) {
    let Value::Object(kept) = kept else { return };
    let fields = pruned.make_object();
    let holders = kept.iter().filter(|(_, field)| field.as_object().is_some());
    let missing: Vec<_> = holders.clone().map(|(name, _)| name).filter(|name| !fields.contains_key(name)).collect();
    fields.extend(missing.into_iter().map(|name| (name, Value::Null)));
    holders.for_each(|(name, field)| reopen(fields.entry(name), field));
}

/// Removes the parts of `value` that are in `given_up` and not in `owned`. A list or object that loses all becomes null.
pub(super) fn prune(shape: &Shape, value: &mut Value, given_up: FieldSetRef<'_>, owned: FieldSetRef<'_>) {
    if !given_up.has_below() || !has_parts(value) {
        return;
    }
    let keep = |step: &str, shape: &Shape, part: &mut Value, declared: bool| {
        // Nobody claims a declared field that holds others, so it goes with the last claim on its content.
        let holds = |node: FieldSetRef<'_>| node.is_member() || (declared && !node.is_empty());
        let given_up = given_up.child(step);
        let owned = owned.child(step);
        // An empty list of separately owned items says nothing, so it cannot be given up either.
        let unclaimable =
            declared && part.is_set() && !has_parts(part) && matches!(Layout::of(shape, part), Layout::Items(_));
        if holds(given_up) && !holds(owned) && !unclaimable {
            return false;
        }
        prune(shape, part, given_up, owned);
        true
    };
    match (Layout::of(shape, value), &mut *value) {
        (Layout::Fields(fields), Value::Object(entries)) => entries.retain(|name, field| {
            keep(&step::to_field(name), fields.shape(name), field, fields.declared(name).is_some())
        }),
        (Layout::Items(list), Value::Array(items)) => {
            items.retain_mut(|item| keep(&step::to_item(list, item), &list.item, item, false));
        }
        _ => {}
    }
    if !has_parts(value) {
        *value = Value::Null;
    }
}

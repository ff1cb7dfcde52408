//! Which pods, ReplicaSets and ControllerRevisions are a workload's: those that it controls and still selects, and the
//! orphans that it selects.

use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use super::{WorkloadDigest, controller_of};
use crate::{Plan, Trigger, World, Write};

/// A change to an object of `children` concerns its controller, if that is a `kind`. An object that has just become an
/// orphan, or has new labels as one, concerns the objects of `workloads` that select it.
pub fn controller_trigger(children: &'static str, workloads: &'static str, kind: &'static str) -> Trigger {
    Trigger::mapped(children, move |world, event, keys| {
        let namespace = &event.key().namespace;
        let [before, after] = [&event.previous, &event.current].map(|record| record.as_ref().and_then(controller_of));
        let owners = before.into_iter().chain(after).filter(|owner| owner.kind == kind);
        keys.extend(owners.map(|owner| Key::new(workloads, namespace, &owner.name)));

        let Some(orphan) = event.current.as_ref().filter(|child| after.is_none() && !child.is_deleting()) else {
            return;
        };
        let is_known = before.is_none() && event.previous.as_ref().is_some_and(|old| old.labels().eq(orphan.labels()));
        if !is_known && orphan.labels().next().is_some() {
            let suitors = world.within(workloads, namespace).filter(|it| WorkloadDigest::of(it).selects(orphan));
            keys.extend(suitors.map(|workload| workload.key().clone()));
        }
    })
}

/// The entry of `ownerReferences` that makes `owner` the controller.
pub fn owner_reference(owner: &Value) -> Value {
    value!({
        "apiVersion": &owner["apiVersion"],
        "kind": &owner["kind"],
        "name": owner.name(),
        "uid": owner.uid(),
        "controller": true,
        "blockOwnerDeletion": true,
    })
}

/// The records of `children` whose controller is `workload`, by name.
pub fn controlled(world: &World, workload: &Record, children: &str) -> Vec<Record> {
    let is_controlled = |child: &Record| {
        child.key().resource == children
            && child.key().namespace == workload.key().namespace
            && controller_of(child).is_some_and(|owner| owner.uid == workload.uid())
    };
    world.snapshot.dependents(workload.uid()).filter(is_controlled).collect()
}

/// The records of `children` that belong to `workload`, by name: its selector chooses them, and they pass `fits`.
///
/// # Errors
///
/// The plan that adopts and releases, if there is any of that to do. Its writes bring the workload up again through
/// [`controller_trigger`]. A workload that is being deleted does neither.
pub fn claim(
    world: &World,
    workload: &Record,
    children: &str,
    fits: impl Fn(&Record) -> bool,
) -> Result<Vec<Record>, Plan> {
    let digest = WorkloadDigest::of(workload);
    let (kept, strays): (Vec<_>, Vec<_>) =
        controlled(world, workload, children).into_iter().partition(|child| digest.selects(child) && fits(child));
    if workload.is_deleting() {
        return Ok(kept);
    }
    let releases = strays.iter().map(|stray| (stray.clone(), false));
    let adoptions = (world.selected(children, &workload.key().namespace, &digest.selector))
        .filter(|child| !child.is_deleting() && controller_of(child).is_none() && fits(child))
        .map(|orphan| (orphan, true));
    let changes: Vec<_> = releases.chain(adoptions).collect();
    if changes.is_empty() {
        return Ok(kept);
    }
    let reference = owner_reference(&world.read(workload));
    let write = |(record, is_adopted): (Record, bool)| {
        let mut child = world.read(&record);
        let owners = child.entry("metadata.ownerReferences").make_array();
        owners.retain(|owner| owner["uid"] != workload.uid());
        owners.extend(is_adopted.then(|| reference.clone()));
        Write::metadata(record.key(), &child, "ownerReferences")
    };
    Err(changes.into_iter().map(write).collect())
}

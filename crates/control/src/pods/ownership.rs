//! Which pods, ReplicaSets and ControllerRevisions are a workload's: those that it controls and still selects, and the
//! orphans that it selects.

use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use super::{WorkloadDigest, controller_of};
use crate::runtime::{IndexGroup, IndexKey, Indexer, file_selector, may_select};
use crate::{Plan, Trigger, World, Write};

/// Where a record is filed by [`BY_CONTROLLER`], within its namespace.
#[derive(Hash)]
enum OwnerTerm<'a> {
    /// The object with this uid controls the record.
    Controlled(&'a str),
    /// The record is an orphan, and free to be adopted.
    Orphan,
    /// The record is an orphan, free to be adopted, and has this label.
    LabeledOrphan((&'a str, &'a str)),
}

impl OwnerTerm<'_> {
    fn beside(self, record: &Record) -> IndexKey {
        IndexKey::of((record.key().namespace.as_str(), self))
    }
}

static BY_CONTROLLER: Indexer = Indexer::new("controller", |child, terms| match controller_of(child) {
    Some(owner) => terms.push(OwnerTerm::Controlled(&owner.uid).beside(child)),
    None if child.is_deleting() => {}
    None => {
        terms.push(OwnerTerm::Orphan.beside(child));
        terms.extend(child.labels().map(|label| OwnerTerm::LabeledOrphan(label).beside(child)));
    }
});

static BY_SELECTOR: Indexer =
    Indexer::new("selector", |workload, terms| file_selector(workload, &WorkloadDigest::of(workload).selector, terms));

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
            let candidates = may_select(&world.index(workloads, &BY_SELECTOR), orphan);
            let candidates = candidates.iter().filter(|workload| WorkloadDigest::of(workload).selects(orphan));
            keys.extend(candidates.map(|workload| workload.key().clone()));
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

/// The records of `children` whose controller is `workload`.
pub(crate) fn controlled(world: &World, workload: &Record, children: &'static str) -> IndexGroup {
    world.index(children, &BY_CONTROLLER).group(OwnerTerm::Controlled(workload.uid()).beside(workload))
}

/// The records of `children` that belong to `workload`, by name: it controls them, and its selector chooses them. For pods,
/// which may be many, there is [`PodTracker`](super::PodTracker).
///
/// # Errors
///
/// The plan that [adopts and releases](adopt_and_release), if there is any of that to do.
pub(crate) fn claim(world: &World, workload: &Record, children: &'static str) -> Result<Vec<Record>, Plan> {
    let digest = WorkloadDigest::of(workload);
    let (kept, strays): (Vec<_>, Vec<_>) =
        controlled(world, workload, children).iter().cloned().partition(|child| digest.selects(child));
    adopt_and_release(world, workload, children, strays.iter(), |_| true)?;
    Ok(kept)
}

/// Succeeds if `workload` has no `strays` to release, and selects no orphan that `fits`. A workload that is being deleted
/// does neither.
///
/// # Errors
///
/// The plan that does both. Its writes bring the workload up again through [`controller_trigger`].
pub(super) fn adopt_and_release<'a>(
    world: &World,
    workload: &Record,
    children: &'static str,
    strays: impl Iterator<Item = &'a Record>,
    fits: impl Fn(&Record) -> bool,
) -> Result<(), Plan> {
    if workload.is_deleting() {
        return Ok(());
    }
    let (digest, index) = (WorkloadDigest::of(workload), world.index(children, &BY_CONTROLLER));
    let owner_terms = digest.selector.equalities().map(OwnerTerm::LabeledOrphan).chain([OwnerTerm::Orphan]);
    let fewest = owner_terms.map(|term| index.group(term.beside(workload))).min_by_key(IndexGroup::len);
    let orphans = fewest.iter().flat_map(IndexGroup::iter).filter(|orphan| digest.selects(orphan) && fits(orphan));

    let releases = strays.map(|stray| (stray.clone(), false));
    let changes: Vec<_> = releases.chain(orphans.map(|orphan| (orphan.clone(), true))).collect();
    if changes.is_empty() {
        return Ok(());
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

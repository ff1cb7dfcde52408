//! MigrateStorage: store every object of a resource again, then drop the old versions from its CRD's status.
//!
//! Whatever was written after the operation began is as new as a rewrite would make it. So the work that is left can be read
//! from the records, and clients that write meanwhile only shorten it.

use roadstead_api::{CRDS, Patch};
use roadstead_control::{World, Write};
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record, Scope};

use super::run::target_key;
use super::{Halt, Interest, NextStep, OperationRun, Procedure};

/// One step rewrites this many objects, or as many as first pass this many bytes. Progress is stored between steps.
const STEP_OBJECTS: usize = 500;
const STEP_BYTES: usize = 8 * 1024 * 1024;

pub(super) struct MigrateStorage;

impl Procedure for MigrateStorage {
    fn interests(&self, operation: &Value) -> Vec<Interest> {
        let resource = target_key(operation).resource;
        vec![Interest::Object(Key::new(CRDS, "", &resource)), Interest::Resource(resource)]
    }

    fn advance(&self, run: &mut OperationRun<'_>) -> Result<NextStep, Halt> {
        let (world, crd) = (run.world, crd(run)?);
        let Some(resource) = world.catalog.stored_as(&run.key.resource) else {
            return Err(Halt::new("Deleted", "the resource is no longer served"));
        };
        let began = run.checkpoint.revision.unwrap_or_default();
        // The storage version may change on the way.
        let is_due = |record: &Record| record.revision() <= began || record.version() != resource.form.api_version;
        let mut scope = Scope::resource(&run.key.resource);
        if !run.key.namespace.is_empty() {
            scope = scope.in_namespace(&run.key.namespace);
        }
        let (mut rewrites, mut left) = next_step(world.snapshot.scan(&scope, None).filter(is_due));
        if left == 0 {
            // A client's write leaves the other field managers in their versions.
            let created = run.operation.at("metadata.creationTimestamp").time().unwrap_or_default();
            let has_retiring_owner = |record: &Record| resource.has_retiring_owner(record, created);
            (rewrites, left) = next_step(world.snapshot.scan(&scope, None).filter(has_retiring_owner));
        }
        run.count_down(left);
        if left > 0 {
            return Ok(NextStep::write(format_args!("rewriting {}", resource.name), rewrites));
        }
        let storage = &resource.form.version.version;
        let trim = crd.filter(|_| run.key.namespace.is_empty()).and_then(|it| trim(world, &it, storage));
        Ok(match trim {
            Some(trim) => NextStep::write("trimming status.storedVersions", [trim]),
            None => NextStep::Succeeded(format!("{} are stored anew, in {storage}", resource.name)),
        })
    }
}

/// For a custom resource: its CRD, which must still be the one that the operation began with.
fn crd(run: &OperationRun<'_>) -> Result<Option<Record>, Halt> {
    let uid = run.checkpoint.uid.as_str();
    match run.world.snapshot.find(CRDS, "", &run.key.resource) {
        _ if uid.is_empty() => Ok(None),
        Some(crd) if crd.uid() == uid && !crd.is_deleting() => Ok(Some(crd.clone())),
        _ => Err(Halt::new("Deleted", "the definition was deleted")),
    }
}

/// The rewrites for one step, and how many are due in all.
fn next_step(mut due: impl Iterator<Item = Record>) -> (Vec<Write>, usize) {
    let (mut rewrites, mut bytes) = (Vec::new(), 0);
    while rewrites.len() < STEP_OBJECTS
        && bytes < STEP_BYTES
        && let Some(record) = due.next()
    {
        bytes += record.as_bytes().len();
        rewrites.push(Write::rewrite(&record));
    }
    let left = rewrites.len() + due.count();
    (rewrites, left)
}

/// The write that trims the CRD's `status.storedVersions`. An object is only stored if its CRD has not changed
/// meanwhile, so while the CRD is at this revision, none can appear in another version.
fn trim(world: &World, crd: &Record, storage: &str) -> Option<Write> {
    let only = value!([storage]);
    (*world.read(crd).at("status.storedVersions") != only).then(|| {
        let version = crd.revision().to_string();
        let patch = value!({"metadata": {"resourceVersion": version}, "status": {"storedVersions": only}});
        Write::patch(crd.key().clone(), Patch::Merge, patch).through("status")
    })
}

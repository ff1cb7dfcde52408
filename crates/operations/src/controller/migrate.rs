//! MigrateStorage: the [steps of a migration](crate::migration::steps), taken as the Operation's creator.

use roadstead_api::CRDS;
use roadstead_api::in_process::RewriteVerb;
use roadstead_model::Value;
use roadstead_store::{Key, Record};

use super::run::target_key;
use super::{Halt, Interest, NextStep, OperationRun, Procedure};
use crate::migration::steps::{Migration, Step};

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
        let migration = Migration {
            resource,
            namespace: &run.key.namespace,
            crd: crd.as_ref().filter(|_| run.key.namespace.is_empty()),
            began: run.checkpoint.revision.unwrap_or_default(),
            created: run.operation.at("metadata.creationTimestamp").time().unwrap_or_default(),
            verb: RewriteVerb::Update,
        };

        let (step, left) = match migration.next_step(world) {
            Step::Rewrite { writes, left } => {
                (NextStep::write(format_args!("rewriting {}", resource.name), writes), left)
            }
            Step::Trim(write) => (NextStep::write("trimming status.storedVersions", [write]), 0),
            Step::Done => (NextStep::Succeeded(migration.outcome()), 0),
        };
        run.count_down(left);
        Ok(step)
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

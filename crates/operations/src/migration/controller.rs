//! The controller of StorageVersionMigrations. All that it remembers is `status.resourceVersion`, so any server can resume one.
//!
//! Whoever creates a migration may have no rights over its objects. That is safe because a rewrite changes nothing in them,
//! and because the status never quotes one.

use roadstead_api::in_process::RewriteVerb;
use roadstead_api::{CRDS, Resource};
use roadstead_control::{Controller, Plan, Trigger, World, Write};
use roadstead_kinds::storagemigration::migrated_resource;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{GroupResource, Value, value};
use roadstead_store::{Key, Revision};

use super::steps::{Migration, Step};
use super::{MIGRATIONS, REPORTS_TO_CRDS};
use crate::controller::is_final;

/// How long a migration waits for a CRD that exists to be served, and how often it looks.
const CRD_PATIENCE: SignedDuration = SignedDuration::from_mins(1);
const CRD_POLL: SignedDuration = SignedDuration::from_millis(200);

/// The longest pause after a step that has failed.
const RETRY_PAUSE: SignedDuration = SignedDuration::from_secs(5);

pub(super) struct Migrator;

/// How far a migration is. Each message goes into a condition.
enum Progress {
    /// It cannot begin until its CRD is served.
    Waiting,
    Running {
        message: String,
        writes: Vec<Write>,
    },
    Succeeded(String),
    Failed(String),
}

impl Controller for Migrator {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself(MIGRATIONS)]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(old) = world.get(key).filter(|it| !it.is_deleting() && !has_ended(it)) else { return plan };

        let mut new = old.clone();
        new.set_default("status.resourceVersion", world.snapshot.revision().to_string());
        let mut next = Vec::new();
        match advance(world, &new, old.has("status.resourceVersion")) {
            Progress::Waiting => {
                plan.again_at(world.now + CRD_POLL);
                return plan;
            }
            Progress::Running { message, writes } => {
                new.set_condition(condition("Running", true, "InProgress", &message, world.now));
                next = writes;
                // Rewrites are changes to another resource, so nothing else announces the end of the step.
                let pause = if world.last_failure.is_some() { RETRY_PAUSE } else { SignedDuration::ZERO };
                plan.again_at(world.now + pause);
            }
            Progress::Succeeded(message) => end(&mut new, "Succeeded", &message, world.now),
            Progress::Failed(message) => end(&mut new, "Failed", &message, world.now),
        }
        plan.set_status(MIGRATIONS, &old, new);
        plan.then().extend(next);
        plan
    }
}

pub(super) fn has_ended(migration: &Value) -> bool {
    migration.condition_holds("Succeeded") || migration.condition_holds("Failed")
}

/// The revision at which a migration began, if it has.
pub(super) fn beginning_of(migration: &Value) -> Option<Revision> {
    migration.at("status.resourceVersion").str().parse().ok()
}

fn advance(world: &World, object: &Value, has_begun: bool) -> Progress {
    // Before it has begun, a failure is that of an earlier migration of the same name, or of a write to the status.
    let failure = world.last_failure.as_ref().filter(|_| has_begun);
    if let Some(refusal) = failure.filter(|failure| is_final(failure)) {
        // The refusal's message may quote an object.
        return Progress::Failed(format!("a write was refused with the code {}", refusal.code));
    }
    // Every rewrite would be due again, until the store had reached such a revision.
    let Some(began) = beginning_of(object).filter(|began| *began <= world.snapshot.revision()) else {
        return Progress::Failed("status.resourceVersion is ahead of the store".into());
    };

    let name = migrated_resource(object);
    let created = object.at("metadata.creationTimestamp").time().unwrap_or_default();
    let crd = world.snapshot.find(CRDS, "", &name.to_string());
    if crd.is_some_and(|crd| crd.is_deleting()) {
        return Progress::Failed(format!("the definition of {name} is being deleted"));
    }
    let Some(resource) = stored_resource(world, &name) else {
        if crd.is_some() && !has_begun && world.now.duration_since(created) < CRD_PATIENCE {
            return Progress::Waiting;
        }
        return Progress::Failed(format!("resource not found: this server does not store {name}"));
    };

    let trims = resource.crd_name().is_some() && world.api().features().since(REPORTS_TO_CRDS);
    let crd = crd.filter(|_| trims);
    let migration = Migration { resource, namespace: "", crd, began, created, verb: RewriteVerb::Patch };
    let (mut message, writes) = match migration.next_step(world) {
        Step::Rewrite { writes, left } => (format!("rewriting {name}: {left} left"), writes),
        Step::Trim(write) => ("trimming status.storedVersions".to_owned(), vec![write]),
        Step::Done => return Progress::Succeeded(migration.outcome()),
    };
    // A lost race is not worth a word.
    if let Some(failure) = failure.filter(|failure| !matches!(failure.code, 404 | 409)) {
        message += &format!("; retrying after the code {}, whose cause is in the server's log", failure.code);
    }
    Progress::Running { message, writes }
}

/// The storage version of a resource that is served. Those that cannot be watched, such as reviews, store nothing.
fn stored_resource<'a>(world: &'a World, name: &GroupResource) -> Option<&'a Resource> {
    let served = world.catalog.served().find(|resource| resource.name == *name && resource.allows("watch"))?;
    world.catalog.stored_as(&served.stored_as).map(AsRef::as_ref)
}

fn end(migration: &mut Value, outcome: &str, message: &str, now: Timestamp) {
    migration.set_condition(condition("Running", false, outcome, "", now));
    migration.set_condition(condition(outcome, true, outcome, message, now));
}

fn condition(kind: &str, holds: bool, state: &str, message: &str, now: Timestamp) -> Value {
    value!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": format!("StorageVersionMigration{state}"),
        "message": message,
        "lastTransitionTime": now,
    })
}

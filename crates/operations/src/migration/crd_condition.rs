//! A CRD's condition `StorageMigrating`: whether a StorageVersionMigration of its objects runs, or how the last one ended.

use roadstead_api::{CRDS, Patch};
use roadstead_control::{Controller, Plan, Trigger, World, Write};
use roadstead_kinds::storagemigration::migrated_resource;
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use super::MIGRATIONS;
use super::controller::{beginning_of, has_ended};

const CONDITION: &str = "StorageMigrating";

pub(super) struct CrdCondition;

impl Controller for CrdCondition {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::mapped(MIGRATIONS, |world, event, keys| keys.push(crd_of(world, event.record())))]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        world.all(MIGRATIONS).map(|record| crd_of(world, &record)).collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let Some(mut crd) = world.get(key).filter(|crd| !crd.is_deleting()) else { return Plan::default() };
        let Some((status, reason, message)) = wanted(world, key, &crd) else { return Plan::default() };
        if crd.condition(CONDITION).is_some_and(|it| it["status"] == status && it["reason"] == reason) {
            return Plan::default();
        }

        let generation = crd.generation();
        crd.set_condition(value!({
            "type": CONDITION, "status": status, "reason": reason, "message": message,
            "observedGeneration": generation, "lastTransitionTime": world.now,
        }));
        let mut patch = Value::Null;
        patch.copy_from(&crd, "metadata.resourceVersion");
        patch.copy_from(&crd, "status.conditions");
        Plan::from_iter([Write::patch(key.clone(), Patch::Merge, patch).through("status")])
    }
}

/// Where the CRD of a migration's resource is, if it has one.
fn crd_of(world: &World, migration: &Record) -> Key {
    struct CrdName(String);

    let CrdName(name) = migration.digest(|record| CrdName(migrated_resource(&world.read(record)).to_string()));
    Key::new(CRDS, "", name)
}

/// The condition's status, reason and message. `None` leaves it as it is.
fn wanted(world: &World, key: &Key, crd: &Value) -> Option<(&'static str, &'static str, &'static str)> {
    let created = |object: &Value| object.at("metadata.creationTimestamp").time();
    // One that has ended may have been about an earlier CRD of the same name.
    let counts = |migration: &Value| match has_ended(migration) {
        true => created(migration) >= created(crd),
        false => migration.condition_holds("Running") && !migration.is_deleting(),
    };

    let records = world.all(MIGRATIONS).filter(|record| crd_of(world, record) == *key);
    let migrations = records.map(|record| world.read(&record)).filter(counts);
    Some(match migrations.max_by_key(|migration| (!has_ended(migration), beginning_of(migration))) {
        Some(last) if !has_ended(&last) => ("True", "MigrationRunning", "the objects are being stored anew"),
        Some(last) if last.condition_holds("Succeeded") => {
            ("False", "MigrationSucceeded", "the objects are stored anew")
        }
        Some(_) => ("False", "MigrationFailed", "the migration has failed"),
        None if crd.condition_holds(CONDITION) => ("False", "MigrationFailed", "the migration was deleted"),
        None => return None,
    })
}

//! Storage migration: storing every object of a resource again.
//!
//! There are two ways to ask for one, and both take the steps in [`steps`]. The action MigrateStorage of an Operation writes
//! as its creator. Kubernetes' own kind, StorageVersionMigration, is carried out here, and writes as its controller.

mod controller;
mod crd_condition;
pub(crate) mod steps;
#[cfg(test)]
mod tests;

use roadstead_api::Builder;
use roadstead_control::{ControllerName, Registration, register};
use roadstead_model::{Gate, Release};

const MIGRATIONS: &str = "storageversionmigrations.storagemigration.k8s.io";

/// The names by which `--controllers` knows the controller of StorageVersionMigrations.
pub const MIGRATOR: ControllerName = ControllerName { name: "storage-version-migrator-controller", alias: "svm" };

/// The release from which a migration trims a CRD's `storedVersions`, and shows in its conditions.
const REPORTS_TO_CRDS: Release = Release::V1_36;

pub(crate) fn install(builder: &mut Builder) {
    let features = builder.features();
    if !features.is_on(Gate::StorageVersionMigrator) {
        return register(builder, Registration::name_only(MIGRATOR));
    }

    register(builder, Registration::of_kubernetes(MIGRATOR, || controller::Migrator));
    if features.since(REPORTS_TO_CRDS) {
        register(builder, Registration::of_kubernetes(MIGRATOR, || crd_condition::CrdCondition));
    }
}

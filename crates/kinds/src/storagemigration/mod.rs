//! The `storagemigration.k8s.io` group.

mod migration;
#[cfg(test)]
mod tests;

pub use migration::migrated_resource;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "StorageVersionMigration", &migration::Migration)];

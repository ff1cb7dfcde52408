//! The `apiextensions.k8s.io` group.

mod columns;
mod conversion;
mod crd;
mod names;
mod schema;
#[cfg(test)]
mod tests;
mod versions;

use crate::Kinds;
use crate::table::DEFAULT_COLUMNS;

pub(crate) const KINDS: Kinds = &[("v1", "CustomResourceDefinition", &crd::Crd { columns: DEFAULT_COLUMNS })];

/// The finalizer that holds a deleted CRD until its objects are gone.
pub const CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

//! The `apiextensions.k8s.io` group.

mod conversion;
mod definition;
mod names;
mod schema;
#[cfg(test)]
mod tests;
mod versions;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "CustomResourceDefinition", &definition::Definition)];

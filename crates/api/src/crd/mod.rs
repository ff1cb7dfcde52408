//! One CustomResourceDefinition at run time: its schemas, and how its objects are stored and converted.
//!
//! The catalog turns each established CRD into a [`ServedCrd`], so every replica serves the same. The CRD's status and
//! its removal are the job of `crd_controller`.

mod converter;
mod declarative;
mod outline;
mod owners;
mod retiring;
mod selection;
mod served;
pub(crate) mod status;
mod webhook;

pub(crate) use converter::CrdConverter;
pub(crate) use declarative::unpack;
pub(crate) use outline::CrdOutline;
pub(crate) use served::{CrdSurroundings, CustomVersion, Epoch, ServedCrd};

/// The name of CustomResourceDefinitions in the store.
pub const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// The name of Conversions in the store. Each has the name of its CRD.
pub(crate) const CONVERSIONS: &str = "conversions.roadstead.dev";

//! CustomResourceDefinitions at run time.
//!
//! The catalog is a function of the stored definitions, so every replica serves the same. One task keeps their status and
//! removes the objects of those that are deleted; each of its writes is conditional, so every replica may run it.

mod converter;
mod declared;
mod family;
mod guard;
mod keeper;
mod outline;
mod owners;
mod registry;
mod removal;
mod resources;
mod retiring;
mod selection;
mod status;
mod survey;
mod webhook;

use std::borrow::Cow;

use roadstead_model::Status;

pub(crate) use family::{Defined, Term};
pub(crate) use guard::guard_conversion;
pub(crate) use keeper::run;
pub(crate) use registry::Registry;

use crate::{Api, Result, Target};

/// The definitions' name in the store.
pub(crate) const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

/// Each Conversion has the name of its definition.
pub(crate) const CONVERSIONS: &str = "conversions.roadstead.dev";

impl Api {
    /// The same target under its definition as that is now, for a write that is about to be tried.
    pub(crate) fn renew<'a>(&self, target: &'a Target) -> Result<Cow<'a, Target>> {
        let (old, catalog) = match &target.resource.defined {
            Some(old) if !old.family.is_current() => (old, self.catalog()),
            _ => return Ok(Cow::Borrowed(target)),
        };
        let form = &target.resource.form;
        let resource = catalog.of_kind(&form.api_version, &form.kind).filter(|resource| {
            resource.defined.as_ref().is_some_and(|new| new.family.definition.uid() == old.family.definition.uid())
        });
        let renewed = resource.map(|resource| Target::new(resource.clone(), &target.namespace, &target.name));
        let renewed = match &target.subresource {
            Some(subresource) => renewed.and_then(|renewed| renewed.subresource(&subresource.name)),
            None => renewed,
        };
        renewed.map(Cow::Owned).ok_or_else(Status::no_route)
    }
}

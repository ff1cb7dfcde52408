//! One generic implementation of each verb.
//!
//! Every write goes the same way:
//!
//! | Step | Is in |
//! |---|---|
//! | Decode the body, and fill in defaults | `decode.rs`, `patch.rs` |
//! | Record which manager owns which field | `field_managers.rs` |
//! | Mutating admission | `admit.rs` |
//! | The kind's strategy prepares and validates | `validate.rs` |
//! | Validating admission | `admit.rs` |
//! | Encode, and commit on condition that nothing it has read has changed | `size.rs`, `store.rs` |
//!
//! If something has changed, the write starts over from a new snapshot. A [`WriteHook`](crate::WriteHook) can join
//! between the steps.

mod admit;
mod connect;
mod create;
mod decode;
mod delete;
mod event_stream;
mod field_managers;
mod filter;
mod get;
mod list;
mod metadata;
mod pager;
mod patch;
mod rewrite;
mod scale;
mod size;
mod store;
#[cfg(test)]
mod tests;
mod unsafe_delete;
mod update;
mod validate;
mod watch;

use std::borrow::Cow;

use roadstead_model::Status;
use roadstead_store::Revision;

pub use create::random_name;
pub use decode::unrecognized;
pub use event_stream::{EventStream, EventType, WatchBatch, WatchEvent};
pub use filter::Filter;
pub use pager::{ListOptions, ListVersion, Page, Pager, VersionMatch};
pub use patch::Patch;
pub use watch::ResourceWatcher;

use crate::{Api, Result, Target};

/// How one attempt at a write has ended, short of an error.
#[derive(Debug)]
#[must_use]
pub enum Attempted<T> {
    /// The write is made.
    Done(T),
    /// Something that the attempt had read has changed. Nothing was stored, and the write should start over from a new
    /// snapshot.
    StartOver,
}

impl<T> Attempted<T> {
    /// Converts the result of an attempt that is done.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Attempted<U> {
        match self {
            Self::Done(value) => Attempted::Done(convert(value)),
            Self::StartOver => Attempted::StartOver,
        }
    }
}

impl Api {
    /// The target as its CRD defines it now, for a write that is about to be tried. A staged state has CRDs of its own.
    fn under_current_crd<'a>(&self, target: &'a Target) -> Result<Cow<'a, Target>> {
        let (old, catalog) = match &target.resource.custom {
            Some(old) if self.is_staging() || !old.crd.is_current() => (old, self.catalog()),
            _ => return Ok(Cow::Borrowed(target)),
        };
        let form = &target.resource.form;
        let resource = catalog.of_kind(&form.api_version, &form.kind).filter(|resource| {
            resource.custom.as_ref().is_some_and(|new| new.crd.record.uid() == old.crd.record.uid())
        });
        let renewed = resource.map(|resource| Target::new(resource.clone(), &target.namespace, &target.name));
        let renewed = match &target.subresource {
            Some(subresource) => renewed.and_then(|renewed| renewed.subresource(&subresource.name)),
            None => renewed,
        };
        renewed.map(Cow::Owned).ok_or_else(Status::no_route)
    }
}

fn too_old(asked: Revision, oldest: Revision) -> Status {
    Status::expired(format_args!("too old resource version: {asked} ({oldest})"))
}

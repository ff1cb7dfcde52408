//! The core of the API server: the catalog of resources, one implementation of each verb, and CRDs.
//!
//! Nothing here knows about sockets or encodings, and nothing here names a feature. The HTTP server and the controllers
//! are both callers of an [`Api`]. A feature has one function `install`, which adds to a [`Builder`]:
//!
//! | To | Add |
//! |---|---|
//! | Serve a kind | [`Builder::kind`] |
//! | Complete or refuse objects | [`Builder::admission_plugin`] |
//! | Store something in the same transaction as an object, or act on its commit | [`Builder::write_hook`] |
//! | Answer a POST that stores nothing under its name, such as an eviction | [`Builder::action`] |
//! | Run in the background | [`Builder::on_start`] |
//!
//! ```
//! use roadstead_api::{Builder, Call, Settings, Target};
//! use roadstead_model::value;
//! use roadstead_store::{Options, Store};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let api = Builder::new(Store::in_memory(Options::default()), Settings::default()).build()?;
//! api.start().await?;
//!
//! let config_maps = Target::new(api.builtin("configmaps"), "shop", "");
//! let object = value!({"metadata": {"name": "prices"}, "data": {"tea": "3"}});
//! let answer = api.create(&Call::by_server(), &config_maps, object.into()).await?;
//! assert_eq!(answer.code, 201);
//! # Ok(())
//! # }
//! ```
//!
//! Start reading at `verbs/mod.rs`, which has the way of a write. Each module below uses only those before it:
//! `webhook`, `crd`, `catalog`, `target`, `framework`, `verbs`, `in_process`, `crd_controller`.

pub mod catalog;
mod crd;
pub mod crd_controller;
mod deletion;
mod encode;
mod framework;
pub mod in_process;
mod leadership;
pub mod metrics;
pub mod pace;
mod settings;
mod target;
#[cfg(test)]
mod testing;
mod verbs;
pub mod webhook;

use roadstead_model::Status;

pub use catalog::{Catalog, Resource, RuntimeConfig};
pub use crd::CRDS;
pub use deletion::{DeleteOptions, Deletion, DeletionPropagation};
pub use framework::{Action, Api, Attempt, Builder, Call, Change, FieldValidation, Pending, WriteHook, admission};
pub use settings::Settings;
pub use target::{Answer, Object, Target};
pub use verbs::{
    Attempted, EventStream, EventType, Filter, ListOptions, ListVersion, Page, Pager, Patch, ResourceWatcher,
    VersionMatch, WatchBatch, WatchEvent, random_name, unrecognized,
};

/// What a verb returns.
pub type Result<T, E = Status> = std::result::Result<T, E>;

/// The most bytes of JSON that a request's body or a stored object may have.
pub const MAX_OBJECT_BYTES: usize = 3 * 1024 * 1024;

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
//! | Store something before the first request | [`Builder::on_start`] |
//! | Run in the background | [`Builder::background_task`] |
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
//! | Module | Holds |
//! |---|---|
//! | `verbs` | Get, list, watch, create, update, patch and delete, each written once for all kinds |
//! | `framework` | [`Api`], [`Builder`], [`Call`], the admission chain, write hooks, and [`Hosting`] |
//! | `query` | Filters, sorting and chosen fields, for any store of records |
//! | `catalog` | The resources that exist, built in and custom |
//! | `target` | What a request's path names, and what it is answered with |
//! | `crd` | One CRD at run time: its schemas, its versions and their conversion |
//! | `crd_controller` | The status of CRDs, and the removal of their objects |
//! | `in_process` | Writes from inside the server, authorized and audited like a client's |
//! | `deletion` | Delete options, grace periods and propagation policies |
//! | `encode` | The encoding of an object for the store |
//! | `leadership` | Leader election among replicas |
//! | `stored_release` | The release that a store is at, and raising and lowering it |
//! | `webhook` | The client for admission and conversion webhooks |
//! | `pace` | Moving long computations off the threads that serve I/O |
//! | `metrics`, `settings` | Counters, and the configuration |
//!
//! Start reading at `verbs/mod.rs`, which lists the steps of a write. Each of these modules uses only those before it:
//! `webhook`, `crd`, `catalog`, `target`, `framework`, `query`, `verbs`, `in_process`, `crd_controller`.

pub mod catalog;
mod crd;
pub mod crd_controller;
mod deletion;
mod encode;
mod framework;
mod handover;
pub mod in_process;
mod leadership;
pub mod metrics;
pub mod pace;
pub mod query;
mod settings;
mod stored_release;
mod target;
#[cfg(test)]
mod testing;
mod verbs;
pub mod webhook;

use roadstead_model::Status;

pub use catalog::{Catalog, Resource, RuntimeConfig};
pub use crd::CRDS;
pub use deletion::{DeleteOptions, Deletion, DeletionPropagation, UnsafeDelete};
pub use framework::{
    Action, Api, Attempt, Builder, Call, Change, FieldValidation, Hosting, Pending, Reservation, Rest, StagedCommit,
    StagedWrite, VIRTUAL_CLUSTER_ANNOTATION, WriteHook, admission, commit_failure,
};
pub use handover::client_side_handover;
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

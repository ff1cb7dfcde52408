//! Kubernetes objects as data: values, schemas, codecs, selectors and patches.
//!
//! This crate has no Rust struct for any Kubernetes type. An object is a [`Value`], a JSON tree whose fields are read
//! and written by dotted paths. Its type is data too, a [`schema::Shape`], which comes from the table of built-in types
//! or from a CRD's schema. So one implementation of each codec and patch serves every kind. Nothing here does I/O.
//!
//! # Where to start
//!
//! Read [`Value`] first, then [`schema`]. The rest can be read in any order.
//!
//! | To | Use |
//! |---|---|
//! | Parse or print an object | [`json`], [`yaml`], [`protobuf`] |
//! | Decode it against its type, and make it canonical | [`schema::conform`], [`schema::canonicalize`] |
//! | Validate it | [`Cursor`] and [`Report`]; for a custom resource, [`structural`] |
//! | Patch it | [`patch`]; for server-side apply and `managedFields`, [`ownership`] |
//! | Select objects, or values in them | [`Selector`], [`FieldSelector`], [`jsonpath`] |
//! | Evaluate an expression | [`cel`] |
//! | Refuse a request | [`Status`] |
//!
//! Error messages follow kube-apiserver's to the letter where clients and their tests match on them.
//!
//! # Example
//!
//! ```
//! use roadstead_model::validation::format::DNS_LABEL;
//! use roadstead_model::{Cursor, Report, patch, schema, value, yaml};
//!
//! let mut deployment = yaml::parse(b"{metadata: {name: Web}, spec: {replicas: 1, colour: red}}")?.value;
//!
//! // Decoding removes and names the fields that the type does not have.
//! let shape = schema::of_kind("apps", "v1", "Deployment").expect("it is built in");
//! assert_eq!(schema::conform(&shape, &mut deployment)?, ["spec.colour"]);
//!
//! patch::merge(&mut deployment, value!({"spec": {"replicas": 3}}));
//! assert_eq!(deployment.at("spec.replicas").int(), 3);
//!
//! // Reading never fails: what is absent reads as null.
//! assert!(deployment.at("status.conditions").is_null());
//!
//! // A cursor knows its own path, and reports faults there.
//! let report = Report::default();
//! Cursor::new(&deployment, &report).field("metadata.name").is(DNS_LABEL);
//! assert_eq!(report.take_faults()[0].field, "metadata.name");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod cel;
mod clock;
pub mod config;
pub mod effort;
pub mod go;
mod group;
pub mod json;
pub mod jsonpath;
mod object;
pub mod ownership;
mod page_token;
pub mod patch;
mod path;
mod pattern;
pub mod protobuf;
mod quantity;
mod release;
pub mod schema;
pub mod selector;
mod status;
pub mod structural;
pub mod time;
mod user;
pub mod validation;
mod value;
pub mod yaml;

pub use clock::Clock;
pub use config::SettingsError;
pub use group::{GroupKind, GroupResource, GroupVersion, compare_versions};
pub use page_token::PageToken;
pub use path::Path;
pub use pattern::{Pattern, PatternError, Toll};
pub use quantity::{ExactQuantity, Quantity, QuantityError};
pub use release::{FeatureGates, Features, Gate, Release};
pub use selector::{FieldSelector, Selector};
pub use status::{Failure, Status};
pub use user::User;
pub use validation::{Cursor, Fault, FaultReason, Report};
pub use value::{Map, Str, Value};

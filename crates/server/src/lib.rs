//! A Kubernetes API server as a library. A program that embeds Roadstead depends on this crate alone.
//!
//! | To | Use |
//! |---|---|
//! | Serve kubectl and other clients over TLS | [`Server`], started with a [`Config`] |
//! | Run a cluster with no port, as in a test | [`Cluster`], started with a [`ClusterConfig`] |
//! | Read and write objects from inside the process | [`Client`], from either |
//! | Add a kind, in one version or several | [`kind`] |
//! | Add a controller | [`controller`] |
//! | Add an admission plugin | [`admission`] |
//!
//! ```
//! use roadstead_server::{Config, Server, value};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::start(Config::default()).await?;
//! println!("export KUBECONFIG={}", server.kubeconfig().display());
//!
//! let config_maps = server.client().objects("v1", "ConfigMap", "default");
//! config_maps.create(value!({"metadata": {"name": "prices"}, "data": {"tea": "3"}})).await?;
//! assert_eq!(config_maps.get("prices").await?.at("data.tea").str(), "3");
//!
//! server.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! To read the code, start at `cluster/mod.rs`, which puts the features together, and at `router/mod.rs`, which takes
//! each request to what answers it.
//!
//! | Module | Holds |
//! |---|---|
//! | `cluster`, `client` | The store, the API and the controllers without a port, and the client inside the process |
//! | `server`, `config`, `data_dir`, `shutdown` | Starting and stopping a server, and its files |
//! | `listener`, `socket`, `tls` | Connections and certificates |
//! | `route`, `router`, `fairness` | Parsing a URL, authentication, concurrency limits, authorization and dispatch, also into virtual clusters |
//! | `rest` | The routes of resources: from HTTP to a verb and back, for the cluster and for `/fleet` |
//! | `media`, `reply`, `finish`, `outgoing` | Content negotiation, responses, compression and streaming |
//! | `documents` | Discovery and OpenAPI |
//! | `connect`, `websocket` | Logs, `exec`, `attach`, `portforward` and `proxy`; watches over WebSocket |
//! | `aggregated_apis`, `replicas` | Passing requests on to aggregated API servers, and to other replicas |
//! | `server_info`, `health`, `metrics`, `zpages` | `/version`, the health probes, `/metrics`, `/statusz` and `/flagz` |
//! | `backup`, `encryption` | Backup and restore, and encryption at rest |

mod aggregated_apis;
mod audit;
mod backup;
mod client;
mod cluster;
mod config;
mod connect;
mod data_dir;
mod documents;
mod encryption;
mod error;
mod fairness;
mod finish;
mod health;
mod incident;
mod listener;
mod media;
mod memory_limit;
mod metrics;
mod outgoing;
mod replicas;
mod reply;
mod rest;
mod route;
mod router;
mod server;
mod server_info;
mod shutdown;
mod socket;
mod stream_timeout;
mod tidying;
mod tls;
mod websocket;
mod zpages;

pub use roadstead_api::EventType;
pub use roadstead_fleet::Settings as FleetSettings;
pub use roadstead_history::Settings as HistorySettings;
pub use roadstead_model::time::Timestamp;
pub use roadstead_model::{Clock, FeatureGates, Release, Selector, Status, Value, value};
pub use roadstead_store::EtcdOptions;
pub use roadstead_virtual::Settings as VirtualClusterSettings;

pub use self::client::{Client, Objects, Watch};
pub use self::cluster::{Cluster, ClusterConfig};
pub use self::config::{CertificateFiles, Config, ConnectConfig, Limits, Storage, TlsConfig};
pub use self::error::StartError;
pub use self::server::Server;

/// What it takes to add a kind: a [`CompiledKind`](kind::CompiledKind) for each version, in `api.kinds`.
pub mod kind {
    pub use roadstead_kinds::table::{AGE, Cell, Column, NAME};
    pub use roadstead_kinds::{CompiledKind, Context, Scale, ScaleSelector, Selectable, Strategy, Traits, View};
    pub use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
    pub use roadstead_model::validation::{Cursor, FaultReason, Format};
}

/// What it takes to add a controller: a [`Registration`](controller::Registration), in `control.extra`.
pub mod controller {
    pub use roadstead_api::{DeleteOptions, Patch};
    pub use roadstead_control::{Controller, Plan, Registration, Trigger, World, Write};
    pub use roadstead_store::{Event, Key, Record};
}

/// What it takes to add an admission plugin: a [`Plugin`](admission::Plugin), in `admission.plugins`.
pub mod admission {
    pub use roadstead_api::admission::{Operation, Plugin, Request};
}

/// What the `roadstead` command needs besides. It may change in any release.
#[doc(hidden)]
pub mod command_line {
    pub use crate::backup::restore;
    pub use crate::cluster::parse_controllers;
    pub use crate::encryption::read_encryption_config;
}

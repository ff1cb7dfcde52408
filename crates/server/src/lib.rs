//! A Kubernetes API server as a library: TLS, routing, negotiation and streaming.
//!
//! [`Server::start`] takes a [`Config`] and returns a server that is ready, with a kubeconfig that leads to it.

mod add_ons;
mod audit;
mod backup;
mod config;
mod connect;
mod data_dir;
mod documents;
mod eager;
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
mod shutdown;
mod socket;
mod support;
mod tidying;
mod tls;
mod websocket;

pub use backup::restore;
pub use config::{CertificateFiles, Config, ConnectConfig, Limits, Storage, TlsConfig};
pub use error::StartError;
pub use roadstead_fleet::Settings as FleetSettings;
pub use server::Server;
pub use support::GIT_VERSION;

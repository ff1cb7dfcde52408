//! Calls from Roadstead to other servers.

mod api;
mod client;
mod connect;
mod kubeconfig;
mod relay;
#[cfg(test)]
mod tests;
mod tls;

pub use api::{ApiClient, ApiError, Event, EventKind, Events, escape, is_from_api_server, name_user, refusal};
pub use client::{CallError, Client, Limits, Options};
pub use connect::secure_http2;
pub use kubeconfig::{Context, Kubeconfig, KubeconfigError};
pub use relay::{Relay, Relayed, Upload};
pub use tls::{Identity, SetupError, crypto, may_issue, pair};

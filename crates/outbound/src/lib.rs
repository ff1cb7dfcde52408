//! Calls from Roadstead to other servers.

mod api;
mod client;
mod connect;
mod error;
mod kubeconfig;
mod pool;
mod proxy;
mod redirect;
mod relay;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod tls;
pub mod x509;

pub use api::{
    ApiClient, ApiError, Event, EventKind, Events, escape, is_from_api_server, name_user, refusal, retry_after,
};
pub use client::{Client, Limits, Options};
pub use connect::secure_http2;
pub use error::CallError;
pub use kubeconfig::{AllowedPlugin, Context, Kubeconfig, KubeconfigError};
pub use pool::ReplyBody;
pub use proxy::{Proxy, ProxyUrl};
pub use relay::{Relay, Relayed, Switched, Upload, subprotocols};
pub use tls::{Identity, SetupError, crypto, pair};

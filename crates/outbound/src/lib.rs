//! HTTP clients for the calls that Roadstead makes: to webhooks, aggregated API servers, kubelets and other clusters.
//!
//! They behave as Go's clients do where users depend on it: in which certificates are trusted, in how `HTTPS_PROXY` and
//! kubeconfigs are read, and in the words of their errors. No client repeats a write that may have been applied.
//!
//! # Where to start
//!
//! Read [`Client`], on which the others are built. Its connections are managed in `pool/`.
//!
//! | To | Use |
//! |---|---|
//! | Call any HTTPS server | [`Client`], set up by [`Options`] and bounded by [`Limits`] |
//! | Call a Kubernetes API server | [`ApiClient`], from a [`Context`] of a [`Kubeconfig`] |
//! | Proxy a caller's request, upgrades included | [`Relay`] |
//! | Open connections to a peer that has dialed in | [`Tunnel`], and a [`Dialer`] for the client |
//! | Verify a certificate, a server's or a client's | [`x509`] |
//!
//! # Example
//!
//! A client connects at its first call, so this one needs no server until then.
//!
//! ```
//! use roadstead_outbound::{ApiClient, ApiError, Kubeconfig, escape};
//!
//! let kubeconfig = b"
//! current-context: eu
//! contexts: [{name: eu, context: {cluster: eu, user: hub, namespace: shop}}]
//! clusters: [{name: eu, cluster: {server: 'https://eu.example.com:6443'}}]
//! users: [{name: hub, user: {token: secret}}]
//! ";
//! // A stored kubeconfig is untrusted: it may name no local file, and no credential plugin but those listed.
//! let context = Kubeconfig::stored(kubeconfig, &[])?;
//! assert_eq!(context.server(), "https://eu.example.com:6443");
//! assert_eq!(context.namespace(), "shop");
//! let client = ApiClient::new(&context)?;
//!
//! async fn count_pods(client: &ApiClient, namespace: &str) -> Result<usize, ApiError> {
//!     let pods = client.get(&format!("/api/v1/namespaces/{}/pods", escape(namespace))).await?;
//!     Ok(pods["items"].items().len())
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod client;
mod connect;
mod dialer;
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
mod tunnel;
pub mod x509;

pub use api::{
    ApiClient, ApiError, Event, EventKind, Events, UserClient, escape, is_from_api_server, name_user, refusal,
    retry_after,
};
pub use client::{Client, Limits, Options};
pub use connect::secure_http2;
pub use dialer::Dialer;
pub use error::CallError;
pub use kubeconfig::{AllowedPlugin, Context, Kubeconfig, KubeconfigError, WebhookUsers};
pub use pool::ReplyBody;
pub use proxy::{Proxy, ProxyUrl};
pub use relay::{Relay, Relayed, Switched, Upload, subprotocols};
pub use tls::{Identity, SetupError, crypto, pair};
pub use tunnel::{NOT_PASSED_ON, TUNNEL_PROTOCOL, Tunnel, TunnelRequest, TunnelSocket, TunnelStream};

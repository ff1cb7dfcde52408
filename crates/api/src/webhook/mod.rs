//! Calls to the servers that a `clientConfig` names, by URL or by Service: admission and conversion webhooks.

mod policy;
mod refusal;
mod service;

use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{Request, Response};
use roadstead_model::{Str, Value, json};
use roadstead_outbound::{CallError, Client, Context, KubeconfigError, Limits, Options, SetupError, UserClient};
use roadstead_store::Snapshot;

pub use policy::OutboundPolicy;
pub use roadstead_outbound::WebhookUsers;
pub use service::ServicePort;

use crate::MAX_OBJECT_BYTES;

/// The largest reply of a webhook: room for a whole object in base64, several times over.
const MAX_REPLY_BYTES: usize = 4 * MAX_OBJECT_BYTES;

/// How often a server that answers with `Retry-After` is called again, within the call's timeout.
const MAX_RETRIES: usize = 10;

/// Why a call brought no JSON.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant is")]
pub enum WebhookError {
    #[error("the server calls nothing for this virtual cluster, as {0}")]
    Barred(&'static str),
    #[error("service {0:?} not found")]
    NoService(Str),
    #[error("no service port {1} found for service {0:?}")]
    NoPort(Str, i64),
    #[error("cannot find endpointslices for service {0:?}")]
    NoSlices(Str),
    #[error("no endpoints available for service {0:?}")]
    NoEndpoints(Str),
    #[error("unable to load root certificates: unable to parse bytes as PEM block")]
    Bundle,
    #[error("its clientConfig is not usable: {0}")]
    Unusable(String),
    #[error("Post {0:?}: {1}")]
    Call(String, CallError),
    #[error("Post {0:?}: context deadline exceeded")]
    Timeout(String),
    #[error("{0}")]
    Refused(String),
    #[error("couldn't get version/kind; json parse error: {0}")]
    NotJson(#[from] json::JsonError),
}

enum WebhookAddress {
    /// A URL's `host:port`.
    Fixed(String),
    Service(ServicePort),
}

/// The server behind a `clientConfig`. It keeps its connections for as long as it lives.
pub struct WebhookClient {
    address: WebhookAddress,
    path: String,
    ca_bundle: Vec<u8>,
    /// Whom the calls identify themselves as.
    user: Option<Context>,
    client: OnceLock<Result<Caller, KubeconfigError>>,
}

enum Caller {
    Anonymous(Client),
    User(UserClient),
}

impl WebhookClient {
    /// From a valid `clientConfig` that has its defaults.
    pub fn new(config: &Value) -> Self {
        let (address, path) = match url::Url::parse(config["url"].str()) {
            Ok(url) => (WebhookAddress::Fixed(url.authority().into()), clean(url.path())),
            Err(_) => {
                (WebhookAddress::Service(ServicePort::new(&config["service"])), clean(config.at("service.path").str()))
            }
        };
        let ca_bundle = BASE64_STANDARD.decode(config["caBundle"].str()).expect("stored bytes are canonical base64");
        Self { address, path, ca_bundle, user: None, client: OnceLock::new() }
    }

    /// Has the calls show the credentials that `users` has for this server, if any.
    pub fn identified_by(self, users: &WebhookUsers) -> Self {
        let user = match &self.address {
            WebhookAddress::Fixed(authority) => users.for_host(authority),
            WebhookAddress::Service(service) => users.for_host(&service.host()),
        };
        Self { user: user.cloned(), ..self }
    }

    /// Posts JSON, and returns the JSON of a successful reply.
    pub async fn post(
        &self,
        policy: &OutboundPolicy,
        snapshot: &Snapshot,
        body: Vec<u8>,
        timeout: Duration,
    ) -> Result<Value, WebhookError> {
        policy.check()?;
        let (dialed, host) = match &self.address {
            WebhookAddress::Fixed(authority) => (authority.clone(), authority.clone()),
            WebhookAddress::Service(service) => (service.resolve(snapshot)?, service.host()),
        };
        let url = |authority: &str| format!("https://{authority}{}?timeout={}s", self.path, timeout.as_secs());
        let request = Request::post(url(&dialed))
            .header(HOST, &host)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, */*")
            .body(body.into())
            .map_err(|error| WebhookError::Unusable(error.to_string()))?;

        let reply = match tokio::time::timeout(timeout, self.caller()?.send(request, timeout)).await {
            Ok(Ok(reply)) => reply,
            Err(_) | Ok(Err(CallError::Timeout(_))) => return Err(WebhookError::Timeout(url(&host))),
            Ok(Err(error)) => return Err(WebhookError::Call(url(&host), error)),
        };
        if !reply.status().is_success() {
            return Err(WebhookError::Refused(refusal::explain(&reply)));
        }
        Ok(json::parse(reply.body())?.value)
    }

    fn caller(&self) -> Result<&Caller, WebhookError> {
        let client = self.client.get_or_init(|| {
            let ca_bundle = (!self.ca_bundle.is_empty()).then(|| self.ca_bundle.clone());
            let mut options = Options { ca_bundle, http1_only: true, ..Options::default() };
            if let WebhookAddress::Service(service) = &self.address {
                options.server_name = Some(service.host_name());
                options.proxy = service.proxy();
            }
            match &self.user {
                Some(user) => UserClient::new(user, options).map(Caller::User),
                None => Ok(Caller::Anonymous(Client::new(&options)?)),
            }
        });
        client.as_ref().map_err(|error| match error {
            KubeconfigError::Tls(SetupError::Bundle) => WebhookError::Bundle,
            other => WebhookError::Unusable(other.to_string()),
        })
    }
}

impl Caller {
    async fn send(&self, mut request: Request<Bytes>, timeout: Duration) -> Result<Response<Bytes>, CallError> {
        let (client, authorization) = match self {
            Self::Anonymous(client) => return insist(client, request, timeout).await,
            Self::User(user) => user.current().await?,
        };
        if let Some(authorization) = authorization {
            request.headers_mut().insert(AUTHORIZATION, authorization);
        }
        insist(&client, request, timeout).await
    }
}

/// Sends a request as client-go does: along redirects, and again after a `Retry-After`.
async fn insist(client: &Client, request: Request<Bytes>, timeout: Duration) -> Result<Response<Bytes>, CallError> {
    let limits = Limits { timeout, reply_bytes: MAX_REPLY_BYTES };
    for _ in 0..MAX_RETRIES {
        let reply = client.follow(request.clone(), limits).await?;
        match refusal::pause(&reply) {
            Some(pause) => tokio::time::sleep(pause.min(timeout)).await,
            None => return Ok(reply),
        }
    }
    client.follow(request, limits).await
}

/// A path without empty segments. envtest doubles a slash, and a Go server would answer that with a redirect.
fn clean(path: &str) -> String {
    format!("/{}", path.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>().join("/"))
}

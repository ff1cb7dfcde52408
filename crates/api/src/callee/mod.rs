//! The servers that stored objects tell us to call: webhooks and the like, by URL or by Service.

mod service;

use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Request;
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use roadstead_model::{Str, Value, json};
use roadstead_outbound::{CallError, Client, Limits, Options, SetupError};
use roadstead_store::Snapshot;

pub(crate) use service::ServicePort;

use crate::MAX_OBJECT_BYTES;

/// Room for a whole object in base64, several times over.
const MAX_REPLY_BYTES: usize = 4 * MAX_OBJECT_BYTES;

/// How much of a failed reply is shown to the caller.
const MAX_QUOTED_CHARS: usize = 256;

/// Why a call brought no JSON.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CalleeError {
    #[error("service {0:?} not found")]
    NoService(Str),
    #[error("no service port {1} found for service {0:?}")]
    NoPort(Str, i64),
    #[error("cannot find endpointslices for service {0:?}")]
    NoSlices(Str),
    #[error("no endpoints available for service {0:?}")]
    NoEndpoints(Str),
    #[error("its clientConfig is not usable: {0}")]
    Unusable(String),
    #[error("Post {0:?}: {1}")]
    Call(String, CallError),
    #[error("it answered {0}: {1:?}")]
    Refused(http::StatusCode, String),
    #[error("its reply is not JSON: {0}")]
    NotJson(#[from] json::JsonError),
}

enum Address {
    /// A URL's `host:port`.
    Fixed(String),
    Service(ServicePort),
}

/// The server behind a `clientConfig`. It keeps its connections for as long as it lives.
pub(crate) struct Callee {
    address: Address,
    path: String,
    ca_bundle: Vec<u8>,
    client: OnceLock<Result<Client, SetupError>>,
}

impl Callee {
    /// From a valid `clientConfig` that has its defaults.
    pub fn new(config: &Value) -> Self {
        let (address, path) = match url::Url::parse(config["url"].str()) {
            Ok(url) => (Address::Fixed(url.authority().into()), clean(url.path())),
            Err(_) => (Address::Service(ServicePort::new(&config["service"])), clean(config.at("service.path").str())),
        };
        let ca_bundle = BASE64_STANDARD.decode(config["caBundle"].str()).expect("stored bytes are canonical base64");
        Self { address, path, ca_bundle, client: OnceLock::new() }
    }

    /// Posts JSON, and returns the JSON of a successful reply.
    pub async fn post(&self, snapshot: &Snapshot, body: Vec<u8>, timeout: Duration) -> Result<Value, CalleeError> {
        let (dialed, host) = match &self.address {
            Address::Fixed(authority) => (authority.clone(), authority.clone()),
            Address::Service(service) => (service.resolve(snapshot)?, service.host()),
        };
        let url = |authority: &str| format!("https://{authority}{}?timeout={}s", self.path, timeout.as_secs());
        let request = Request::post(url(&dialed))
            .header(HOST, &host)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, */*")
            .body(body.into())
            .map_err(|error| CalleeError::Unusable(error.to_string()))?;
        let reply = self.client()?.send(request, Limits { timeout, reply_bytes: MAX_REPLY_BYTES }).await;
        let reply = reply.map_err(|error| CalleeError::Call(url(&host), error))?;
        if !reply.status().is_success() {
            let text = String::from_utf8_lossy(reply.body());
            return Err(CalleeError::Refused(reply.status(), text.trim().chars().take(MAX_QUOTED_CHARS).collect()));
        }
        Ok(json::parse(reply.body())?.value)
    }

    fn client(&self) -> Result<&Client, CalleeError> {
        let client = self.client.get_or_init(|| {
            let ca_bundle = (!self.ca_bundle.is_empty()).then(|| self.ca_bundle.clone());
            let mut options = Options { ca_bundle, http1_only: true, ..Options::default() };
            if let Address::Service(service) = &self.address {
                options.server_name = Some(service.host_name());
                options.proxy = service.proxy();
            }
            Client::new(&options)
        });
        client.as_ref().map_err(|error| CalleeError::Unusable(error.to_string()))
    }
}

/// A path without empty segments. envtest doubles a slash, and a Go server would answer that with a redirect.
fn clean(path: &str) -> String {
    format!("/{}", path.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>().join("/"))
}

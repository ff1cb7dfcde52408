//! A client of a Kubernetes API server.

mod events;
mod impersonation;
mod refusal;
mod session;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response};
use hyper::body::Incoming;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use roadstead_model::{Status, User, Value, json};

pub use self::events::{Event, EventKind, Events};
pub use self::impersonation::name_user;
pub use self::refusal::{is_from_api_server, refusal};
use self::session::{Session, Sessions};
use crate::{CallError, Context, KubeconfigError, Limits, Relay, Relayed};

const JSON: &str = "application/json";
const DEFAULT_LIMITS: Limits = Limits { timeout: Duration::from_secs(60), reply_bytes: 256 << 20 };

/// Why a request to an API server failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The server said no, or the request cannot be expressed.
    #[error(transparent)]
    Refused(#[from] Status),
    /// There is no usable reply. A write may still have been made.
    #[error(transparent)]
    NoReply(#[from] CallError),
}

impl ApiError {
    /// The server's status code, if it answered. A 403 or 404 is the API server's own: see [`refusal`].
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            Self::NoReply(_) => None,
        }
    }
}

impl From<ApiError> for Status {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Refused(status) => status,
            ApiError::NoReply(error @ CallError::Timeout(_)) => Self::timeout(error),
            ApiError::NoReply(error) => Self::unavailable(error),
        }
    }
}

type Result<T> = std::result::Result<T, ApiError>;

/// Text as one segment of a path, or as the value of a parameter.
pub fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// Calls the server of a kubeconfig's context. Clones share connections and credentials.
///
/// Paths start with `/` and may have a query. Use [`escape`] for names and values in them.
#[derive(Clone)]
pub struct ApiClient {
    sessions: Arc<Sessions>,
    acting_as: Option<Arc<User>>,
    limits: Limits,
}

impl ApiClient {
    /// A client that has not connected, or run a credential plugin, yet. A call may take 60 s and return 256 MiB.
    pub fn new(context: &Context) -> std::result::Result<Self, KubeconfigError> {
        let acting_as = context.impersonated().map(Arc::new);
        Ok(Self { sessions: Arc::new(Sessions::new(context)?), acting_as, limits: DEFAULT_LIMITS })
    }

    /// The same client, impersonating a user.
    pub fn acting_as(&self, user: User) -> Self {
        Self { acting_as: Some(Arc::new(user)), ..self.clone() }
    }

    /// The same client, with another time for a whole reply, or for a stream to begin.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { limits: Limits { timeout, ..self.limits }, ..self.clone() }
    }

    /// Reads an object or a list.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, JSON, &Value::Null).await
    }

    /// Creates an object, or asks for a review.
    pub async fn post(&self, path: &str, object: &Value) -> Result<Value> {
        self.call(Method::POST, path, JSON, object).await
    }

    /// Replaces an object.
    pub async fn put(&self, path: &str, object: &Value) -> Result<Value> {
        self.call(Method::PUT, path, JSON, object).await
    }

    /// Sends a JSON merge patch.
    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.call(Method::PATCH, path, "application/merge-patch+json", patch).await
    }

    /// Applies an object by force. `path` has no query.
    pub async fn apply(&self, path: &str, manager: &str, object: &Value) -> Result<Value> {
        let path = format!("{path}?force=true&fieldManager={}", escape(manager));
        self.call(Method::PATCH, &path, "application/apply-patch+yaml", object).await
    }

    /// Deletes an object, with `DeleteOptions` or null.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value> {
        self.call(Method::DELETE, path, JSON, options).await
    }

    /// Any request with a JSON body, or none if that is null, and a JSON reply.
    pub async fn call(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value> {
        let request = Request::builder().method(method).uri(path);
        let request = match body {
            Value::Null => request.body(Bytes::new()),
            body => request.header(CONTENT_TYPE, content_type).body(json::to_vec(body).into()),
        };
        self.json(request.map_err(Status::bad_request)?).await
    }

    /// Any request with a JSON reply.
    pub async fn json(&self, request: Request<Bytes>) -> Result<Value> {
        let reply = self.send(request).await?;
        if reply.status().is_success() { parse(reply.body()) } else { Err(refusal(&reply).into()) }
    }

    /// Starts a watch. `path` has `watch=true` in its query.
    pub async fn watch(&self, path: &str) -> Result<Events> {
        self.events(Request::get(path).body(Bytes::new()).map_err(Status::bad_request)?).await
    }

    /// Starts a watch that needs headers of its own.
    pub async fn events(&self, request: Request<Bytes>) -> Result<Events> {
        self.in_time(async { Events::begin(self.open(request).await?).await }).await
    }

    /// Sends a request and reads the whole reply, whatever its status.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static(JSON));
        self.in_time(async {
            let session = self.prepare(&mut request).await?;
            Ok(session.noting(session.client.send(request, self.limits).await?))
        })
        .await
    }

    /// Sends a request and returns once the reply begins, whatever its status.
    pub async fn open(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>> {
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static(JSON));
        self.in_time(async {
            let session = self.prepare(&mut request).await?;
            Ok(session.noting(session.client.open(request).await?))
        })
        .await
    }

    /// [Relays](crate::Client::relay) a caller's request, whose URL is a path, with this client's credentials. The caller
    /// bounds the time.
    pub async fn relay(&self, mut relay: Relay) -> Result<Response<Relayed>> {
        let session = self.prepare(&mut relay.request).await?;
        Ok(session.noting(session.client.relay(relay).await?))
    }

    async fn in_time<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let timeout = self.limits.timeout;
        tokio::time::timeout(timeout, call).await.unwrap_or(Err(CallError::Timeout(timeout).into()))
    }

    /// Aims a request at the server, with this client's credentials in place of any that it has.
    async fn prepare<B>(&self, request: &mut Request<B>) -> Result<Arc<Session>> {
        let path = request.uri().path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/'));
        let path = path.ok_or_else(|| Status::bad_request("a path must start with a slash"))?;
        *request.uri_mut() = format!("{}{path}", self.sessions.server()).parse().map_err(Status::bad_request)?;
        impersonation::set(request.headers_mut(), self.acting_as.as_deref())?;
        let session = self.sessions.current().await.map_err(|error| CallError::Transport(error.to_string()))?;
        request.headers_mut().remove(AUTHORIZATION);
        request.headers_mut().extend(session.authorization.clone().map(|value| (AUTHORIZATION, value)));
        Ok(session)
    }
}

fn parse(text: &[u8]) -> Result<Value> {
    json::parse_stored(text).map_err(|error| CallError::Transport(format!("the reply is not JSON: {error}")).into())
}

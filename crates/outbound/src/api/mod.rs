//! A client of a Kubernetes API server.

mod credentials;
mod events;
mod gzip;
mod impersonation;
mod refusal;
mod retry;
#[cfg(test)]
mod tests;
mod tunnels;
mod user;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use roadstead_model::{Status, User, Value, json};

use self::credentials::{Credential, Credentials};
pub use self::events::{Event, EventKind, Events};
pub use self::impersonation::name_user;
pub use self::refusal::{is_from_api_server, refusal};
pub use self::retry::retry_after;
use self::retry::{Deadline, MAX_RETRIES};
pub use self::user::UserClient;
use crate::client::read_whole;
use crate::pool::{Landmark, Span};
use crate::{CallError, Context, KubeconfigError, Limits, Relay, Relayed, ReplyBody};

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

type Result<T, E = ApiError> = std::result::Result<T, E>;

/// Text as one segment of a path, or as the value of a parameter.
pub fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// Calls the server of a kubeconfig's context. Clones share connections and credentials.
///
/// Paths start with `/` and may have a query. Use [`escape`] for names and values in them.
///
/// Like client-go, it obeys `Retry-After` and reads again from a server that has hung up, up to ten times and within the
/// call's time. It never repeats a write that may have been applied.
#[derive(Clone)]
pub struct ApiClient {
    credentials: Arc<Credentials>,
    acting_as: Option<Arc<User>>,
    landmark: Arc<OnceLock<Arc<Landmark>>>,
    limits: Limits,
    max_retries: usize,
    waits_for_plugin: bool,
}

impl ApiClient {
    /// A client that has not connected, or run a credential plugin, yet. A call may take 60 s and return 256 MiB.
    pub fn new(context: &Context) -> Result<Self, KubeconfigError> {
        Ok(Self {
            credentials: Credentials::new(context)?,
            acting_as: context.impersonated().map(Arc::new),
            landmark: Arc::default(),
            limits: DEFAULT_LIMITS,
            max_retries: MAX_RETRIES,
            waits_for_plugin: false,
        })
    }

    /// A client that shares this one's connections, and impersonates a user.
    pub fn acting_as(&self, user: User) -> Self {
        Self { acting_as: Some(Arc::new(user)), ..self.clone() }
    }

    /// A client that shares this one's connections, with another timeout for a whole reply, or for a stream to begin.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { limits: Limits { timeout, ..self.limits }, ..self.clone() }
    }

    /// A client that shares this one's connections, with other limits on a reply's time and size.
    pub fn with_limits(&self, limits: Limits) -> Self {
        Self { limits, ..self.clone() }
    }

    /// A client that shares this one's connections, and returns a 429 or a lost connection without retrying. This is
    /// for a request on behalf of a caller whose own client retries, and for a probe.
    pub fn without_retries(&self) -> Self {
        Self { max_retries: 0, ..self.clone() }
    }

    /// A client that shares this one's connections, and whose timeout does not count the time that a credential plugin
    /// takes.
    pub fn waiting_for_plugin(&self) -> Self {
        Self { waits_for_plugin: true, ..self.clone() }
    }

    /// Makes later calls of this client and its clones use new connections. The credential is kept.
    pub fn reconnect(&self) {
        if let Some(credential) = self.credentials.latest() {
            credential.client.reconnect();
        }
    }

    /// Pins this client and its clones to one cluster: they use a new connection only if the object at `path` does not
    /// have another uid there. Only the first call counts.
    pub fn expect_object(&self, path: &str, uid: &str) -> Result<()> {
        if self.landmark.get().is_none() {
            let request = Request::get(path).header(http::header::USER_AGENT, crate::client::AGENT).body(Bytes::new());
            let request = self.prepare(request.map_err(Status::bad_request)?)?;
            self.landmark.get_or_init(|| Arc::new(Landmark { request, uid: uid.into() }));
        }
        Ok(())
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
        let mut deadline = Deadline::after(self.limits.timeout);
        let reply = self.exchange(&self.prepare(request)?, Span::Open, &mut deadline).await?;
        if reply.status().is_success() {
            return Ok(Events::new(reply.into_body()));
        }
        Err(refusal(&deadline.bound(read_whole(reply, self.limits.reply_bytes)).await?).into())
    }

    /// Sends a request and reads the whole reply, whatever its status. It may travel compressed.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let mut request = self.prepare(request)?;
        let asks_for_gzip = self.credentials.context().allows_compression() && gzip::ask(request.headers_mut());
        let mut deadline = Deadline::after(self.limits.timeout);
        let reply = self.exchange(&request, Span::Brief, &mut deadline).await?;
        let reading = async {
            let reply = read_whole(reply, self.limits.reply_bytes).await?;
            if asks_for_gzip { gzip::inflate(reply, self.limits.reply_bytes).await } else { Ok(reply) }
        };
        Ok(deadline.bound(reading).await?)
    }

    /// Sends a request and returns once the reply begins, whatever its status.
    pub async fn open(&self, request: Request<Bytes>) -> Result<Response<ReplyBody>> {
        let mut deadline = Deadline::after(self.limits.timeout);
        Ok(self.exchange(&self.prepare(request)?, Span::Open, &mut deadline).await?)
    }

    /// [Relays](crate::Client::relay) a caller's request, whose URL is a path, with this client's credentials. The caller
    /// bounds the time.
    ///
    /// Every reply is passed on as it is. The caller's own client obeys a `Retry-After`. A 401 renews no credential,
    /// since it may come from a pod that the caller has chosen.
    pub async fn relay(&self, mut relay: Relay) -> Result<Response<Relayed>> {
        self.aim(&mut relay.request)?;
        let credential = self.credentials.current().await?;
        authorize(&mut relay.request, &credential);
        Ok(credential.client.relay(relay).await?)
    }

    fn prepare(&self, mut request: Request<Bytes>) -> Result<Request<Bytes>> {
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static(JSON));
        self.aim(&mut request)?;
        Ok(request)
    }

    /// Directs a request to the server, as the user whom this client acts as.
    fn aim<B>(&self, request: &mut Request<B>) -> Result<()> {
        let path = request.uri().path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/'));
        let path = path.ok_or_else(|| Status::bad_request("a path must start with a slash"))?;
        let url = format!("{}{path}", self.credentials.context().server());
        *request.uri_mut() = url.parse().map_err(Status::bad_request)?;
        if let Some(landmark) = self.landmark.get() {
            request.extensions_mut().insert(landmark.clone());
        }
        Ok(impersonation::set(request.headers_mut(), self.acting_as.as_deref())?)
    }
}

/// Gives a request this credential in place of any that it has.
fn authorize<B>(request: &mut Request<B>, credential: &Credential) {
    match &credential.authorization {
        Some(authorization) => request.headers_mut().insert(AUTHORIZATION, authorization.clone()),
        None => request.headers_mut().remove(AUTHORIZATION),
    };
}

fn parse(text: &[u8]) -> Result<Value> {
    json::parse_stored(text).map_err(|error| CallError::Transport(format!("the reply is not JSON: {error}")).into())
}

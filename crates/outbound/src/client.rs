//! A pooled HTTPS client. It follows no redirect and uses no proxy.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls_pki_types::ServerName;

use crate::connect::{Connector, HTTP1, HTTP2};
use crate::{Identity, SetupError, tls};

/// How long an unused connection is kept. Go's servers hang up later than this.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// Unused connections kept for one host.
const MAX_IDLE: usize = 32;
/// How long an HTTP/2 server with calls under way may be silent before it must answer a ping.
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// How to reach a server. Equal options can share a [`Client`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// The certificates to trust, in PEM: authorities, or the server's own. Without it, the system's authorities.
    pub ca_bundle: Option<Vec<u8>>,
    /// The name that the server's certificate must bear, if not the URL's host.
    pub server_name: Option<String>,
    /// The certificate to show.
    pub identity: Option<Identity>,
    /// Whether to keep to HTTP/1.1, which spreads calls over the pods behind a Service.
    pub http1_only: bool,
    /// Whether to take any certificate for the server's. The connection is then private, but to nobody in particular.
    pub insecure: bool,
    /// Whether `http` URLs may be called too.
    pub allow_plain_http: bool,
}

/// What one call may cost.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The time from dialing to the reply's last byte.
    pub timeout: Duration,
    /// The size of the reply's body.
    pub reply_bytes: usize,
}

/// Why a call has no reply.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// The time ran out. Clients of webhooks know this by Go's words for it.
    #[error("no reply within {0:?}: context deadline exceeded")]
    Timeout(Duration),
    /// The reply is longer than its limit.
    #[error("the reply is longer than {0} bytes")]
    TooLarge(usize),
    /// The server was not reached, not trusted or not understood.
    #[error("{0}")]
    Transport(String),
}

impl CallError {
    /// The outermost error says only that the call failed, so this joins its causes.
    pub(crate) fn transport(error: &(dyn Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error.source().unwrap_or(error)), |cause| (*cause).source());
        Self::Transport(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

/// Calls `https` URLs. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    pub(crate) calls: Pool,
    /// Only HTTP/1.1 can be upgraded.
    pub(crate) upgrades: Pool,
}

type Pool = legacy::Client<Connector, Either<Full<Bytes>, Incoming>>;

impl Client {
    /// A client that has not connected yet.
    pub fn new(options: &Options) -> Result<Self, SetupError> {
        let config = tls::config(options)?;
        let parse =
            |name: &String| ServerName::try_from(name.clone()).map_err(|_| SetupError::ServerName(name.clone()));
        let server_name = options.server_name.as_ref().map(parse).transpose()?;
        let mut pool = legacy::Client::builder(TokioExecutor::new());
        pool.timer(TokioTimer::new()).http2_keep_alive_interval(PING_INTERVAL);
        pool.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).pool_max_idle_per_host(MAX_IDLE);
        let speaking = |protocols: &[&[u8]]| {
            let mut config = config.clone();
            config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
            pool.build(Connector::new(Arc::new(config).into(), server_name.clone(), options.allow_plain_http))
        };
        let upgrades = speaking(&[HTTP1]);
        Ok(Self { calls: if options.http1_only { upgrades.clone() } else { speaking(&[HTTP2, HTTP1]) }, upgrades })
    }

    /// Sends a request and reads the whole reply, whatever its status.
    pub async fn send(&self, request: Request<Bytes>, limits: Limits) -> Result<Response<Bytes>, CallError> {
        let call = async {
            let (head, body) = self.open(request).await?.into_parts();
            match Limited::new(body, limits.reply_bytes).collect().await {
                Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => Err(CallError::TooLarge(limits.reply_bytes)),
                Err(error) => Err(CallError::transport(&*error)),
            }
        };
        tokio::time::timeout(limits.timeout, call).await.unwrap_or(Err(CallError::Timeout(limits.timeout)))
    }

    /// Sends a request and returns once the reply begins. The caller bounds the time and the size.
    pub async fn open(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>, CallError> {
        let agent = HeaderValue::from_static(concat!("roadstead/", env!("CARGO_PKG_VERSION")));
        request.headers_mut().entry(USER_AGENT).or_insert(agent);
        let request = request.map(|body| Either::Left(Full::new(body)));
        self.calls.request(request).await.map_err(|error| CallError::transport(&error))
    }
}

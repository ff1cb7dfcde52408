//! A pooled HTTPS client. It follows redirects only if it is asked to.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};

use crate::connect::Connector;
use crate::pool::{Pool, Span};
use crate::{CallError, Dialer, Identity, Proxy, ReplyBody, SetupError};

/// How much of a reply a server may send before it is read. Over a long distance this bounds the speed.
const CALL_WINDOW: u32 = 2 << 20;
/// How much of a relayed reply a server may send before it is read. Its caller may stop reading for as long as it
/// likes.
const RELAY_WINDOW: u32 = 512 << 10;

pub(crate) const AGENT: HeaderValue = HeaderValue::from_static(concat!("roadstead/", env!("CARGO_PKG_VERSION")));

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
    /// Whether to skip verifying the server's certificate. The connection is then encrypted, but the server could be
    /// anyone.
    pub insecure: bool,
    /// Whether `http` URLs may be called too. They are never called through a proxy.
    pub allow_plain_http: bool,
    /// The proxy to go through. By default that of `HTTPS_PROXY`.
    pub proxy: Proxy,
    /// What makes the connections, if they do not go over the network. They then have no TLS of their own.
    pub dialer: Option<Dialer>,
}

/// What one call may cost.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The time from dialing to the reply's last byte.
    pub timeout: Duration,
    /// The size of the reply's body.
    pub reply_bytes: usize,
}

/// Calls `https` URLs. Clones share their connections.
///
/// It keeps three sets of connections, each opened on first use, so that nothing a caller does with a
/// [relayed](Self::relay) request can hold up this process's own calls.
#[derive(Clone)]
pub struct Client {
    /// For this process's own requests.
    calls: Arc<Pool>,
    /// For relayed requests without a body.
    pub(crate) relays: Arc<Pool>,
    /// HTTP/1.1, on which each request has a connection to itself.
    pub(crate) exclusive: Arc<Pool>,
}

impl Client {
    /// A client that has not connected yet.
    pub fn new(options: &Options) -> Result<Self, SetupError> {
        let connector = Connector::new(options)?;
        let exclusive = Pool::new(connector.without_http2(), RELAY_WINDOW);
        if options.http1_only {
            return Ok(Self { calls: exclusive.clone(), relays: exclusive.clone(), exclusive });
        }
        let calls = Pool::new(connector.clone(), CALL_WINDOW);
        let relays = Pool::new(connector, RELAY_WINDOW);
        Ok(Self { calls, relays, exclusive })
    }

    /// Sends a request and reads the whole reply, whatever its status.
    pub async fn send(&self, request: Request<Bytes>, limits: Limits) -> Result<Response<Bytes>, CallError> {
        let call = async { read_whole(self.begin(request, Span::Brief).await?, limits.reply_bytes).await };
        tokio::time::timeout(limits.timeout, call).await.unwrap_or(Err(CallError::Timeout(limits.timeout)))
    }

    /// Sends a request and returns once the reply begins. The caller bounds the time and the size.
    pub async fn open(&self, request: Request<Bytes>) -> Result<Response<ReplyBody>, CallError> {
        self.begin(request, Span::Open).await
    }

    /// Makes later calls use new connections, in case the present ones have died in silence.
    pub fn reconnect(&self) {
        for pool in [&self.calls, &self.relays, &self.exclusive] {
            pool.clear();
        }
    }

    pub(crate) async fn begin(
        &self,
        mut request: Request<Bytes>,
        span: Span,
    ) -> Result<Response<ReplyBody>, CallError> {
        request.headers_mut().entry(USER_AGENT).or_insert(AGENT);
        self.calls.send(request.map(|body| Either::Left(Full::new(body))), span).await
    }
}

pub(crate) async fn read_whole(reply: Response<ReplyBody>, max_bytes: usize) -> Result<Response<Bytes>, CallError> {
    let (head, body) = reply.into_parts();
    match Limited::new(body, max_bytes).collect().await {
        Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => Err(CallError::TooLarge(max_bytes)),
        Err(error) => Err(CallError::transport(&*error)),
    }
}

//! A request for a WebSocket, and the reply that accepts or refuses it (RFC 6455, section 4).

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use hyper::upgrade::{OnUpgrade, Upgraded};
use roadstead_api::Result;
use roadstead_outbound::subprotocols;

use super::WebSocket;
use crate::reply::{self, Body, Reply};

const VERSION: HeaderValue = HeaderValue::from_static("13");

/// What the server appends to the client's key, to show that it speaks WebSocket.
const KEY_SUFFIX: &[u8] = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// A request that asks to become a WebSocket.
pub(crate) struct Handshake<'a> {
    head: &'a Parts,
    connection: OnUpgrade,
}

impl<'a> Handshake<'a> {
    /// The handshake of a request that asks for a WebSocket. `None` for any other request.
    pub fn of(head: &'a Parts) -> Option<Self> {
        let connection = head.extensions.get::<OnUpgrade>().filter(|_| subprotocols::is_websocket(&head.headers))?;
        Some(Self::new(head, connection.clone()))
    }

    pub fn new(head: &'a Parts, connection: OnUpgrade) -> Self {
        Self { head, connection }
    }

    /// The subprotocols that the client offers, best first. A token is never among them.
    pub fn protocols(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        subprotocols::offered(&self.head.headers)
    }

    /// The reply to a handshake that is not well formed.
    pub fn fault(&self) -> Option<Reply> {
        let headers = &self.head.headers;
        if self.head.method != Method::GET {
            return Some(refusal(405, "bad method"));
        }
        if headers.get(SEC_WEBSOCKET_KEY).is_none_or(HeaderValue::is_empty) {
            return Some(refusal(400, "mismatch challenge/response"));
        }
        if headers.get(SEC_WEBSOCKET_VERSION) != Some(&VERSION) {
            let mut reply = refusal(400, "missing or bad WebSocket Version");
            reply.headers_mut().insert(SEC_WEBSOCKET_VERSION, VERSION);
            return Some(reply);
        }
        None
    }

    /// The reply that switches protocols. Its body yields nothing: polling it runs the `session`.
    ///
    /// The client may send messages of up to `max_message_bytes`.
    pub fn accept<F>(
        self,
        protocol: Option<&str>,
        max_message_bytes: usize,
        session: impl FnOnce(WebSocket) -> F + Send + 'static,
    ) -> Reply
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.switch(protocol, move |connection| session(WebSocket::new(connection, max_message_bytes)))
    }

    /// Like [`accept`](Self::accept), for a session that reads and writes the frames itself.
    pub fn switch<F>(self, protocol: Option<&str>, session: impl FnOnce(Upgraded) -> F + Send + 'static) -> Reply
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let headers = self.agreement(protocol);
        let connection = self.connection;
        let run = async move {
            let Ok(connection) = connection.await else { return Ok(()) };
            session(connection).await
        };
        let failure = stream::once(run).filter_map(|outcome| async { outcome.err().map(Err) });

        let mut reply = Response::new(Body::Stream(failure.boxed()));
        *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        *reply.headers_mut() = headers;
        reply
    }

    fn agreement(&self, protocol: Option<&str>) -> HeaderMap {
        let key = self.head.headers.get(SEC_WEBSOCKET_KEY).map_or(&[][..], HeaderValue::as_bytes);
        let proof = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &[key, KEY_SUFFIX].concat()));

        let mut headers = HeaderMap::new();
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(SEC_WEBSOCKET_ACCEPT, HeaderValue::try_from(proof).expect("base64 is plain text"));
        if let Some(protocol) = protocol.and_then(|name| HeaderValue::from_str(name).ok()) {
            headers.insert(SEC_WEBSOCKET_PROTOCOL, protocol);
        }
        headers
    }
}

/// Kubernetes refuses a handshake in plain text, and not with a `Status`.
pub(super) fn refusal(code: u16, why: &str) -> Reply {
    reply::new(code, "text/plain; charset=utf-8", why.as_bytes().to_vec())
}

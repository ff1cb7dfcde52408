//! Passes a caller's request on to another server, and its reply back, both as they arrive.

mod headers;
pub mod subprotocols;
#[cfg(test)]
mod tests;
mod tunnel;

use std::net::IpAddr;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::UPGRADE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Incoming};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;

use crate::pool::{RequestBody, Span};
use crate::{CallError, Client};

/// The body of a relayed reply. Dropping it ends the call.
///
/// After `101 Switching Protocols` it yields nothing: polling it carries the upgraded connection's bytes both ways, and it
/// ends when that connection does.
pub type Relayed = BoxStream<'static, Result<Bytes, CallError>>;

/// The body of a relayed request: the caller's as it arrives, or one that was read or made.
pub struct Upload(RequestBody);

impl From<Incoming> for Upload {
    fn from(body: Incoming) -> Self {
        if body.is_end_stream() { Bytes::new().into() } else { Self(Either::Right(body)) }
    }
}

impl From<Bytes> for Upload {
    fn from(body: Bytes) -> Self {
        Self(Either::Left(Full::new(body)))
    }
}

/// A caller's request on its way to another server.
pub struct Relay {
    pub(crate) request: Request<Upload>,
    /// The caller's connection, if it asks for SPDY or WebSocket.
    caller: Option<OnUpgrade>,
}

impl Relay {
    /// The caller's method and headers, for `url`. Left out are the headers of the caller's own connection, its credentials
    /// (`Authorization`, a token among WebSocket subprotocols) and whom it claims to be (`Impersonate-*`, `X-Remote-*`).
    pub fn new(head: &Parts, url: Uri, body: impl Into<Upload>) -> Self {
        let mut request = Request::new(body.into());
        (*request.method_mut(), *request.uri_mut()) = (head.method.clone(), url);
        *request.headers_mut() = headers::of_request(&head.headers);
        let upgrade = head.extensions.get::<OnUpgrade>().zip(headers::asked_protocol(&head.headers));
        let caller = upgrade.map(|(caller, protocol)| {
            headers::set_upgrade(request.headers_mut(), protocol.clone());
            caller.clone()
        });
        Self { request, caller }
    }

    /// Adds the `X-Forwarded-*` headers, which say where the caller is and what it asked for.
    pub fn forwarded(mut self, head: &Parts, caller: IpAddr) -> Self {
        headers::set_forwarded(self.headers_mut(), head, caller);
        self
    }

    /// What is set here is sent as it is: this is where credentials and identity are added on purpose.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        self.request.headers_mut()
    }

    /// The method that will be sent.
    pub fn method_mut(&mut self) -> &mut Method {
        self.request.method_mut()
    }

    /// Whether the caller asks to leave HTTP for SPDY or WebSocket.
    pub fn is_upgrade(&self) -> bool {
        self.caller.is_some()
    }
}

/// What a server has answered when it was asked to leave HTTP.
pub enum Switched {
    /// It speaks the other protocol now.
    Agreed {
        /// The headers of its `101 Switching Protocols`.
        headers: HeaderMap,
        /// The connection, for the caller to speak it on.
        connection: TokioIo<Upgraded>,
    },
    /// It has given this ordinary reply.
    Refused(Response<Relayed>),
}

impl Client {
    /// Sends a caller's request and returns once the reply begins. The caller bounds that time; memory is bounded, as each
    /// side is read only as fast as the other takes it.
    ///
    /// The two connections are joined only if the server agrees to the protocol that was asked for. Otherwise the caller
    /// could go on to send requests of its own over a connection that the server takes for ours.
    pub async fn relay(&self, Relay { request, caller }: Relay) -> Result<Response<Relayed>, CallError> {
        let (headers, server) = match self.exchange(request).await? {
            Switched::Agreed { headers, connection } => (headers, connection),
            Switched::Refused(reply) => return Ok(reply),
        };
        let caller = caller.ok_or_else(unasked)?;
        let mut reply =
            Response::new(stream::once(tunnel::join(caller, server)).filter_map(|()| async { None }).boxed());
        (*reply.status_mut(), *reply.headers_mut()) = (StatusCode::SWITCHING_PROTOCOLS, headers);
        Ok(reply)
    }

    /// Asks a server to switch to a protocol that this process speaks itself. The caller bounds the time.
    pub async fn switch(&self, mut request: Request<()>, protocol: HeaderValue) -> Result<Switched, CallError> {
        headers::set_upgrade(request.headers_mut(), protocol);
        self.exchange(request.map(|()| Bytes::new().into())).await
    }

    async fn exchange(&self, request: Request<Upload>) -> Result<Switched, CallError> {
        let asked = request.headers().get(UPGRADE).cloned();
        let request = request.map(|body| body.0);
        // Only HTTP/1.1 can be upgraded. And on HTTP/2, a body that the server does not read would use up the window
        // that the server grants to the whole connection, whose size is not ours to choose.
        let is_shareable = asked.is_none() && request.body().is_end_stream();
        let pool = if is_shareable { &self.relays } else { &self.exclusive };
        let mut reply = pool.send(request, Span::Open).await?;
        let status = reply.status();
        let mut headers = headers::end_to_end(reply.headers());
        if status != StatusCode::SWITCHING_PROTOCOLS {
            let body = reply.into_body().into_data_stream().map_err(|error| CallError::transport(&error));
            let mut relayed = Response::new(body.boxed());
            (*relayed.status_mut(), *relayed.headers_mut()) = (status, headers);
            return Ok(Switched::Refused(relayed));
        }
        let agreed = reply.headers().get(UPGRADE).cloned();
        let agreed =
            agreed.filter(|it| asked.is_some_and(|asked| asked.as_bytes().eq_ignore_ascii_case(it.as_bytes())));
        headers::set_upgrade(&mut headers, agreed.ok_or_else(unasked)?);
        let connection = hyper::upgrade::on(&mut reply).await.map_err(|error| CallError::transport(&error))?;
        Ok(Switched::Agreed { headers, connection: TokioIo::new(connection) })
    }
}

fn unasked() -> CallError {
    CallError::Transport("the server switched to a protocol that was not asked for".into())
}

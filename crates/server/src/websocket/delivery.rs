//! Watches and logs over WebSocket.
//!
//! The socket ends at the server that the client has reached. Behind it the request is an ordinary one, whether the
//! hub, a replica or a member answers it, and so has the usual limits and timeout. Only its reply is turned into
//! messages.

use futures_util::{StreamExt, stream};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, ORIGIN, WARNING};
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use hyper::upgrade::OnUpgrade;
use roadstead_access::authn::ClientCertificate;
use roadstead_api::{Api, Result};
use roadstead_outbound::subprotocols;
use tokio_websockets::CloseCode;

use super::framing::{Cutter, Framing};
use super::handshake::refusal;
use super::{Handshake, WebSocket};
use crate::aggregated_apis;
use crate::listener::Peer;
use crate::media::{self, Clause, Encoding};
use crate::reply::{Body, Chunks, Reply};
use crate::route::{Route, Verb};

/// The longest message from the client of a watch or a log. Such messages are dropped.
const MAX_MESSAGE_BYTES: usize = 64 * 1024;

const LOG_PROTOCOLS: [(&str, Framing); 2] =
    [("binary.k8s.io", Framing::Binary), ("base64.binary.k8s.io", Framing::Base64)];

/// The connection of a client that wants a watch or a log as messages.
pub(crate) struct WebSocketDelivery {
    connection: OnUpgrade,
    is_log: bool,
    /// Whether a token is offered although another credential counts. Kubernetes then takes it for a subprotocol.
    has_spare_token: bool,
}

/// The subprotocol that is agreed on, and the messages that go with it.
struct AgreedProtocol<'a> {
    protocol: Option<&'a str>,
    framing: Framing,
}

impl WebSocketDelivery {
    /// Takes the connection out of a WebSocket request for a watch or a log, so that no relay passes the upgrade on.
    pub fn take_over(api: &Api, head: &mut Parts, peer: &Peer) -> Option<Box<Self>> {
        if !subprotocols::is_websocket(&head.headers) {
            return None;
        }
        let route = Route::new(head);
        let is_log = route.is_log();
        // An aggregated API server speaks to its clients itself, in whatever encoding it has.
        let is_aggregated = route.is_for_own_cluster() && aggregated_apis::find(api, &route).is_some();
        if is_aggregated || !(is_log || route.verb == Verb::Watch) {
            return None;
        }

        let has_credential =
            head.headers.contains_key(AUTHORIZATION) || matches!(peer.certificate, ClientCertificate::Of(_));
        let has_spare_token = has_credential && subprotocols::tokens(&head.headers).next().is_some();
        head.headers.remove(ACCEPT_ENCODING);
        Some(Box::new(Self { connection: head.extensions.remove()?, is_log, has_spare_token }))
    }

    /// Turns a reply that has begun well into a WebSocket. Any other stays as it is.
    pub fn carry(self, head: &Parts, reply: Reply) -> Reply {
        if reply.status() != StatusCode::OK {
            return reply;
        }
        let (plain, body) = reply.into_parts();
        let handshake = Handshake::new(head, self.connection);
        if let Some(refusal) = handshake.fault() {
            return refusal;
        }
        let terms = match self.is_log {
            true => log_terms(&handshake),
            false => watch_terms(&handshake, &head.headers, &plain.headers, self.has_spare_token),
        };
        let AgreedProtocol { protocol, framing } = match terms {
            Ok(terms) => terms,
            Err((code, why)) => return refusal(code, why),
        };

        let pieces = match body {
            Body::Stream(pieces) => pieces,
            Body::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
        };
        let mut reply = handshake.accept(protocol, MAX_MESSAGE_BYTES, move |socket| deliver(socket, pieces, framing));
        for warning in plain.headers.get_all(WARNING) {
            reply.headers_mut().append(WARNING, warning.clone());
        }
        *reply.extensions_mut() = plain.extensions;
        reply
    }
}

/// The code and the text with which a handshake is refused.
type Refused = (u16, &'static str);

fn log_terms<'a>(handshake: &Handshake<'a>) -> Result<AgreedProtocol<'a>, Refused> {
    if handshake.protocols().next().is_none() {
        return Ok(AgreedProtocol { protocol: None, framing: Framing::Binary });
    }
    let known = handshake.protocols().find_map(|offered| LOG_PROTOCOLS.into_iter().find(|(name, _)| *name == offered));
    let (name, framing) = known.ok_or((403, "a log is sent as binary.k8s.io or base64.binary.k8s.io"))?;
    Ok(AgreedProtocol { protocol: Some(name), framing })
}

/// Agrees on a watch's subprotocol. Any one is accepted, and changes nothing: Headlamp offers `base64.binary.k8s.io`,
/// and reads JSON.
fn watch_terms<'a>(
    handshake: &Handshake<'a>,
    request: &HeaderMap,
    reply: &HeaderMap,
    has_spare_token: bool,
) -> Result<AgreedProtocol<'a>, Refused> {
    if !is_origin(media::text(request.get(ORIGIN))) {
        return Err((403, "a watch over WebSocket needs a URL as its Origin"));
    }
    if handshake.protocols().count() + usize::from(has_spare_token) > 1 {
        return Err((400, "a watch over WebSocket takes at most one subprotocol"));
    }
    let framing = match Clause::parse(media::text(reply.get(CONTENT_TYPE))).encoding() {
        Some(Encoding::Protobuf) => Framing::Prefixed,
        _ => Framing::Lines,
    };
    Ok(AgreedProtocol { protocol: handshake.protocols().next(), framing })
}

/// Whether an `Origin` is acceptable: any absolute URL or path. The `null` of a sandboxed page is neither.
fn is_origin(text: &str) -> bool {
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let is_absolute = text.starts_with('/') || text.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme));
    text == "*" || (is_absolute && !text.contains(' '))
}

async fn deliver(socket: WebSocket, pieces: Chunks, framing: Framing) -> Result<()> {
    let outcome = tokio::select! {
        outcome = send_all(&socket, pieces, Cutter::new(framing)) => outcome,
        () = async { while socket.receive().await.is_some() {} } => Ok(()),
    };
    // After a failure, a normal close would let the client take a part for the whole.
    socket.close(if outcome.is_ok() { CloseCode::NORMAL_CLOSURE } else { CloseCode::INTERNAL_SERVER_ERROR }).await;
    outcome
}

/// Sends a whole body as messages. It fails if the body does, but not if the client goes away.
async fn send_all(socket: &WebSocket, mut pieces: Chunks, mut cutter: Cutter) -> Result<()> {
    let mut greeting = cutter.greeting();
    loop {
        for message in greeting.take().into_iter().chain(&mut cutter) {
            if socket.queue(message).await.is_err() {
                return Ok(());
            }
        }
        if socket.flush().await.is_err() {
            return Ok(());
        }
        let Some(piece) = pieces.next().await else { return Ok(()) };
        cutter.feed(piece?)?;
    }
}

//! A WebSocket as a stream of bytes that notices a dead peer. Where a message ends means nothing here.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_sink::Sink;
use futures_util::StreamExt;
use http::header::{SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, USER_AGENT};
use http::{HeaderValue, Request, Response};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::time::timeout;
use tokio_websockets::{ClientBuilder, Limits, Message, ServerBuilder, WebSocketStream};

use crate::client::AGENT;
use crate::connect::Duplex;
use crate::{ApiError, CallError, Client, Relayed, Switched, refusal};

/// The subprotocol of a WebSocket that is a tunnel.
pub const TUNNEL_PROTOCOL: &str = "v1.tunnel.roadstead.dev";

/// How long an end may have nothing to say before it sends an empty message. A ping would not do, since a proxy may
/// answer that itself.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(4);
/// How long the other end may be silent before it counts as dead.
const MAX_SILENCE: Duration = Duration::from_secs(15);

/// The most that is sent in one message, and the most that is taken, since a proxy may join some.
const PIECE_BYTES: usize = 16 << 10;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// How much of a refusal's body is read.
const MAX_REFUSAL_BYTES: usize = 64 << 10;

/// An open WebSocket that is to become a [`Tunnel`](super::Tunnel). It is locked for one poll at a time, so that one task
/// can send and receive at once.
pub struct TunnelSocket(Mutex<WebSocketStream<Box<dyn Duplex>>>);

fn limits() -> Limits {
    Limits::default().max_payload_len(Some(MAX_MESSAGE_BYTES))
}

impl TunnelSocket {
    /// The server's end, once it has answered the handshake with [`TUNNEL_PROTOCOL`].
    pub fn accepted(connection: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        Self(Mutex::new(ServerBuilder::new().limits(limits()).serve(Box::new(connection))))
    }

    pub(super) fn dialed(connection: impl Duplex + 'static) -> Self {
        Self(Mutex::new(ClientBuilder::new().limits(limits()).take_over(Box::new(connection))))
    }

    /// The bytes in the messages, and the future that carries them both ways until the socket fails.
    pub(super) fn into_bytes(self) -> (DuplexStream, impl Future<Output = io::Error> + Send) {
        let (bytes, own) = duplex(2 * PIECE_BYTES);
        let carrying = async move {
            let (outgoing, incoming) = split(own);
            let Err(failure) = tokio::select! {
                outcome = self.send_all(outgoing) => outcome,
                outcome = self.receive_all(incoming) => outcome,
            };
            failure
        };
        (bytes, carrying)
    }

    async fn send_all(&self, mut outgoing: impl AsyncRead + Unpin) -> io::Result<Infallible> {
        let mut piece = vec![0; PIECE_BYTES];
        loop {
            let length = match timeout(HEARTBEAT_INTERVAL, outgoing.read(&mut piece)).await {
                Ok(Ok(0)) => return Err(super::closed()),
                Ok(read) => read?,
                Err(_idle) => 0,
            };
            self.send(Message::binary(piece[..length].to_vec())).await.map_err(io::Error::other)?;
        }
    }

    async fn send(&self, message: Message) -> Result<(), tokio_websockets::Error> {
        poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_ready(cx)).await?;
        Pin::new(&mut *self.0.lock()).start_send(message)?;
        poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_flush(cx)).await
    }

    async fn receive_all(&self, mut incoming: impl AsyncWrite + Unpin) -> io::Result<Infallible> {
        loop {
            let message = in_time(poll_fn(|cx| self.0.lock().poll_next_unpin(cx))).await?;
            let message = message.ok_or_else(super::closed)?.map_err(io::Error::other)?;
            if message.is_close() {
                return Err(super::closed());
            }
            if message.is_binary() {
                in_time(incoming.write_all(message.as_payload())).await??;
            }
        }
    }
}

async fn in_time<T>(step: impl Future<Output = T>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, format!("the tunnel was silent for {MAX_SILENCE:?}"));
    timeout(MAX_SILENCE, step).await.map_err(silent)
}

impl Client {
    /// Asks a server for a tunnel. The caller bounds the time.
    pub async fn dial_tunnel(&self, mut request: Request<()>) -> Result<TunnelSocket, ApiError> {
        let nonce = fastrand::u128(..).to_le_bytes();
        let key = HeaderValue::try_from(BASE64_STANDARD.encode(nonce)).expect("base64 is plain text");
        let headers = request.headers_mut();
        headers.insert(SEC_WEBSOCKET_KEY, key);
        headers.insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"));
        headers.insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(TUNNEL_PROTOCOL));
        headers.insert(USER_AGENT, AGENT);

        match self.switch(request, HeaderValue::from_static("websocket")).await? {
            Switched::Agreed { headers, connection } => match headers.get(SEC_WEBSOCKET_PROTOCOL) {
                Some(agreed) if agreed == TUNNEL_PROTOCOL => Ok(TunnelSocket::dialed(connection)),
                _ => Err(CallError::Transport("the server has opened a WebSocket that is no tunnel".into()).into()),
            },
            Switched::Refused(reply) => Err(refusal(&start_of(reply).await).into()),
        }
    }
}

async fn start_of(reply: Response<Relayed>) -> Response<Bytes> {
    let (head, mut chunks) = reply.into_parts();
    let mut body = Vec::new();
    while body.len() < MAX_REFUSAL_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        body.extend_from_slice(&chunk);
    }
    Response::from_parts(head, body.into())
}

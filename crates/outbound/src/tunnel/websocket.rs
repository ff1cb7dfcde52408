//! A WebSocket as a stream of bytes that notices a dead peer (RFC 6455).
//!
//! Where a message ends means nothing here, so frames are copied as they arrive and none is held whole.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use http::header::{SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, USER_AGENT};
use http::{HeaderValue, Request, Response};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::sync::Mutex;
use tokio::time::timeout;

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

/// The most that is copied at once.
const PIECE_BYTES: usize = 16 << 10;
/// How much of a refusal's body is read.
const MAX_REFUSAL_BYTES: usize = 64 << 10;

const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTINUATION: u8 = 0;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;
/// The longest payload whose length fits into a frame's second byte, and so the longest of a control frame.
const MAX_SHORT_LENGTH: u8 = 125;
const LENGTH_IN_16_BITS: u8 = 126;
const LENGTH_IN_64_BITS: u8 = 127;

/// An open WebSocket that is to become a [`Tunnel`](super::Tunnel).
pub struct TunnelSocket {
    connection: Box<dyn Duplex>,
    /// Whether this end has dialed. It must then mask what it sends.
    is_client: bool,
}

impl TunnelSocket {
    /// The server's end, once it has answered the handshake with [`TUNNEL_PROTOCOL`].
    pub fn accepted(connection: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        Self { connection: Box::new(connection), is_client: false }
    }

    pub(super) fn dialed(connection: impl Duplex + 'static) -> Self {
        Self { connection: Box::new(connection), is_client: true }
    }

    /// The bytes in the messages, and the future that carries them both ways until the socket fails.
    pub(super) fn into_bytes(self) -> (DuplexStream, impl Future<Output = io::Error> + Send) {
        let (bytes, own) = duplex(2 * PIECE_BYTES);
        let carrying = async move {
            let (from_peer, to_peer) = split(self.connection);
            let (outgoing, incoming) = split(own);
            let writer = Mutex::new(FrameWriter { to_peer, masks: self.is_client });
            let Err(failure) = tokio::select! {
                outcome = send(outgoing, &writer) => outcome,
                outcome = receive(from_peer, incoming, &writer) => outcome,
            };
            if failure.kind() == io::ErrorKind::UnexpectedEof { super::closed() } else { failure }
        };
        (bytes, carrying)
    }
}

impl Client {
    /// Asks a server for a tunnel. The caller bounds the time.
    pub async fn dial_tunnel(&self, mut request: Request<()>) -> Result<TunnelSocket, ApiError> {
        let key = HeaderValue::try_from(BASE64_STANDARD.encode(random::<16>())).expect("base64 is plain text");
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

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has random numbers");
    bytes
}

struct FrameWriter<W> {
    to_peer: W,
    masks: bool,
}

impl<W: AsyncWrite + Unpin> FrameWriter<W> {
    /// Sends one whole message of at most [`PIECE_BYTES`].
    async fn write(&mut self, opcode: u8, payload: &[u8]) -> io::Result<()> {
        let mut frame = vec![FINAL | opcode];
        if payload.len() <= MAX_SHORT_LENGTH.into() {
            frame.push(payload.len() as u8);
        } else {
            frame.push(LENGTH_IN_16_BITS);
            frame.extend((payload.len() as u16).to_be_bytes());
        }

        if self.masks {
            let mut mask = random::<4>();
            frame[1] |= MASKED;
            frame.extend(mask);
            let start = frame.len();
            frame.extend_from_slice(payload);
            apply_mask(&mut mask, &mut frame[start..]);
        } else {
            frame.extend_from_slice(payload);
        }
        self.to_peer.write_all(&frame).await?;
        self.to_peer.flush().await
    }
}

/// Masks or unmasks a part of a payload, and turns the mask so that it fits the next part.
fn apply_mask(mask: &mut [u8; 4], part: &mut [u8]) {
    if *mask == [0; 4] {
        return;
    }
    for (index, byte) in part.iter_mut().enumerate() {
        *byte ^= mask[index % 4];
    }
    mask.rotate_left(part.len() % 4);
}

async fn send<W: AsyncWrite + Unpin>(
    mut outgoing: impl AsyncRead + Unpin,
    writer: &Mutex<FrameWriter<W>>,
) -> io::Result<Infallible> {
    let mut piece = vec![0; PIECE_BYTES];
    loop {
        let length = match timeout(HEARTBEAT_INTERVAL, outgoing.read(&mut piece)).await {
            Ok(Ok(0)) => return Err(super::closed()),
            Ok(read) => read?,
            Err(_idle) => 0,
        };
        writer.lock().await.write(BINARY, &piece[..length]).await?;
    }
}

async fn receive<W: AsyncWrite + Unpin>(
    mut from_peer: impl AsyncRead + Unpin,
    mut incoming: impl AsyncWrite + Unpin,
    writer: &Mutex<FrameWriter<W>>,
) -> io::Result<Infallible> {
    let mut piece = vec![0; PIECE_BYTES];
    loop {
        let FrameHead { opcode, mut length, mut mask } = in_time(FrameHead::read(&mut from_peer)).await?;
        match opcode {
            BINARY | CONTINUATION => {
                while length > 0 {
                    let part = &mut piece[..length.min(PIECE_BYTES as u64) as usize];
                    in_time(from_peer.read_exact(part)).await?;
                    apply_mask(&mut mask, part);
                    in_time(incoming.write_all(part)).await?;
                    length -= part.len() as u64;
                }
            }
            PING | PONG if length <= MAX_SHORT_LENGTH.into() => {
                let payload = &mut piece[..length as usize];
                in_time(from_peer.read_exact(payload)).await?;
                if opcode == PING {
                    apply_mask(&mut mask, payload);
                    in_time(async { writer.lock().await.write(PONG, payload).await }).await?;
                }
            }
            CLOSE => return Err(super::closed()),
            _ => return Err(io::Error::new(io::ErrorKind::InvalidData, "a frame has no place in a tunnel")),
        }
    }
}

async fn in_time<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, format!("the tunnel was silent for {MAX_SILENCE:?}"));
    timeout(MAX_SILENCE, step).await.map_err(silent)?
}

struct FrameHead {
    opcode: u8,
    length: u64,
    /// All zeros if the payload is not masked.
    mask: [u8; 4],
}

impl FrameHead {
    async fn read(from_peer: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let [first, second] = from_peer.read_u16().await?.to_be_bytes();
        let length = match second & !MASKED {
            LENGTH_IN_16_BITS => from_peer.read_u16().await?.into(),
            LENGTH_IN_64_BITS => from_peer.read_u64().await?,
            short => short.into(),
        };
        let mask = if second & MASKED == 0 { 0 } else { from_peer.read_u32().await? };
        Ok(Self { opcode: first & !FINAL, length, mask: mask.to_be_bytes() })
    }
}

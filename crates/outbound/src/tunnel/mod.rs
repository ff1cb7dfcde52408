//! Many connections inside one WebSocket, whichever side has dialed that.
//!
//! One end [opens](Tunnel::open) connections, and the other [accepts](Tunnel::serve) them. Each is a stream of HTTP/2,
//! which gives it a window of its own, so one that nobody reads holds up no other. The WebSocket is there because
//! reverse proxies pass no other upgrade on.

mod stream;
#[cfg(test)]
mod tests;
mod websocket;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use h2::client::SendRequest;
use h2::server::SendResponse;
use h2::{RecvStream, client, server};
use http::{Request, Response};

pub use self::stream::TunnelStream;
use self::stream::broken;
pub use self::websocket::{TUNNEL_PROTOCOL, TunnelSocket};

/// The header on a failure that the other end of a tunnel has made up, because the server behind it did not answer. Such
/// a reply says nothing about which server that is.
pub const NOT_PASSED_ON: &str = "roadstead-not-passed-on";

/// How much one connection may send before it is read.
const STREAM_WINDOW: u32 = 512 << 10;
/// The largest window that HTTP/2 allows. It costs no memory: the streams' own windows bound that.
const TUNNEL_WINDOW: u32 = (1 << 31) - 1;
/// The connections in one tunnel. One between two replicas carries the watches of a whole fleet.
const MAX_STREAMS: u32 = 1 << 16;
/// How many dropped connections are remembered, and for how long. Data that was on its way to one is then no error.
const MAX_DROPPED: usize = 4096;
const DROPPED_AGE: Duration = Duration::from_secs(20);
const MAX_HEADER_BYTES: u32 = 4096;

/// The end of a tunnel that opens connections. Clones share the tunnel.
#[derive(Clone)]
pub struct Tunnel(SendRequest<Bytes>);

/// A connection that the other end asks for. Dropping it refuses that.
pub struct TunnelRequest {
    request: Request<RecvStream>,
    reply: SendResponse<Bytes>,
}

impl Tunnel {
    /// Makes a socket the opening end of a tunnel. The future does the tunnel's work, and says why it has ended.
    /// Dropping it breaks all connections.
    pub async fn over(socket: TunnelSocket) -> io::Result<(Self, impl Future<Output = io::Error> + Send)> {
        let (bytes, carrying) = socket.into_bytes();
        let mut builder = client::Builder::new();
        builder
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(TUNNEL_WINDOW)
            .max_concurrent_reset_streams(MAX_DROPPED)
            .reset_stream_duration(DROPPED_AGE)
            .max_header_list_size(MAX_HEADER_BYTES)
            .enable_push(false);
        let (sender, connection) = builder.handshake(bytes).await.map_err(broken)?;

        let working = async move {
            tokio::select! {
                biased;
                failure = carrying => failure,
                outcome = connection => outcome.map_or_else(broken, |()| closed()),
            }
        };
        Ok((Self(sender), working))
    }

    /// Opens a connection. What `destination` means is up to the other end.
    pub async fn open(&self, destination: &str) -> io::Result<TunnelStream> {
        let request = Request::post(format!("https://tunnel/{destination}")).body(()).map_err(io::Error::other)?;
        let mut sender = self.0.clone().ready().await.map_err(broken)?;
        let (reply, outgoing) = sender.send_request(request, false).map_err(broken)?;
        let incoming = reply.await.map_err(broken)?.into_body();
        Ok(TunnelStream::new(outgoing, incoming))
    }

    /// Makes a socket the accepting end of a tunnel, and says why that has ended. Dropping the future breaks all
    /// connections.
    pub async fn serve(socket: TunnelSocket, mut on_request: impl FnMut(TunnelRequest)) -> io::Error {
        let (bytes, carrying) = socket.into_bytes();
        let mut builder = server::Builder::new();
        builder
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(TUNNEL_WINDOW)
            .max_concurrent_streams(MAX_STREAMS)
            .max_concurrent_reset_streams(MAX_DROPPED)
            .max_pending_accept_reset_streams(MAX_DROPPED)
            .reset_stream_duration(DROPPED_AGE)
            .max_header_list_size(MAX_HEADER_BYTES);

        let accepting = async {
            let mut connection = builder.handshake::<_, Bytes>(bytes).await?;
            while let Some(accepted) = connection.accept().await {
                let (request, reply) = accepted?;
                on_request(TunnelRequest { request, reply });
            }
            Ok::<(), h2::Error>(())
        };
        tokio::select! {
            biased;
            failure = carrying => failure,
            outcome = accepting => outcome.map_or_else(broken, |()| closed()),
        }
    }
}

impl TunnelRequest {
    /// Where the connection is to lead.
    pub fn destination(&self) -> &str {
        self.request.uri().path().trim_start_matches('/')
    }

    /// Agrees to the connection. `None` if the other end has given up meanwhile.
    pub fn accept(mut self) -> Option<TunnelStream> {
        let outgoing = self.reply.send_response(Response::new(()), false).ok()?;
        Some(TunnelStream::new(outgoing, self.request.into_body()))
    }
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the other end has closed the tunnel")
}

//! The one port: from accepted sockets to HTTP requests.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::Request;
use hyper::body::{Body, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use roadstead_access::authn::ClientCertificate;
use roadstead_model::Str;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::router::Router;
use crate::shutdown::Shutdown;
use crate::socket::ClientSocket;
use crate::tls::{ClientIdentity, HTTP2, Tls};
use crate::{StartError, stream_timeout};

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;
/// How long a client has to finish the TLS handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a new connection has to send the headers of its first request.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(32);
/// How long an HTTP/1.1 connection has for each later one, idle time included. Go's clients hang up first, at 90 s.
const NEXT_REQUEST_TIMEOUT: Duration = Duration::from_secs(100);
/// How long an HTTP/2 connection may be silent before it must answer a ping.
const PING_INTERVAL: Duration = Duration::from_secs(180);
/// The size of one request's line and headers. Tokens that list many groups need tens of KiB.
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// Requests in flight on one HTTP/2 connection. Each informer of a controller holds one.
const MAX_STREAMS: u32 = 1000;
/// The pause after a failed accept, in which other connections can free a file descriptor.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

const TLS_HANDSHAKE_RECORD: u8 = 0x16;
const NOT_TLS: &[u8] = b"HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n\
    This port speaks only HTTPS. Change http:// to https:// in the server's address.\n";

/// The other end of a request's connection.
#[derive(Clone, Debug)]
pub(crate) struct Peer {
    pub address: SocketAddr,
    /// The address at which the client has reached this server.
    pub local: IpAddr,
    pub certificate: ClientCertificate,
    /// When the client certificate expires, if it was ever valid.
    pub certificate_expires: Option<roadstead_model::time::Timestamp>,
    /// The fingerprint of the client certificate, if the client says that it is another replica.
    pub replica: Option<Str>,
}

/// A bound port.
pub(crate) struct Listener {
    socket: TcpListener,
    /// The address, with the port that was picked.
    pub address: SocketAddr,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> Result<Self, StartError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.set_keepalive(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket })
        };
        bind().map_err(|cause: io::Error| match cause.kind() {
            io::ErrorKind::AddrInUse => StartError::PortInUse(address),
            _ => StartError::Listen { address, cause },
        })
    }

    /// The address at which a client on this machine reaches the port.
    pub fn local_address(&self) -> SocketAddr {
        match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, any.port()).into(),
            SocketAddr::V6(any) if any.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, any.port()).into(),
            address => address,
        }
    }

    /// Serves until the shutdown closes the port, and returns once every connection has ended or is cut.
    pub async fn serve(self, tls: Arc<Tls>, router: Arc<Router>, shutdown: Shutdown) {
        let stop = &shutdown.closing;
        let mut connections = JoinSet::new();
        let mut is_failing = false;
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = stop.cancelled() => break,
            };
            match accepted {
                Ok((socket, address)) => {
                    is_failing = false;
                    let served = serve_socket(socket, address, tls.clone(), router.clone(), stop.child_token());
                    connections.spawn(async move {
                        if let Err(error) = served.await {
                            tracing::debug!(%address, ?error, "a connection failed");
                        }
                    });
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!("new connections have to wait: {error}");
                    }
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
        drop(self);
        shutdown.cut.run_until_cancelled(async { while connections.join_next().await.is_some() {} }).await;
        connections.shutdown().await;
    }
}

struct Connection {
    address: SocketAddr,
    local: IpAddr,
    identity: Option<ClientIdentity>,
    router: Arc<Router>,
    has_request: AtomicBool,
    /// The socket's flag that lets the client stop reading. Only on HTTP/1.1, where one reply has the socket to itself.
    may_pause: Option<Arc<AtomicBool>>,
}

async fn serve_socket(
    mut socket: TcpStream,
    address: SocketAddr,
    tls: Arc<Tls>,
    router: Arc<Router>,
    stop: CancellationToken,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let local = socket.local_addr()?.ip().to_canonical();
    let handshake = async {
        let mut first = [0];
        if socket.peek(&mut first).await? == 1 && first != [TLS_HANDSHAKE_RECORD] {
            socket.write_all(NOT_TLS).await?;
            socket.shutdown().await?;
            // Closing with unread input would reset the connection, and the client would lose the reply.
            tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
            return Err(io::Error::other("the client does not speak TLS"));
        }
        tls.accept(ClientSocket::new(socket, router.timeout)).await
    };
    let Some(shaken) = stop.run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, Box::pin(handshake))).await else {
        return Ok(());
    };
    let (stream, identity) = shaken??;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
    let address = SocketAddr::new(address.ip().to_canonical(), address.port());
    let may_pause = (!is_http2).then(|| stream.get_ref().0.may_pause.clone());
    let has_request = AtomicBool::new(false);
    let connection = Arc::new(Connection { address, local, identity, router, has_request, may_pause });

    let shared = connection.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let connection = shared.clone();
        connection.has_request.store(true, Ordering::Relaxed);
        async move {
            let certificate = connection.identity.as_ref().map(ClientIdentity::now).unwrap_or_default();
            let replica = connection.identity.as_ref().and_then(|identity| identity.replica.clone());
            let certificate_expires = connection.identity.as_ref().and_then(ClientIdentity::expires);
            let peer = Peer {
                address: connection.address,
                local: connection.local,
                certificate,
                certificate_expires,
                replica,
            };
            let has_body = !request.body().is_end_stream();
            let reply = connection.router.handle(request, &peer).await;
            if let Some(may_pause) = &connection.may_pause {
                may_pause.store(reply.body().may_pause(), Ordering::Relaxed);
                // This lets hyper notice a body that was left unread, and say in the reply that the connection will close.
                if has_body && !reply.status().is_success() {
                    tokio::task::yield_now().await;
                }
            }
            Ok::<_, Infallible>(reply)
        }
    });
    if is_http2 {
        let http = http2::Builder::new(stream_timeout::Executor)
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        connection.drive(Box::pin(http).as_mut(), &stop, http2::Connection::graceful_shutdown).await
    } else {
        let http = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(NEXT_REQUEST_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES as usize)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let mut http = Box::new(http);
        let ended =
            connection.drive(Pin::new(&mut *http), &stop, http1::UpgradeableConnection::graceful_shutdown).await;
        if let Some(socket) = http.into_parts().map(|parts| parts.io.into_inner().into_inner().0) {
            stop.run_until_cancelled(Box::pin(socket.linger())).await;
        }
        ended
    }
}

impl Connection {
    /// Runs the protocol until either side hangs up. At `stop`, `wind_down` tells it to take no further request.
    async fn drive<H: Future<Output = hyper::Result<()>>>(
        &self,
        mut http: Pin<&mut H>,
        stop: &CancellationToken,
        wind_down: fn(Pin<&mut H>),
    ) -> io::Result<()> {
        let unused = pin!(async {
            sleep(FIRST_REQUEST_TIMEOUT).await;
            if self.has_request.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        });
        tokio::select! {
            biased;
            ended = &mut http => return ended.map_err(io::Error::other),
            () = unused => return Err(io::ErrorKind::TimedOut.into()),
            () = stop.cancelled() => wind_down(http.as_mut()),
        }
        http.await.map_err(io::Error::other)
    }
}

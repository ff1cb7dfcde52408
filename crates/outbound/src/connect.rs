//! New connections: TCP, through a proxy or not, and TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::ClientConfig;
use rustls_pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower_service::Service;

use crate::error::{causes, describe};
use crate::{Dialer, Options, Proxy, SetupError, tls};

const HTTP1: &[u8] = b"http/1.1";
const HTTP2: &[u8] = b"h2";
/// The time to connect, the proxy's answer and the TLS handshake included.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection may be silent before the system asks whether the other end is still there.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Makes the TLS handshake with `host` on an open socket, for a caller that speaks HTTP/2 on it by itself.
pub async fn secure_http2<S>(socket: S, host: &str, options: &Options) -> io::Result<TlsStream<S>>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let config = tls::config(options).map_err(io::Error::other)?;
    let name = options.server_name.as_deref().unwrap_or(host);
    speaking(config, &[HTTP2]).connect(server_name(name)?, socket).await.map_err(tls::reword)
}

fn speaking(mut config: ClientConfig, protocols: &[&[u8]]) -> TlsConnector {
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
    Arc::new(config).into()
}

fn server_name(host: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)
}

/// Words a failed dial as Go does, because tests wait for `connection refused` and the like.
fn not_dialed(url: &Uri, error: &(dyn std::error::Error + 'static)) -> io::Error {
    let usual_port = if url.scheme() == Some(&Scheme::HTTP) { 80 } else { 443 };
    let host = url.host().unwrap_or_default();
    let port = url.port_u16().unwrap_or(usual_port);
    let Some(cause) = causes(error).find_map(|cause| cause.downcast_ref::<io::Error>()) else {
        return io::Error::other(format!("dial tcp {host}:{port}: {}", describe(error)));
    };

    let text = cause.to_string();
    let message = match text.split_once(" (os error") {
        Some((words, _)) => format!("dial tcp {host}:{port}: connect: {}", words.to_lowercase()),
        None if text.ends_with("not known") => format!("dial tcp: lookup {host}: no such host"),
        None => format!("dial tcp {host}:{port}: {text}"),
    };
    io::Error::new(cause.kind(), message)
}

/// Anything that carries bytes both ways.
pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

#[derive(Clone)]
pub(crate) struct Connector {
    tcp: HttpConnector,
    http1: TlsConnector,
    /// Offers both protocols, unless the client keeps to HTTP/1.1.
    http2: Option<TlsConnector>,
    server_name: Option<ServerName<'static>>,
    allow_plain_http: bool,
    proxy: Proxy,
    dialer: Option<Dialer>,
}

impl Connector {
    pub fn new(options: &Options) -> Result<Self, SetupError> {
        let config = tls::config(options)?;
        let parse =
            |name: &String| ServerName::try_from(name.clone()).map_err(|_| SetupError::ServerName(name.clone()));
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE));
        Ok(Self {
            tcp,
            http2: (!options.http1_only).then(|| speaking(config.clone(), &[HTTP2, HTTP1])),
            http1: speaking(config, &[HTTP1]),
            server_name: options.server_name.as_ref().map(parse).transpose()?,
            allow_plain_http: options.allow_plain_http,
            proxy: options.proxy.clone(),
            dialer: options.dialer.clone(),
        })
    }

    pub fn offers_http2(&self) -> bool {
        self.http2.is_some()
    }

    pub fn without_http2(&self) -> Self {
        Self { http2: None, ..self.clone() }
    }

    pub async fn connect(&self, url: &Uri) -> io::Result<Socket> {
        tokio::time::timeout(CONNECT_TIMEOUT, self.connect_in_any_time(url)).await?
    }

    async fn connect_in_any_time(&self, url: &Uri) -> io::Result<Socket> {
        if let Some(dialer) = &self.dialer {
            return Ok(Socket { io: Box::new(dialer.open().await?), is_http2: false });
        }
        if self.allow_plain_http && url.scheme() == Some(&Scheme::HTTP) {
            return Ok(Socket { io: self.dial(url).await?, is_http2: false });
        }
        if url.scheme() != Some(&Scheme::HTTPS) {
            return Err(io::Error::other("only https URLs are called"));
        }
        let host = url.host().unwrap_or_default();
        let port = url.port_u16().unwrap_or(443);
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok)?;
        let io = match self.proxy.choose(host, port)? {
            Some(proxy) => proxy.tunnel(self, host, port).await?,
            None => self.dial(url).await?,
        };
        let tls = self.http2.as_ref().unwrap_or(&self.http1).connect(name, io).await.map_err(tls::reword)?;
        let is_http2 = tls.get_ref().1.alpn_protocol() == Some(HTTP2);
        Ok(Socket { io: Box::new(tls), is_http2 })
    }

    pub fn tcp(&self) -> HttpConnector {
        self.tcp.clone()
    }

    /// A TCP connection straight to a URL's host.
    pub async fn dial(&self, url: &Uri) -> io::Result<Box<dyn Duplex>> {
        let socket = self.tcp().call(url.clone()).await.map_err(|error| not_dialed(url, &error))?;
        Ok(Box::new(socket.into_inner()))
    }

    /// A TLS connection straight to a proxy. As in Go, it is trusted by the same authorities as the server behind it.
    pub async fn dial_secure(&self, url: &Uri) -> io::Result<Box<dyn Duplex>> {
        let name = server_name(url.host().unwrap_or_default())?;
        Ok(Box::new(self.http1.connect(name, self.dial(url).await?).await.map_err(tls::reword)?))
    }
}

/// A connection to a server, with the protocol that was agreed on it.
pub(crate) struct Socket {
    io: Box<dyn Duplex>,
    is_http2: bool,
}

impl Socket {
    pub fn is_http2(&self) -> bool {
        self.is_http2
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // Many servers close without TLS's `close_notify`. HTTP's own framing still notices a reply that was cut short.
        Pin::new(&mut self.io).poll_read(cx, into).map(|read| match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            read => read,
        })
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}

//! New connections for the pool.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls_pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use tower_service::Service;

use crate::{Options, tls};

pub(crate) const HTTP1: &[u8] = b"http/1.1";
pub(crate) const HTTP2: &[u8] = b"h2";
/// The pool goes on dialing after the call that asked for the connection has given up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection may be silent before the system asks whether the other end is still there.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Shakes hands with `host` on an open socket, for a caller that speaks HTTP/2 on it by itself.
pub async fn secure_http2(socket: TcpStream, host: &str, options: &Options) -> io::Result<TlsStream<TcpStream>> {
    let mut config = tls::config(options).map_err(io::Error::other)?;
    config.alpn_protocols = vec![HTTP2.into()];
    let name = options.server_name.as_deref().unwrap_or(host).to_owned();
    TlsConnector::from(Arc::new(config)).connect(name.try_into().map_err(io::Error::other)?, socket).await
}

#[derive(Clone)]
pub(crate) struct Connector {
    tcp: HttpConnector,
    tls: TlsConnector,
    server_name: Option<ServerName<'static>>,
    allow_plain_http: bool,
}

impl Connector {
    pub fn new(tls: TlsConnector, server_name: Option<ServerName<'static>>, allow_plain_http: bool) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE));
        Self { tcp, tls, server_name, allow_plain_http }
    }

    async fn connect(mut self, url: Uri) -> io::Result<TokioIo<Stream>> {
        if self.allow_plain_http && url.scheme() == Some(&Scheme::HTTP) {
            let socket = self.tcp.call(url).await.map_err(io::Error::other)?.into_inner();
            return Ok(TokioIo::new(Stream(Either::Right(socket))));
        }
        if url.scheme() != Some(&Scheme::HTTPS) {
            return Err(io::Error::other("only https URLs are called"));
        }
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = self.server_name.map_or_else(|| ServerName::try_from(host), Ok).map_err(io::Error::other)?;
        let socket = self.tcp.call(url).await.map_err(io::Error::other)?.into_inner();
        Ok(TokioIo::new(Stream(Either::Left(self.tls.connect(name, socket).await?))))
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let connecting = self.clone().connect(url);
        Box::pin(async move { tokio::time::timeout(CONNECT_TIMEOUT, connecting).await? })
    }
}

/// A stream that tells the pool which protocol was agreed.
pub(crate) struct Stream(Either<TlsStream<TcpStream>, TcpStream>);

impl Connection for Stream {
    fn connected(&self) -> Connected {
        let is_http2 = matches!(&self.0, Either::Left(tls) if tls.get_ref().1.alpn_protocol() == Some(HTTP2));
        if is_http2 { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // Many servers close without TLS's farewell. HTTP's own framing still notices a reply that was cut short.
        Pin::new(&mut self.0).poll_read(cx, into).map(|read| match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            read => read,
        })
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

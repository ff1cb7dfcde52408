//! Servers on loopback for this crate's tests.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rcgen::{CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls_pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::{CallError, Client, Limits, Options, crypto};

pub type Certified = CertifiedIssuer<'static, KeyPair>;

/// Limits that only a failing test reaches.
pub const LIMITS: Limits = Limits { timeout: Duration::from_secs(30), reply_bytes: 1 << 20 };
/// What a [`Server`] allows on one HTTP/2 connection.
pub const MAX_STREAMS: usize = 10;

pub fn certify(name: &str, issuer: Option<&Certified>, change: fn(&mut CertificateParams)) -> Certified {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::ExplicitNoCa;
    change(&mut params);
    let key = KeyPair::generate().unwrap();
    match issuer {
        Some(issuer) => CertifiedIssuer::signed_by(params, key, issuer).unwrap(),
        None => CertifiedIssuer::self_signed(params, key).unwrap(),
    }
}

pub fn acceptor(shown: &Certified, protocols: &[&str]) -> TlsAcceptor {
    let key = PrivatePkcs8KeyDer::from(shown.key().serialize_der()).into();
    let config = rustls::ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions().unwrap();
    let mut config = config.with_no_client_auth().with_single_cert(vec![shown.der().clone()], key).unwrap();
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    Arc::new(config).into()
}

/// A client that takes any certificate.
pub fn trusting() -> Client {
    Client::new(&Options { insecure: true, ..Options::default() }).unwrap()
}

pub async fn get(client: &Client, url: &str) -> Result<Bytes, CallError> {
    Ok(client.send(Request::get(url).body(Bytes::new()).unwrap(), LIMITS).await?.into_body())
}

pub struct Reply(Response<BoxStream<'static, Bytes>>);

impl Reply {
    pub fn text(text: impl Into<Bytes>) -> Self {
        Self::stream(stream::iter([text.into()]).boxed())
    }

    pub fn stream(chunks: BoxStream<'static, Bytes>) -> Self {
        Self(Response::new(chunks))
    }

    pub fn code(mut self, code: u16) -> Self {
        *self.0.status_mut() = code.try_into().unwrap();
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().insert(name, value.parse().unwrap());
        self
    }
}

pub struct Server {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl Server {
    /// Speaks HTTP/2 and HTTP/1.1.
    pub async fn start<F>(answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        Self::showing(&certify("127.0.0.1", None, |_| {}), answer).await
    }

    pub async fn showing<F>(shown: &Certified, answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        Self::listen(acceptor(shown, &["h2", "http/1.1"]), move |socket, _| {
            let answer = answer.clone();
            let service = service_fn(move |request| {
                let reply = answer(request);
                let to_frame = |chunk| Ok::<_, Infallible>(Frame::data(chunk));
                async move { Ok::<_, Infallible>(reply.await.0.map(|body| StreamBody::new(body.map(to_frame)))) }
            });
            async move {
                let mut http = auto::Builder::new(TokioExecutor::new());
                http.http2().max_concurrent_streams(MAX_STREAMS as u32);
                http.serve_connection(TokioIo::new(socket), service).await.ok();
            }
        })
        .await
    }

    /// For a test that speaks this protocol by hand. It is given each connection with its number, from 1.
    pub async fn by_hand<F>(protocol: &str, serve: impl Fn(TlsStream<TcpStream>, usize) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self::listen(acceptor(&certify("127.0.0.1", None, |_| {}), &[protocol]), serve).await
    }

    async fn listen<F>(tls: TlsAcceptor, serve: impl Fn(TlsStream<TcpStream>, usize) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap(), connections: Arc::default() };
        let connections = server.connections.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                if let Ok(socket) = tls.accept(socket).await {
                    tokio::spawn(serve(socket, connections.fetch_add(1, Ordering::Relaxed) + 1));
                }
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.address)
    }

    /// How many have been made so far.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

//! A server for Roadstead to call: a webhook, or an identity provider.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use roadstead_model::{Value, json};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use super::client::RUNTIME;
use super::{Certificate, block_on};

/// An HTTPS server on a free loopback port, which goes when it is dropped.
pub struct Mock {
    /// `https://127.0.0.1:PORT`
    pub url: String,
    pub port: u16,
    /// The PEM certificate to trust it by.
    pub ca_bundle: String,
    task: JoinHandle<()>,
}

impl Mock {
    /// Answers each request, whose body is null unless it is JSON, with a code and a JSON body. `answer` may block.
    pub fn start(answer: impl Fn(Request<Value>) -> (u16, Value) + Send + Sync + 'static) -> Self {
        let authority = Certificate::authority("mock");
        let mut mock = Self::start_as(&authority.server(), answer);
        mock.ca_bundle = authority.pem();
        mock
    }

    /// The same with a given certificate, which is also its `ca_bundle`.
    pub fn start_as(
        shown: &Certificate,
        answer: impl Fn(Request<Value>) -> (u16, Value) + Send + Sync + 'static,
    ) -> Self {
        let mut mock = Self::serve(Self::tls(shown), move |request| {
            let (code, body) = answer(request);
            let reply = Response::builder().status(code).header("content-type", "application/json");
            reply.body(body.to_string()).unwrap()
        });
        mock.ca_bundle = shown.pem();
        mock
    }

    /// A server with any TLS settings, and replies of any form. Its `ca_bundle` is empty.
    pub fn serve(
        tls: Arc<rustls::ServerConfig>,
        answer: impl Fn(Request<Value>) -> Response<String> + Send + Sync + 'static,
    ) -> Self {
        let acceptor = TlsAcceptor::from(tls);
        let answer = Arc::new(answer);
        let service = service_fn(move |request: Request<Incoming>| {
            let answer = answer.clone();
            async move {
                let (head, body) = request.into_parts();
                let bytes = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
                let request = Request::from_parts(head, json::parse(&bytes).map(|it| it.value).unwrap_or_default());
                let reply = tokio::task::spawn_blocking(move || answer(request)).await.unwrap();
                Ok::<_, Infallible>(reply.map(|body| Full::new(Bytes::from(body))))
            }
        });
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (handshake, service) = (acceptor.accept(socket), service.clone());
                connections.spawn(async move {
                    http1::Builder::new().serve_connection(TokioIo::new(handshake.await.ok()?), service).await.ok()
                });
            }
        });
        Self { url: format!("https://127.0.0.1:{port}"), port, ca_bundle: String::new(), task }
    }

    /// For a test that plays a server by hand.
    pub fn tls(shown: &Certificate) -> Arc<rustls::ServerConfig> {
        let chain = vec![CertificateDer::from_pem_slice(shown.pem().as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(shown.key_pem().as_bytes()).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(roadstead_outbound::crypto());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Arc::new(config.with_single_cert(chain, key).unwrap())
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}

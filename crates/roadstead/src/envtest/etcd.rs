//! The binary under the name `etcd`. It stores nothing: it looks healthy, and tells `kube-apiserver` its settings.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use clap::{CommandFactory, Parser};
use futures_util::future::{select_ok, try_join_all};
use http::header::{HOST, HeaderName};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Empty, Full, Limited};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use roadstead_store::{EtcdAddress, EtcdOptions, EtcdServer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio::time::{sleep, timeout};

use super::{ETCD, arguments, lacking_flags};
use crate::{serve, terminal};

/// The path at which the stand-in tells its settings: the data directory in the body, and the limits in headers.
const SETTINGS_PATH: &str = "/roadstead/settings";
const MAX_REQUEST_BYTES: HeaderName = HeaderName::from_static("roadstead-max-request-bytes");
const QUOTA_BYTES: HeaderName = HeaderName::from_static("roadstead-quota-bytes");
const MAX_PATH_BYTES: usize = 64 << 10;

/// How long kube-apiserver waits for an etcd that is starting beside it, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(5);

/// Roadstead, standing in for etcd under envtest. It serves only Roadstead's stand-in for kube-apiserver.
///
/// etcd's other flags concern its peers, its logs and its tuning. They change no answer, and are ignored.
#[derive(Parser)]
#[command(name = ETCD, version, args_override_self = true)]
struct EtcdCommand {
    /// Where kube-apiserver keeps its store
    #[arg(long, value_name = "DIR", default_value = "default.etcd")]
    data_dir: PathBuf,

    /// Where to listen, by http:// or unix://
    #[arg(long, value_name = "URLS", value_delimiter = ',', default_value = "http://localhost:2379")]
    listen_client_urls: Vec<EtcdServer>,

    /// How large an object may be
    #[arg(long, value_name = "BYTES", default_value_t = 1536 << 10)]
    max_request_bytes: usize,

    /// How much all objects may take; 0 is the server's default
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    quota_backend_bytes: u64,
}

pub(super) fn run() -> anyhow::Result<()> {
    let words = arguments()?.into_iter().map(with_two_dashes).collect();
    let (known, lacking) = lacking_flags::partition_flags(EtcdCommand::command(), words, |_| false);
    ensure!(lacking.iter().all(|flag| flag.name != "config-file"), "Roadstead's etcd reads no --config-file");

    let mut etcd = EtcdCommand::parse_from([ETCD.to_owned()].into_iter().chain(known));
    etcd.data_dir = std::path::absolute(&etcd.data_dir).context("--data-dir is not usable")?;
    let etcd = Arc::new(etcd);
    serve::block_on(async {
        try_join_all(etcd.listen_client_urls.iter().map(|url| listen(url, &etcd))).await.map(drop)
    })
}

/// etcd takes each flag with one dash as well as with two.
fn with_two_dashes(word: String) -> String {
    let name = word.strip_prefix('-').unwrap_or_default();
    if name.len() > 1 && name.starts_with(|c: char| c.is_ascii_alphabetic()) { format!("-{word}") } else { word }
}

async fn listen(url: &EtcdServer, etcd: &Arc<EtcdCommand>) -> anyhow::Result<()> {
    ensure!(!url.asks_for_tls(), "Roadstead's etcd has no TLS, so it cannot listen on {url}");
    let cannot_listen = || format!("cannot listen on {url}");
    // Old versions of envtest wait for these words in place of /health.
    let announce = || terminal::remark(format_args!("serving insecure client requests on {}", url.address()));
    match url.address() {
        EtcdAddress::Tcp { host, port } => {
            let listener = TcpListener::bind((host.as_str(), *port)).await.with_context(cannot_listen)?;
            announce();
            loop {
                serve_connection(listener.accept().await.with_context(cannot_listen)?.0, etcd.clone());
            }
        }
        EtcdAddress::Unix(path) => {
            // A killed etcd leaves its socket behind.
            if path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket()) && url.connect().await.is_err() {
                std::fs::remove_file(path).with_context(cannot_listen)?;
            }
            let listener = UnixListener::bind(path).with_context(cannot_listen)?;
            announce();
            loop {
                serve_connection(listener.accept().await.with_context(cannot_listen)?.0, etcd.clone());
            }
        }
    }
}

fn serve_connection(socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, etcd: Arc<EtcdCommand>) {
    let service = service_fn(move |request| std::future::ready(Ok::<_, Infallible>(etcd.answer(request.uri().path()))));
    let mut builder = hyper::server::conn::http1::Builder::new();
    tokio::spawn(builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service));
}

impl EtcdCommand {
    fn answer(&self, path: &str) -> Response<Full<Bytes>> {
        let (status, body): (_, &[u8]) = match path {
            "/health" => (StatusCode::OK, br#"{"health":"true"}"#),
            "/livez" | "/readyz" => (StatusCode::OK, b"ok\n"),
            SETTINGS_PATH => (StatusCode::OK, self.data_dir.as_os_str().as_bytes()),
            _ => (StatusCode::NOT_FOUND, b"This is Roadstead's stand-in for etcd, which holds no keys.\n"),
        };
        let mut reply = Response::new(Full::new(Bytes::copy_from_slice(body)));
        *reply.status_mut() = status;
        reply.headers_mut().insert(MAX_REQUEST_BYTES, HeaderValue::from(self.max_request_bytes));
        reply.headers_mut().insert(QUOTA_BYTES, HeaderValue::from(self.quota_backend_bytes));
        reply
    }
}

/// What the stand-in for etcd was started with.
pub(super) struct EtcdStandIn {
    pub data_dir: PathBuf,
    pub max_request_bytes: usize,
    pub quota_bytes: Option<u64>,
}

/// Waits until one of the members listens. `None` if that is a real etcd.
pub(super) async fn find_stand_in(options: &EtcdOptions) -> anyhow::Result<Option<EtcdStandIn>> {
    let plain: Vec<_> = options.servers.iter().filter(|server| !options.uses_tls(server)).collect();
    if plain.len() < options.servers.len() {
        return Ok(None);
    }
    let first_contact = async {
        loop {
            match select_ok(plain.iter().map(|server| Box::pin(server.connect()))).await {
                Ok((socket, _)) => return ask_settings(socket).await,
                Err(_) => sleep(PAUSE).await,
            }
        }
    };
    match timeout(PATIENCE, first_contact).await {
        Ok(stand_in) => Ok(stand_in),
        Err(_) => bail!("--etcd-servers: nothing has answered at {} within {PATIENCE:?}", plain[0]),
    }
}

/// Asks a server for the stand-in's settings. Only the stand-in sends the headers, so no other server's page is taken
/// for a directory's name.
async fn ask_settings(socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Option<EtcdStandIn> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await.ok()?;
    tokio::spawn(connection);
    let request = Request::get(SETTINGS_PATH).header(HOST, "localhost").body(Empty::<Bytes>::new()).ok()?;
    let (head, body) = sender.send_request(request).await.ok()?.into_parts();

    let header = |name| head.headers.get(name)?.to_str().ok();
    let max_request_bytes = header(MAX_REQUEST_BYTES)?.parse().ok()?;
    let quota_bytes = header(QUOTA_BYTES)?.parse().ok().filter(|bytes| *bytes > 0);
    let data_dir = Limited::new(body, MAX_PATH_BYTES).collect().await.ok()?.to_bytes();
    Some(EtcdStandIn { data_dir: OsStr::from_bytes(&data_dir).into(), max_request_bytes, quota_bytes })
}

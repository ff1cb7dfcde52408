//! The binary under the name `etcd`. It stores nothing: it looks healthy, and tells `kube-apiserver` where its directory is.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use clap::Parser;
use http::header::HeaderName;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use roadstead_outbound::{Client, Limits, Options};
use tokio::net::TcpListener;

use super::{ETCD, parse_leniently};
use crate::{serve, terminal};

const DATA_DIR_PATH: &str = "/roadstead/data-dir";
/// Marks the stand-in's replies, so that no other server's page is taken for a directory's name.
const MARK: HeaderName = HeaderName::from_static("roadstead-stand-in");

/// Roadstead, standing in for etcd under envtest. It serves only the kube-apiserver of the same folder.
#[derive(Parser)]
#[command(name = ETCD, version, args_override_self = true)]
struct Etcd {
    /// Where kube-apiserver keeps its store
    #[arg(long, value_name = "DIR", default_value = "default.etcd")]
    data_dir: PathBuf,

    /// Where to listen
    #[arg(long, value_name = "URL", default_value = "http://localhost:2379")]
    listen_client_urls: Uri,

    /// Has no effect
    #[arg(long, value_name = "URLS")]
    advertise_client_urls: Option<String>,

    /// Has no effect
    #[arg(long, value_name = "URLS")]
    listen_peer_urls: Option<String>,
}

pub(super) fn run() -> anyhow::Result<()> {
    let Etcd { data_dir, listen_client_urls: url, .. } = parse_leniently(Vec::new())?;
    ensure!(url.scheme_str() == Some("http"), "--listen-client-urls must be one http URL, not {url}");
    let data_dir = std::path::absolute(data_dir).context("--data-dir is not usable")?;
    let address = url.authority().map_or("", |it| it.as_str());
    serve::block_on(async {
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        // Old versions of envtest wait for these words in place of /health.
        terminal::remark(format_args!("serving insecure client requests on {address}"));
        loop {
            let (socket, _) = listener.accept().await.context("cannot accept a connection")?;
            let data_dir = data_dir.clone();
            let service = service_fn(move |it| std::future::ready(Ok::<_, Infallible>(answer(it.uri(), &data_dir))));
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service),
            );
        }
    })
}

fn answer(uri: &Uri, data_dir: &Path) -> Response<Full<Bytes>> {
    let (status, body): (_, &[u8]) = match uri.path() {
        "/health" => (StatusCode::OK, br#"{"health":"true"}"#),
        DATA_DIR_PATH => (StatusCode::OK, data_dir.as_os_str().as_bytes()),
        _ => (StatusCode::NOT_FOUND, b"This is Roadstead's stand-in for etcd, which holds no keys.\n"),
    };
    let mut reply = Response::new(Full::new(Bytes::copy_from_slice(body)));
    *reply.status_mut() = status;
    reply.headers_mut().insert(MARK, HeaderValue::from_static(ETCD));
    reply
}

/// The directory of the stand-in at this URL, if that is what listens there.
pub(super) async fn data_dir_of(url: &str) -> Option<PathBuf> {
    let url = url.starts_with("http://").then(|| format!("{}{DATA_DIR_PATH}", url.trim_end_matches('/')))?;
    let client = Client::new(&Options { allow_plain_http: true, ..Options::default() }).ok()?;
    let limits = Limits { timeout: Duration::from_secs(10), reply_bytes: 64 << 10 };
    let reply = client.send(Request::get(url).body(Bytes::new()).ok()?, limits).await.ok()?;
    (reply.status().is_success() && reply.headers().contains_key(MARK)).then(|| OsStr::from_bytes(reply.body()).into())
}

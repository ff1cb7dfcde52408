//! Steady requests from one thread, with as little work in the client as can be.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::harness::{ADMIN_TOKEN, Endpoint, Running};
use crate::load::percentile;

pub const JSON: &str = "application/json";

pub type Ask = Request<Full<Bytes>>;

/// An administrator's request.
pub fn ask(method: &str, path: &str, accept: &str, content_type: &str, body: impl Into<Bytes>) -> Ask {
    let request = Request::builder().method(method).uri(path).header("user-agent", "bench");
    let request = request.header("authorization", format!("Bearer {ADMIN_TOKEN}"));
    request.header("accept", accept).header("content-type", content_type).body(Full::new(body.into())).unwrap()
}

pub fn get(path: &str, accept: &str) -> Ask {
    ask("GET", path, accept, JSON, "")
}

/// Runs a client on the calling thread, which leaves the other core to the server.
pub fn drive<T>(client: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(client)
}

/// A way to have one request under way.
pub enum Link {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Link {
    /// As many HTTP/1.1 connections, or streams of one HTTP/2 connection with the windows of Go's client.
    pub async fn open(server: &Endpoint, count: usize, http2: bool) -> Vec<Self> {
        let mut tls = server.tls();
        tls.alpn_protocols = vec![if http2 { "h2" } else { "http/1.1" }.into()];
        let connector = TlsConnector::from(Arc::new(tls));
        let connect = async || {
            let socket = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
            socket.set_nodelay(true).unwrap();
            TokioIo::new(connector.connect("localhost".try_into().unwrap(), socket).await.unwrap())
        };
        if http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.initial_stream_window_size(4 << 20).initial_connection_window_size(1 << 30);
            let (sender, connection) = builder.handshake(connect().await).await.unwrap();
            tokio::spawn(connection);
            return vec![sender; count].into_iter().map(Self::Http2).collect();
        }
        let mut links = Vec::new();
        for _ in 0..count {
            let (sender, connection) = http1::handshake(connect().await).await.unwrap();
            tokio::spawn(connection);
            links.push(Self::Http1(sender));
        }
        links
    }

    /// Sends a request, which must succeed, and leaves the reply's body unread.
    pub async fn begin(&mut self, mut request: Ask) -> Incoming {
        let reply: Response<Incoming> = match self {
            Self::Http1(sender) => {
                request.headers_mut().insert("host", http::HeaderValue::from_static("localhost"));
                sender.ready().await.unwrap();
                sender.send_request(request).await.unwrap()
            }
            Self::Http2(sender) => {
                *request.uri_mut() = format!("https://localhost{}", request.uri()).parse().unwrap();
                sender.send_request(request).await.unwrap()
            }
        };
        let (head, body) = reply.into_parts();
        assert!(head.status.is_success(), "{}: {:?}", head.status, body.collect().await.map(|body| body.to_bytes()));
        body
    }

    /// Sends a request and reads its reply. Returns how many bytes that had.
    pub async fn call(&mut self, request: Ask) -> usize {
        let (mut body, mut bytes) = (self.begin(request).await, 0);
        while let Some(frame) = body.frame().await {
            bytes += frame.unwrap().data_ref().map_or(0, Bytes::len);
        }
        bytes
    }
}

/// How many requests are under way at a time, and for how long.
#[derive(Clone, Copy)]
pub struct Pressure {
    pub concurrency: usize,
    pub http2: bool,
    pub duration: Duration,
}

pub struct Traffic {
    pub rate: f64,
    pub p99_micros: f64,
    /// Of the server, for one request.
    pub cpu_micros: f64,
    pub megabytes_a_second: f64,
}

/// Sends `request(0)`, `request(1)` and so on, each as soon as there is room.
pub fn press(server: &impl Running, pressure: Pressure, request: impl Fn(usize) -> Ask) -> Traffic {
    drive(async {
        let links = Link::open(server, pressure.concurrency, pressure.http2).await;
        let (sent, bytes, before, began) = (Cell::new(0), Cell::new(0), server.usage(), Instant::now());
        let times = join_all(links.into_iter().map(async |mut link| {
            let mut times = Vec::new();
            while began.elapsed() < pressure.duration {
                let (request, asked) = (request(sent.replace(sent.get() + 1)), Instant::now());
                let received = link.call(request).await;
                bytes.set(bytes.get() + received);
                times.push(asked.elapsed());
            }
            times
        }));
        let mut times = times.await.concat();
        let (seconds, count) = (began.elapsed().as_secs_f64(), times.len() as f64);
        times.sort_unstable();
        Traffic {
            rate: count / seconds,
            p99_micros: percentile(&times, 99),
            cpu_micros: (server.usage().cpu_seconds - before.cpu_seconds) / count * 1e6,
            megabytes_a_second: bytes.get() as f64 / seconds / 1e6,
        }
    })
}

/// Sends `count` requests, with enough under way that they share their commits.
pub fn send_all(server: &Endpoint, count: usize, request: impl Fn(usize) -> Ask) {
    const LINKS: usize = 64;
    drive(async {
        let links = Link::open(server, LINKS, false).await.into_iter().enumerate();
        join_all(links.map(async |(first, mut link)| {
            for index in (first..count).step_by(LINKS) {
                link.call(request(index)).await;
            }
        }))
        .await;
    });
}

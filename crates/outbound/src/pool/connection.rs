//! One connection, and how many requests it can carry.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::connect::Socket;

/// Requests on one HTTP/2 connection, unless its server allows fewer. kube-apiserver allows 100.
const MAX_STREAMS: usize = 250;
/// The window of a whole connection: the largest that HTTP/2 allows, and more than the windows of all streams together.
/// So replies that nobody reads cannot hold up the others. It costs no memory: the streams' own windows bound that.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
/// How long a server with calls under way may be silent before it gets a ping, and how long it has to answer. Both are
/// client-go's.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);

/// A body that is at hand, or a caller's as it arrives.
pub(crate) type RequestBody = Either<Full<Bytes>, Incoming>;

pub(super) type Http1 = http1::SendRequest<RequestBody>;

/// How long a request may keep its place on a connection.
#[derive(Clone, Copy)]
pub(crate) enum Span {
    /// Until a deadline.
    Brief,
    /// For as long as its caller likes, as a watch does.
    Open,
}

pub(super) enum Connection {
    Http1(Http1),
    Http2(Http2),
}

pub(super) struct Http2 {
    sender: http2::SendRequest<RequestBody>,
    /// The connection's driver, which its task owns and polls. Nothing else knows the server's limit of streams.
    driver: Weak<Mutex<http2::Connection<TokioIo<Socket>, RequestBody, TokioExecutor>>>,
    /// Each [`Stream`] holds a clone, so this also counts them.
    is_retired: Arc<AtomicBool>,
    used: Instant,
}

/// A place for one request on an HTTP/2 connection.
pub(super) struct Stream {
    pub sender: http2::SendRequest<RequestBody>,
    is_retired: Arc<AtomicBool>,
}

impl Connection {
    pub async fn open(socket: Socket, stream_window: u32) -> hyper::Result<Self> {
        if !socket.is_http2() {
            let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
            tokio::spawn(driver.with_upgrades());
            return Ok(Self::Http1(sender));
        }
        let (sender, driver) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(stream_window)
            .initial_connection_window_size(CONNECTION_WINDOW)
            // One stream, until the server has named its limit. A request beyond that limit would wait for a watch to
            // end.
            .initial_max_send_streams(1)
            .handshake(TokioIo::new(socket))
            .await?;
        let polled = Arc::new(Mutex::new(driver));
        let driver = Arc::downgrade(&polled);
        tokio::spawn(poll_fn(move |context| Pin::new(&mut *polled.lock()).poll(context)));
        Ok(Self::Http2(Http2 { sender, driver, is_retired: Arc::default(), used: Instant::now() }))
    }
}

impl Http2 {
    pub fn is_usable(&self) -> bool {
        !self.sender.is_closed() && !self.is_retired.load(Ordering::Relaxed)
    }

    /// Whether the connection can take another request. Watches leave a fifth of the streams free, so that a probe gets
    /// through even when no new connection can be made.
    pub fn has_room(&self, span: Span) -> bool {
        let Some(driver) = self.driver.upgrade() else { return false };
        let limit = driver.lock().current_max_send_streams().min(MAX_STREAMS);
        match span {
            Span::Brief => self.streams() < limit,
            Span::Open => self.streams() < limit - limit / 5,
        }
    }

    pub fn stream(&mut self) -> Stream {
        self.used = Instant::now();
        Stream { sender: self.sender.clone(), is_retired: self.is_retired.clone() }
    }

    /// Unless it carries a request, the time since it was last given one or last seen here to carry one.
    pub fn idle_time(&mut self) -> Option<Duration> {
        if self.streams() > 0 {
            self.used = Instant::now();
            return None;
        }
        Some(self.used.elapsed())
    }

    fn streams(&self) -> usize {
        Arc::strong_count(&self.is_retired) - 1
    }
}

impl Stream {
    /// Keeps further requests off its connection.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }
}

//! Open connections, and which of them a request gets.
//!
//! A request never waits for another to finish. It gets a stream on an HTTP/2 connection that has room, or an unused
//! HTTP/1.1 connection, or else a new connection. The oldest connections are filled first, so that the others fall idle
//! and are closed.

mod connection;
mod landmark;
mod lease;
mod resend;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::Uri;
use http::uri::{Authority, Scheme};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use self::connection::{Connection, Http1, Http2};
pub(crate) use self::connection::{RequestBody, Span};
use self::landmark::Inspection;
pub(crate) use self::landmark::Landmark;
use self::lease::ConnectionLease;
pub use self::lease::ReplyBody;
use crate::CallError;
use crate::connect::Connector;

/// How long a connection may be unused, and how often that is checked. It is closed within the sum of the two, before
/// Go's servers would hang up.
const IDLE_TIMEOUT: Duration = Duration::from_secs(45);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// Unused HTTP/1.1 connections kept for one host.
const MAX_IDLE: usize = 32;
/// How long an HTTP/1.1 connection has to finish its last exchange. One that takes longer is stuck in an upload.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(10);

type Origin = (Scheme, Authority);

pub(crate) struct Pool {
    connector: Connector,
    /// How much of a reply an HTTP/2 server may send before it is read.
    stream_window: u32,
    state: Mutex<PoolState>,
}

struct PoolState {
    hosts: HashMap<Origin, Host>,
    /// Whether the next connection is likely to speak HTTP/2, so that several requests can wait for it.
    expects_http2: bool,
    has_sweeper: bool,
}

#[derive(Default)]
struct Host {
    shared: Vec<Http2>,
    /// The unused HTTP/1.1 connections, with the time at which each was last used.
    idle: Vec<(Http1, Instant)>,
    /// The last attempt to connect. It is under way for as long as the channel is open.
    dial: Option<watch::Receiver<Option<CallError>>>,
}

/// How a request gets a connection.
enum Checkout {
    /// An open connection has room.
    Reuse(ConnectionLease),
    /// Another request is making a connection that it will share, or else tells why it could not.
    Wait(watch::Receiver<Option<CallError>>),
    /// The request makes a connection, and others wait for it on this channel.
    DialForAll(watch::Sender<Option<CallError>>),
    /// The request makes a connection that nobody else could use.
    DialAlone,
}

impl Pool {
    pub fn new(connector: Connector, stream_window: u32) -> Arc<Self> {
        let state = PoolState { hosts: HashMap::new(), expects_http2: connector.offers_http2(), has_sweeper: false };
        Arc::new(Self { connector, stream_window, state: Mutex::new(state) })
    }

    /// Makes later requests use new connections. Requests under way keep theirs.
    pub fn clear(&self) {
        self.state.lock().hosts.clear();
    }

    async fn lease(
        self: &Arc<Self>,
        url: &Uri,
        span: Span,
        inspection: Option<&Inspection>,
    ) -> Result<ConnectionLease, CallError> {
        let (Some(scheme), Some(authority)) = (url.scheme(), url.authority()) else {
            return Err(CallError::Transport("the URL names no server".into()));
        };
        let origin = (scheme.clone(), authority.clone());
        loop {
            match self.offer(&origin, span) {
                Checkout::Reuse(mut lease) => {
                    if lease.is_ready() || timeout(HANDOVER_TIMEOUT, lease.ready()).await == Ok(true) {
                        return Ok(lease);
                    }
                    lease.retire();
                }
                Checkout::Wait(mut dial) => {
                    let failure = dial.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone());
                    if let Some(failure) = failure {
                        return Err(failure);
                    }
                }
                // In a task, so that it goes on for the others if this request is given up.
                Checkout::DialForAll(others) => {
                    let pool = self.clone();
                    let url = url.clone();
                    let inspection = inspection.cloned();
                    let dial = tokio::spawn(async move {
                        let outcome = pool.dial(origin, &url, inspection.as_ref()).await;
                        others.send_replace(outcome.as_ref().err().cloned());
                        outcome
                    });
                    return dial.await.map_err(|error| CallError::transport(&error))?;
                }
                Checkout::DialAlone => return Box::pin(self.dial(origin, url, inspection)).await,
            }
        }
    }

    fn offer(self: &Arc<Self>, origin: &Origin, span: Span) -> Checkout {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.has_sweeper, true) {
            tokio::spawn(sweep(Arc::downgrade(self)));
        }
        let expects_http2 = state.expects_http2;
        let host = state.hosts.entry(origin.clone()).or_default();
        host.forget_closed();

        if let Some(connection) = host.shared.iter_mut().find(|connection| connection.has_room(span)) {
            return Checkout::Reuse(ConnectionLease::of_stream(connection.stream()).reused());
        }
        if let Some(connection) = host.take_idle() {
            return Checkout::Reuse(ConnectionLease::of_connection(self, origin, connection).reused());
        }
        if !expects_http2 {
            return Checkout::DialAlone;
        }
        if let Some(dial) = host.dial_under_way() {
            return Checkout::Wait(dial.clone());
        }
        let (others, dial) = watch::channel(None);
        host.dial = Some(dial);
        Checkout::DialForAll(others)
    }

    async fn connect(&self, url: &Uri) -> Result<Connection, CallError> {
        let socket = self.connector.connect(url).await.map_err(|error| CallError::before_reply(&error))?;
        let connection = Connection::open(socket, self.stream_window).await;
        connection.map_err(|error| CallError::before_reply(&error))
    }

    async fn dial(
        self: &Arc<Self>,
        origin: Origin,
        url: &Uri,
        inspection: Option<&Inspection>,
    ) -> Result<ConnectionLease, CallError> {
        let mut connection = self.connect(url).await?;
        if let Some(inspection) = inspection {
            inspection.carry_out(&mut connection, &origin).await?;
            // Some proxies take one request on each connection.
            if let Connection::Http1(sender) = &mut connection
                && sender.ready().await.is_err()
            {
                connection = self.connect(url).await?;
            }
        }

        let mut state = self.state.lock();
        state.expects_http2 = matches!(connection, Connection::Http2(_));
        Ok(match connection {
            Connection::Http1(connection) => ConnectionLease::of_connection(self, &origin, connection),
            Connection::Http2(mut connection) => {
                let lease = ConnectionLease::of_stream(connection.stream());
                state.hosts.entry(origin).or_default().shared.push(connection);
                lease
            }
        })
    }

    fn give_back(&self, origin: Origin, connection: Http1) {
        let mut state = self.state.lock();
        let idle = &mut state.hosts.entry(origin).or_default().idle;
        if idle.len() < MAX_IDLE {
            idle.push((connection, Instant::now()));
        }
    }
}

impl Host {
    fn forget_closed(&mut self) {
        self.shared.retain(Http2::is_usable);
        self.idle.retain(|(connection, _)| !connection.is_closed());
    }

    fn take_idle(&mut self) -> Option<Http1> {
        let ready = self.idle.iter().rposition(|(connection, _)| connection.is_ready());
        let index = ready.or(self.idle.len().checked_sub(1))?;
        Some(self.idle.remove(index).0)
    }

    fn dial_under_way(&self) -> Option<&watch::Receiver<Option<CallError>>> {
        self.dial.as_ref().filter(|dial| dial.has_changed().is_ok())
    }

    /// Closes unused connections, and says whether anything is left.
    fn sweep(&mut self, idle_timeout: Duration) -> bool {
        self.forget_closed();
        self.shared.retain_mut(|connection| connection.idle_time().is_none_or(|idle| idle < idle_timeout));
        self.idle.retain(|(_, used)| used.elapsed() < idle_timeout);
        !self.shared.is_empty() || !self.idle.is_empty() || self.dial_under_way().is_some()
    }
}

async fn sweep(pool: Weak<Pool>) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.state.lock().hosts.retain(|_, host| host.sweep(IDLE_TIMEOUT));
    }
}

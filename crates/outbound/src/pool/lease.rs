//! A request's hold on a connection, from sending it until its reply is dropped.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::TrySendError;

use super::connection::{Http1, Stream};
use super::{Origin, Pool, RequestBody};

pub(super) struct ConnectionLease {
    place: Leased,
    /// Whether the connection was open before this request, so that the server may have closed it meanwhile.
    pub is_reused: bool,
}

enum Leased {
    /// A whole connection, which goes back to its pool afterwards.
    Connection { sender: Http1, pool: Weak<Pool>, origin: Origin },
    /// One of a connection's streams.
    Stream(Stream),
    /// None any more.
    Left,
}

impl ConnectionLease {
    pub fn of_connection(pool: &Arc<Pool>, origin: &Origin, sender: Http1) -> Self {
        let place = Leased::Connection { sender, pool: Arc::downgrade(pool), origin: origin.clone() };
        Self { place, is_reused: false }
    }

    pub fn of_stream(stream: Stream) -> Self {
        Self { place: Leased::Stream(stream), is_reused: false }
    }

    pub fn reused(mut self) -> Self {
        self.is_reused = true;
        self
    }

    pub fn is_ready(&self) -> bool {
        match &self.place {
            Leased::Connection { sender, .. } => sender.is_ready(),
            _ => true,
        }
    }

    /// Waits for the end of the connection's last exchange. False if it closes instead.
    pub async fn ready(&mut self) -> bool {
        match &mut self.place {
            Leased::Connection { sender, .. } => sender.ready().await.is_ok(),
            _ => true,
        }
    }

    /// Keeps further requests off the connection.
    pub fn retire(mut self) {
        if let Leased::Stream(stream) = std::mem::replace(&mut self.place, Leased::Left) {
            stream.retire();
        }
    }

    pub async fn send(
        &mut self,
        request: Request<RequestBody>,
    ) -> Result<Response<Incoming>, TrySendError<Request<RequestBody>>> {
        match &mut self.place {
            Leased::Connection { sender, origin, .. } => sender.try_send_request(for_http1(request, origin)).await,
            Leased::Stream(stream) => stream.sender.try_send_request(request).await,
            Leased::Left => unreachable!("a lease leaves its place only as it is dropped"),
        }
    }
}

impl Drop for ConnectionLease {
    fn drop(&mut self) {
        if let Leased::Connection { sender, pool, origin } = std::mem::replace(&mut self.place, Leased::Left)
            && !sender.is_closed()
            && let Some(pool) = pool.upgrade()
        {
            pool.give_back(origin, sender);
        }
    }
}

/// Rewrites a request for HTTP/1.1, which has the server's name in a header, and only the path in the request line.
pub(super) fn for_http1(mut request: Request<RequestBody>, (scheme, authority): &Origin) -> Request<RequestBody> {
    request.headers_mut().entry(HOST).or_insert_with(|| {
        let usual_port = if scheme == "https" { ":443" } else { ":80" };
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        HeaderValue::from_str(host.strip_suffix(usual_port).unwrap_or(host)).expect("an authority is plain ASCII")
    });
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    request
}

/// The body of a reply, as it arrives. Dropping it ends the call.
pub struct ReplyBody {
    // Dropped first, so that the stream is over before the next request gets its place.
    body: Incoming,
    _lease: ConnectionLease,
}

impl ReplyBody {
    pub(super) fn new(body: Incoming, lease: ConnectionLease) -> Self {
        Self { body, _lease: lease }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

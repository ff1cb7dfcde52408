//! As much of gRPC as etcd needs: one message out, and one or more back, over one HTTP/2 connection.

use std::convert::Infallible;
use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::{HeaderMap, Request};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::percent_decode;
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;

use super::messages::GrpcMethod;

/// Each message follows a flag for compression, which we never ask for, and its length.
const PREFIX_BYTES: usize = 5;
/// Large enough that a busy watch neither waits for credit nor leaves the other calls without.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;

/// Why a call has no reply.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum GrpcError {
    /// The request has not left this process.
    #[error("{0}")]
    NotSent(String),
    /// etcd's error message. Its clients tell errors apart by the text, as the codes are too coarse.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Broken(String),
    #[error("no reply within {0:?}")]
    Timeout(Duration),
}

impl GrpcError {
    pub fn says(&self, phrase: &str) -> bool {
        matches!(self, Self::Refused(message) if message.contains(phrase))
    }

    pub fn is_compacted(&self) -> bool {
        self.says("required revision has been compacted")
    }

    pub fn lacks_space(&self) -> bool {
        self.says("database space exceeded")
    }

    pub fn is_denied(&self) -> bool {
        self.says("etcdserver: permission denied")
    }

    /// Whether the request was too large for etcd, or for the gRPC layer of etcd or its proxy.
    pub fn is_too_large(&self) -> bool {
        self.says("request is too large") || self.says("message larger than max")
    }

    fn broken(error: impl Error) -> Self {
        Self::Broken(with_causes(&error))
    }
}

fn with_causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

/// A connection to one member. It closes once its clones and their calls are gone.
#[derive(Clone)]
pub(super) struct GrpcConnection {
    origin: String,
    sender: SendRequest<GrpcRequestBody>,
}

impl GrpcConnection {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        origin: String,
    ) -> Result<Self, GrpcError> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder.initial_stream_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
        let (sender, driver) = builder.handshake(TokioIo::new(stream)).await.map_err(GrpcError::broken)?;
        tokio::spawn(driver);
        Ok(Self { origin, sender })
    }

    pub async fn call<M: GrpcMethod>(&self, request: &M, patience: Duration) -> Result<M::Reply, GrpcError> {
        let call = async {
            let mut replies = self.open(request).await?;
            let reply = replies.next().await?;
            // A call that is dropped before its trailers would be reset.
            while replies.read().await? {}
            Ok(reply)
        };
        tokio::time::timeout(patience, call).await.unwrap_or(Err(GrpcError::Timeout(patience)))
    }

    pub async fn open<M: GrpcMethod>(&self, message: &M) -> Result<Replies, GrpcError> {
        let length = message.encoded_len();
        let mut body = Vec::with_capacity(PREFIX_BYTES + length);
        body.put_u8(0);
        body.put_u32(length.try_into().map_err(|_| GrpcError::Refused("request is too large".into()))?);
        message.encode(&mut body).expect("a vector grows as needed");
        let (reading, read) = M::IS_STREAM.then(oneshot::channel).unzip();
        let request = Request::post([&self.origin, M::PATH].concat())
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            // With this header, a member that has no leader refuses calls and ends watches instead of hanging.
            .header("hasleader", "true")
            .body(GrpcRequestBody { message: Some(body.into()), read })
            .expect("the origin was checked when it was parsed");
        let sent = self.sender.clone().try_send_request(request).await;
        let (head, body) = sent
            .map_err(|mut failure| match failure.take_message() {
                Some(_) => GrpcError::NotSent(with_causes(&failure.into_error())),
                None => GrpcError::broken(failure.into_error()),
            })?
            .into_parts();
        if !head.status.is_success() {
            return Err(GrpcError::Broken(format!(
                "it answers with HTTP status {}, which etcd would not",
                head.status
            )));
        }
        check_status(&head.headers)?;
        Ok(Replies { body, unread: BytesMut::new(), _reading: reading })
    }
}

/// The body of a request.
struct GrpcRequestBody {
    message: Option<Bytes>,
    /// For a stream, resolves once its replies are dropped. etcd's gRPC proxy ends a watch as soon as its request ends.
    read: Option<oneshot::Receiver<Infallible>>,
}

impl Body for GrpcRequestBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if let Some(message) = self.message.take() {
            return Poll::Ready(Some(Ok(Frame::data(message))));
        }
        if self.read.as_mut().is_some_and(|read| Pin::new(read).poll(context).is_pending()) {
            return Poll::Pending;
        }
        self.read = None;
        Poll::Ready(None)
    }

    fn is_end_stream(&self) -> bool {
        self.message.is_none() && self.read.is_none()
    }
}

/// The messages that answer one request.
pub(super) struct Replies {
    body: Incoming,
    unread: BytesMut,
    _reading: Option<oneshot::Sender<Infallible>>,
}

impl Replies {
    /// The next message, which must come. Dropping the future loses nothing.
    pub async fn next<T: Message + Default>(&mut self) -> Result<T, GrpcError> {
        loop {
            let length = self.unread.get(1..PREFIX_BYTES).map(|mut length| length.get_u32() as usize);
            if let Some(length) = length.filter(|length| self.unread.len() - PREFIX_BYTES >= *length) {
                self.unread.advance(PREFIX_BYTES);
                return T::decode(self.unread.split_to(length).freeze()).map_err(GrpcError::broken);
            }
            if !self.read().await? {
                return Err(GrpcError::Broken("the reply ends early".into()));
            }
        }
    }

    /// Reads one frame. Returns `false` at the end of the reply.
    async fn read(&mut self) -> Result<bool, GrpcError> {
        let Some(frame) = self.body.frame().await.transpose().map_err(GrpcError::broken)? else { return Ok(false) };
        self.unread.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        if let Some(trailers) = frame.trailers_ref() {
            check_status(trailers)?;
        }
        Ok(true)
    }
}

/// A status comes in the trailers, or in the headers of a reply that has no message.
fn check_status(headers: &HeaderMap) -> Result<(), GrpcError> {
    if headers.get("grpc-status").is_none_or(|status| status == "0") {
        return Ok(());
    }
    let message = headers.get("grpc-message").map_or(&b"an error without a message"[..], |text| text.as_bytes());
    Err(GrpcError::Refused(percent_decode(message).decode_utf8_lossy().escape_debug().to_string()))
}

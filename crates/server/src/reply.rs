//! Responses: whole or streamed, with their warnings and failures.

use std::sync::LazyLock;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WARNING};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use roadstead_api::catalog::Form;
use roadstead_model::Status;
use roadstead_outbound::Relayed;

use crate::incident::Cause;
use crate::media::Encoding;

/// How many characters of one warning, and how many bytes of all together, a reply carries.
const MAX_WARNING_CHARS: usize = 1024;
const MAX_WARNINGS_BYTES: usize = 8 * 1024;

pub(crate) type Reply = Response<Body>;

/// The pieces of a long body. An error breaks the connection, so that the client cannot take a part for the whole.
pub(crate) type Chunks = BoxStream<'static, Result<Bytes, Status>>;

pub(crate) enum Body {
    /// A body that is sent in one piece. It is empty once it has been sent.
    Whole(Bytes),
    Stream(Chunks),
}

impl Body {
    /// Keeps `guard` alive for as long as the body is being streamed.
    pub fn holding(self, guard: impl Send + 'static) -> Self {
        match self {
            Self::Stream(chunks) => Self::Stream(chunks.inspect(move |_| _ = &guard).boxed()),
            whole => whole,
        }
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self::Whole(bytes)
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Whole(bytes.into())
    }
}

/// A reply that no shared cache may keep.
pub(crate) fn new(code: u16, content_type: &'static str, body: impl Into<Body>) -> Reply {
    let mut reply = Response::new(body.into());
    *reply.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
    reply
}

/// Another server's reply, passed on as it arrives.
pub(crate) fn relayed(reply: Response<Relayed>) -> Reply {
    reply.map(|body| Body::Stream(body.map_err(Status::unavailable).boxed()))
}

/// The form of a `Status` object.
pub(crate) static STATUS: LazyLock<Form> = LazyLock::new(|| Form::meta("v1", "Status"));

/// A `Status`, in the first encoding that the request accepts.
pub(crate) fn failure(request: &HeaderMap, status: &Status) -> Reply {
    let encoding = Encoding::for_errors(request);
    let mut reply = new(status.code, encoding.media_type(), encoding.encode(&STATUS, &status.to_value()));
    if let Some(seconds) = status.details["retryAfterSeconds"].as_int() {
        reply.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    if status.code == 500 {
        reply.extensions_mut().insert(Cause::new(status.message.clone()));
    }
    reply
}

/// Adds `Warning` headers. They quote users' text, in which no control character survives.
pub(crate) fn add_warnings(reply: &mut Reply, warnings: Vec<String>) {
    let mut room = MAX_WARNINGS_BYTES;
    for warning in warnings {
        let mut header = String::from("299 - \"");
        for c in warning.chars().take(MAX_WARNING_CHARS) {
            header.extend(matches!(c, '"' | '\\').then_some('\\'));
            header.push(if c.is_control() { ' ' } else { c });
        }
        header.push('"');
        let Some(left) = room.checked_sub(header.len()) else { return };
        room = left;
        reply
            .headers_mut()
            .append(WARNING, HeaderValue::from_bytes(header.as_bytes()).expect("it has no control character"));
    }
}

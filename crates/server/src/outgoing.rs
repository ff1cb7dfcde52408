//! A reply's body as the connection takes it: in pieces of a bounded size, each of which must be taken in time.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http_body::{Frame, SizeHint};
use roadstead_api::pace::WorkClass;
use roadstead_model::Status;

use crate::reply::Body;
use crate::shutdown::UnderWay;
use crate::stream_timeout;

/// The most that the connection is handed at once, and so what it can hold on to after a reply is given up.
const MAX_PIECE_BYTES: usize = 256 * 1024;

pub(crate) struct Outgoing {
    body: Body,
    /// What is left of a piece that was too large.
    rest: Bytes,
    bytes_since_pause: usize,
    terms: SendOptions,
}

/// How a reply is sent.
pub(crate) struct SendOptions {
    /// The class of work in which a stream's pieces are made.
    pub class: Option<WorkClass>,
    /// How long the client may leave a piece unread. `None` for a log or a terminal, whose reader may be a person.
    pub patience: Option<Duration>,
    pub _under_way: Option<UnderWay>,
}

impl Outgoing {
    pub fn new(body: Body, terms: SendOptions) -> Self {
        Self { body, rest: Bytes::new(), bytes_since_pause: 0, terms }
    }

    /// Whether the client may stop reading for as long as it likes.
    pub fn may_pause(&self) -> bool {
        self.terms.patience.is_none()
    }

    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Status>>> {
        if !self.rest.is_empty() {
            return Poll::Ready(Some(Ok(self.cut())));
        }
        let piece = match (&mut self.body, self.terms.class) {
            (Body::Whole(bytes), _) => (!bytes.is_empty()).then(|| Ok(std::mem::take(bytes))),
            (Body::Stream(chunks), Some(class)) => ready!(class.poll(cx, |cx| chunks.poll_next_unpin(cx))),
            (Body::Stream(chunks), None) => ready!(chunks.poll_next_unpin(cx)),
        };
        match piece {
            Some(Ok(large)) if large.len() > MAX_PIECE_BYTES => {
                self.rest = large;
                Poll::Ready(Some(Ok(self.cut())))
            }
            piece => Poll::Ready(piece),
        }
    }

    fn cut(&mut self) -> Bytes {
        if self.rest.len() > MAX_PIECE_BYTES {
            return self.rest.split_to(MAX_PIECE_BYTES);
        }
        // The last piece may lie in the connection's buffer after the body has gone, and a slice would keep the whole alive.
        Bytes::copy_from_slice(&std::mem::take(&mut self.rest))
    }
}

impl http_body::Body for Outgoing {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        stream_timeout::expect_poll_within(None);
        // A fast reader never makes its connection wait, so a long reply would keep its thread.
        if this.bytes_since_pause > MAX_PIECE_BYTES {
            this.bytes_since_pause = 0;
            ready!(pin!(tokio::task::yield_now()).poll(cx));
        }
        let polled = this.poll_piece(cx);
        if let Poll::Ready(Some(Ok(piece))) = &polled {
            this.bytes_since_pause += piece.len();
            stream_timeout::expect_poll_within(this.terms.patience);
        } else {
            this.bytes_since_pause = 0;
        }
        polled.map_ok(Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && matches!(&self.body, Body::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.body {
            Body::Whole(bytes) => SizeHint::with_exact((bytes.len() + self.rest.len()) as u64),
            Body::Stream(_) => SizeHint::default(),
        }
    }
}

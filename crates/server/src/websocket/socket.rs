//! The server's end of an open WebSocket.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use futures_sink::Sink;
use futures_util::StreamExt;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio_websockets::{CloseCode, Config, Error, Limits, Message, ServerBuilder, WebSocketStream};

/// How much may be queued before the sender waits for the client.
const QUEUE_BYTES: usize = 32 * 1024;

/// How long the client has to take the closing frame, and to hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// An open WebSocket. One task can send on it and receive from it at the same time.
pub(crate) struct WebSocket(Mutex<WebSocketStream<TokioIo<Upgraded>>>);

impl WebSocket {
    pub(super) fn new(connection: Upgraded, max_message_bytes: usize) -> Self {
        // Go's x/net/websocket takes each fragment for a whole message.
        let config = Config::default().frame_size(usize::MAX).flush_threshold(QUEUE_BYTES);
        let limits = Limits::default().max_payload_len(Some(max_message_bytes));
        Self(Mutex::new(ServerBuilder::new().config(config).limits(limits).serve(TokioIo::new(connection))))
    }

    /// Adds a message to those that the next [`flush`](Self::flush) sends.
    pub async fn queue(&self, message: Message) -> Result<(), Error> {
        poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_ready(cx)).await?;
        Pin::new(&mut *self.0.lock()).start_send(message)
    }

    pub async fn flush(&self) -> Result<(), Error> {
        poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_flush(cx)).await
    }

    /// Sends one binary message.
    pub async fn send(&self, bytes: impl Into<Bytes>) -> Result<(), Error> {
        self.queue(Message::binary(bytes.into())).await?;
        self.flush().await
    }

    /// The client's next message, or `None` once it has closed or gone. Pings are answered meanwhile.
    pub async fn receive(&self) -> Option<Bytes> {
        loop {
            let message = poll_fn(|cx| self.0.lock().poll_next_unpin(cx)).await?.ok()?;
            if message.is_close() {
                return None;
            }
            if message.is_ping() {
                // Otherwise pongs would pile up for a client that pings and never reads.
                self.flush().await.ok()?;
            } else if !message.is_pong() {
                return Some(message.into_payload().into());
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Says why the socket ends, unless the client has, and hangs up.
    pub async fn close(self, code: CloseCode) {
        let mut stream = self.0.into_inner();
        Pin::new(&mut stream).start_send(Message::close(Some(code), "")).ok();
        let farewell = async {
            poll_fn(|cx| Pin::new(&mut stream).poll_flush(cx)).await.ok()?;
            let connection = stream.get_mut();
            connection.shutdown().await.ok()?;
            // Closing with unread input would reset the connection, and the client would lose the last messages.
            copy(connection, &mut sink()).await.ok()
        };
        tokio::time::timeout(CLOSE_TIMEOUT, Box::pin(farewell)).await.ok();
    }
}

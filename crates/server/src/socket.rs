//! A client's socket: it gives up on a client that has stopped reading, and closes without losing the last reply.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};

/// How long a client may go on sending after the server's last word, and how long it may be silent meanwhile.
const LINGER_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER_SILENCE: Duration = Duration::from_secs(5);

pub(crate) struct ClientSocket {
    tcp: TcpStream,
    /// How long a write may wait for the client.
    patience: Duration,
    /// Set while a write may wait for the client without limit.
    pub may_pause: Arc<AtomicBool>,
    /// The timer that runs while a write waits.
    stall: Option<Pin<Box<Sleep>>>,
    is_given_up: bool,
}

impl ClientSocket {
    pub fn new(tcp: TcpStream, patience: Duration) -> Self {
        Self { tcp, patience, may_pause: Arc::default(), stall: None, is_given_up: false }
    }

    /// Drops what the client still sends. Closing with unread input would reset the connection, and a client that reads only
    /// once it has sent its whole body would never see why it was refused.
    pub async fn linger(mut self) {
        if self.is_given_up || self.tcp.shutdown().await.is_err() {
            return;
        }
        let mut dropped = vec![0; 16 * 1024];
        let drain = async { while let Ok(Ok(1..)) = timeout(LINGER_SILENCE, self.tcp.read(&mut dropped)).await {} };
        timeout(LINGER_TIMEOUT, drain).await.ok();
    }

    fn time(&mut self, cx: &mut Context<'_>, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_ready() || self.may_pause.load(Ordering::Relaxed) {
            self.stall = None;
            return written;
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(self.patience))).as_mut().poll(cx));
        self.is_given_up = true;
        // Otherwise the kernel would keep megabytes for a client that will not take them.
        self.tcp.set_zero_linger()?;
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the client has stopped reading")))
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_read(cx, buffer)
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.tcp).poll_write(cx, bytes);
        self.time(cx, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.tcp).poll_write_vectored(cx, slices);
        self.time(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}

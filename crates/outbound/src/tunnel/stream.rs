//! One connection inside a tunnel.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A connection inside a [`Tunnel`](super::Tunnel). Like one of TCP, it can be closed in one direction.
pub struct TunnelStream {
    outgoing: SendStream<Bytes>,
    incoming: RecvStream,
    /// What has arrived and has not been read.
    unread: Bytes,
}

impl TunnelStream {
    pub(super) fn new(outgoing: SendStream<Bytes>, incoming: RecvStream) -> Self {
        Self { outgoing, incoming, unread: Bytes::new() }
    }
}

/// An error that clients take for a lost connection, so that they send a read again.
pub(super) fn broken(error: h2::Error) -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionReset, format!("the tunnel has broken off: {error}"))
}

impl AsyncRead for TunnelStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            match ready!(self.incoming.poll_data(cx)) {
                Some(Ok(data)) => self.unread = data,
                None => return Poll::Ready(Ok(())),
                // The other end has sent all that it had, and wants no more.
                Some(Err(error)) if error.is_reset() && error.reason() == Some(Reason::NO_ERROR) => {
                    return Poll::Ready(Ok(()));
                }
                Some(Err(error)) => return Poll::Ready(Err(broken(error))),
            }
        }

        let length = self.unread.len().min(into.remaining());
        into.put_slice(&self.unread.split_to(length));
        self.incoming.flow_control().release_capacity(length).ok();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for TunnelStream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        if data.is_empty() {
            return Poll::Ready(Ok(0));
        }

        self.outgoing.reserve_capacity(data.len());
        while self.outgoing.capacity() == 0 {
            ready!(self.outgoing.poll_capacity(cx)).ok_or(io::ErrorKind::BrokenPipe)?.map_err(broken)?;
        }
        let length = self.outgoing.capacity().min(data.len());
        self.outgoing.send_data(Bytes::copy_from_slice(&data[..length]), false).map_err(broken)?;
        Poll::Ready(Ok(length))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        // This fails only if the direction is closed already.
        self.outgoing.send_data(Bytes::new(), true).ok();
        Poll::Ready(Ok(()))
    }
}

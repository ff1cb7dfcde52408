//! Why a call has no reply.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

/// Why a call has no reply.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// The time ran out. Clients of webhooks know this by Go's words for it.
    #[error("no reply within {0:?}: context deadline exceeded")]
    Timeout(Duration),
    /// The reply is longer than its limit.
    #[error("the reply is longer than {0} bytes")]
    TooLarge(usize),
    /// The connection ended before the reply began, as it does when a server shuts down.
    #[error("{0}")]
    Disconnected(String),
    /// The credential plugin or the token file gave no credential, so nothing was sent.
    #[error("{0}")]
    NoCredential(String),
    /// The server is not [the expected one](crate::ApiClient::expect_object), and has shown this uid. Nothing was sent.
    #[error("its address leads to another cluster, with the id {0}")]
    OtherCluster(String),
    /// The server was not reached, not trusted or not understood.
    #[error("{0}")]
    Transport(String),
}

impl CallError {
    pub(crate) fn transport(error: &(dyn Error + 'static)) -> Self {
        Self::Transport(describe(error))
    }

    /// The error of a call whose reply has not begun: `Disconnected` if the connection was lost, and otherwise
    /// `Transport`.
    pub(crate) fn before_reply(error: &(dyn Error + 'static)) -> Self {
        if causes(error).any(is_disconnection) { Self::Disconnected(describe(error)) } else { Self::transport(error) }
    }
}

/// An error and all that led to it.
pub(crate) fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |cause| (*cause).source())
}

/// The outermost error often says only that the call failed, so this joins its causes.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn is_disconnection(cause: &(dyn Error + 'static)) -> bool {
    if let Some(error) = cause.downcast_ref::<hyper::Error>() {
        return error.is_incomplete_message() || error.is_canceled() || error.is_closed() || error.is_timeout();
    }
    if let Some(error) = cause.downcast_ref::<h2::Error>() {
        return error.is_go_away();
    }
    cause.downcast_ref::<io::Error>().is_some_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::BrokenPipe
                | ErrorKind::ConnectionAborted
                | ErrorKind::ConnectionReset
                | ErrorKind::UnexpectedEof
        )
    })
}

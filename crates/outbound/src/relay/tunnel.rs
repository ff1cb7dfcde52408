//! Two upgraded connections, joined.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::select;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, split};

/// How long one direction may go on after the other has ended, so that a command's last output arrives.
const LINGER: Duration = Duration::from_secs(30);

pub(super) async fn join(caller: OnUpgrade, server: TokioIo<Upgraded>) {
    let Ok(caller) = caller.await else { return };
    let ((from_caller, to_caller), (from_server, to_server)) = (split(TokioIo::new(caller)), split(server));
    let up = pin!(pump(from_caller, to_server));
    let down = pin!(pump(from_server, to_caller));
    let ((), other) = select(up, down).await.factor_first();
    tokio::time::timeout(LINGER, other).await.ok();
}

/// Copies one direction until it ends. Errors are ignored, as all that the reader can be told is that nothing more will
/// come.
async fn pump(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    copy(&mut from, &mut to).await.ok();
    to.shutdown().await.ok();
}

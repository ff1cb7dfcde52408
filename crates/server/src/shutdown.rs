//! The order in which a server stops.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Cluster;

/// How long connections have to send their last bytes, once no request is under way.
const LAST_BYTES_TIMEOUT: Duration = Duration::from_millis(400);
/// How long the last audit events have to reach their log.
const LAST_EVENTS_TIMEOUT: Duration = Duration::from_secs(2);

/// Held by a request that a shutdown waits for: any but a watch, a wait or a stream.
pub(crate) type UnderWay = watch::Receiver<()>;

/// The stages of a shutdown, for the parts that take notice of them. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    /// `/readyz` fails, and all else goes on.
    pub announced: CancellationToken,
    /// No further connection or request is taken.
    pub closing: CancellationToken,
    /// Connections that are still open are broken.
    pub cut: CancellationToken,
    /// Ends the delay, and the wait for requests.
    pub hurried: CancellationToken,
    requests: watch::Sender<()>,
    /// Has a receiver for each upgraded connection, such as a WebSocket.
    upgraded: watch::Sender<()>,
}

/// How long the stages may last.
pub(crate) struct Timing {
    pub delay: Duration,
    pub request_timeout: Duration,
}

impl Shutdown {
    pub fn begin_request(&self) -> UnderWay {
        self.requests.subscribe()
    }

    /// Runs an upgraded connection, which the listener no longer tracks. A shutdown waits for it and cuts it like any
    /// other.
    pub fn spawn_upgraded(&self, connection: impl Future<Output = ()> + Send + 'static) {
        let (open, cut) = (self.upgraded.subscribe(), self.cut.clone());
        tokio::spawn(async move {
            cut.run_until_cancelled(connection).await;
            drop(open);
        });
    }

    /// Runs `serving` until a shutdown is announced, and then through its stages.
    pub async fn run(&self, serving: impl Future<Output = ()>, cluster: &Cluster, timing: Timing) {
        let closed = CancellationToken::new();
        let serving = async {
            serving.await;
            self.upgraded.closed().await;
            closed.cancel();
        };
        tokio::join!(serving, self.stop(&closed, cluster, timing));
        if !cluster.api().audit_log().flush(LAST_EVENTS_TIMEOUT).await {
            tracing::error!("the last audit events are lost, as the audit log is stuck");
        }
    }

    async fn stop(&self, closed: &CancellationToken, cluster: &Cluster, timing: Timing) {
        self.announced.cancelled().await;
        if !timing.delay.is_zero() {
            let delay = async {
                tokio::join!(timeout(timing.delay, roadstead_builtin::withdraw(cluster.api())), sleep(timing.delay))
            };
            self.hurried.run_until_cancelled(delay).await;
        }

        self.closing.cancel();
        cluster.api().audit_log().hurry();
        let began = Instant::now();
        let finish_requests = async || {
            let time_left = timing.request_timeout.saturating_sub(began.elapsed());
            matches!(self.hurried.run_until_cancelled(timeout(time_left, self.requests.closed())).await, Some(Ok(())))
        };
        // Requests may depend on the API's own tasks, so those end afterwards, and the watches with them.
        finish_requests().await;

        let close = async {
            // On HTTP/2 a request can cross the notice that no more are taken.
            while timeout(LAST_BYTES_TIMEOUT, closed.cancelled()).await.is_err() {
                if self.requests.is_closed() || !finish_requests().await {
                    break;
                }
            }
            self.cut.cancel();
        };
        tokio::join!(cluster.leave(), close);
    }
}

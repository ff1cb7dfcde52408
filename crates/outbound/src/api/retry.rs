//! Sends a request until it has an answer worth returning, by client-go's rules and within the call's time.

use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use tokio::time::{Instant, sleep, timeout_at};

use super::{ApiClient, Result, authorize};
use crate::pool::Span;
use crate::{CallError, ReplyBody};

/// client-go's bound.
pub(super) const MAX_RETRIES: usize = 10;
/// client-go's pause before it reads again from a server that has hung up.
const DISCONNECTED_PAUSE: Duration = Duration::from_secs(1);

/// How long a reply asks its caller to wait. Like client-go, this reads seconds and no dates.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds: u32 = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

/// The time that a call has.
pub(super) struct Deadline {
    end: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        // The longest timeout: enough for any call, and small enough to add to an `Instant`.
        const MAX_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);
        Self { end: Instant::now() + timeout.min(MAX_TIMEOUT), timeout }
    }

    pub async fn bound<T>(&self, step: impl Future<Output = Result<T, CallError>>) -> Result<T, CallError> {
        timeout_at(self.end, step).await.unwrap_or(Err(CallError::Timeout(self.timeout)))
    }

    /// Runs a step whose time does not count against the deadline.
    async fn excuse<T>(&mut self, step: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = step.await;
        self.end += began.elapsed();
        outcome
    }

    fn outlasts(&self, pause: Duration) -> bool {
        Instant::now() + pause < self.end
    }
}

impl ApiClient {
    /// Returns once the last reply begins. A pause that would use up the call's time is not begun, so that the caller
    /// learns of the server's answer and not of a timeout.
    pub(super) async fn exchange(
        &self,
        request: &Request<Bytes>,
        span: Span,
        deadline: &mut Deadline,
    ) -> Result<Response<ReplyBody>, CallError> {
        let mut retries_left = self.max_retries;
        let mut may_replace_credential = true;
        loop {
            let credential = self.await_credential(deadline, self.credentials.current()).await?;
            let mut attempt = request.clone();
            authorize(&mut attempt, &credential);
            let outcome = deadline.bound(credential.client.begin(attempt, span)).await;

            // A 401 is the only thing that renews a token without an expiry.
            let is_refused = outcome.as_ref().is_ok_and(|reply| reply.status() == StatusCode::UNAUTHORIZED);
            if is_refused
                && std::mem::take(&mut may_replace_credential)
                && self.await_credential(deadline, self.credentials.replace(&credential)).await?.is_some()
            {
                continue;
            }

            let pause = match &outcome {
                Ok(reply) => retry_after(reply.headers()).filter(|_| may_repeat(request.method(), reply.status())),
                Err(CallError::Disconnected(_)) if request.method().is_safe() => Some(DISCONNECTED_PAUSE),
                Err(_) => None,
            };
            match pause {
                Some(pause) if retries_left > 0 && deadline.outlasts(pause) => {
                    drop(outcome);
                    retries_left -= 1;
                    sleep(pause).await;
                }
                _ => return outcome,
            }
        }
    }

    async fn await_credential<T>(
        &self,
        deadline: &mut Deadline,
        wait: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        if self.waits_for_plugin { deadline.excuse(wait).await } else { deadline.bound(wait).await }
    }
}

/// client-go repeats a write after any 5xx that has a `Retry-After`. But a 500 or 504 can mean that the storage did not
/// answer in time, and then the write may have been applied.
fn may_repeat(method: &Method, status: StatusCode) -> bool {
    match status {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => true,
        _ => status.is_server_error() && method.is_safe(),
    }
}

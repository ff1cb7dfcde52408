//! Lets code that cannot await, such as an admission plugin or a CEL function, wait for a webhook.
//!
//! The thread first hands its sockets and its other tasks to a new one, so only the task that asks stands still.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// How many threads of this process may wait at once. Each takes one of the runtime's 512 spare threads.
static WAITERS: Semaphore = Semaphore::const_new(256);

/// The longest wait. It does not rest on the runtime's timers, so it ends even if the runtime is stuck or gone.
const MAX_WAIT: Duration = Duration::from_secs(60);

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The future's output, or why it could not be waited for. One that is ready at once costs a single poll.
#[inline]
pub(super) fn finish<F: Future>(mut future: Pin<&mut F>) -> Result<F::Output, &'static str> {
    match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Ok(output),
        Poll::Pending => wait(future),
    }
}

#[cold]
fn wait<F: Future>(mut future: Pin<&mut F>) -> Result<F::Output, &'static str> {
    if !Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
        return Err("an authorization webhook needs Tokio's multi-threaded runtime");
    }
    let _turn = WAITERS.try_acquire().map_err(|_| "too many requests are waiting for an authorization webhook")?;

    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    let deadline = Instant::now() + MAX_WAIT;
    block_in_place(|| {
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Ok(output);
            }
            let left = deadline.checked_duration_since(Instant::now());
            thread::park_timeout(left.ok_or("the authorization webhooks took more than a minute")?);
        }
    })
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn the_only_worker_goes_on_with_other_tasks() {
        let waiting = tokio::spawn(async {
            let (sender, answer) = oneshot::channel();
            tokio::spawn(async { sender.send(7) });
            finish(pin!(answer))
        });
        assert_eq!(waiting.await.unwrap(), Ok(Ok(7)));
    }

    #[tokio::test]
    async fn a_runtime_with_one_thread_is_never_blocked() {
        assert_eq!(finish(pin!(async { 7 })), Ok(7));
        assert!(finish(pin!(std::future::pending::<()>())).is_err());
    }
}

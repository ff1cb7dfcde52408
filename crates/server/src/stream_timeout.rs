//! Resets an HTTP/2 stream whose client has stopped reading it.
//!
//! hyper has no such timeout, so each stream's task is wrapped in one, which the reply's body sets.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

thread_local! {
    /// The deadline of the request that this thread is polling. The reply's body sets it, and has no other way to reach
    /// the task through hyper.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs each request of an HTTP/2 connection in a task of its own.
#[derive(Clone, Copy)]
pub(crate) struct Executor;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, request: F) {
        tokio::spawn(Timed { request: Box::pin(request), deadline: None, timer: None });
    }
}

/// Called by a reply's body: unless it is asked for its next piece in this time, its stream is reset. A client can stop
/// reading one stream and keep its connection healthy.
pub(crate) fn expect_poll_within(patience: Option<Duration>) {
    DEADLINE.set(patience.and_then(|patience| Instant::now().checked_add(patience)));
}

struct Timed<F> {
    request: Pin<Box<F>>,
    deadline: Option<Instant>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl<F: Future<Output = ()>> Future for Timed<F> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        DEADLINE.set(self.deadline);
        if self.request.as_mut().poll(cx).is_ready() {
            return Poll::Ready(());
        }
        self.deadline = DEADLINE.take();
        let Some(deadline) = self.deadline else {
            self.timer = None;
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.as_mut().poll(cx)
    }
}

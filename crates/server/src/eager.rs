//! How the requests of one HTTP/2 connection are run.
//!
//! A get of one object takes less time than handing it to another thread, and replies that are made together leave in one
//! write. So each request begins on its connection's task, and gets a task of its own when it first waits.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

thread_local! {
    /// When the request that this thread is polling is given up. hyper lies between it and its reply's body, which sets this.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub(crate) struct Executor;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, request: F) {
        let mut request = Timed { request: Box::pin(request), deadline: None, timer: None };
        // The new task polls it again, and so gives it a real waker.
        if Pin::new(&mut request).poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            tokio::spawn(request);
        }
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

/// Moves a request to a task of its own, so that its work holds up no other on the connection.
pub(crate) async fn step_aside() {
    let mut has_waited = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

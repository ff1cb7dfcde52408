//! How the requests of one HTTP/2 connection are run.
//!
//! A get of one object takes less time than handing it to another thread, and replies that are made together leave in one
//! write. So each request begins on its connection's task, and gets a task of its own when it first waits.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

#[derive(Clone, Copy)]
pub(crate) struct Executor;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, request: F) {
        let mut request = Box::pin(request);
        // The new task polls it again, and so gives it a real waker.
        if request.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            tokio::spawn(request);
        }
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

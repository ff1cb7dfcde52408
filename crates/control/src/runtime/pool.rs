//! The threads on which controllers compute, apart from those that serve requests.
//!
//! Most decisions take microseconds, so one thread runs them one after the other. When it has been on a single job for
//! [`PATIENCE`], another takes over the queue. A shutdown waits for none of them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// How long a job may hold up the next one.
const PATIENCE: Duration = Duration::from_millis(10);

/// The pool of threads. It has at most one for each job under way, so its callers must bound their jobs.
#[derive(Clone, Default)]
pub(super) struct ComputePool(Arc<Mutex<PoolJobs>>);

#[derive(Default)]
struct PoolJobs {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    /// The thread that takes from the queue, if any does.
    runner: Option<Runner>,
    runners_started: u64,
}

struct Runner {
    number: u64,
    /// When the thread was started, or last took a job.
    busy_since: Instant,
}

/// A job ended in a panic.
#[derive(Debug)]
pub(super) struct Panicked;

impl ComputePool {
    /// Runs `work` on another thread. If the future is dropped first, work that has not begun never does.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Panicked> {
        let (sender, mut outcome) = oneshot::channel();
        self.0.lock().jobs.push_back(Box::new(move || {
            if !sender.is_closed() {
                sender.send(catch_unwind(AssertUnwindSafe(work))).ok();
            }
        }));
        while self.keep_moving() {
            if let Ok(outcome) = tokio::time::timeout(PATIENCE, &mut outcome).await {
                return outcome.ok().and_then(Result::ok).ok_or(Panicked);
            }
        }
        outcome.await.ok().and_then(Result::ok).ok_or(Panicked)
    }

    /// Starts a thread if jobs wait and none is about to take them. Returns whether any wait.
    fn keep_moving(&self) -> bool {
        let mut state = self.0.lock();
        if state.jobs.is_empty() {
            return false;
        }
        if state.runner.as_ref().is_none_or(|runner| runner.busy_since.elapsed() >= PATIENCE) {
            state.runners_started += 1;
            let (pool, number) = (self.clone(), state.runners_started);
            state.runner = Some(Runner { number, busy_since: Instant::now() });
            drop(state);
            tokio::task::spawn_blocking(move || pool.drain(number));
        }
        true
    }

    /// Runs jobs until there are none, or another thread has taken over.
    fn drain(&self, number: u64) {
        loop {
            let mut state = self.0.lock();
            if state.runner.as_ref().is_none_or(|runner| runner.number != number) {
                return;
            }
            let Some(job) = state.jobs.pop_front() else {
                state.runner = None;
                return;
            };
            state.runner = Some(Runner { number, busy_since: Instant::now() });
            drop(state);
            job();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_job_that_does_not_end_holds_up_neither_the_runtime_nor_later_jobs() {
        let (pool, (release, released)) = (ComputePool::default(), mpsc::channel());
        let stuck = pool.run(move || released.recv().unwrap());
        let later = async {
            assert_eq!(pool.run(|| 1).await.unwrap(), 1);
            release.send(2).unwrap();
        };
        assert_eq!(tokio::join!(biased; stuck, later).0.unwrap(), 2);
    }

    #[tokio::test]
    async fn a_panic_fails_its_own_job_alone() {
        let pool = ComputePool::default();
        let (first, second) = tokio::join!(pool.run(|| panic!("on purpose")), pool.run(|| 1));
        assert!(first.is_err() && second.is_ok());
    }
}

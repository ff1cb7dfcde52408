//! A controller's work queue. It holds each key once, never hands one out twice at a time, and can delay a key.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_store::Key;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Outlook;
use super::metrics::QueueMetrics;

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<QueueState>,
    changed: Notify,
}

#[derive(Default)]
struct QueueState {
    /// The keys that are due, each with the time at which it was queued.
    ready: VecDeque<(Key, Instant)>,
    timers: BTreeSet<(Instant, Key)>,
    stages: HashMap<Key, KeyState>,
    metrics: Arc<QueueMetrics>,
}

#[derive(Clone, Copy)]
enum KeyState {
    Ready,
    Running { again: bool },
    Sleeping { until: Instant },
}

impl Queue {
    pub fn new(metrics: Arc<QueueMetrics>) -> Self {
        let state = QueueState { ready: VecDeque::new(), timers: BTreeSet::new(), stages: HashMap::new(), metrics };
        Self { state: state.into(), changed: Notify::new() }
    }

    /// Takes the keys out of `keys`.
    pub fn add(&self, keys: &mut Vec<Key>) {
        if !keys.is_empty() {
            let mut state = self.state.lock();
            keys.drain(..).for_each(|key| state.wake(key));
            self.changed.notify_one();
        }
    }

    /// Waits for a key, which is not handed out again until [`done`](Self::done).
    pub async fn next(&self) -> Key {
        loop {
            let next_timer = match self.state.lock().take() {
                Ok(key) => return key,
                Err(next_timer) => next_timer,
            };
            match next_timer {
                Some(at) => drop(tokio::time::timeout_at(at, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn outlook(&self) -> Outlook {
        let state = self.state.lock();
        let is_idle = state.stages.len() == state.timers.len();
        if is_idle { Outlook::Idle(state.timers.first().map(|(at, _)| *at)) } else { Outlook::Busy }
    }

    /// Ends a key's turn. It comes up again at `again_at`, or at the next change, whichever is first.
    pub fn done(&self, key: Key, again_at: Option<Instant>) {
        let mut state = self.state.lock();
        match (state.stages.remove(&key), again_at) {
            (Some(KeyState::Running { again: true }), _) => state.wake(key),
            (_, Some(until)) => {
                state.timers.insert((until, key.clone()));
                state.stages.insert(key, KeyState::Sleeping { until });
            }
            (_, None) => return,
        }
        self.changed.notify_one();
    }
}

impl QueueState {
    fn wake(&mut self, key: Key) {
        match self.stages.get_mut(&key) {
            Some(KeyState::Ready) => return,
            Some(KeyState::Running { again }) => return *again = true,
            Some(KeyState::Sleeping { until }) => drop(self.timers.remove(&(*until, key.clone()))),
            None => {}
        }
        self.ready.push_back((key.clone(), Instant::now()));
        self.metrics.added(self.ready.len());
        self.stages.insert(key, KeyState::Ready);
    }

    /// The next key, or else when one will be due.
    fn take(&mut self) -> Result<Key, Option<Instant>> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= Instant::now()) {
            self.wake(key.clone());
        }
        let (key, since) = self.ready.pop_front().ok_or_else(|| self.timers.first().map(|(at, _)| *at))?;
        self.metrics.taken(self.ready.len(), since.elapsed());
        self.stages.insert(key.clone(), KeyState::Running { again: false });
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    fn key(name: &str) -> Key {
        Key::new("pods", "default", name)
    }

    #[tokio::test]
    async fn a_key_is_handed_out_once_and_again_only_when_done() {
        let queue = Queue::default();
        queue.add(&mut vec![key("a"), key("b"), key("a")]);
        assert_eq!([queue.next().await, queue.next().await], [key("a"), key("b")]);
        queue.add(&mut vec![key("a")]);
        assert_eq!(queue.next().now_or_never(), None);
        queue.done(key("a"), None);
        queue.done(key("b"), None);
        assert_eq!([queue.next().now_or_never(), queue.next().now_or_never()], [Some(key("a")), None]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_sleeping_key_wakes_at_its_time_or_at_a_change() {
        let (queue, start) = (Queue::default(), Instant::now());
        queue.add(&mut vec![key("a")]);
        queue.done(queue.next().await, Some(start + Duration::from_secs(60)));
        queue.add(&mut vec![key("a")]);
        queue.done(queue.next().await, Some(start + Duration::from_secs(90)));
        assert_eq!(start.elapsed().as_secs(), 0);
        assert_eq!((queue.next().await, start.elapsed().as_secs()), (key("a"), 90));
    }
}

//! Shares the server between users: how many requests each may have open, and whose list is worked on next.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use roadstead_model::{Status, Str};
use tokio::sync::Semaphore;

/// A limit on concurrent requests that users share fairly, like kube-apiserver's `--max-requests-inflight`.
///
/// Each request that is being answered holds one *seat*. A user gets one only while they hold fewer than are still
/// free. So one user can take at most half, two users a third each, and a newcomer finds room.
pub(crate) struct Seats {
    /// What the message of a refusal calls the limited requests.
    what: &'static str,
    state: Mutex<SeatCounts>,
}

struct SeatCounts {
    free: usize,
    users: HashMap<Holder, UserSeats>,
}

/// Whom a seat counts against.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Holder {
    User(Str),
    /// A virtual cluster, by its uid.
    Cluster(Str),
    /// All virtual clusters of a namespace together.
    Namespace(Str),
}

struct UserSeats {
    seats: usize,
    bulk_queue: BulkQueue,
}

/// One request's place under a concurrency limit. It is held for as long as the request is being answered.
pub(crate) struct Seat {
    seats: Arc<Seats>,
    holder: Holder,
    /// Whom else it counts against.
    group: Option<Holder>,
    pub bulk_queue: BulkQueue,
}

/// Lets one piece of a user's bulk work, such as a long list, run at a time, however many requests they spread it over.
/// The default value is for users who are exempt, and lets all run.
#[derive(Clone, Default)]
pub(crate) struct BulkQueue(Option<Arc<Semaphore>>);

impl Seats {
    /// Makes `limit` seats. 0 means no limit.
    pub fn new(what: &'static str, limit: usize) -> Arc<Self> {
        let free = if limit == 0 { usize::MAX } else { limit };
        Arc::new(Self { what, state: Mutex::new(SeatCounts { free, users: HashMap::new() }) })
    }

    pub fn take(self: &Arc<Self>, user: &Str) -> Result<Seat, Status> {
        self.take_for(Holder::User(user.clone()), None)
    }

    /// Takes a seat for a virtual cluster. Its namespace has the share of one user, so that more clusters gain no more
    /// seats, and its clusters divide that share by the same rule.
    pub fn take_within(self: &Arc<Self>, namespace: &str, cluster: &str) -> Result<Seat, Status> {
        self.take_for(Holder::Cluster(cluster.into()), Some(Holder::Namespace(namespace.into())))
    }

    fn take_for(self: &Arc<Self>, holder: Holder, group: Option<Holder>) -> Result<Seat, Status> {
        let mut state = self.state.lock();
        let held_by = |holder| state.users.get(holder).map_or(0, |held| held.seats);
        let room = group.as_ref().map_or(state.free, |group| state.free.saturating_sub(held_by(group)).div_ceil(2));
        if held_by(&holder) >= room {
            let message =
                format!("Too many requests, please try again later: you hold your share of the server's {}", self.what);
            return Err(Status::too_many_requests(message, 1));
        }

        state.free -= 1;
        if let Some(group) = &group {
            state.add(group);
        }
        let bulk_queue = state.add(&holder).bulk_queue.clone();
        Ok(Seat { seats: self.clone(), holder, group, bulk_queue })
    }
}

impl SeatCounts {
    fn add(&mut self, holder: &Holder) -> &UserSeats {
        let new = || UserSeats { seats: 0, bulk_queue: BulkQueue::new() };
        let held = self.users.entry(holder.clone()).or_insert_with(new);
        held.seats += 1;
        held
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.seats.state.lock();
        state.free += 1;
        for holder in [&self.holder].into_iter().chain(&self.group) {
            match state.users.get_mut(holder) {
                Some(held) if held.seats > 1 => held.seats -= 1,
                _ => drop(state.users.remove(holder)),
            }
        }
    }
}

impl BulkQueue {
    pub fn new() -> Self {
        Self(Some(Arc::new(Semaphore::new(1))))
    }

    /// Runs one piece of work, after everything else that is ready. A fast reader never makes its connection wait, so
    /// without this a long list would keep its thread.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let _permit = match &self.0 {
            Some(semaphore) => semaphore.acquire().await.ok(),
            None => None,
        };
        tokio::task::yield_now().await;
        // A thread that wakes on this core to serve someone else would wait milliseconds for the kernel's next slice.
        if self.0.is_some() {
            std::thread::yield_now();
        }
        work.await
    }

    /// Runs work that pauses by itself, as a query does. Each stretch is one piece, so the user's other lists get on.
    pub async fn run_in_pieces<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            if let Poll::Ready(outcome) = self.run(poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx)))).await {
                return outcome;
            }
            // The work has arranged for this task to be woken.
            let mut is_woken = false;
            poll_fn(|_| if std::mem::replace(&mut is_woken, true) { Poll::Ready(()) } else { Poll::Pending }).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_user_leaves_as_much_as_they_take() {
        let seats = Seats::new("seats", 16);
        let grab = |user: &str| std::iter::from_fn(|| seats.take(&user.into()).ok()).collect::<Vec<_>>();
        let held = [grab("a"), grab("b"), grab("c")];
        assert_eq!(held.each_ref().map(Vec::len), [8, 4, 2]);
        drop(held);
        assert_eq!(grab("c").len(), 8);
        assert!(seats.state.lock().users.is_empty());
    }

    #[tokio::test]
    async fn work_that_waits_does_not_hold_up_the_queue() {
        let (queue, (sender, receiver)) = (BulkQueue::new(), tokio::sync::oneshot::channel());
        let (received, _) = tokio::join!(queue.run_in_pieces(receiver), queue.run(async { sender.send(7) }));
        assert_eq!(received, Ok(7));
    }

    #[test]
    fn the_virtual_clusters_of_a_namespace_divide_the_share_of_one_user() {
        let seats = Seats::new("seats", 400);
        let grab = |cluster: usize| std::iter::from_fn(|| seats.take_within("a", &cluster.to_string()).ok()).collect();
        let held: Vec<Vec<_>> = (0..100).map(grab).collect();
        assert_eq!([held[0].len(), held[1].len(), held.iter().map(Vec::len).sum()], [100, 50, 200]);
        assert!(seats.take_within("b", "other").is_ok());
    }
}

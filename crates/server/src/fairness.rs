//! Shares the server between users: how many requests each may have open, and whose list is worked on next.

use std::collections::HashMap;
use std::sync::Arc;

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
    users: HashMap<Str, UserSeats>,
}

struct UserSeats {
    seats: usize,
    bulk_queue: BulkQueue,
}

/// One request's place under a concurrency limit. It is held for as long as the request is being answered.
pub(crate) struct Seat {
    seats: Arc<Seats>,
    user: Str,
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
        let mut state = self.state.lock();
        if state.users.get(user).map_or(0, |holder| holder.seats) >= state.free {
            let message =
                format!("Too many requests, please try again later: you hold your share of the server's {}", self.what);
            return Err(Status::too_many_requests(message, 1));
        }
        state.free -= 1;
        let holder = state
            .users
            .entry(user.clone())
            .or_insert_with(|| UserSeats { seats: 0, bulk_queue: BulkQueue(Some(Arc::new(Semaphore::new(1)))) });
        holder.seats += 1;
        Ok(Seat { seats: self.clone(), user: user.clone(), bulk_queue: holder.bulk_queue.clone() })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.seats.state.lock();
        state.free += 1;
        match state.users.get_mut(&self.user) {
            Some(holder) if holder.seats > 1 => holder.seats -= 1,
            _ => drop(state.users.remove(&self.user)),
        }
    }
}

impl BulkQueue {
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
}

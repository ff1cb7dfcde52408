//! Lets a large transaction through among small ones.
//!
//! A write commits only if what it has read is unchanged, so one that takes long to prepare would lose to every quick
//! one. When it has lost a few times it *reserves* its keys, and this replica's other writes to them wait a moment.
//! Only progress depends on that: the conditions still decide each commit, and every wait has a limit.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_store::{Key, Txn};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{Api, Pending};

/// How long a reservation lasts at most.
const LIFETIME: Duration = Duration::from_secs(5);

/// How long a commit waits for reservations at most.
const MAX_DELAY: Duration = Duration::from_secs(2);

/// The reservations of one API, the oldest first.
#[derive(Default)]
pub(super) struct Reservations {
    /// Whether there is any, so that no lock is taken while there is none.
    is_any: AtomicBool,
    held: Mutex<Vec<Arc<Reserved>>>,
}

struct Reserved {
    keys: HashSet<Key>,
    ends: Instant,
    released: CancellationToken,
}

/// Holds back others' writes to some keys, until it is dropped or has lapsed.
pub struct Reservation {
    api: Api,
    reserved: Arc<Reserved>,
}

impl Api {
    /// Reserves keys, once the earlier reservations of any of them have ended. Since none waits for a later one, they
    /// cannot deadlock.
    pub async fn reserve(&self, keys: Vec<Key>) -> Reservation {
        let (reservation, mut earlier) = self.add_reservation(keys.iter().cloned().collect());
        earlier.retain(|other| keys.iter().any(|key| other.keys.contains(key)));
        wait_for(earlier, reservation.reserved.ends).await;
        reservation
    }

    /// A new reservation, and those before it.
    fn add_reservation(&self, keys: HashSet<Key>) -> (Reservation, Vec<Arc<Reserved>>) {
        let reserved = Arc::new(Reserved { keys, ends: Instant::now() + LIFETIME, released: CancellationToken::new() });
        let mut held = self.shared.reservations.held.lock();
        let earlier = held.clone();
        held.push(reserved.clone());
        self.shared.reservations.is_any.store(true, Ordering::Relaxed);
        (Reservation { api: self.clone(), reserved }, earlier)
    }
}

impl Reservations {
    /// The wait for the reservations of the keys that a transaction writes.
    pub fn in_the_way_of(&self, txn: &Txn) -> Pending<'static, ()> {
        if !self.is_any.load(Ordering::Relaxed) {
            return None;
        }
        let mut held = self.held.lock().clone();
        held.retain(|reserved| txn.written_keys().any(|key| reserved.keys.contains(key)));
        Some(Box::pin(wait_for(held, Instant::now() + MAX_DELAY)))
    }
}

impl Reservation {
    /// Whether it still holds others back.
    pub fn is_in_force(&self) -> bool {
        Instant::now() < self.reserved.ends
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let reservations = &self.api.shared.reservations;
        let mut held = reservations.held.lock();
        held.retain(|other| !Arc::ptr_eq(other, &self.reserved));
        reservations.is_any.store(!held.is_empty(), Ordering::Relaxed);
        self.reserved.released.cancel();
    }
}

async fn wait_for(reservations: Vec<Arc<Reserved>>, deadline: Instant) {
    for reserved in reservations {
        timeout_at(reserved.ends.min(deadline), reserved.released.cancelled()).await.ok();
    }
}

//! The orders of recent sorted lists. The next page, or the same list a moment later, costs only what has changed since.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_store::Table;
use tokio::time::{Instant, sleep_until};

use super::order::Order;
use crate::Builder;

const MAX_ORDERS: usize = 32;
const MAX_BYTES: usize = 128 << 20;
/// How long an order outlives its last use. Until then it holds on to objects that have been changed or deleted.
const LIFETIME: Duration = Duration::from_secs(60);

/// The orders that a cluster and its virtual ones keep.
#[derive(Clone, Default)]
pub(super) struct KeptOrders(Arc<Mutex<Shelf>>);

#[derive(Default)]
struct Shelf {
    /// The most recently used comes first.
    orders: VecDeque<KeptOrder>,
    /// Whether a task is waiting to drop the oldest.
    is_swept: bool,
}

struct KeptOrder {
    identity: String,
    /// The state of the resource that the order was made from.
    table: Table,
    order: Order,
    expires: Instant,
}

/// Has the API keep orders. Without this, each page of a sorted list is sorted anew.
pub fn install(builder: &mut Builder) {
    let shared = builder.hosting().and_then(|hosting| hosting.host.extension::<KeptOrders>()).cloned();
    builder.provide(shared.unwrap_or_default());
}

impl KeptOrders {
    pub fn find(&self, identity: &str) -> Option<(Table, Order)> {
        let shelf = self.0.lock();
        let kept = shelf.orders.iter().find(|kept| kept.identity == identity)?;
        Some((kept.table.clone(), kept.order.clone()))
    }

    pub fn keep(&self, identity: String, table: Table, order: Order) {
        let mut shelf = self.0.lock();
        let earlier = shelf.orders.iter().position(|kept| kept.identity == identity);
        let replaced = earlier.and_then(|position| shelf.orders.remove(position));
        shelf.orders.push_front(KeptOrder { identity, table, order, expires: Instant::now() + LIFETIME });

        let mut bytes = 0;
        let fits = |kept: &&KeptOrder| {
            bytes += kept.identity.len() + kept.order.bytes();
            bytes <= MAX_BYTES
        };
        let fitting = shelf.orders.iter().take(MAX_ORDERS).take_while(fits).count();
        let evicted = shelf.orders.split_off(fitting);
        if !std::mem::replace(&mut shelf.is_swept, true) {
            tokio::spawn(sweep(Arc::downgrade(&self.0)));
        }
        // Freeing a large order takes too long to be done under the lock.
        drop(shelf);
        drop((replaced, evicted));
    }
}

async fn sweep(shelf: Weak<Mutex<Shelf>>) {
    while let Some(next) = shelf.upgrade().and_then(|shelf| drop_expired(&shelf)) {
        sleep_until(next).await;
    }
}

/// Returns when the next order expires, if any is left.
fn drop_expired(shelf: &Mutex<Shelf>) -> Option<Instant> {
    let (mut shelf, now) = (shelf.lock(), Instant::now());
    let living = shelf.orders.partition_point(|kept| kept.expires > now);
    let expired = shelf.orders.split_off(living);
    let next = shelf.orders.back().map(|kept| kept.expires);
    shelf.is_swept = next.is_some();
    drop(shelf);
    drop(expired);
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_order_goes_when_it_is_unused_or_crowded_out() {
        let orders = KeptOrders::default();
        let keep = |number: usize| orders.keep(number.to_string(), Table::default(), Order::default());
        let is_kept = |number: usize| orders.find(&number.to_string()).is_some();
        (0..=MAX_ORDERS).for_each(keep);
        assert_eq!([0, 1, 2].map(is_kept), [false, true, true]);

        tokio::time::sleep(LIFETIME / 2).await;
        keep(2);
        tokio::time::sleep(LIFETIME * 3 / 4).await;
        assert_eq!([1, 2].map(is_kept), [false, true]);
        tokio::time::sleep(LIFETIME).await;
        assert!(!is_kept(2));
    }
}

//! Freeing memory between writes.

use crate::Store;
use crate::history::RecordCopies;

/// History is repacked once the store has shrunk by this much, and then by less than `SETTLED` in a round.
const WORTH_REPACKING: u64 = 16 << 20;
const SETTLED: u64 = 256 << 10;

/// Frees what a store no longer needs, which otherwise waits for its next write.
pub struct Janitor {
    store: Store,
    /// The most that the store has held since history was last repacked.
    peak: u64,
}

impl Janitor {
    /// One is enough for a store.
    pub fn new(store: Store) -> Self {
        Self { store, peak: 0 }
    }

    /// Does one round of cleanup; call it every few seconds. It blocks while it frees and copies, but delays no write.
    pub fn make_round(&mut self) {
        self.store.section().log.trim_if_due();

        let publisher = self.store.publisher();
        let dropped = publisher.feed.lock().trim();
        drop(dropped);

        let recent_peak = publisher.quota.take_peak();
        let used = publisher.quota.used();
        self.peak = self.peak.max(recent_peak);
        if self.peak < used + WORTH_REPACKING || recent_peak >= used + SETTLED {
            return;
        }
        let Some(records) = publisher.feed.lock().history.replaced_records() else { return };
        let copies = RecordCopies::of(records);
        publisher.feed.lock().history.adopt(&copies);
        self.peak = used;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{body, delete, drain, key, pods, put};
    use crate::{Options, Revision};

    #[tokio::test]
    async fn history_moves_once_the_store_has_shrunk_and_settled_and_tells_the_same() {
        let store = Store::in_memory(Options::default());
        let mut janitor = Janitor::new(store.clone());
        put(&store, "pods/a/x", body(&"x".repeat(WORTH_REPACKING as usize))).await;
        let original = store.snapshot().get(&key("pods/a/x")).unwrap();
        delete(&store, "pods/a/x").await;

        for has_moved in [false, true] {
            janitor.make_round();
            let events = drain(&mut store.watch(pods(), Revision::FIRST).unwrap());
            let [created, deleted] = [0, 1].map(|index| events[index].record());
            assert!(*created == original && created.address() == deleted.address());
            assert_eq!(created.address() != original.address(), has_moved);
        }
    }
}

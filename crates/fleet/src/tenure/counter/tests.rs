use std::time::Duration;

use futures_util::FutureExt;
use roadstead_store::{Options, Store};

use super::*;

fn year(year: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_hours((year - 1970) * 365 * 24)
}

async fn start(store: &Store, now: SystemTime) -> Counter {
    let mut txn = Txn::new();
    let counter = Counter::start(&store.snapshot(), now, &mut txn);
    store.commit(txn).await.unwrap();
    counter
}

#[tokio::test]
async fn versions_rise_whatever_the_clock_says_and_fit_an_int64() {
    let (store, mut last) = (Store::in_memory(Options::default()), 1 << 62);
    for now in [1970, 2026, 2026, 2001, 9999, 2026].map(year) {
        let counter = start(&store, now).await;
        for version in [counter.next().0, counter.next().0] {
            assert!(last < version && i64::try_from(version).is_ok(), "{version} follows {last}");
            last = version;
        }
    }
}

#[tokio::test]
async fn a_store_that_has_lost_its_ceiling_goes_by_the_clock_or_by_the_leap_of_a_restore() {
    let before = start(&Store::in_memory(Options::default()), year(2026)).await.next();
    let copied = Store::in_memory(Options::default());
    assert!(start(&copied, year(2026) + Duration::from_secs(1)).await.next() > before);

    let leap = year(2025).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_micros() as u64;
    let restored = Store::in_memory_numbered(move || Revision(leap), Options::default());
    assert!(Counter::start(&restored.snapshot(), year(2025), &mut Txn::new()).next() > before);
}

#[tokio::test]
async fn the_counter_waits_at_the_ceiling_until_a_higher_one_is_stored() {
    let store = Store::in_memory(Options::default());
    let counter = start(&store, year(2026)).await;
    assert!(counter.next_ceiling().now_or_never().is_none());
    counter.last.fetch_add(RESERVE - MARGIN, Ordering::Relaxed);
    assert!(counter.room().now_or_never().is_none());

    let (ceiling, txn) = counter.next_ceiling().await;
    store.commit(txn).await.unwrap();
    counter.raise_ceiling(ceiling);
    counter.room().await;
    counter.last.fetch_add(RESERVE / 2, Ordering::Relaxed);
    assert!(start(&store, year(2001)).await.next() > counter.next());
}

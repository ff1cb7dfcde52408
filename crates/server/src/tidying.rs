//! Giving memory back. History and the allocator both tidy up only as they work, so a server that falls idle would keep
//! all that it last used.

use std::time::Duration;

use roadstead_store::{Janitor, Store};

const INTERVAL: Duration = Duration::from_secs(5);

pub(crate) async fn run(store: Store, release_memory: fn()) {
    let mut janitor = Janitor::new(store);
    loop {
        tokio::time::sleep(INTERVAL).await;
        let tidy = move || {
            janitor.make_round();
            release_memory();
            janitor
        };
        let Ok(returned) = tokio::task::spawn_blocking(tidy).await else { return };
        janitor = returned;
    }
}

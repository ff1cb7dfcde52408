//! Giving memory back. History and the allocator both tidy up only as they work, so a server that falls idle would keep
//! all that it last used.

use std::time::Duration;

use roadstead_store::Store;

const INTERVAL: Duration = Duration::from_secs(5);

pub(crate) async fn run(store: Store, release_memory: fn()) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let store = store.clone();
        let tidy = move || {
            store.trim_history();
            release_memory();
        };
        tokio::task::spawn_blocking(tidy).await.ok();
    }
}

//! What decisions rest on besides the store: the clock, and the certificates that pods are given.

use std::sync::Arc;
use std::time::Duration;

use roadstead_api::Api;
use roadstead_model::Clock;
use roadstead_model::time::{SignedDuration, Timestamp};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::World;

/// How often the clock is compared with the time that has passed, and by how much the two may differ.
const CLOCK_CHECK_INTERVAL: Duration = Duration::from_secs(5);
const MAX_DRIFT: Duration = Duration::from_secs(2);

/// How far the clock of another replica, or of a node, may be ahead of this one.
const MAX_SKEW: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct ResyncTriggers {
    root_ca: watch::Receiver<String>,
    clock: Clock,
    /// One moment, by the clock that can be set and by the one that cannot.
    compared: (Timestamp, Instant),
}

impl ResyncTriggers {
    /// Notifies whenever every key is worth another look.
    pub fn follow(api: &Api, root_ca: &watch::Sender<String>) -> Arc<Notify> {
        let mut this = Self {
            root_ca: root_ca.subscribe(),
            clock: api.settings().clock.clone(),
            compared: (api.now(), Instant::now()),
        };
        let resync = Arc::new(Notify::new());
        let shared = resync.clone();
        api.spawn(async move {
            loop {
                this.changed().await;
                shared.notify_one();
            }
        });
        resync
    }

    /// Waits until every key is worth another look. A key sleeps for a duration, which setting the clock makes wrong.
    async fn changed(&mut self) {
        loop {
            tokio::select! {
                Ok(()) = self.root_ca.changed() => return,
                () = tokio::time::sleep(CLOCK_CHECK_INTERVAL) => {}
            }
            let (time, instant) = std::mem::replace(&mut self.compared, (self.clock.now(), Instant::now()));
            let passed = SignedDuration::try_from(self.compared.1 - instant).unwrap_or_default();
            let step = self.compared.0.duration_since(time) - passed;
            if step.unsigned_abs() > MAX_DRIFT {
                tracing::info!(seconds = step.as_secs(), "the clock has jumped");
                return;
            }
        }
    }
}

impl World {
    /// Whether something is said to have happened so far in the future that a clock must have been wrong. To wait for such
    /// a time could take years.
    pub(crate) fn is_misdated(&self, happened: Timestamp) -> bool {
        happened.duration_since(self.now) > MAX_SKEW
    }
}

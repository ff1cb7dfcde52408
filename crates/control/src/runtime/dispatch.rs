//! One watch for all controllers: from the store's changes to the keys in their queues.

use std::collections::HashMap;
use std::sync::Arc;

use roadstead_api::Api;
use roadstead_store::WatchError;

use super::worker::Worker;
use super::{Trigger, World};
use crate::Settings;

pub(super) async fn run(api: Api, settings: Arc<Settings>, workers: Vec<Arc<Worker>>) {
    let mut triggers: HashMap<&str, Vec<(&Worker, Trigger)>> = HashMap::new();
    for worker in &workers {
        for trigger in worker.controller.triggers() {
            triggers.entry(trigger.resource).or_default().push((worker, trigger));
        }
    }
    let for_any = triggers.remove(Trigger::ANY).unwrap_or_default();
    let mut keys = Vec::new();
    loop {
        let mut watch = {
            let world = World::now(&api, &settings);
            let Ok(watch) = api.store().watch_all(world.snapshot.revision()) else { continue };
            for worker in &workers {
                worker.queue.add(&mut worker.controller.all_keys(&world));
            }
            watch
        };
        loop {
            let events = match watch.next().await {
                Ok(events) => events,
                // Decisions rest on the state alone, so looking at everything again makes up for what was missed.
                Err(WatchError::Lagged) => break,
                Err(WatchError::Closed) => return,
            };
            let world = World::now(&api, &settings);
            for event in events {
                for (worker, trigger) in triggers.get(&*event.key().resource).into_iter().flatten().chain(&for_any) {
                    (trigger.concerns)(&world, &event, &mut keys);
                    worker.queue.add(&mut keys);
                }
            }
            tokio::task::consume_budget().await;
        }
    }
}

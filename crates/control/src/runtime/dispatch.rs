//! One watch for all controllers: from the store's changes to the keys in their queues.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use roadstead_api::Api;
use roadstead_store::{Key, WatchError};

use super::surroundings::Surroundings;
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
    let upheaval = Surroundings::follow(&api, &settings);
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
            let next = tokio::select! {
                next = watch.next() => next,
                () = upheaval.notified() => break,
            };
            let events = match next {
                Ok(events) => events,
                // Decisions rest on the state alone, so looking at everything again makes up for what was missed.
                Err(WatchError::Lagged) => break,
                Err(WatchError::Closed) => return,
            };
            let world = World::now(&api, &settings);
            let mut swayed = HashSet::new();
            for event in events {
                if settings.managed_elsewhere.as_ref().is_some_and(|it| it.is_swayed_by(&api, &world.snapshot, &event))
                {
                    swayed.insert(event.key().namespace.clone());
                }
                for (worker, trigger) in triggers.get(&*event.key().resource).into_iter().flatten().chain(&for_any) {
                    (trigger.concerns)(&world, &event, &mut keys);
                    worker.queue.add(&mut keys);
                }
            }
            for worker in workers.iter().filter(|worker| !swayed.is_empty() && worker.controller.yields_to_others()) {
                let is_swayed =
                    |key: &Key| key.namespace.is_empty() || swayed.contains("") || swayed.contains(&key.namespace);
                keys.extend(worker.controller.all_keys(&world).into_iter().filter(is_swayed));
                worker.queue.add(&mut keys);
            }
            tokio::task::consume_budget().await;
        }
    }
}

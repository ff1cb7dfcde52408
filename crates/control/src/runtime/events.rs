//! Events: what controllers tell `kubectl describe`. They are best effort, and never hold up the work.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use roadstead_api::Api;
use roadstead_model::time::Timestamp;
use roadstead_model::{Clock, Status, Str, User, Value, value};
use roadstead_store::stored;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{ControllerClient, Write};
use crate::EventOrder;

/// How many events may wait to be written; further ones are dropped.
const MAX_WAITING: usize = 4096;
const WRITTEN_AT_ONCE: usize = 64;

/// One object gets this many events of one type at once, and then one for each interval, as with client-go.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(300);

/// How many objects and Events are remembered; beyond that all start afresh.
const MAX_REMEMBERED: usize = 16 * 1024;

const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Debug)]
pub(super) struct NewEvent {
    /// The object that the event is about, as an `ObjectReference`.
    about: Value,
    is_warning: bool,
    reason: &'static str,
    message: String,
}

impl NewEvent {
    pub fn new(about: &Value, is_warning: bool, reason: &'static str, message: String) -> Self {
        let about = value!({
            "apiVersion": &about["apiVersion"],
            "kind": &about["kind"],
            "namespace": about.namespace(),
            "name": about.name(),
            "uid": about.uid(),
            "resourceVersion": about.resource_version(),
        });
        Self { about, is_warning, reason, message }
    }

    /// A hash of the event's object, reason and message, which is equal for each repeat of it.
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (["namespace", "name", "uid"].map(|field| self.about[field].str()), self.reason, &self.message)
            .hash(&mut hasher);
        hasher.finish()
    }
}

/// The event that a write's outcome calls for.
#[derive(Debug)]
pub(super) struct WriteEvent {
    pub success: NewEvent,
    pub failed: &'static str,
}

impl WriteEvent {
    pub fn event(self, outcome: &Result<Option<Str>, Status>) -> Option<NewEvent> {
        match outcome {
            Ok(name) => Some(NewEvent { message: self.success.message.replace("{}", name.as_ref()?), ..self.success }),
            Err(error) if error.is_conflict() => None,
            Err(error) => {
                Some(NewEvent { is_warning: true, reason: self.failed, message: error.to_string(), ..self.success })
            }
        }
    }
}

/// An occurrence of an event, on its way to the store.
struct QueuedEvent {
    source: &'static str,
    new_event: NewEvent,
    /// The position of the Event object that is to count this occurrence.
    order: EventOrder,
    at: Timestamp,
    times: i64,
}

/// The rate limit on the events about one object.
struct SpamFilter {
    /// For normal events and for warnings: when the allowance will be whole again.
    whole_at: [Instant; 2],
    /// The Event that was last counted, and the second in which that was.
    latest: (EventOrder, i64),
}

#[derive(Default)]
struct EventCorrelator {
    /// Each object's rate limit, by its uid.
    filters: HashMap<Str, SpamFilter>,
    /// By fingerprint: the Event that counts the repeats.
    events: HashMap<u64, EventOrder>,
}

impl EventCorrelator {
    /// The Event object that is to count an occurrence, unless there have been too many about its object.
    fn admit(&mut self, new_event: &NewEvent, second: i64) -> Option<EventOrder> {
        if self.filters.len().max(self.events.len()) >= MAX_REMEMBERED {
            *self = Self::default();
        }
        let now = Instant::now();
        let filter = self.filters.entry(new_event.about["uid"].str().into());
        let filter = filter.or_insert(SpamFilter { whole_at: [now; 2], latest: Default::default() });
        let whole_at = &mut filter.whole_at[usize::from(new_event.is_warning)];
        if *whole_at > now + REFILL * (BURST - 1) {
            return None;
        }
        *whole_at = now.max(*whole_at) + REFILL;

        // A repeat counts up, unless it would then be listed before something that preceded it in this second.
        let order = self.events.entry(new_event.fingerprint()).or_insert_with(EventOrder::next);
        if filter.latest.1 == second && filter.latest.0 > *order {
            *order = EventOrder::next();
        }
        filter.latest = (*order, second);
        Some(*order)
    }
}

#[derive(Clone)]
pub(super) struct Recorder {
    waiting: mpsc::Sender<QueuedEvent>,
    correlator: Arc<Mutex<EventCorrelator>>,
    clock: Clock,
}

impl Recorder {
    /// `users` has the user of each controller, by its name.
    pub fn start(api: &Api, users: HashMap<&'static str, Arc<User>>) -> Self {
        let (waiting, mut receiver) = mpsc::channel(MAX_WAITING);
        let writer = api.clone();
        api.spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, WRITTEN_AT_ONCE).await > 0 {
                merge_repeats(&mut batch);
                join_all(batch.drain(..).map(|entry| write(&writer, &users, entry))).await;
            }
        });
        Self { waiting, correlator: Arc::default(), clock: api.settings().clock.clone() }
    }

    /// Whether no event waits for its turn.
    pub fn is_idle(&self) -> bool {
        self.waiting.capacity() == MAX_WAITING
    }

    pub fn record(&self, source: &'static str, new_event: NewEvent) {
        let Ok(place) = self.waiting.try_reserve() else { return };
        let mut correlator = self.correlator.lock();
        let at = self.clock.now();
        if let Some(order) = correlator.admit(&new_event, at.as_second()) {
            place.send(QueuedEvent { source, new_event, order, at, times: 1 });
        }
    }
}

/// Merges the repeats of an event within a batch, since two writes to one Event at a time would conflict.
fn merge_repeats(batch: &mut Vec<QueuedEvent>) {
    batch.sort_by_key(|entry| entry.order);
    batch.dedup_by(|later, earlier| {
        let is_repeat = later.order == earlier.order;
        if is_repeat {
            (earlier.at, earlier.times) = (later.at, earlier.times + later.times);
        }
        is_repeat
    });
}

async fn write(api: &Api, users: &HashMap<&'static str, Arc<User>>, entry: QueuedEvent) {
    let QueuedEvent { source, new_event, order, at: now, times } = entry;
    let client = ControllerClient::for_events(api, users[source].clone());
    let name = order.name(new_event.about["name"].str());
    let namespace = Some(new_event.about["namespace"].str()).filter(|it| !it.is_empty()).unwrap_or("default");
    let earlier = client.api().store().snapshot().find("events", namespace, &name).map(stored::decode);
    let write = match earlier {
        Some(Ok(mut event)) => {
            event.set("count", event["count"].int() + times);
            event.set("lastTimestamp", now);
            Write::update("events", event)
        }
        _ => Write::create(
            "events",
            value!({
                "metadata": {"name": name, "namespace": namespace},
                "involvedObject": &new_event.about,
                "type": if new_event.is_warning { "Warning" } else { "Normal" },
                "reason": new_event.reason,
                "message": &new_event.message[..new_event.message.floor_char_boundary(MAX_MESSAGE_BYTES)],
                "source": {"component": source},
                "reportingComponent": source,
                "count": times,
                "firstTimestamp": now,
                "lastTimestamp": now,
            }),
        ),
    };
    if let Err(error) = client.perform(write).await {
        tracing::debug!(error = ?error.message, "an event was dropped");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_repeat_counts_up_unless_that_would_list_it_too_early() {
        let (mut correlator, web) = (EventCorrelator::default(), value!({"metadata": {"name": "web", "uid": "1"}}));
        let mut admit =
            |what: &str, second| correlator.admit(&NewEvent::new(&web, false, "Scaled", what.into()), second);
        let [up, up_again, down, up_after_down] = ["up", "up", "down", "up"].map(|what| admit(what, 1).unwrap());
        assert!(up == up_again && up < down && down < up_after_down);
        assert_eq!([admit("down", 2), admit("up", 2)], [Some(down), Some(up_after_down)]);
    }
}

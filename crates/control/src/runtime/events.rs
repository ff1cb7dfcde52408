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
pub(super) struct Happening {
    /// An `ObjectReference`.
    about: Value,
    is_warning: bool,
    reason: &'static str,
    message: String,
}

impl Happening {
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

    /// The same for each repeat of it.
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (["namespace", "name", "uid"].map(|field| self.about[field].str()), self.reason, &self.message)
            .hash(&mut hasher);
        hasher.finish()
    }
}

/// The event that a write's outcome calls for.
#[derive(Debug)]
pub(super) struct Announcement {
    pub success: Happening,
    pub failed: &'static str,
}

impl Announcement {
    pub fn event(self, outcome: &Result<Option<Str>, Status>) -> Option<Happening> {
        match outcome {
            Ok(name) => Some(Happening { message: self.success.message.replace("{}", name.as_ref()?), ..self.success }),
            Err(error) if error.is_conflict() => None,
            Err(error) => {
                Some(Happening { is_warning: true, reason: self.failed, message: error.to_string(), ..self.success })
            }
        }
    }
}

/// A happening on its way to the store.
struct Entry {
    source: &'static str,
    happening: Happening,
    /// That of the Event which is to count it.
    order: EventOrder,
    at: Timestamp,
    times: i64,
}

/// What has been said about one object.
struct Subject {
    /// For normal events and for warnings: when the allowance will be whole again.
    whole_at: [Instant; 2],
    /// The Event that was last counted, and the second in which that was.
    latest: (EventOrder, i64),
}

#[derive(Default)]
struct Memory {
    /// By uid.
    subjects: HashMap<Str, Subject>,
    /// By fingerprint: the Event that counts the repeats.
    events: HashMap<u64, EventOrder>,
}

impl Memory {
    /// The Event that is to count a happening, unless its object has had too many.
    fn admit(&mut self, happening: &Happening, second: i64) -> Option<EventOrder> {
        if self.subjects.len().max(self.events.len()) >= MAX_REMEMBERED {
            *self = Self::default();
        }
        let now = Instant::now();
        let subject = self.subjects.entry(happening.about["uid"].str().into());
        let subject = subject.or_insert(Subject { whole_at: [now; 2], latest: Default::default() });
        let whole_at = &mut subject.whole_at[usize::from(happening.is_warning)];
        if *whole_at > now + REFILL * (BURST - 1) {
            return None;
        }
        *whole_at = now.max(*whole_at) + REFILL;

        // A repeat counts up, unless it would then be listed before something that preceded it in this second.
        let order = self.events.entry(happening.fingerprint()).or_insert_with(EventOrder::next);
        if subject.latest.1 == second && subject.latest.0 > *order {
            *order = EventOrder::next();
        }
        subject.latest = (*order, second);
        Some(*order)
    }
}

#[derive(Clone)]
pub(super) struct Recorder {
    waiting: mpsc::Sender<Entry>,
    memory: Arc<Mutex<Memory>>,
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
        Self { waiting, memory: Arc::default(), clock: api.settings().clock.clone() }
    }

    pub fn record(&self, source: &'static str, happening: Happening) {
        let Ok(place) = self.waiting.try_reserve() else { return };
        let mut memory = self.memory.lock();
        let at = self.clock.now();
        if let Some(order) = memory.admit(&happening, at.as_second()) {
            place.send(Entry { source, happening, order, at, times: 1 });
        }
    }
}

/// Two writes to one Event at a time would conflict.
fn merge_repeats(batch: &mut Vec<Entry>) {
    batch.sort_by_key(|entry| entry.order);
    batch.dedup_by(|later, earlier| {
        let is_repeat = later.order == earlier.order;
        if is_repeat {
            (earlier.at, earlier.times) = (later.at, earlier.times + later.times);
        }
        is_repeat
    });
}

async fn write(api: &Api, users: &HashMap<&'static str, Arc<User>>, entry: Entry) {
    let Entry { source, happening, order, at: now, times } = entry;
    let client = ControllerClient::for_events(api, users[source].clone());
    let name = order.name(happening.about["name"].str());
    let namespace = Some(happening.about["namespace"].str()).filter(|it| !it.is_empty()).unwrap_or("default");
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
                "involvedObject": &happening.about,
                "type": if happening.is_warning { "Warning" } else { "Normal" },
                "reason": happening.reason,
                "message": &happening.message[..happening.message.floor_char_boundary(MAX_MESSAGE_BYTES)],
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
        let (mut memory, web) = (Memory::default(), value!({"metadata": {"name": "web", "uid": "1"}}));
        let mut admit = |what: &str, second| memory.admit(&Happening::new(&web, false, "Scaled", what.into()), second);
        let [up, up_again, down, up_after_down] = ["up", "up", "down", "up"].map(|what| admit(what, 1).unwrap());
        assert!(up == up_again && up < down && down < up_after_down);
        assert_eq!([admit("down", 2), admit("up", 2)], [Some(down), Some(up_after_down)]);
    }
}

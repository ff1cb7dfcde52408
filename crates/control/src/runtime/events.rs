//! Events: what controllers tell `kubectl describe`. They are best effort, and never hold up the work.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use roadstead_api::{Api, stored};
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Str, Value, value};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::{Client, Write};

/// How many events may wait to be written; further ones are dropped.
const MAX_WAITING: usize = 4096;
const WRITTEN_AT_ONCE: usize = 64;

/// One object gets this many events of one type at once, and then one for each interval, as with client-go.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(300);

/// How many objects' allowances are remembered; beyond that all start afresh.
const MAX_ALLOWANCES: usize = 16 * 1024;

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

    /// The Event's name follows from what it says, so that a repeat counts up rather than adding another.
    fn name(&self) -> String {
        let (mut hasher, object) = (DefaultHasher::new(), self.about["name"].str());
        (self.about["uid"].str(), self.reason, &self.message).hash(&mut hasher);
        let stem = object[..object.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        format!("{stem}.{:016x}", hasher.finish())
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

#[derive(Clone)]
pub(super) struct Recorder {
    waiting: mpsc::Sender<(&'static str, Happening)>,
    /// By uid and type: when the allowance will be whole again.
    allowances: Arc<Mutex<HashMap<(Str, bool), Instant>>>,
}

impl Recorder {
    pub fn start(api: &Api) -> Self {
        let (waiting, mut receiver) = mpsc::channel(MAX_WAITING);
        let writer = api.clone();
        api.spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, WRITTEN_AT_ONCE).await > 0 {
                join_all(batch.drain(..).map(|(source, happening)| write(&writer, source, happening))).await;
            }
        });
        Self { waiting, allowances: Arc::default() }
    }

    pub fn record(&self, source: &'static str, happening: Happening) {
        let (mut allowances, now) = (self.allowances.lock(), Instant::now());
        if allowances.len() >= MAX_ALLOWANCES {
            allowances.clear();
        }
        let whole_at = allowances.entry((happening.about["uid"].str().into(), happening.is_warning)).or_insert(now);
        if *whole_at <= now + REFILL * (BURST - 1) && self.waiting.try_send((source, happening)).is_ok() {
            *whole_at = now.max(*whole_at) + REFILL;
        }
    }
}

async fn write(api: &Api, source: &'static str, happening: Happening) {
    let client = Client::for_events(api, source);
    let (name, now) = (happening.name(), Timestamp::now());
    let namespace = Some(happening.about["namespace"].str()).filter(|it| !it.is_empty()).unwrap_or("default");
    let earlier = client.api().store().snapshot().find("events", namespace, &name).map(stored::decode);
    let write = match earlier {
        Some(Ok(mut event)) => {
            event.set("count", event["count"].int() + 1);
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
                "count": 1,
                "firstTimestamp": now,
                "lastTimestamp": now,
            }),
        ),
    };
    if let Err(error) = client.perform(write).await {
        tracing::debug!(error = ?error.message, "an event was dropped");
    }
}

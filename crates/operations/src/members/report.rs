//! `status.clusters` of a running operation, and what it comes to for the whole.
//!
//! The turns in all clusters change it in memory, and one task stores it. So many changes share a write.

use parking_lot::Mutex;
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};
use tokio::sync::watch;

use crate::controller::{self, Halt, MAX_MESSAGE_BYTES};

/// How many bytes the messages of all clusters share, and how many each has at least.
const ALL_MESSAGES_BYTES: usize = 256 << 10;
const MIN_MESSAGE_BYTES: usize = 200;
const MAX_REASON_BYTES: usize = 64;

pub(super) const PENDING: &str = "Pending";
pub(super) const RUNNING: &str = "Running";
const SUCCEEDED: &str = "Succeeded";
pub(super) const FAILED: &str = "Failed";
const CANCELLED: &str = "Cancelled";
const SKIPPED: &str = "Skipped";

pub(super) const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";

/// Why an operation stops.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// No cluster is left to act in.
    Finished,
    Cancelled,
    TimedOut,
}

pub(super) struct Report {
    entries: Mutex<Vec<Value>>,
    /// How many changes there have been, and how many of them are stored.
    changed: watch::Sender<u64>,
    stored: watch::Sender<u64>,
}

impl Report {
    pub fn new(entries: Vec<Value>) -> Self {
        Self { entries: Mutex::new(entries), changed: Default::default(), stored: Default::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    pub fn entry(&self, index: usize) -> Value {
        self.entries.lock()[index].clone()
    }

    /// The indexes of the clusters that are in this phase.
    pub fn in_phase(&self, phase: &str) -> Vec<usize> {
        let entries = self.entries.lock();
        (0..entries.len()).filter(|index| entries[*index]["phase"] == phase).collect()
    }

    /// Changes a cluster's entry.
    pub fn edit(&self, index: usize, edit: impl FnOnce(&mut Value)) {
        let mut entries = self.entries.lock();
        let room = (ALL_MESSAGES_BYTES / entries.len()).clamp(MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
        let mut entry = entries[index].clone();
        edit(&mut entry);
        for (field, room) in [("message", room), ("reason", MAX_REASON_BYTES)] {
            if let Some(Value::String(text)) = entry.get_mut(field) {
                text.truncate(text.floor_char_boundary(room));
            }
        }
        if entries[index] != entry {
            entries[index] = entry;
            self.changed.send_modify(|count| *count += 1);
        }
    }

    /// Says what a cluster waits for.
    pub fn tell(&self, index: usize, message: &str) {
        self.edit(index, |entry| entry.set("message", message));
    }

    /// Notes how the operation has ended in a cluster.
    pub fn end(&self, index: usize, outcome: Result<String, Halt>) {
        self.edit(index, |entry| match outcome {
            Ok(message) => close(entry, SUCCEEDED, SUCCEEDED, &message),
            Err(halt) => close(entry, FAILED, &halt.reason, &halt.message),
        });
    }

    /// Waits until all changes so far are stored.
    pub async fn until_stored(&self) {
        let ticket = *self.changed.borrow();
        self.stored.subscribe().wait_for(|stored| *stored >= ticket).await.ok();
    }

    /// Waits until there is something to store. The number is for [`note_stored`](Self::note_stored).
    pub async fn until_changed(&self) -> u64 {
        let stored = *self.stored.borrow();
        self.changed.subscribe().wait_for(|changed| *changed > stored).await.ok();
        *self.changed.borrow()
    }

    pub fn note_stored(&self, changes: u64) {
        self.stored.send_replace(changes);
    }

    /// Writes the state of a running operation into it.
    pub fn write_into(&self, operation: &mut Value) {
        let entries = self.entries.lock().clone();
        let message = foremost(&entries).map(|entry| sentence(operation, entry)).unwrap_or_default();
        controller::set_message(operation, &message);
        set_clusters(operation, entries);
    }

    /// Ends the operation, and with it its work in each cluster.
    pub fn conclude(&self, operation: &mut Value, stop: Stop, now: Timestamp) {
        let mut entries = self.entries.lock().clone();
        let timed_out = format!("timed out after {}s", operation.at("spec.timeoutSeconds"));
        let (phase, reason, how) = match stop {
            Stop::Cancelled => (CANCELLED, CANCELLED, "cancelled"),
            Stop::Finished | Stop::TimedOut => (FAILED, DEADLINE_EXCEEDED, timed_out.as_str()),
        };
        let unfinished = foremost(&entries).map(|entry| format!("{how} at: {}", sentence(operation, entry)));
        let failures = entries.iter().filter(|entry| entry["phase"] == FAILED);
        let failure = failures.min_by_key(|entry| entry["reason"] == DEADLINE_EXCEEDED).cloned();

        for entry in &mut entries {
            let message = message_of(entry).to_owned();
            if entry["phase"] == RUNNING {
                close(entry, phase, reason, &format!("{how} at: {message}"));
            } else if entry["phase"] == PENDING {
                close(entry, SKIPPED, if stop == Stop::Finished { "Halted" } else { reason }, &message);
            }
        }

        let (phase, reason, message) = match (&failure, unfinished) {
            (_, Some(message)) if stop == Stop::Cancelled => (phase, reason, message),
            (Some(entry), _) => (FAILED, entry["reason"].str(), sentence(operation, entry)),
            (None, Some(message)) => (phase, reason, message),
            (None, None) => match entries.as_slice() {
                [only] => (SUCCEEDED, SUCCEEDED, sentence(operation, only)),
                all => (SUCCEEDED, SUCCEEDED, format!("done in all {} clusters", all.len())),
            },
        };
        let tally = if phase == SUCCEEDED || entries.len() == 1 { String::new() } else { tally(&entries) };
        controller::end(operation, phase, reason, &(tally + &message), now);
        set_clusters(operation, entries);
    }
}

fn close(entry: &mut Value, phase: &str, reason: &str, message: &str) {
    entry.set("phase", phase);
    entry.set("reason", reason);
    entry.set("message", message);
    entry.take("checkpoint");
}

/// The cluster that the operation is waiting for most.
fn foremost(entries: &[Value]) -> Option<&Value> {
    let first = |phase| entries.iter().find(|entry| entry["phase"] == phase);
    first(RUNNING).or_else(|| first(PENDING))
}

fn message_of(entry: &Value) -> &str {
    entry["message"].as_str().unwrap_or(if entry["phase"] == RUNNING { "beginning" } else { "it has not had its turn" })
}

/// An entry's message, which names the cluster unless the target does.
fn sentence(operation: &Value, entry: &Value) -> String {
    match operation.at("spec.target.cluster") {
        Value::Null => format!("{}: {}", entry["name"].str(), message_of(entry)),
        _ => message_of(entry).into(),
    }
}

fn count(entries: &[Value], phase: &str) -> usize {
    entries.iter().filter(|entry| entry["phase"] == phase).count()
}

fn tally(entries: &[Value]) -> String {
    let [succeeded, failed, skipped] = [SUCCEEDED, FAILED, SKIPPED].map(|phase| count(entries, phase));
    format!("of {} clusters, {succeeded} succeeded, {failed} failed and {skipped} skipped; ", entries.len())
}

fn set_clusters(operation: &mut Value, entries: Vec<Value>) {
    let progress = match entries.as_slice() {
        [only] if operation.has("spec.target.cluster") => only["progress"].clone(),
        all => value!({"done": count(all, SUCCEEDED) as i64, "total": all.len() as i64}),
    };
    operation.set("status.progress", progress);
    operation.set("status.clusters", Value::from_iter(entries));
}

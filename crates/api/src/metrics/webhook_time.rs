//! The part of a request's time that belongs to admission webhooks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long one request has waited for webhooks. That time is not the server's, so its latency objective leaves it out.
#[derive(Debug, Default)]
pub struct WebhookTime {
    /// Microseconds spent on mutating webhooks. They are called in turn, so their times add up.
    mutating: AtomicU64,
    /// Microseconds spent on validating webhooks. They are called at once, so the slowest counts.
    validating: AtomicU64,
}

impl WebhookTime {
    /// Counts a call to a mutating webhook.
    pub fn add_mutating(&self, took: Duration) {
        self.mutating.fetch_add(took.as_micros() as u64, Relaxed);
    }

    /// Counts a call to a validating webhook.
    pub fn add_validating(&self, took: Duration) {
        self.validating.fetch_max(took.as_micros() as u64, Relaxed);
    }

    /// The time so far.
    pub fn total(&self) -> Duration {
        Duration::from_micros(self.mutating.load(Relaxed) + self.validating.load(Relaxed))
    }
}

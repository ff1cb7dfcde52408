//! The backups that this server has sent.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use roadstead_model::time::Timestamp;

use super::page::MetricsPage;

#[derive(Clone, Default)]
pub(crate) struct Backups(Arc<Mutex<Totals>>);

#[derive(Default)]
struct Totals {
    sent: u64,
    aborted: u64,
    last: Option<SentBackup>,
}

struct SentBackup {
    at: Timestamp,
    bytes: u64,
    seconds: f64,
}

/// A backup on its way. It counts as aborted if it is dropped before its last byte.
pub(crate) struct Transfer {
    backups: Backups,
    began: Instant,
    size: u64,
    left: u64,
}

impl Backups {
    pub fn begin(&self, size: u64) -> Transfer {
        Transfer { backups: self.clone(), began: Instant::now(), size, left: size }
    }

    pub(super) fn add_to(&self, page: &mut MetricsPage) {
        let totals = self.0.lock();
        page.counter("roadstead_backups_sent", "Backups that were sent to their end", totals.sent);
        page.counter("roadstead_backups_aborted", "Backups that broke off", totals.aborted);
        if let Some(SentBackup { at, bytes, seconds }) = totals.last {
            page.gauge("roadstead_backup_last_success_timestamp_seconds", "When the last was sent", at.as_second());
            page.gauge("roadstead_backup_last_size_bytes", "The size of the last backup", bytes);
            page.gauge("roadstead_backup_last_duration_seconds", "How long it took, rounded up", seconds.ceil() as i64);
        }
    }
}

impl Transfer {
    /// Notes that a piece of this length has been handed to the connection.
    pub fn advance(&mut self, bytes: usize) {
        self.left = self.left.saturating_sub(bytes as u64);
        if self.left == 0 {
            let mut totals = self.backups.0.lock();
            totals.sent += 1;
            totals.last = Some(SentBackup {
                at: Timestamp::now(),
                bytes: self.size,
                seconds: self.began.elapsed().as_secs_f64(),
            });
        }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if self.left > 0 {
            self.backups.0.lock().aborted += 1;
        }
    }
}

//! The way of events to their file, and how long a request waits for its own.

use std::io::{self, Write};
use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use roadstead_model::Status;
use tokio::time::timeout;

use super::Settings;
use super::file::RotatingFile;
use crate::Result;
use crate::spool::{Spool, WriteReceipt};

/// How many bytes of events may wait to be written. Further ones are lost, and their requests refused.
const CAPACITY: usize = 64 << 20;

/// How long one write may take before the log counts as stuck: while serving, and during a shutdown.
const PATIENCE: Duration = Duration::from_secs(5);
const LAST_PATIENCE: Duration = Duration::from_secs(1);

/// How often a waiting request looks whether the log is stuck.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Log {
    spool: Spool,
    is_closing: AtomicBool,
    /// Whether the server's log has reported that the audit log is stuck.
    is_known_stuck: AtomicBool,
}

/// What has become of an event so far.
pub(super) enum Appended {
    /// The policy does not want the event.
    Omitted,
    Queued(WriteReceipt),
    /// The queue was full.
    Lost,
}

impl Log {
    pub fn open(path: &Path, settings: &Settings) -> io::Result<Self> {
        let mut file = if path == Path::new("-") { None } else { Some(RotatingFile::open(path, settings)?) };
        let write = move |line: &[u8]| {
            let written = match &mut file {
                Some(file) => file.append(line),
                None => io::stdout().write_all(line),
            };
            written.inspect_err(|error| tracing::error!(%error, "an audit event was lost"))
        };
        let spool = Spool::start("audit-log", CAPACITY, write)?;
        Ok(Self { spool, is_closing: AtomicBool::new(false), is_known_stuck: AtomicBool::new(false) })
    }

    pub fn append(&self, line: String) -> Appended {
        let Some(receipt) = self.spool.push(line.into_bytes()) else {
            tracing::error!("an audit event was lost, as too many wait to be written");
            return Appended::Lost;
        };
        Appended::Queued(receipt)
    }

    /// Waits until the operating system has the event of a request's arrival, so that it outlives the process. A
    /// request without such an event waits for the earlier ones, so that none is carried out whose only event cannot be
    /// written.
    pub async fn admit(&self, received: Appended, is_strict: bool) -> Result<()> {
        let is_written = match received {
            Appended::Omitted => self.flush().await.then_some(true),
            Appended::Queued(receipt) => self.unless_stuck(receipt).await.and_then(Result::ok),
            Appended::Lost => None,
        };
        match is_written {
            None => Err(Status::unavailable("the request is refused, as the audit log is stuck").retry_after(1)),
            Some(false) if is_strict => Err(Status::internal("the request cannot be written to the audit log")),
            Some(_) => Ok(()),
        }
    }

    pub fn hurry(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    pub async fn flush(&self) -> bool {
        self.unless_stuck(self.spool.flush()).await == Some(true)
    }

    async fn unless_stuck<T>(&self, written: impl Future<Output = T>) -> Option<T> {
        let mut written = pin!(written);
        loop {
            let patience = if self.is_closing.load(Ordering::Relaxed) { LAST_PATIENCE } else { PATIENCE };
            if self.spool.stuck_for() >= patience {
                if !self.is_known_stuck.swap(true, Ordering::Relaxed) {
                    tracing::error!("the audit log is stuck; audited requests are refused until it goes on");
                }
                return None;
            }
            if let Ok(outcome) = timeout(CHECK_INTERVAL, &mut written).await {
                if self.is_known_stuck.load(Ordering::Relaxed) && self.is_known_stuck.swap(false, Ordering::Relaxed) {
                    tracing::info!("the audit log goes on");
                }
                return Some(outcome);
            }
        }
    }
}

//! Lines on their way to a file or a pipe. A thread of its own writes them, so a reader that stops holds up only those who
//! choose to wait.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// What a line costs in the queue besides its text.
const LINE_OVERHEAD: usize = 128;

/// A bounded queue of lines, which are written in order.
pub struct Spool {
    lines: mpsc::Sender<SpooledLine>,
    capacity: usize,
    backlog: Arc<SpoolBacklog>,
}

#[derive(Default)]
struct SpoolBacklog {
    bytes: AtomicUsize,
    /// When the write that is under way began.
    writing_since: Mutex<Option<Instant>>,
}

struct SpooledLine {
    text: Vec<u8>,
    written: oneshot::Sender<bool>,
}

/// Resolves to whether the operating system has taken a line.
pub type WriteReceipt = oneshot::Receiver<bool>;

impl Spool {
    /// Starts the thread, which calls `write` for each line and ends with the spool. `capacity` is in bytes.
    pub fn start(
        name: &str,
        capacity: usize,
        mut write: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let (lines, queue) = mpsc::channel();
        let spool = Self { lines, capacity, backlog: Arc::default() };
        let backlog = spool.backlog.clone();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            for SpooledLine { text, written } in queue {
                *backlog.writing_since.lock() = Some(Instant::now());
                let is_written = text.is_empty() || write(&text).is_ok();
                *backlog.writing_since.lock() = None;
                backlog.bytes.fetch_sub(text.len() + LINE_OVERHEAD, Ordering::Release);
                written.send(is_written).ok();
            }
        })?;
        Ok(spool)
    }

    /// Queues a line, unless the queue is full.
    pub fn push(&self, text: Vec<u8>) -> Option<WriteReceipt> {
        if self.backlog.bytes.load(Ordering::Relaxed) >= self.capacity {
            return None;
        }
        self.backlog.bytes.fetch_add(text.len() + LINE_OVERHEAD, Ordering::Relaxed);
        let (written, receipt) = oneshot::channel();
        self.lines.send(SpooledLine { text, written }).ok()?;
        Some(receipt)
    }

    /// Waits until the lines so far have had their turn. Returns `false` at once if the queue is full.
    pub async fn flush(&self) -> bool {
        if self.backlog.bytes.load(Ordering::Acquire) == 0 {
            return true;
        }
        match self.push(Vec::new()) {
            Some(receipt) => receipt.await.is_ok(),
            None => false,
        }
    }

    /// How long the write that is under way has taken.
    pub fn stuck_for(&self) -> Duration {
        self.backlog.writing_since.lock().map_or(Duration::ZERO, |since| since.elapsed())
    }
}

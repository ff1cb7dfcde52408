//! The server's log. A reader that stops loses lines, and holds up nothing.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use roadstead_access::spool::Spool;

/// How many bytes of lines may wait for the reader.
const CAPACITY: usize = 1 << 20;
/// How long the last lines have to reach it.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// `None` if standard error is a file, which waits for no reader.
static SPOOL: OnceLock<Option<Spool>> = OnceLock::new();
static DROPPED_LINES: AtomicUsize = AtomicUsize::new(0);

/// Takes one whole line in each write.
pub struct StandardError;

impl Write for StandardError {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Some(spool) = SPOOL.get_or_init(start) else { return io::stderr().write_all(line).map(|()| line.len()) };
        if spool.push(line.to_vec()).is_none() {
            DROPPED_LINES.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn start() -> Option<Spool> {
    // A handle of its own, so that a stuck write does not hold the lock of `io::stderr`.
    let mut out = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?);
    if out.metadata().ok()?.is_file() {
        return None;
    }
    let write = move |line: &[u8]| {
        out.write_all(line)?;
        match DROPPED_LINES.swap(0, Ordering::Relaxed) {
            0 => Ok(()),
            count => out.write_all(format!("{count} lines of this log were dropped, as nobody read it\n").as_bytes()),
        }
    };
    Spool::start("log", CAPACITY, write).ok()
}

/// Gives the last lines a moment to be written.
pub async fn flush() {
    if let Some(Some(spool)) = SPOOL.get() {
        tokio::time::timeout(FLUSH_TIMEOUT, spool.flush()).await.ok();
    }
}

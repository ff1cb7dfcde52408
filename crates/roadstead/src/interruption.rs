//! The signals on which a command takes its writes back before it ends.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Interruption {
    interrupt: Signal,
    terminate: Signal,
}

impl Interruption {
    /// Catches the signals, so that they no longer end the process. One that comes while nothing waits for it is kept.
    pub fn catch() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    /// Runs a step until it ends or a signal comes.
    pub async fn unless<T>(&mut self, step: impl Future<Output = T>) -> anyhow::Result<T> {
        tokio::select! {
            outcome = step => return Ok(outcome),
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
        anyhow::bail!("interrupted")
    }
}

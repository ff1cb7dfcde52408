//! Which token Secrets have been used, so that the day of their last use can be noted on them.

use roadstead_store::Key;
use tokio::sync::{Mutex, mpsc};

/// How many uses may wait to be recorded. Each token has one a day.
const MAX_WAITING: usize = 4096;

/// The Secrets whose use is yet to be recorded. No request waits for that.
pub struct SecretUsage {
    sender: mpsc::Sender<Key>,
    receiver: Mutex<mpsc::Receiver<Key>>,
}

impl Default for SecretUsage {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        Self { sender, receiver: receiver.into() }
    }
}

impl SecretUsage {
    /// Queues the use of a Secret, and tells whether there was room.
    pub(super) fn note(&self, secret: &Key) -> bool {
        self.sender.try_send(secret.clone()).is_ok()
    }

    /// Waits for the next Secret whose use is to be recorded.
    pub async fn next(&self) -> Option<Key> {
        self.receiver.lock().await.recv().await
    }
}

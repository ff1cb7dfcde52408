//! Whether the controllers have anything to do, for a cluster that is to sleep while they have not.

use std::sync::Arc;

use roadstead_api::Api;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::Instant;

/// What lies ahead of a cluster's controllers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    /// They are at work.
    Busy,
    /// They have seen every change, and will do nothing unless there is another, or until this time.
    Idle(Option<Instant>),
}

impl Outlook {
    /// The outlook of two sets of controllers together.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Idle(one), Self::Idle(other)) => Self::Idle(one.into_iter().chain(other).min()),
            _ => Self::Busy,
        }
    }
}

pub(super) type Question = oneshot::Sender<Outlook>;

/// The way to the dispatcher, which alone knows whether it has seen every change.
pub(crate) struct Questions {
    asked: mpsc::Sender<Question>,
    pub(super) waiting: Arc<Mutex<mpsc::Receiver<Question>>>,
}

impl Default for Questions {
    fn default() -> Self {
        let (asked, waiting) = mpsc::channel(1);
        Self { asked, waiting: Arc::new(Mutex::new(waiting)) }
    }
}

/// Asks a cluster's controllers what lies ahead of them. They answer once they have started and seen every change, so
/// give the call a timeout.
pub async fn outlook(api: &Api) -> Outlook {
    let Some(questions) = api.extension::<Questions>() else { return Outlook::Idle(None) };
    let (question, answer) = oneshot::channel();
    questions.asked.send(question).await.ok();
    answer.await.unwrap_or(Outlook::Busy)
}

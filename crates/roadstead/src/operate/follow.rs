//! Waiting for an object, through restarts of the server. `?waitFor=` gives the verdict, and a watch the progress.

use std::convert::Infallible;
use std::time::Duration;

use roadstead_kinds::settled::{self, Goal, Standing};
use roadstead_model::{Status, Value};
use roadstead_outbound::{ApiError, EventKind, escape};
use tokio::time::{Instant, sleep};

use super::subject::NamedObject;
use super::whole_seconds;
use crate::client::ServerConnection;
use crate::progress::Progress;

/// The pause between one try and the next.
pub const PAUSE: Duration = Duration::from_millis(500);

/// How long after a wait's end its answer may arrive.
const TRANSIT: Duration = Duration::from_secs(10);

pub enum Ending {
    /// What to say after the subject's name.
    Met(String),
    Failed(String),
    /// The operation has failed by its own timeout.
    Expired(String),
    /// Our time is up, and the subject may yet get there.
    Undecided(String),
}

/// `goal` is a valid value of `waitFor`.
pub async fn follow(connection: &ServerConnection, subject: &NamedObject, goal: &str, timeout: Duration) -> Ending {
    let follower = Waiter::new(connection, subject, goal, Some(Progress::new()));
    tokio::select! {
        ending = follower.verdict(Instant::now() + timeout) => ending,
        never = follower.narrate() => match never {},
    }
}

pub struct Waiter<'a> {
    connection: &'a ServerConnection,
    subject: &'a NamedObject,
    /// The goal as the value of `waitFor`.
    parameter: &'a str,
    goal: Goal,
    progress: Option<Progress>,
}

impl<'a> Waiter<'a> {
    pub fn new(
        connection: &'a ServerConnection,
        subject: &'a NamedObject,
        goal: &'a str,
        progress: Option<Progress>,
    ) -> Self {
        Self { connection, subject, parameter: goal, goal: goal.parse().unwrap_or(Goal::Ready), progress }
    }

    async fn verdict(&self, deadline: Instant) -> Ending {
        loop {
            match self.ask(deadline.saturating_duration_since(Instant::now())).await {
                Ending::Undecided(_) if Instant::now() < deadline => sleep(PAUSE).await,
                ending => return ending,
            }
        }
    }

    /// One request, which the server may hold for this long.
    pub async fn ask(&self, patience: Duration) -> Ending {
        let (goal, seconds) = (escape(self.parameter), whole_seconds(patience));
        let path = format!("{}?waitFor={goal}&timeoutSeconds={seconds}", self.subject.path());
        match self.connection.api.with_timeout(patience + TRANSIT).get(&path).await {
            Ok(object) => self.answered(&object).await,
            Err(error) => self.refused(error),
        }
    }

    /// Turns the server's answer into an ending. A server that does not know `waitFor` answers with the object as it
    /// is, so the goal is checked here too.
    async fn answered(&self, object: &Value) -> Ending {
        let subject = self.subject;
        let standing = if object["kind"] == "Status" { Standing::Settled } else { self.goal.standing(object, None) };
        match standing {
            Standing::Settled => self.met(object),
            Standing::Pending(_) if self.goal == Goal::Ready && self.is_vouched_for(object).await => self.met(object),
            Standing::Pending(missing) => Ending::Undecided(format!("{subject} timed out: {missing}")),
            Standing::Failed { reason, message } => {
                Ending::Failed(format!("{subject} has failed: {reason}: {message}"))
            }
        }
    }

    /// Whether an object counts as settled although its status does not show it, as a claim that waits for a consumer does.
    async fn is_vouched_for(&self, object: &Value) -> bool {
        if object["kind"] != "PersistentVolumeClaim" {
            return false;
        }
        // Only a server that knows `waitFor` refuses an empty one. Its answer was a verdict.
        let api = self.connection.api.with_timeout(TRANSIT);
        if api.get(&format!("{}?waitFor=", self.subject.path())).await.is_err_and(|error| error.code() == Some(400)) {
            return true;
        }
        let Some(class) = settled::class_of_unbound(object) else { return false };
        let class = api.get(&format!("/apis/storage.k8s.io/v1/storageclasses/{}", escape(class))).await;
        class.is_ok_and(|class| settled::awaits_consumer(object, &class))
    }

    fn met(&self, object: &Value) -> Ending {
        Ending::Met(match &self.goal {
            Goal::Ready if self.subject.is_operation() => format!("succeeded: {}", object.at("status.message").str()),
            Goal::Ready => "is ready".into(),
            Goal::Deleted => "is gone".into(),
            Goal::Condition { kind, status } => format!("has the condition {kind}={status}"),
        })
    }

    fn refused(&self, error: ApiError) -> Ending {
        let has_expired = |status: &Status| {
            let mut causes = status.details["causes"].items().iter();
            self.subject.is_operation() && causes.any(|cause| cause["reason"] == "DeadlineExceeded")
        };
        // That a member has left the fleet does not mean that its objects are gone.
        let has_left = |status: &Status| {
            status.details["kind"] == "clusters"
                && self.subject.cluster().is_some_and(|it| status.details["name"] == it)
        };
        match error {
            ApiError::Refused(status) if has_left(&status) => Ending::Failed(status.message.to_string()),
            ApiError::Refused(status) if status.code == 404 && self.goal == Goal::Deleted => self.met(&Value::Null),
            ApiError::Refused(status) if has_expired(&status) => Ending::Expired(status.message.to_string()),
            ApiError::Refused(status) if status.code == 504 => Ending::Undecided(status.message.to_string()),
            error if matches!(error.code(), None | Some(429 | 500..)) => {
                let why = self.connection.explain(error).to_string();
                self.tell(None, &format!("{why}; trying again"));
                Ending::Undecided(why)
            }
            error => Ending::Failed(self.connection.explain(error).to_string()),
        }
    }

    /// Shows each state of the subject. Without the right to watch it there is nothing to show, and the wait goes on.
    async fn narrate(&self) -> Infallible {
        let name = self.subject.name().replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let path = format!("{}?watch=true&fieldSelector=metadata.name%3D{}", self.subject.collection, escape(&name));
        loop {
            match self.connection.api.watch(&path).await {
                Ok(mut events) => {
                    while let Ok(Some(event)) = events.next().await {
                        if matches!(event.kind, EventKind::Added | EventKind::Modified) {
                            self.show(&event.object);
                        }
                    }
                }
                Err(error) if matches!(error.code(), Some(403..=405)) => std::future::pending().await,
                Err(_) => {}
            }
            sleep(PAUSE).await;
        }
    }

    fn show(&self, object: &Value) {
        let Standing::Pending(missing) = self.goal.standing(object, None) else { return };
        if self.subject.is_operation() && self.goal == Goal::Ready && !object.has("status.message") {
            return;
        }
        let count = match object.at("status.progress") {
            own if own.is_set() && self.subject.is_operation() => Some((own["done"].int(), own["total"].int())),
            _ => settled::progress(object).filter(|_| self.goal == Goal::Ready),
        };
        self.tell(count, &missing);
    }

    fn tell(&self, count: Option<(i64, i64)>, message: &str) {
        if let Some(progress) = &self.progress {
            progress.show(count, message);
        }
    }
}

//! One source on one member, like a key in a controller's work queue: what is being tried, what came of it, and when
//! to try again.

use std::sync::Arc;
use std::time::Duration;

use roadstead_model::Str;
use roadstead_store::Key;
use tokio::time::Instant;

use super::backoff;
use crate::copy::ObservedCopy;
use crate::copy_status::CopyStatus;
use crate::kind::{CRDS, NAMESPACES};
use crate::remote::ApplyContent;

/// How long a write may take to show in the member's watch. After that the watch is believed, and the write is retried.
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);

/// After this long without a write, the backoff starts again from its shortest delay.
const BACKOFF_RESET: Duration = Duration::from_secs(60);

/// How many values [`rank`] has.
pub(super) const RANKS: usize = 3;

/// The order of writes to a member: namespaces and CRDs, then what pods may read, then what makes pods.
pub(super) fn rank(key: &Key) -> usize {
    match key.resource.split_once('.').unwrap_or((&key.resource, "")) {
        _ if key.resource == NAMESPACES || key.resource == CRDS => 0,
        (_, "apps" | "batch") | ("pods" | "replicationcontrollers", "") => 2,
        _ => 1,
    }
}

/// The state that a copy is being brought to. A new one ends the backoff, and clears the last error.
#[derive(Clone, Default, PartialEq)]
pub(super) enum CopyGoal {
    /// No call to the member has been needed yet.
    #[default]
    Nothing,
    /// The copy is to have this content.
    Write { digest: Str, replicas: Option<i64>, has_autoscaler: bool, policy_generation: i64 },
    /// The copy with this uid is to be deleted.
    Remove { uid: Str },
    /// The copy with this uid seems to be gone. It is to leave the ledger once the member has confirmed that.
    Forget { uid: Str },
}

/// How a call to a member has ended.
pub(super) enum Outcome {
    /// The member has stored this copy, at this `resourceVersion`.
    Written(Box<ObservedCopy>, u64),
    /// The copy is removed, or off the ledger.
    Done,
    /// The call has failed, or was not made.
    Refused(CopyStatus),
}

/// When the backoff lets the next call be made.
pub(super) enum Turn {
    Now,
    At(Instant),
}

/// Where an item is in the cycle of one write.
#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    /// Nothing is under way, so the informer's cache can be believed.
    #[default]
    Idle,
    /// A write is due, and the key is in its member's queue.
    Queued,
    /// A task is writing to the member or to the ledger.
    Running,
    /// The member has stored a write at `version`, which its watch has yet to show. Until then, or until `deadline`,
    /// the cache is known to be stale. Kubernetes' controllers call this an expectation.
    AwaitingEcho { version: u64, deadline: Instant },
}

/// What has come of the calls that were made for the present [`CopyGoal`].
#[derive(Default)]
struct Attempts {
    count: u32,
    last_began: Option<Instant>,
    /// When the next may begin, once that has been decided.
    next_due: Option<Instant>,
    last_error: Option<CopyStatus>,
    /// The [fingerprint](ObservedCopy::fingerprint) of what the member made of the last write. Its admission may have
    /// changed the copy, which is then no drift.
    accepted: Option<Str>,
}

/// The engine's memory of one source on one member.
#[derive(Default)]
pub(super) struct WorkItem {
    /// What is reported to the hub.
    pub copy_status: CopyStatus,
    /// The last copy whose deletion the watch has shown, as it was then.
    pub deleted: Option<Arc<ObservedCopy>>,
    goal: CopyGoal,
    activity: Activity,
    attempts: Attempts,
}

impl WorkItem {
    pub fn set_goal(&mut self, goal: CopyGoal) {
        if self.goal != goal {
            self.goal = goal;
            self.attempts = Attempts::default();
            self.copy_status.is_current = false;
        }
    }

    /// Whether no write of ours is under way, or has yet to show in the watch.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.activity, Activity::Idle | Activity::Queued)
    }

    /// Whether no write of ours is due either.
    pub fn is_idle(&self) -> bool {
        self.activity == Activity::Idle
    }

    pub fn is_running(&self) -> bool {
        self.activity == Activity::Running
    }

    /// Marks it as queued. Returns false if its key is not to be added to the queue, because it is there already.
    pub fn enqueue(&mut self) -> bool {
        let was_idle = self.activity == Activity::Idle;
        if was_idle {
            self.activity = Activity::Queued;
        }
        was_idle
    }

    pub fn dequeue(&mut self) {
        if self.activity == Activity::Queued {
            self.activity = Activity::Idle;
        }
    }

    /// Takes in the version that the watch has reached. Returns until when the last write is still waited for, if it
    /// is.
    pub fn awaits_echo(&mut self, reached: u64) -> Option<Instant> {
        let Activity::AwaitingEcho { version, deadline } = self.activity else { return None };
        if reached < version && Instant::now() < deadline {
            return Some(deadline);
        }
        self.activity = Activity::Idle;
        None
    }

    /// Whether a copy is as desired. If so, whatever is wrong with it later is drift.
    pub fn is_satisfied_by(&mut self, copy: &Arc<ObservedCopy>, content: &ApplyContent) -> bool {
        let attempts = &mut self.attempts;
        let is_unchanged =
            self.copy_status.is_current && self.copy_status.copy.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, copy));
        let is_accepted = |accepted: &Str| *accepted == copy.fingerprint(content.has_autoscaler);
        let is_satisfied = is_unchanged || attempts.accepted.as_ref().is_some_and(is_accepted) || copy.is(content);
        if is_satisfied {
            attempts.last_error = None;
            attempts.next_due = None;
            attempts.count = attempts.count.max(1);
        }
        is_satisfied
    }

    /// When the next call may be made. The first for a new [`CopyGoal`] goes at once.
    ///
    /// Retries back off, and so do repairs of drift. Then a controller that keeps changing a field costs little, and an
    /// autoscaler is heard of before its first step is undone.
    pub fn turn(&mut self) -> Turn {
        let now = Instant::now();
        let attempts = &mut self.attempts;
        if attempts.next_due.is_none() && attempts.count > 0 {
            if attempts.last_began.is_none_or(|then| now > then + BACKOFF_RESET) {
                attempts.count = 1;
            }
            attempts.next_due = Some(now + backoff(attempts.count));
        }
        match attempts.next_due {
            Some(due) if due > now => Turn::At(due),
            _ => Turn::Now,
        }
    }

    /// Lets a call that has failed be retried at once, because the cause may be gone.
    pub fn reset_backoff(&mut self) {
        if self.attempts.last_error.is_some() {
            self.attempts.count = 0;
            self.attempts.next_due = None;
        }
    }

    pub fn begin_ledger_write(&mut self) {
        self.activity = Activity::Running;
    }

    pub fn finish_ledger_write(&mut self) {
        self.activity = Activity::Idle;
    }

    pub fn begin_call(&mut self) {
        self.activity = Activity::Running;
        self.attempts.count = self.attempts.count.saturating_add(1);
        self.attempts.last_began = Some(Instant::now());
        self.attempts.next_due = None;
    }

    /// Takes in the end of the call that was made for `goal`, which may have been replaced since.
    pub fn finish_call(&mut self, goal: &CopyGoal, outcome: Outcome) {
        let deadline = Instant::now() + ECHO_TIMEOUT;
        self.activity = match outcome {
            Outcome::Written(_, version) => Activity::AwaitingEcho { version, deadline },
            Outcome::Done | Outcome::Refused(_) => Activity::Idle,
        };
        if *goal != self.goal {
            return;
        }

        self.attempts.last_error = None;
        match (outcome, goal) {
            (Outcome::Written(copy, _), CopyGoal::Write { has_autoscaler, .. }) => {
                self.attempts.accepted = Some(copy.fingerprint(*has_autoscaler));
            }
            (Outcome::Refused(error), _) => self.attempts.last_error = Some(error),
            // A removal has no version to wait for, so the watch is given the whole time to show it.
            _ => self.attempts.next_due = Some(deadline),
        }
    }

    /// What is reported while the copy is not yet as it is to be.
    pub fn unfinished(&self) -> CopyStatus {
        match (&self.attempts.last_error, &self.goal) {
            (Some(error), _) => error.clone(),
            (None, CopyGoal::Remove { .. } | CopyGoal::Forget { .. }) => {
                CopyStatus::pending("its former copy is being removed")
            }
            (None, CopyGoal::Write { .. } | CopyGoal::Nothing) => CopyStatus::pending("it is being written"),
        }
    }
}

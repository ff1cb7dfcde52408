//! One source on one member: what is being tried, what came of it, and when to try again.

use std::sync::Arc;
use std::time::Duration;

use roadstead_model::Str;
use roadstead_store::Key;
use tokio::time::Instant;

use super::backoff;
use crate::copy::Copy;
use crate::kind::{DEFINITIONS, NAMESPACES};
use crate::remote::Content;
use crate::verdict::Verdict;

/// How long a write may take to show in the member's watch before it is doubted.
const ECHO: Duration = Duration::from_secs(5);

/// After this long without a write, earlier tries are forgotten.
const CALM: Duration = Duration::from_secs(60);

pub(super) const RANKS: usize = 3;

/// The order of writes: what others are in, what pods read, and what makes pods.
pub(super) fn rank(key: &Key) -> usize {
    match key.resource.split_once('.').unwrap_or((&key.resource, "")) {
        _ if key.resource == NAMESPACES || key.resource == DEFINITIONS => 0,
        (_, "apps" | "batch") | ("pods" | "replicationcontrollers", "") => 2,
        _ => 1,
    }
}

/// What a slot works towards. Pauses and troubles last only for as long as it stays the same.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Aim {
    #[default]
    Nothing,
    Write {
        digest: Str,
        replicas: Option<i64>,
        has_autoscaler: bool,
        policy_generation: i64,
    },
    Remove {
        uid: Str,
    },
    /// To make sure that a copy is gone, and take it off the ledger.
    Forget {
        uid: Str,
    },
}

pub(super) enum Outcome {
    /// The copy as the member has stored it, and its version.
    Written(Box<Copy>, u64),
    /// The copy is removed, or off the ledger.
    Done,
    Refused(Verdict),
}

/// Whether a slot may go ahead.
pub(super) enum Turn {
    Now,
    At(Instant),
}

#[derive(Default)]
pub(super) struct Slot {
    pub verdict: Verdict,
    pub aim: Aim,
    pub is_queued: bool,
    pub is_running: bool,
    /// The last copy whose deletion the watch has shown, as it was then.
    pub deleted: Option<Arc<Copy>>,
    /// The version of our last write and the end of its [`ECHO`], until the watch has shown it.
    awaited: Option<(u64, Instant)>,
    /// The [fingerprint](Copy::fingerprint) of what the member made of our last write.
    accepted: Option<Str>,
    trouble: Option<Verdict>,
    tries: u32,
    last_try: Option<Instant>,
    due: Option<Instant>,
}

impl Slot {
    pub fn aim_at(&mut self, aim: Aim) {
        if self.aim != aim {
            (self.aim, self.accepted, self.trouble, self.tries, self.due) = (aim, None, None, 0, None);
            self.verdict.is_current = false;
        }
    }

    /// Until when our last write may yet show in a watch that has reached this version. Until then, what the watch shows
    /// is known to be out of date.
    pub fn awaits_echo(&mut self, reached: u64) -> Option<Instant> {
        self.awaited = self.awaited.filter(|(version, end)| reached < *version && Instant::now() < *end);
        self.awaited.map(|(_, end)| end)
    }

    /// Whether no write of ours is under way, or has yet to show.
    pub fn is_at_rest(&self) -> bool {
        !self.is_running && self.awaited.is_none()
    }

    /// Whether a copy is as it is to be. If so, whatever is wrong with it later is drift.
    pub fn is_satisfied_by(&mut self, copy: &Arc<Copy>, content: &Content) -> bool {
        let is_unchanged =
            self.verdict.is_current && self.verdict.copy.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, copy));
        let is_accepted = || self.accepted.as_ref().is_some_and(|it| *it == copy.fingerprint(content.has_autoscaler));
        let is_satisfied = is_unchanged || is_accepted() || copy.is(content);
        if is_satisfied {
            (self.trouble, self.due, self.tries) = (None, None, self.tries.max(1));
        }
        is_satisfied
    }

    /// A new aim goes ahead at once. Retries wait ever longer, and so do repairs of drift: then a controller that keeps
    /// changing a field costs little, and an autoscaler is heard of before its first step is undone.
    pub fn turn(&mut self) -> Turn {
        let now = Instant::now();
        if self.due.is_none() && self.tries > 0 {
            if self.last_try.is_none_or(|then| now > then + CALM) {
                self.tries = 1;
            }
            self.due = Some(now + backoff(self.tries));
        }
        self.due.filter(|due| *due > now).map_or(Turn::Now, Turn::At)
    }

    /// Ends the pause after a refusal, because its cause may be gone.
    pub fn hurry(&mut self) {
        if self.trouble.is_some() {
            (self.tries, self.due) = (0, None);
        }
    }

    pub fn begin(&mut self) {
        (self.is_running, self.due, self.last_try) = (true, None, Some(Instant::now()));
        self.tries = self.tries.saturating_add(1);
    }

    pub fn finish(&mut self, aim: &Aim, outcome: Outcome) {
        self.is_running = false;
        if let Outcome::Written(_, version) = &outcome {
            self.awaited = Some((*version, Instant::now() + ECHO));
        }
        match (outcome, aim) {
            _ if *aim != self.aim => {}
            (Outcome::Written(copy, _), Aim::Write { has_autoscaler, .. }) => {
                (self.accepted, self.trouble) = (Some(copy.fingerprint(*has_autoscaler)), None);
            }
            (Outcome::Refused(trouble), _) => self.trouble = Some(trouble),
            _ => (self.trouble, self.due) = (None, Some(Instant::now() + ECHO)),
        }
    }

    /// What there is to say while the aim has not been reached.
    pub fn unfinished(&self) -> Verdict {
        self.trouble.clone().unwrap_or_else(|| match self.aim {
            Aim::Remove { .. } | Aim::Forget { .. } => Verdict::pending("its former copy is being removed"),
            _ => Verdict::pending("it is being written"),
        })
    }
}

//! How well a mirror reflects each member, as its follower tells the requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use roadstead_model::Value;
use roadstead_model::time::Timestamp;
use roadstead_store::Key;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::Instant;

use super::Mirror;
use crate::{Fleet, Member};

/// The longest that a request waits for a member's objects to be loaded.
pub(super) const LOAD_PATIENCE: Duration = Duration::from_secs(8);

pub(super) struct Standing {
    /// The member as its follower saw it.
    pub member: Arc<Member>,
    pub state: State,
    pub knowledge: Knowledge,
    /// How many of the mirror's [custom fields](Mirror::keep_field) its follower fills in.
    pub fields: usize,
    pub feed: Arc<Feed>,
}

/// Whether the mirror keeps up with a member.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    /// Requests wait for it until then.
    Loading {
        until: Instant,
    },
    Current,
    /// The member does not serve the resource in this version.
    Lacking,
    /// The member answers, but not about this resource.
    Failing {
        since: Timestamp,
        why: String,
    },
    Unreachable,
}

/// Which of a member's objects the mirror has, up to date or not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Knowledge {
    /// They have never been listed to the end.
    Nothing,
    /// All that the member had when it was last seen.
    Complete,
    /// Clients may have been shown objects that are not there.
    Lost,
}

/// Between requests and a follower that watches.
pub(crate) struct Feed {
    /// The member's version up to which the mirror shows every change; 0 if its versions are no numbers.
    pub(super) position: AtomicU64,
    pub(super) corrections: mpsc::Sender<Correction>,
    pub(super) stall: Notify,
}

/// One object as its member has it at a version that the watch has yet to reach.
pub(super) struct Correction {
    pub key: Key,
    /// `None` if there is no such object.
    pub object: Option<Value>,
    pub version: u64,
    pub done: oneshot::Sender<()>,
}

impl Feed {
    /// Tells the follower that its watch has not brought what the member has listed.
    pub fn report_stall(&self) {
        self.stall.notify_one();
    }

    pub fn has_reached(&self, version: &str) -> bool {
        version.parse().is_ok_and(|version: u64| version > 0 && self.position.load(Ordering::Acquire) >= version)
    }
}

impl Mirror {
    /// Waits until a member's objects are loaded, or no longer worth the wait.
    pub async fn settle(&self, fleet: &Fleet, cluster: &str) -> (State, Knowledge) {
        let (mut standings, mut changes) = (self.standings.subscribe(), fleet.changes());
        let latest = Instant::now() + LOAD_PATIENCE;
        loop {
            let Some(member) = changes.borrow_and_update().get(cluster).cloned() else {
                return (State::Unreachable, Knowledge::Nothing);
            };
            let (state, knowledge) = match standings.borrow_and_update().get(cluster) {
                Some(standing) if standing.member.uid == member.uid => {
                    (self.state_of(standing, &member), standing.knowledge)
                }
                // What was last seen is still being read from the store.
                _ => (None, Knowledge::Lost),
            };
            let until = match state {
                None => latest,
                Some(State::Loading { until }) => until.min(latest),
                Some(settled) => return (settled, knowledge),
            };
            tokio::select! {
                _ = standings.changed() => {}
                _ = changes.changed() => {}
                () = tokio::time::sleep_until(until) => return (State::Loading { until }, knowledge),
            }
        }
    }

    /// `None` if the follower has yet to take in how the member is now.
    fn state_of(&self, standing: &Standing, member: &Member) -> Option<State> {
        let seen = &standing.member;
        let is_up_to_date = match standing.state {
            _ if member.outage().is_some() => return (seen.labels == member.labels).then_some(State::Unreachable),
            State::Unreachable => false,
            State::Current => seen.labels == member.labels && standing.fields == self.fields.borrow().len(),
            State::Lacking => Arc::ptr_eq(&seen.offer, &member.offer),
            State::Loading { .. } | State::Failing { .. } => true,
        };
        (is_up_to_date && seen.epoch == member.epoch).then(|| standing.state.clone())
    }

    /// Whether the records under the member's name are all of its objects, as last seen.
    pub fn knows_all_of(&self, member: &Member) -> bool {
        self.standings.borrow().get(member.name()).is_some_and(|standing| {
            (&standing.member.uid, &standing.member.id) == (&member.uid, &member.id)
                && standing.knowledge == Knowledge::Complete
        })
    }

    /// The way to a member's follower, while that watches.
    pub fn feed(&self, cluster: &str) -> Option<Arc<Feed>> {
        let standings = self.standings.borrow();
        standings.get(cluster).filter(|it| it.state == State::Current).map(|it| it.feed.clone())
    }

    /// Whether it holds objects that could not be loaded again.
    pub(super) fn is_irreplaceable(&self) -> bool {
        let is_behind = |state: &State| !matches!(state, State::Current | State::Lacking);
        let standings = self.standings.borrow();
        standings.iter().any(|(cluster, it)| is_behind(&it.state) && self.records_of(cluster).next().is_some())
    }
}

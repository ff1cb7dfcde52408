//! How well a mirror reflects each member, as its reflector tells the requests.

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
pub(super) const LOAD_TIMEOUT: Duration = Duration::from_secs(8);

/// What a reflector has last published about its member.
pub(super) struct SyncStatus {
    /// The member as its reflector saw it.
    pub member: Arc<Member>,
    pub state: SyncState,
    pub knowledge: Knowledge,
    /// How many of the mirror's [custom fields](Mirror::keep_field) its reflector fills in.
    pub fields: usize,
    pub handle: Arc<ReflectorHandle>,
}

/// Whether the mirror keeps up with a member.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SyncState {
    /// The member is being listed. Requests wait for that until this time.
    Loading { until: Instant },
    /// The mirror has the member's objects, and a watch is open.
    Current,
    /// The member does not serve the resource in this version.
    Lacking,
    /// The member answers, but not about this resource.
    Failing { since: Timestamp, why: String },
    /// The member does not answer.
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

/// Lets requests ask a running reflector how far it is, and send it corrections.
pub(crate) struct ReflectorHandle {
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

impl ReflectorHandle {
    /// Tells the reflector that its watch has not brought what the member has listed.
    pub fn report_stall(&self) {
        self.stall.notify_one();
    }

    pub fn has_reached(&self, version: &str) -> bool {
        version.parse().is_ok_and(|version: u64| version > 0 && self.position.load(Ordering::Acquire) >= version)
    }
}

impl Mirror {
    /// Waits until a member's objects are loaded, or no longer worth the wait.
    pub async fn settle(&self, fleet: &Fleet, cluster: &str) -> (SyncState, Knowledge) {
        let mut sync_statuses = self.sync_statuses.subscribe();
        let mut changes = fleet.changes();
        let latest = Instant::now() + LOAD_TIMEOUT;
        loop {
            let Some(member) = changes.borrow_and_update().get(cluster).cloned() else {
                return (SyncState::Unreachable, Knowledge::Nothing);
            };
            let (state, knowledge) = match sync_statuses.borrow_and_update().get(cluster) {
                Some(sync_status) if sync_status.member.uid == member.uid => {
                    (self.state_of(sync_status, &member), sync_status.knowledge)
                }
                // What was last seen is still being read from the store.
                _ => (None, Knowledge::Lost),
            };
            let until = match state {
                None => latest,
                Some(SyncState::Loading { until }) => until.min(latest),
                Some(settled) => return (settled, knowledge),
            };
            tokio::select! {
                _ = sync_statuses.changed() => {}
                _ = changes.changed() => {}
                () = tokio::time::sleep_until(until) => return (SyncState::Loading { until }, knowledge),
            }
        }
    }

    /// `None` if the reflector has yet to take in how the member is now.
    fn state_of(&self, sync_status: &SyncStatus, member: &Member) -> Option<SyncState> {
        let seen = &sync_status.member;
        let is_up_to_date = match sync_status.state {
            _ if member.outage().is_some() => return (seen.labels == member.labels).then_some(SyncState::Unreachable),
            SyncState::Unreachable => false,
            SyncState::Current => seen.labels == member.labels && sync_status.fields == self.fields.borrow().len(),
            SyncState::Lacking => Arc::ptr_eq(&seen.discovery, &member.discovery),
            SyncState::Loading { .. } | SyncState::Failing { .. } => true,
        };
        (is_up_to_date && seen.epoch == member.epoch).then(|| sync_status.state.clone())
    }

    /// Whether the records under the member's name are all of its objects, as last seen.
    pub fn knows_all_of(&self, member: &Member) -> bool {
        self.sync_statuses.borrow().get(member.name()).is_some_and(|sync_status| {
            (&sync_status.member.uid, &sync_status.member.id) == (&member.uid, &member.id)
                && sync_status.knowledge == Knowledge::Complete
        })
    }

    /// The handle of a member's reflector, while that watches.
    pub fn handle(&self, cluster: &str) -> Option<Arc<ReflectorHandle>> {
        let sync_statuses = self.sync_statuses.borrow();
        sync_statuses.get(cluster).filter(|it| it.state == SyncState::Current).map(|it| it.handle.clone())
    }

    /// Whether it holds objects that could not be loaded again.
    pub(super) fn is_irreplaceable(&self) -> bool {
        let is_behind = |state: &SyncState| !matches!(state, SyncState::Current | SyncState::Lacking);
        let sync_statuses = self.sync_statuses.borrow();
        sync_statuses.iter().any(|(cluster, it)| is_behind(&it.state) && self.records_of(cluster).next().is_some())
    }
}

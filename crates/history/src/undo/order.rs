//! Which earlier state an undo is to put back.

use std::fmt;

use roadstead_api::{Api, Result};
use roadstead_model::{Str, User};
use roadstead_store::{Key, Record, Revision, Snapshot};

use super::adapt;
use crate::note::Action;
use crate::past::{self, Past};
use crate::reach::Horizon;
use crate::{SECRETS, content, secrets};

/// What an undo is to do. It is fixed when the undo is asked for, and holds nothing of the object's content.
#[derive(Debug)]
pub struct UndoOrder {
    /// The store's revision at that moment.
    pub asked_at: Revision,
    /// The `resourceVersion` of the state to put back.
    pub to: Revision,
    /// The fingerprint of the target at that moment. `None` if it was gone, or on its way.
    pub found: Option<Str>,
}

/// Why there is nothing to put back.
#[derive(Debug)]
pub enum NoState {
    /// The object does not exist, and history knows nothing of it.
    Unknown,
    /// It has not changed within the time that history covers.
    Unchanged,
    /// Its latest change may have no entry.
    Gap,
    /// History has no state with this `resourceVersion`.
    Version(Revision),
    /// The state is that of a Secret, without its values.
    Redacted,
}

impl fmt::Display for NoState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => out.write_str("there is no such object, and history has no deletion of one"),
            Self::Unchanged => out.write_str(
                "history has no earlier state of the target: it has not changed within --history-retention, or it is \
                 an Event, a Lease or an object with a controller",
            ),
            Self::Gap => out.write_str(
                "history lacked room, and may have missed the target's latest change: name a state in \
                 spec.toResourceVersion",
            ),
            Self::Version(version) => {
                write!(out, "history has no state of the target at the resourceVersion {version}")
            }
            Self::Redacted => out.write_str("history has none of its values, which takes --history-secrets"),
        }
    }
}

impl UndoOrder {
    /// Chooses the state `to`, or without one the previous state. The user has the verb `history` on the target.
    pub async fn new(
        api: &Api,
        snapshot: &Snapshot,
        user: &User,
        key: &Key,
        to: Option<Revision>,
    ) -> Result<Result<Self, NoState>> {
        past::require_journal(api)?;
        let (live, asked_at) = (snapshot.get(key), snapshot.revision());
        let horizon = Horizon::for_user(api, user, key).await?;

        let to = match to {
            Some(version) => version,
            None => match previous(api, key, live.as_ref(), asked_at, horizon).await? {
                Ok(version) => version,
                Err(why) => return Ok(Err(why)),
            },
        };
        let earlier = Earlier::find_within(api, key, to, horizon).await?;
        Ok(earlier.map(|_| Self { asked_at, to, found: fingerprint(live.as_ref()) }))
    }
}

/// The fingerprint of an object that is there to stay. An Operation's readers see it, so it has no value of a Secret.
pub(super) fn fingerprint(live: Option<&Record>) -> Option<Str> {
    let live = live.filter(|live| !live.is_deleting())?;
    Some(match live.key().resource == SECRETS {
        true => content::fingerprint(&secrets::redact(live)),
        false => content::fingerprint(live),
    })
}

/// The version of the state before the latest change that can be taken back.
async fn previous(
    api: &Api,
    key: &Key,
    live: Option<&Record>,
    asked_at: Revision,
    horizon: Horizon,
) -> Result<Result<Revision, NoState>> {
    let staying = live.filter(|live| !live.is_deleting());
    let mut is_newest = true;
    let mut past = Past::of_object(api, key);
    while let Some(change) = past.next().await?.filter(|change| horizon.shows(change)) {
        if change.revision > asked_at || change.is_after_deletion() {
            continue;
        }
        let may_be_stale = is_newest && past.gaps_until > change.revision;
        if may_be_stale && staying.is_some_and(|live| live.revision() != change.revision) {
            return Ok(Err(NoState::Gap));
        }
        is_newest = false;

        match (change.note.action, &change.before, staying) {
            (Action::Delete, ..) => return Ok(Ok(change.revision)),
            // An older deletion would be that of another object with the same name.
            (_, _, None) => break,
            (Action::Update, Some(before), Some(live)) if !adapt::differs_only_by_assignment(before, live)? => {
                return Ok(Ok(before.revision()));
            }
            _ => {}
        }
    }
    Ok(Err(if live.is_some() { NoState::Unchanged } else { NoState::Unknown }))
}

/// A state that can be put back.
pub(super) struct Earlier {
    pub state: Record,
    /// The revision at which the deletion of the object that had this state began, if it has.
    pub deleted_at: Option<Revision>,
}

impl Earlier {
    pub async fn find(api: &Api, key: &Key, version: Revision) -> Result<Result<Self, NoState>> {
        Self::find_within(api, key, version, Horizon::Unlimited).await
    }

    async fn find_within(api: &Api, key: &Key, version: Revision, horizon: Horizon) -> Result<Result<Self, NoState>> {
        // The uid and the revision of the oldest deletion so far.
        let mut deletion = None;
        let mut past = Past::of_object(api, key);
        while let Some(change) = past.next().await?.filter(|it| it.revision >= version && horizon.shows(it)) {
            if let (Action::Delete, Some(last)) = (change.note.action, &change.before) {
                deletion = Some((Str::from(last.uid()), change.revision));
            }
            let replaced = change.before.as_ref().filter(|it| it.revision() == version && !it.is_deleting());
            let Some(state) = change.state().filter(|_| change.revision == version).or(replaced) else { continue };

            if secrets::is_redacted(state) {
                return Ok(Err(NoState::Redacted));
            }
            let deleted_at = deletion.filter(|(uid, _)| *uid == state.uid()).map(|(_, revision)| revision);
            return Ok(Ok(Self { state: state.clone(), deleted_at }));
        }
        Ok(Err(NoState::Version(version)))
    }
}

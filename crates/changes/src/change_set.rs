//! A change set from its request to its commit.
//!
//! It takes no lock. If something that it has read changes before the commit, it is staged again on the new state. Only
//! the objects that this concerns pass admission again, and after a few losses it reserves its keys.

use std::collections::HashMap;
use std::time::Duration;

use roadstead_api::{Api, Call, Reservation, Result, StagedCommit, Target};
use roadstead_model::json::Parsed;
use roadstead_model::{Status, Value};
use roadstead_operations::follow_staged;
use roadstead_store::{Key, Payload, Record, Revision};

use crate::apply_set::ApplySet;
use crate::item::{Action, Intent, Item};
use crate::pass::Pass;
use crate::reference::Reference;
use crate::revert::rehearsal::rehearse;
use crate::spec::{self, Following, Options};
use crate::{CHANGE_REQUESTS, MAX_OBJECTS, order, report};

const MAX_ATTEMPTS: u64 = 32;

/// After this many lost attempts, a change set reserves its keys.
const LOSSES_BEFORE_RESERVING: u64 = 2;

/// The longest pause after a loss, for each loss so far. A reservation does not hold back other replicas, so chance must
/// part the rivals there.
const PAUSE_MILLIS_PER_LOSS: u64 = 5;

/// A change set that was committed, or rehearsed.
pub struct Carried {
    /// The ChangeRequest with its status.
    pub answer: Value,
    /// The Operation that follows it, if there is one.
    pub operation: Option<Record>,
}

/// Carries out a ChangeRequest as the caller: all of it, or none. `following` stands in for its `spec.follow`.
pub async fn carry_out(api: &Api, call: &Call, request: Parsed, following: Option<Following>) -> Result<Carried> {
    let (mut options, items) = spec::read(call, request)?;
    options.following = options.following.or(following);
    let parent = options.set.as_ref().map(|set| set.parent_item(call));
    let mut change_set = ChangeSet { api, call, options, requested: items.len(), items, parent };

    let outcome = change_set.commit().await;
    let ChangeSet { mut items, mut parent, .. } = change_set;
    for item in items.iter_mut().chain(&mut parent) {
        item.conclude(outcome.as_ref().map(|committed| committed.revision)).await;
        for warning in item.call.take_warnings() {
            call.warn(format!("{}: {warning}", item.reference));
        }
    }

    let Committed { revision, operation } = outcome?;
    Ok(Carried { answer: report::answer(items, parent, revision, operation.as_ref()), operation })
}

struct ChangeSet<'a> {
    api: &'a Api,
    call: &'a Call,
    options: Options,
    /// The objects of the request, and behind those the ones that are pruned.
    items: Vec<Item>,
    /// How many of the items are the request's.
    requested: usize,
    /// The parent of its ApplySet.
    parent: Option<Item>,
}

#[derive(Default)]
struct Committed {
    /// `None` if there was nothing to store.
    revision: Option<Revision>,
    operation: Option<Record>,
}

impl ChangeSet<'_> {
    async fn commit(&mut self) -> Result<Committed> {
        let mut reservation = None;
        let mut needs_rehearsal = self.options.is_revertible;
        for attempt in 1..=MAX_ATTEMPTS {
            let staged = self.api.stage().await?;
            self.stage(&staged).await?;
            if needs_rehearsal && self.refusal().is_none() {
                rehearse(&staged, self.call, self.items.iter_mut().chain(&mut self.parent).collect()).await?;
                // Once is enough. A longer attempt would only lose more races.
                needs_rehearsal = self.refusal().is_some();
            }
            if let Some(refusal) = self.refusal() {
                if staged.is_outdated() && attempt < MAX_ATTEMPTS {
                    continue;
                }
                return Err(refusal);
            }
            if self.call.dry_run {
                return Ok(Committed::default());
            }

            let operation = self.follow(&staged).await?;
            match staged.commit_staged(self.call, &mut reservation).await.map_err(explain_limit)? {
                StagedCommit::Made(revision) => {
                    let operation = operation.map(|(key, payload)| Record::new(key, revision, payload));
                    return Ok(Committed { revision: Some(revision), operation });
                }
                StagedCommit::Empty => return Ok(Committed::default()),
                StagedCommit::Overtaken(keys) => self.prepare_retry(attempt, keys, &mut reservation).await,
            }
        }
        let why =
            format!("nothing was changed: others have changed the same objects during each of {MAX_ATTEMPTS} attempts");
        Err(Status::new(409, "Conflict", why).retry_after(1))
    }

    fn refusal(&self) -> Option<Status> {
        report::refusal(self.items.iter().chain(&self.parent))
    }

    async fn prepare_retry(&self, losses: u64, keys: Vec<Key>, reservation: &mut Option<Reservation>) {
        if losses < LOSSES_BEFORE_RESERVING {
            return;
        }
        if !reservation.as_ref().is_some_and(Reservation::is_in_force) {
            *reservation = None;
            *reservation = Some(self.api.reserve(keys).await);
        } else if self.api.store().is_shared() {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..losses * PAUSE_MILLIS_PER_LOSS))).await;
        }
    }

    /// Stages every object, also after one is refused, so that the caller hears of all that are at fault.
    async fn stage(&mut self, staged: &Api) -> Result<()> {
        let Self { call, options, items, requested, parent, .. } = self;
        let mut pass = Pass::new(staged, options);
        let mut set = options.set.as_ref().zip(parent.as_mut());

        if let Some((apply_set, parent)) = &mut set {
            parent.outcome = None;
            match apply_set.leavers(&pass, call, &items[..*requested]).await {
                Ok(leavers) => replace_pruned(call, items, *requested, leavers).await?,
                Err(refusal) => {
                    replace_pruned(call, items, *requested, Vec::new()).await?;
                    parent.outcome = Some(Err(refusal));
                }
            }
        }

        for position in order::of(items) {
            let (named, item) = (&items[..*requested], &items[position]);
            match (item.intent == Intent::Prune).then(|| ApplySet::check_pruning(&pass, named, &item.reference)) {
                Some(Err(refusal)) => items[position].outcome = Some(Err(refusal)),
                _ => pass.stage(&mut items[position], options.force).await?,
            }
        }

        if let Some((apply_set, parent)) = set.filter(|(_, parent)| parent.outcome.is_none()) {
            parent.intent = Intent::Apply(apply_set.parent(staged, items));
            pass.stage(parent, true).await?;
        }
        Ok(())
    }

    /// Stages the Operation that follows the objects, if the caller wants one.
    async fn follow(&self, staged: &Api) -> Result<Option<(Key, Payload)>> {
        let Some(Following { timeout_seconds }) = self.options.following else { return Ok(None) };
        let name = self.options.set.as_ref().map_or("changes", ApplySet::name);
        let whole = Target::new(staged.builtin(CHANGE_REQUESTS), "", name);
        let objects = self.items.iter().filter_map(Item::staged);
        let objects: Vec<_> =
            objects.filter_map(|it| Some((it.last_state.as_ref()?, it.action == Action::Delete))).collect();
        follow_staged(staged, self.call, &whole, objects.into_iter(), timeout_seconds).await
    }
}

/// Makes the items behind the `requested` ones those for `leavers`. One that an earlier attempt had is kept.
async fn replace_pruned(call: &Call, items: &mut Vec<Item>, requested: usize, leavers: Vec<Reference>) -> Result<()> {
    if requested + leavers.len() > MAX_OBJECTS {
        return Err(Status::too_large(format_args!(
            "a change set may have {MAX_OBJECTS} objects, with those that it prunes"
        )));
    }
    let mut earlier: HashMap<_, _> = items.drain(requested..).map(|item| (item.reference.clone(), item)).collect();
    for leaver in leavers {
        items
            .push(earlier.remove(&leaver).unwrap_or_else(|| Item::new(call, "spec.set".into(), leaver, Intent::Prune)));
    }
    for mut spared in earlier.into_values() {
        spared.outcome = None;
        spared.conclude(Ok(None)).await;
    }
    Ok(())
}

fn explain_limit(mut failure: Status) -> Status {
    if failure.code == 413 {
        failure.message.insert_str(0, "nothing was changed: a change set is one transaction, and is never split; ");
    }
    failure
}

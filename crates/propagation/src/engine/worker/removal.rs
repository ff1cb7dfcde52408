//! Decides which copies to remove: those that are in the ledger and have an order.

use std::sync::Arc;

use roadstead_api::DeletionPropagation;
use roadstead_store::{Key, Txn};

use super::MemberWorker;
use super::next_action::{Leaving, NextAction};
use super::task::{CopyTask, Removal, Work};
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::EngineWorld;
use crate::engine::rollout::Version;
use crate::engine::work_item::{CopyGoal, WorkItem};
use crate::hub::Fate;
use crate::kind::RemoteKind;
use crate::ledger::{Arrival, Entry, EntryState, Order, Origin};

impl MemberWorker {
    /// What is needed to remove the copy under a key, unless it is to stay.
    pub(super) fn removal(
        &self,
        world: &EngineWorld,
        key: &Key,
        entry: Option<&Arc<Entry>>,
    ) -> Option<(NextAction, Option<Leaving>)> {
        let Some(entry) = entry else {
            return self.unrecorded(world, key).map(|entry| (NextAction::record(&entry), None));
        };
        let hub = &world.hub;
        let is_dropped = matches!(entry.state, EntryState::Dropped { .. });
        let is_cleared = is_dropped && world.cleared.contains(&entry.policy_uid);
        let is_ordered = Order::find(&hub.snapshot, key, &entry.source_uid).is_some();
        let may_be_withdrawn =
            entry.arrival == Arrival::Revived || matches!(world.version_for(key, self.member.name()), Version::NotYet);
        if !(is_cleared || is_ordered || may_be_withdrawn) || world.holds_back(entry, is_ordered) {
            return None;
        }
        let (policy, user, propagation, cause, ordered) = match hub.fate(entry) {
            Fate::Ordered(order) => {
                let policy = hub.executor(&order, entry);
                let user = policy.as_ref().map_or(&order.author, |policy| &policy.author).clone();
                (policy, user, order.propagation, "its source was deleted", Some(order.source_uid.clone()))
            }
            Fate::Dropped(dropped) if is_cleared => (
                Some(dropped.policy),
                dropped.remover,
                DeletionPropagation::Background,
                "it is no longer selected there",
                None,
            ),
            Fate::Withdrawn(policy) => {
                if let Some(first) = self.first_unready(world, &policy.uid) {
                    let why = format_args!("it stays until {}/{} is ready in its place", first.resource, first.name);
                    let leaving = Leaving { policy_uid: policy.uid.clone(), ordered: None };
                    return Some((NextAction::Prerequisite(first.clone(), CopyStatus::pending(why)), Some(leaving)));
                }
                let user = policy.author.clone();
                (Some(policy), user, DeletionPropagation::Background, "the cluster's revision lacks it", None)
            }
            _ => return None,
        };
        let has_source = ordered.is_none();
        let leaving = Some(Leaving { policy_uid: entry.policy_uid.clone(), ordered });
        let kind = match self.listed(&key.resource) {
            Ok(kind) => kind,
            Err(copy_status) => return Some((NextAction::Wait(copy_status), leaving)),
        };
        // Whoever takes the marks off a copy that the hub no longer keeps has made it their own.
        let Some(copy) = self.copy(key).filter(|copy| copy.uid == entry.uid) else {
            let memory = Entry { state: EntryState::Left, ..Entry::clone(entry) };
            let is_remembered = has_source && memory.is_memory();
            return Some((
                if is_remembered { NextAction::record(&memory) } else { self.forgetting(entry, kind) },
                leaving,
            ));
        };
        let removal = Removal { entry: entry.clone(), policy, user, propagation, cause, spares_claims: has_source };
        let work = Work {
            goal: CopyGoal::Remove { uid: entry.uid.clone() },
            kind: kind.clone(),
            copy: Some(copy.clone()),
            task: CopyTask::Remove(removal),
        };
        Some((NextAction::Work(Box::new(work)), leaving))
    }

    /// A source of the revision that a policy keeps this cluster at, whose copy has yet to become ready.
    fn first_unready<'a>(&self, world: &'a EngineWorld, policy_uid: &str) -> Option<&'a Key> {
        let mut keys = world.kept.sources_on(policy_uid, self.member.name())?.keys();
        keys.find(|key| self.copy_status(key).phase != Phase::Ready)
    }

    /// Takes an entry off the ledger. Unless the watch has shown its copy go, the member is asked first.
    pub(super) fn forgetting(&self, entry: &Arc<Entry>, kind: &Arc<RemoteKind>) -> NextAction {
        let deleted = self.work_items.get(&entry.source).and_then(|work_item| work_item.deleted.as_ref());
        if !entry.is_copy() || deleted.is_some_and(|copy| copy.uid == entry.uid) {
            let mut txn = Txn::new();
            entry.stage_deletion(&mut txn);
            return NextAction::Record(txn);
        }
        let goal = CopyGoal::Forget { uid: entry.uid.clone() };
        let task = CopyTask::Forget(entry.clone());
        NextAction::Work(Box::new(Work { goal, kind: kind.clone(), copy: None, task }))
    }

    /// The entry for a copy that the hub wrote here, but did not get to record before its source was deleted: because
    /// it crashed in between, or was upgraded while the member was away.
    fn unrecorded(&self, world: &EngineWorld, key: &Key) -> Option<Entry> {
        let copy = self.copy(key)?;
        let order = Order::find(&world.hub.snapshot, key, &copy.marks.source_uid)?;
        let is_covered = order.is_due && order.covers(self.member.uid()) && !self.ordered.contains(&order.source_uid);
        if !is_covered || !copy.is_applied || Origin::of_marked(copy, &order.source_uid, None, false) != Origin::Created
        {
            return None;
        }
        let entry = Entry::new(key, &order.source_uid, &order.kind, &self.member, &order.policy_uid);
        Some(Entry { uid: copy.uid.clone(), ..entry })
    }

    /// Whether an order is known to have nothing left to remove here, with no write of ours on its way.
    pub fn is_rid_of(&self, world: &EngineWorld, order: &Order) -> bool {
        let key = &order.source;
        let is_covered = match Entry::find(&world.hub.snapshot, key, self.member.id()) {
            Some(entry) => entry.source_uid == order.source_uid && matches!(world.hub.fate(&entry), Fate::Ordered(_)),
            None => self.unrecorded(world, key).is_some(),
        };
        let is_kept =
            matches!(world.version_for(key, self.member.name()), Version::Kept(it) if it.uid == order.source_uid);
        !is_covered
            && !is_kept
            && self.listed(&key.resource).is_ok()
            && self.work_items.get(key).is_none_or(WorkItem::is_at_rest)
    }
}

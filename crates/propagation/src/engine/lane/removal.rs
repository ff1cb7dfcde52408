//! Which copies a lane removes: those in the ledger that have an order.

use std::sync::Arc;

use roadstead_api::DeletionPropagation;
use roadstead_store::{Key, Txn};

use super::Lane;
use super::need::{Leaving, Need};
use super::task::{Removal, Task, Work};
use crate::engine::World;
use crate::engine::slot::{Aim, Slot};
use crate::hub::Fate;
use crate::kind::Kind;
use crate::ledger::{Entry, Order, Origin, State};

impl Lane {
    /// What is needed to remove the copy under a key, unless it is to stay.
    pub(super) fn removal(
        &self,
        world: &World,
        key: &Key,
        entry: Option<&Arc<Entry>>,
    ) -> Option<(Need, Option<Leaving>)> {
        let Some(entry) = entry else {
            return self.unrecorded(world, key).map(|entry| (Need::record(&entry), None));
        };
        let (hub, is_dropped) = (&world.hub, matches!(entry.state, State::Dropped { .. }));
        let is_cleared = is_dropped && world.cleared.contains(&entry.policy_uid);
        if !is_cleared && Order::find(&hub.snapshot, key, &entry.source_uid).is_none() {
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
            _ => return None,
        };
        let has_source = ordered.is_none();
        let leaving = Some(Leaving { policy_uid: entry.policy_uid.clone(), ordered });
        let kind = match self.listed(&key.resource) {
            Ok(kind) => kind,
            Err(verdict) => return Some((Need::Patience(verdict), leaving)),
        };
        // Whoever takes the marks off a copy that the hub no longer keeps has made it their own.
        let Some(copy) = self.copy(key).filter(|copy| copy.uid == entry.uid) else {
            let memory = Entry { state: State::Left, ..Entry::clone(entry) };
            let is_remembered = has_source && memory.is_memory();
            return Some((if is_remembered { Need::record(&memory) } else { self.forgetting(entry, kind) }, leaving));
        };
        let work = Work {
            aim: Aim::Remove { uid: entry.uid.clone() },
            kind: kind.clone(),
            copy: Some(copy.clone()),
            task: Task::Remove(Removal { entry: entry.clone(), policy, user, propagation, cause }),
        };
        Some((Need::Work(Box::new(work)), leaving))
    }

    /// Takes an entry off the ledger. Unless the watch has shown its copy go, the member is asked first.
    pub(super) fn forgetting(&self, entry: &Arc<Entry>, kind: &Arc<Kind>) -> Need {
        let deleted = self.slots.get(&entry.source).and_then(|slot| slot.deleted.as_ref());
        if !entry.is_copy() || deleted.is_some_and(|copy| copy.uid == entry.uid) {
            let mut txn = Txn::new();
            entry.stage_deletion(&mut txn);
            return Need::Record(txn);
        }
        let (aim, task) = (Aim::Forget { uid: entry.uid.clone() }, Task::Forget(entry.clone()));
        Need::Work(Box::new(Work { aim, kind: kind.clone(), copy: None, task }))
    }

    /// The entry for a copy that the hub wrote here, but did not get to record before its source was deleted: because it
    /// crashed in between, or was upgraded while the member was away.
    fn unrecorded(&self, world: &World, key: &Key) -> Option<Entry> {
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
    pub fn is_rid_of(&self, world: &World, order: &Order) -> bool {
        let key = &order.source;
        let is_covered = match Entry::find(&world.hub.snapshot, key, self.member.id()) {
            Some(entry) => entry.source_uid == order.source_uid && matches!(world.hub.fate(&entry), Fate::Ordered(_)),
            None => self.unrecorded(world, key).is_some(),
        };
        !is_covered && self.listed(&key.resource).is_ok() && self.slots.get(key).is_none_or(Slot::is_at_rest)
    }
}

//! Watches what becomes of the objects on the members, and holds that against the rules.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::{Place, Rules};
use crate::harness::Value;

#[derive(Default)]
pub struct Witness {
    /// Each object as it was last seen.
    seen: BTreeMap<Place, Value>,
    /// The uids of the objects that the members' own users have created.
    own: BTreeSet<String>,
    /// Those of them that the hub has been allowed to take over.
    adoptable: BTreeSet<String>,
    pub removals: usize,
}

impl Witness {
    pub fn sight(&self, place: Place) -> Option<&Value> {
        self.seen.get(&place)
    }

    pub fn note_own(&mut self, place: Place, object: Value) {
        self.own.insert(object.uid().into());
        self.seen.insert(place, object);
    }

    /// Takes note that a member's own user has deleted an object.
    pub fn forget(&mut self, place: Place) {
        self.seen.remove(&place);
    }

    pub fn is_own(&self, object: &Value) -> bool {
        self.own.contains(object.uid())
    }

    /// Whether an object is the member's own, and the hub has never had leave to write it.
    fn is_untouchable(&self, object: &Value) -> bool {
        self.is_own(object) && !self.adoptable.contains(object.uid())
    }

    /// Takes note of the objects that the hub may now take over: for its policy says so, or for their marks.
    pub fn follow(&mut self, rules: &Rules) {
        let adopts = rules.policy.is_some_and(|policy| policy.adopts);
        for object in rules.wanted().iter().filter_map(|place| self.seen.get(place)) {
            if adopts || object.label("roadstead.dev/hub").is_some() {
                self.adoptable.insert(object.uid().into());
            }
        }
    }

    /// Compares what is at a place now, or null, with what was there.
    pub fn compare(&mut self, rules: &Rules, place: Place, now: Value) -> Result<(), String> {
        let now = Some(now).filter(|it| it.is_set() && !it.is_deleting());
        if let Some(before) = self.seen.remove(&place) {
            let same = now.as_ref().filter(|now| now.uid() == before.uid());
            if self.is_untouchable(&before) && same.is_none_or(|now| super::content(now) != super::content(&before)) {
                return Err(format!("{place:?} was the member's own, and was changed or removed"));
            }
            if same.is_none() {
                if !rules.has_order(place, self.is_own(&before)) {
                    return Err(format!("{place:?} was removed without an order"));
                }
                self.removals += 1;
            }
        }
        self.seen.extend(now.map(|now| (place, now)));
        Ok(())
    }
}

//! Many transactions that were staged one upon the other, as one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Amend, Amendment, Expect, Txn};
use crate::journal::Filed;
use crate::{Key, Payload, Record, Snapshot};

impl Txn {
    /// The keys of its conditions.
    pub fn required_keys(&self) -> impl Iterator<Item = &Key> {
        self.conditions.iter().map(|(key, _)| key)
    }

    /// The keys that it puts, deletes or amends.
    pub fn written_keys(&self) -> impl Iterator<Item = &Key> {
        self.writes.iter().map(|(key, _)| key).chain(self.amended_keys())
    }

    /// Whether its conditions hold in a snapshot.
    pub fn holds_in(&self, snapshot: &Snapshot) -> bool {
        self.conditions.iter().all(|(key, expect)| expect.holds(snapshot.0.get(key)))
    }

    /// One transaction with the effect of `parts`, which have led from `before` to [`after`](Snapshot::after), each with
    /// its conditions holding.
    ///
    /// It requires every key that a part has required to be as it is in `before`. A key that is only amended needs no
    /// condition, and its amendments build on each other. The priority is the lowest of any part that writes.
    pub fn join(parts: impl IntoIterator<Item = Self>, before: &Snapshot, after: &Snapshot) -> Self {
        let (mut joined, mut priority) = (Self::new(), None);
        for part in parts {
            if part.written_keys().next().is_some() {
                priority = Some(part.priority.min(priority.unwrap_or(part.priority)));
            }
            joined.append(part);
        }
        joined.priority = priority.unwrap_or_default();
        joined.entries = join_entries(joined.take_entries(), before);

        let mut required: BTreeSet<_> = joined.conditions.drain(..).map(|(key, _)| key).collect();
        let written: BTreeSet<_> = joined.writes.drain(..).map(|(key, _)| key).collect();
        let mut amended = BTreeMap::<_, Vec<_>>::new();
        for Amendment(key, amend) in joined.amendments.drain(..) {
            amended.entry(key).or_default().push(amend);
        }

        let last_state = |key: &Key| after.0.get(key).map(|record| record.payload().clone());
        for (key, steps) in amended {
            match (before.get(&key), last_state(&key)) {
                (Some(seen), Some(outcome)) if !written.contains(&key) => {
                    joined.amend(key, move |current| amend_in_turn(current, &seen, &outcome, &steps));
                }
                _ => drop(required.insert(key)),
            }
        }
        for key in written {
            let payload = last_state(&key);
            joined.writes.push((key, payload));
        }
        for key in required {
            let expect = before.0.get(&key).map_or(Expect::Absent, |record| Expect::At(record.revision()));
            joined.require(key, expect);
        }
        joined
    }
}

/// One entry for each key, which leads from the record in `committed` to the last state.
///
/// The states in between are never stored. Their revisions are made up, and may be the one that the commit gets.
fn join_entries(entries: Vec<Filed>, committed: &Snapshot) -> Vec<Filed> {
    let mut joined: Vec<Filed> = Vec::with_capacity(entries.len());
    let mut positions = HashMap::new();
    for mut filed in entries {
        let entry = &mut filed.entry;
        let position = *positions.entry(entry.key.clone()).or_insert(joined.len());
        if let Some(Filed { entry: first, .. }) = joined.get_mut(position) {
            // A creation stays one, whatever is written after it.
            if first.before.is_some() {
                first.note = filed.entry.note;
            }
            first.after = filed.entry.after;
            continue;
        }

        // The entry's own payload stays, since its writer may have taken secrets out of it.
        if let Some((state, record)) = entry.before.as_mut().zip(committed.0.get(&entry.key)) {
            *state = Record::new(record.key().clone(), record.revision(), state.payload().clone());
        }
        joined.push(filed);
    }
    joined
}

/// What these amendments make of a record. They hold up other commits, so they are not repeated for the record that
/// was `seen` when they were staged, whose `outcome` is known.
fn amend_in_turn(current: &Record, seen: &Record, outcome: &Payload, steps: &[Arc<Amend>]) -> Option<Payload> {
    if current.revision() == seen.revision() {
        return Some(outcome.clone());
    }
    let amend =
        |record: Record, step: &Arc<Amend>| Some(Record::new(seen.key().clone(), record.revision(), step(&record)?));
    steps.iter().try_fold(current.clone(), amend).map(|record| record.payload().clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::{After, Entry};
    use crate::{CommitError, Envelope, Options, Revision, Store};

    fn key(name: &str) -> Key {
        Key::new("counters", "", name)
    }

    fn number(number: u8) -> Payload {
        Envelope { body: &[number], ..Envelope::default() }.encode()
    }

    fn put(name: &str, value: u8) -> Txn {
        Txn::new().put(key(name), number(value)).clone()
    }

    fn add_one(name: &str) -> Txn {
        Txn::new().amend(key(name), |record| (record.body()[0] < 9).then(|| number(record.body()[0] + 1))).clone()
    }

    fn joined(store: &Store, parts: Vec<Txn>) -> Txn {
        let before = store.snapshot();
        let after = parts.iter().fold(before.clone(), |state, part| state.after(part.clone()).unwrap());
        Txn::join(parts, &before, &after)
    }

    #[tokio::test]
    async fn joined_amendments_build_on_each_other_and_on_later_commits() {
        let store = Store::in_memory(Options::default());
        store.commit(put("old", 0)).await.unwrap();
        let txn = joined(&store, vec![add_one("old"), put("new", 4), add_one("old"), add_one("new")]);
        let rival = joined(&store, vec![add_one("old"); 8]);

        store.commit(add_one("old")).await.unwrap();
        store.commit(txn).await.unwrap();
        assert_eq!(["old", "new"].map(|name| store.snapshot().get(&key(name)).unwrap().body()[0]), [3, 5]);
        assert_eq!(store.commit(rival).await, Err(CommitError::Conflict(key("old"))));
    }

    #[tokio::test]
    async fn the_entries_of_one_key_become_one_that_starts_from_what_was_committed() {
        let store = Store::in_memory(Options::default());
        let committed = store.commit(put("a", 0)).await.unwrap();
        let recorded = |value: u8| {
            let before = Some(Record::new(key("a"), Revision(committed.0 + 1), number(value - 1)));
            let mut txn = put("a", value);
            txn.record(Entry { key: key("a"), time: Default::default(), note: vec![], before, after: After::Stored });
            txn
        };

        let entries = joined(&store, vec![put("a", 1), recorded(2), recorded(3)]).take_entries();
        let earlier: Vec<_> = entries.iter().flat_map(|it| &it.entry.before).collect();
        assert_eq!((earlier.len(), earlier[0].revision(), earlier[0].body()[0]), (1, committed, 1));
    }

    #[tokio::test]
    async fn a_condition_on_a_staged_record_becomes_one_on_what_was_committed() {
        let store = Store::in_memory(Options::default());
        let dependent = put("b", 1).require(key("a"), Expect::Exists).clone();
        let txn = joined(&store, vec![put("a", 1), dependent]);

        store.commit(txn.clone()).await.unwrap();
        assert_eq!(store.commit(txn).await, Err(CommitError::Conflict(key("a"))));
    }
}

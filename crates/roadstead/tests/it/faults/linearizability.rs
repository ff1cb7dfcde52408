//! Is there an order of the operations, each at an instant between its request and its reply, that explains every reply?
//!
//! Keys are independent, so each is searched on its own. The search goes through time and keeps every way in which the
//! operations under way could have gone so far. At each reply, only those ways remain that can account for it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Instant;

use super::history::{Id, KEYS, Operation, Outcome, Step, Swap};

/// What an operation needs of a key, and does to it.
#[derive(Clone, Copy)]
enum Effect {
    Finds(Option<Id>),
    FindsOtherThan(Option<Id>),
    Moves(Option<Id>, Option<Id>),
    /// A delete without an answer. As ids are not used again, it need not be struck off once it has happened.
    MayRemove(Id),
}

/// What the key holds, and which of the operations under way have happened.
type Way = (Option<Id>, BTreeSet<usize>);

pub fn check(operations: &[Operation]) -> Result<(), String> {
    (0..KEYS).try_for_each(|key| check_key(operations, key))?;
    check_revisions(operations)
}

/// The operations on a key by their index, each with its effect and the time by which that has happened.
fn effects(operations: &[Operation], key: usize) -> HashMap<usize, (Effect, Instant)> {
    let mut first_read = HashMap::new();
    for operation in operations {
        if let Some(version) = operation.read_of(key).flatten() {
            let first = first_read.entry(version.id).or_insert(operation.ended);
            *first = operation.ended.min(*first);
        }
    }
    let effect = |operation: &Operation| {
        let Some(Swap { from, to, outcome, .. }) = operation.swap().filter(|swap| swap.key == key) else {
            return Some((Effect::Finds(operation.read_of(key)?.map(|version| version.id)), operation.ended));
        };
        Some(match (outcome, to) {
            (Outcome::Made(_), _) => (Effect::Moves(from, to), operation.ended),
            (Outcome::Refused, _) => (Effect::FindsOtherThan(from), operation.ended),
            (Outcome::Unknown, None) => (Effect::MayRemove(from?), operation.ended),
            // Nobody replaces an id without having read it, so one that even the last list lacks was never there.
            (Outcome::Unknown, Some(id)) => (Effect::Moves(from, to), operation.began.max(*first_read.get(&id)?)),
        })
    };
    operations.iter().enumerate().filter_map(|(index, operation)| Some((index, effect(operation)?))).collect()
}

fn check_key(operations: &[Operation], key: usize) -> Result<(), String> {
    let effects = effects(operations, key);
    let moments =
        effects.iter().flat_map(|(&index, (_, end))| [(operations[index].began, false, index), (*end, true, index)]);
    let (mut under_way, mut removable) = (HashMap::new(), HashSet::new());
    let mut ways = HashSet::from([Way::default()]);
    for (_, is_reply, index) in moments.collect::<BTreeSet<_>>() {
        match (effects[&index].0, is_reply) {
            (Effect::MayRemove(id), _) => drop(removable.insert(id)),
            (effect, false) => drop(under_way.insert(index, effect)),
            (_, true) => {
                let held: BTreeSet<_> = ways.iter().map(|(held, _)| *held).collect();
                ways = account_for(index, ways, &under_way, &removable);
                under_way.remove(&index);
                if ways.is_empty() {
                    let step = operations[index].step;
                    return Err(format!(
                        "not linearizable: key {key} held one of {held:?}, which cannot explain {step:?}"
                    ));
                }
            }
        }
    }
    Ok(())
}

/// Takes each way on until the operation `ended` has happened in it.
fn account_for(
    ended: usize,
    mut tried: HashSet<Way>,
    under_way: &HashMap<usize, Effect>,
    removable: &HashSet<Id>,
) -> HashSet<Way> {
    let (mut open, mut found): (Vec<_>, _) = (tried.iter().cloned().collect(), HashSet::new());
    while let Some((held, mut happened)) = open.pop() {
        // What changes nothing loses nothing by happening as early as it can.
        happened.extend(under_way.iter().filter_map(|(index, effect)| match *effect {
            Effect::Finds(id) if id == held => Some(*index),
            Effect::FindsOtherThan(id) if id != held => Some(*index),
            _ => None,
        }));
        if happened.remove(&ended) {
            found.insert((held, happened));
            continue;
        }
        let moves = under_way.iter().filter_map(|(index, effect)| match *effect {
            Effect::Moves(from, to) if from == held && !happened.contains(index) => {
                Some((to, happened.iter().chain([index]).copied().collect()))
            }
            _ => None,
        });
        let removal = held.filter(|id| removable.contains(id)).map(|_| (None, happened.clone()));
        open.extend(moves.chain(removal).filter(|way| tried.insert(way.clone())));
    }
    found
}

/// Across keys: a list is at least as new as every reply that came before it was asked for, and a write is newer.
fn check_revisions(operations: &[Operation]) -> Result<(), String> {
    let moments =
        operations.iter().enumerate().flat_map(|(index, it)| [(it.began, false, index), (it.ended, true, index)]);
    let mut highest = 0;
    for (_, is_reply, index) in moments.collect::<BTreeSet<_>>() {
        let step = operations[index].step;
        let (revision, follows) = match step {
            Step::List(listing) => (listing.revision, listing.revision),
            Step::Swap(Swap { outcome: Outcome::Made(Some(revision)), .. }) => (revision, revision - 1),
            Step::Get(_, Some(version)) => (version.revision, u64::MAX),
            _ => continue,
        };
        if is_reply {
            highest = highest.max(revision);
        } else if follows < highest {
            return Err(format!("revisions go back: {step:?} began after a reply with revision {highest}"));
        }
    }
    Ok(())
}

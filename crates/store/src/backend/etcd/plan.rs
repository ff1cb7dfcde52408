//! From a transaction of the store to one of etcd, within etcd's default of 128 operations.
//!
//! etcd counts the longest list of a transaction against that limit, and leaves the rest to those nested in it.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::messages::{self, Compare, Operation, Relation};
use crate::snapshot::State;
use crate::{CommitError, Expect, Key, Txn};

pub(super) const TOP_WIDTH: usize = 96;
/// Two levels of these fit below the top: 24,576 writes.
const NESTED_WIDTH: usize = 16;

/// What to send so that `txn` takes effect as it would on `state`, or `None` if it would change nothing there.
pub(super) fn plan(layout: &Layout, state: &State, txn: &Txn) -> Result<Option<messages::Txn>, CommitError> {
    let amended = txn.try_on(state)?;
    let writes: BTreeMap<_, _> = txn.writes().iter().chain(&amended).map(|(key, payload)| (key, payload)).collect();
    if writes.iter().all(|(key, payload)| payload.is_none() && state.get(key).is_none()) {
        return Ok(None);
    }
    let bases = amended.iter().filter_map(|(key, _)| Some((key, Expect::At(state.get(key)?.revision()))));
    let conditions = txn.conditions().iter().map(|(key, expect)| (key, *expect)).chain(bases).collect();
    let mut compares = compares(layout, state, conditions);
    compares.push(layout.is_same_store());

    let writes = writes.into_iter().map(|(key, payload)| layout.keys.write(key, payload.as_ref()));
    let success = nested(writes.chain([layout.advance_head()]).collect());
    Ok(Some(messages::Txn { compares, success, failure: vec![Operation::get(&layout.keys.head)] }))
}

/// Conditions that hold in `state`. Nesting makes no room for more of them, so too many give way to fewer and stricter ones.
/// If those fail where the real ones hold, the transaction is planned again.
fn compares(layout: &Layout, state: &State, mut conditions: Vec<(&Key, Expect)>) -> Vec<Compare> {
    let not_written_since = |key: String| Compare::modified(key, Relation::Less, layout.in_etcd(state.revision) + 1);
    let mut compares = Vec::new();
    if conditions.len() >= TOP_WIDTH {
        let absent = conditions.extract_if(.., |(_, expect)| *expect == Expect::Absent);
        let mut absent: Vec<_> = absent.map(|(key, _)| (&key.resource, layout.keys.of(key))).collect();
        absent.sort_unstable();
        compares.extend(absent.chunk_by(|a, b| a.0 == b.0).map(|of_resource| {
            let (first, last) = (&of_resource[0].1, &of_resource[of_resource.len() - 1].1);
            not_written_since(first.clone()).until(format!("{last}\0"))
        }));
    }
    if compares.len() + conditions.len() >= TOP_WIDTH {
        return vec![not_written_since(layout.keys.head.clone())];
    }
    compares.extend(conditions.into_iter().map(|(key, expect)| {
        let (relation, revision) = match expect {
            Expect::Absent => (Relation::Equal, 0),
            Expect::Exists => (Relation::Greater, 0),
            Expect::At(revision) => (Relation::Equal, layout.in_etcd(revision)),
        };
        Compare::modified(layout.keys.of(key), relation, revision)
    }));
    compares
}

fn nested(mut operations: Vec<Operation>) -> Vec<Operation> {
    while operations.len() > TOP_WIDTH {
        let (groups, mut rest) = (operations.len().div_ceil(NESTED_WIDTH), operations.into_iter());
        operations = (0..groups).map(|_| Operation::group(rest.by_ref().take(NESTED_WIDTH).collect())).collect();
    }
    operations
}

//! From a transaction of the store to one of etcd, within etcd's default of 128 operations.
//!
//! etcd counts the longest list of a transaction against that limit, and leaves the rest to those nested in it.

use std::collections::BTreeMap;

use super::OUT_OF_SPACE;
use super::chunks::{self, SMALLEST_SPLIT, Split};
use super::layout::StoreLayout;
use super::lookback;
use super::messages::{self, Compare, Operation, Relation};
use crate::format;
use crate::snapshot::State;
use crate::{CommitError, Expect, Key, Payload, Record, StoreError, Txn};

pub(super) const TOP_WIDTH: usize = 96;
/// The operations in one nested transaction. Two levels of them fit below the top one: 24,576 writes.
const NESTED_WIDTH: usize = 16;
/// How many values of one transaction may go in chunks. Each takes a condition.
const MOST_SPLITS: usize = 32;

/// What is known of etcd when a transaction is planned. If it is outdated, that costs another try at worst.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// Whether its space alarm is raised.
    pub lacks_space: bool,
    /// Whether the last [tip](super::tip) that was read is counted.
    pub is_counted: bool,
    /// Whether it has refused this transaction for its size.
    pub must_split: bool,
}

pub(super) struct TxnPlan {
    /// What must be put before the request is sent.
    pub splits: Vec<Split>,
    pub request: messages::Txn,
    /// If the transaction only deletes, one of the records. While that is there, the request has not been applied.
    pub doomed: Option<Record>,
}

type Writes<'a> = BTreeMap<&'a Key, Option<&'a Payload>>;

/// What to send so that `txn` takes effect as it would on `state`, or `None` if it would change nothing there.
pub(super) fn plan(
    layout: &StoreLayout,
    state: &State,
    txn: &Txn,
    circumstances: Circumstances,
) -> Result<Option<TxnPlan>, CommitError> {
    let Circumstances { lacks_space, is_counted, must_split } = circumstances;
    let out_of_space = || Err(StoreError::Unavailable(OUT_OF_SPACE.into()).into());

    let amended = txn.try_on(state)?;
    let writes: Writes = txn.writes().iter().chain(&amended).map(|(key, payload)| (key, payload.as_ref())).collect();
    let only_deletes = writes.values().all(Option::is_none);
    let doomed = if only_deletes { writes.keys().find_map(|key| state.get(key)).cloned() } else { None };
    if only_deletes && doomed.is_none() {
        return Ok(None);
    }
    if lacks_space && !only_deletes {
        return out_of_space();
    }

    let present_format = format::of(|resource| state.has_any(resource));
    let next_format = format::of(|resource| will_have_any(state, &writes, resource));

    let (mut success, splits) = operations(layout, state, &writes, must_split);
    if lacks_space {
        success.push(Operation::delete(&*layout.keys.compaction));
    } else {
        success.extend(layout.count_write(
            next_format,
            size(state, &writes),
            &lookback::note(writes.keys().copied()),
            is_counted,
        ));
    }

    let bases = amended.iter().filter_map(|(key, _)| Some((key, Expect::At(state.get(key)?.revision()))));
    let conditions = txn.conditions().iter().map(|(key, expect)| (key, *expect)).chain(bases).collect();
    let mut failure = vec![Operation::read(layout.tip_range(0))];
    let mut compares = match compares(layout, state, conditions, TOP_WIDTH - splits.len()) {
        Some(compares) => compares,
        None if lacks_space && !is_counted => return out_of_space(),
        None => {
            if !is_counted {
                // These conditions cannot hold until a write has been counted, so the failure branch makes a counted
                // write.
                failure.insert(
                    0,
                    Operation::guarded(layout.is_same_store(), layout.count_write(present_format, 0, "", false)),
                );
            }
            layout.is_unchanged_since(state.revision).into()
        }
    };
    compares.extend(splits.iter().map(|split| split.is_whole(&layout.keys)));
    compares.push(layout.is_same_store());

    Ok(Some(TxnPlan { splits, request: messages::Txn { compares, success: nested(success), failure }, doomed }))
}

/// Whether a resource has any record after these writes.
fn will_have_any(state: &State, writes: &Writes, resource: &str) -> bool {
    let is_put = |(key, payload): (&&Key, &Option<&Payload>)| key.resource == resource && payload.is_some();
    let next = |record: &&Record| state.first_after(resource, Some(record.key()));
    let mut stored = std::iter::successors(state.first_after(resource, None), next);
    writes.iter().any(is_put) || stored.any(|record| !writes.contains_key(record.key()))
}

/// The puts and deletes for these writes, and the values that go in chunks.
fn operations(layout: &StoreLayout, state: &State, writes: &Writes, must_split: bool) -> (Vec<Operation>, Vec<Split>) {
    let keys = &layout.keys;
    let is_large = |payload: &Payload| payload.as_bytes().len() >= SMALLEST_SPLIT;
    let mut operations = Vec::new();
    let mut splits = Vec::new();
    for (&key, &payload) in writes {
        let in_etcd = keys.of(key);
        let mut split = None;
        operations.push(match payload {
            Some(payload) if must_split && is_large(payload) && splits.len() < MOST_SPLITS => {
                split.insert(Split::new(keys, &in_etcd, keys.seal(key, &in_etcd, payload))).refer(keys)
            }
            Some(payload) => Operation::put(&*in_etcd, keys.seal(key, &in_etcd, payload)),
            None => Operation::delete(&*in_etcd),
        });
        if state.get(key).is_some_and(|old| is_large(old.payload())) {
            operations.extend(chunks::clear(keys, &in_etcd, split.as_ref()));
        }
        splits.extend(split);
    }
    (operations, splits)
}

/// The bytes that a replica reads in order to replay these writes: the records before them, and those after.
fn size(state: &State, writes: &Writes) -> usize {
    let payloads = writes.iter().flat_map(|(key, new)| [state.get(key).map(Record::payload), *new]);
    payloads.flatten().map(|payload| payload.as_bytes().len()).sum()
}

/// etcd's comparisons for conditions that hold in `state`, in fewer than `room` operations. Comparisons cannot be
/// nested, so too many are replaced with fewer and stricter ones. If those fail where the real ones hold, the
/// transaction is planned again.
fn compares(
    layout: &StoreLayout,
    state: &State,
    mut conditions: Vec<(&Key, Expect)>,
    room: usize,
) -> Option<Vec<Compare>> {
    let mut compares = Vec::new();
    if conditions.len() >= room {
        let absent = conditions.extract_if(.., |(_, expect)| *expect == Expect::Absent);
        let mut absent: Vec<_> = absent.map(|(key, _)| (&key.resource, layout.keys.of(key))).collect();
        absent.sort_unstable();
        compares.extend(absent.chunk_by(|a, b| a.0 == b.0).map(|of_resource| {
            let first = &of_resource[0].1;
            let last = &of_resource[of_resource.len() - 1].1;
            Compare::modified(&**first, Relation::Less, layout.in_etcd(state.revision) + 1).until(format!("{last}\0"))
        }));
    }
    if compares.len() + conditions.len() >= room {
        return None;
    }
    compares.extend(conditions.into_iter().map(|(key, expect)| {
        let (relation, revision) = match expect {
            Expect::Absent => (Relation::Equal, 0),
            Expect::Exists => (Relation::Greater, 0),
            Expect::At(revision) => (Relation::Equal, layout.in_etcd(revision)),
        };
        Compare::modified(layout.keys.of(key), relation, revision)
    }));
    Some(compares)
}

fn nested(mut operations: Vec<Operation>) -> Vec<Operation> {
    while operations.len() > TOP_WIDTH {
        let groups = operations.len().div_ceil(NESTED_WIDTH);
        let mut rest = operations.into_iter();
        operations = (0..groups).map(|_| Operation::group(rest.by_ref().take(NESTED_WIDTH).collect())).collect();
    }
    operations
}

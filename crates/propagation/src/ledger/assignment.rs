//! Which of the clusters that a policy matches it is placed on.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_model::{Map, Str, Value, value};
use roadstead_store::{Expect, Key, Record, Snapshot, Txn};

use super::{body, payload};
use crate::policy::ParsedPolicy;

const ASSIGNMENTS: &str = "roadstead:assignments";

/// How many of a policy's moves are remembered for its status.
const MAX_MOVES: usize = 10;

/// The choices that have been made for a policy. One that is simply on all its clusters has the default, and no record.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Assignment {
    /// Set if the policy has a `count`: the label by which the choice was spread, or empty for none.
    pub spread_by: Option<Str>,
    /// With a `count`, all its clusters. Otherwise those that it had before they became unschedulable.
    pub chosen: BTreeSet<Str>,
    /// The clusters that it is kept off although they match, and those whose place it keeps although they do not.
    pub avoided: BTreeMap<Str, Avoidance>,
}

/// Why a policy is kept off a cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Avoidance {
    /// The cluster was unschedulable before the policy came to it.
    Unschedulable,
    /// The policy has left it in a drain, and it is still unschedulable.
    Drained,
    /// The cluster is dead, and the policy's other clusters run its share. Its copies stay as they are until it returns.
    Unreachable,
    /// The cluster has the policy's data and no longer matches. Its place is kept until the removal is approved.
    Deselected,
    /// The cluster has left the fleet with the policy's data. Its place is kept until it is back.
    Departed,
}

impl Avoidance {
    const ALL: [Self; 5] = [Self::Unschedulable, Self::Drained, Self::Unreachable, Self::Deselected, Self::Departed];

    /// Whether no other cluster may take this one's place.
    pub fn keeps_place(self) -> bool {
        matches!(self, Self::Deselected | Self::Departed)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unschedulable => "Unschedulable",
            Self::Drained => "Drained",
            Self::Unreachable => "Unreachable",
            Self::Deselected => "Deselected",
            Self::Departed => "Departed",
        }
    }
}

/// An assignment as its record has it.
pub(crate) struct StoredAssignment {
    policy_uid: Str,
    pub assignment: Assignment,
    /// The latest moves as `status.placement.moves` shows them, oldest first.
    pub moves: Vec<Value>,
}

/// Where the assignment of the policy under `policy` is kept. Only a Propagation has a namespace, so the kinds never meet.
pub(crate) fn assignment_key(policy: &Key) -> Key {
    Key::new(ASSIGNMENTS, &policy.namespace, &policy.name)
}

impl StoredAssignment {
    pub fn find<'a>(snapshot: &'a Snapshot, policy: &ParsedPolicy) -> Option<&'a Self> {
        let record = snapshot.find(ASSIGNMENTS, &policy.key.namespace, &policy.key.name)?;
        Some(record.digest(Self::read)).filter(|stored| stored.policy_uid == policy.uid)
    }

    fn read(record: &Record) -> Self {
        let stored = body(record);
        let avoided = |(cluster, why): (&str, &Value)| {
            Some((Str::from(cluster), Avoidance::ALL.into_iter().find(|known| *why == known.as_str())?))
        };
        let assignment = Assignment {
            spread_by: stored["spreadBy"].as_str().map(Str::from),
            chosen: stored["clusters"].strs().map(Str::from).collect(),
            avoided: stored["avoided"].entries().iter().filter_map(avoided).collect(),
        };
        Self { policy_uid: stored["uid"].str().into(), assignment, moves: stored["moves"].items().to_vec() }
    }
}

impl Assignment {
    /// Writes it with some new moves, on condition that neither its record nor the policy has changed since the snapshot.
    pub fn stage(&self, snapshot: &Snapshot, policy: &ParsedPolicy, new_moves: Vec<Value>, txn: &mut Txn) {
        let key = assignment_key(&policy.key);
        let unchanged = |key: &Key| snapshot.get(key).map(|record| Expect::At(record.revision()));
        txn.require(policy.key.clone(), unchanged(&policy.key).unwrap_or(Expect::Exists));
        txn.require(key.clone(), unchanged(&key).unwrap_or(Expect::Absent));
        if *self == Self::default() {
            txn.delete(key);
            return;
        }

        let mut moves = StoredAssignment::find(snapshot, policy).map(|stored| stored.moves.clone()).unwrap_or_default();
        moves.extend(new_moves);
        moves.drain(..moves.len().saturating_sub(MAX_MOVES));
        let avoided: Map = self.avoided.iter().map(|(cluster, why)| (cluster.clone(), why.as_str())).collect();
        let stored = value!({
            "uid": &policy.uid,
            "spreadBy": self.spread_by.as_ref(),
            "clusters": Value::from_iter(&self.chosen),
            "avoided": avoided,
            "moves": moves,
        });
        txn.put(key, payload(&stored));
    }
}

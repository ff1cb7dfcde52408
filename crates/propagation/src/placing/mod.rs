//! Which of the clusters that a policy matches get its copies.
//!
//! The answer follows from a snapshot, so a plan, a warning and every replica agree with the engine. It starts from the
//! policy's stored [`Assignment`] and changes as little of that as it must. The leader stores each change before any
//! member sees it, which is what makes a choice outlast a restart. Only failover needs more than a snapshot, namely
//! time: the leader says which members are dead (`engine/placing`).
//!
//! | Module | Holds |
//! |---|---|
//! | `chooser` | Keeping, filling and trimming a policy's clusters |
//! | `vacating` | Leaving a cluster that is drained or dead |
//! | `spread` | The order in which candidates are picked |
//! | `footprint` | Where a policy has copies, and whether they have claims |

mod chooser;
mod footprint;
mod spread;
mod vacating;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_model::time::SignedDuration;
use roadstead_model::{Str, User, Value};
use roadstead_store::{Key, Record, stored};

use self::chooser::Chooser;
pub(crate) use self::vacating::Obstacle;
use crate::fingerprint;
use crate::hub::HubView;
use crate::ledger::{Assignment, Avoidance};
use crate::policy::ParsedPolicy;

/// What a policy's spec says about the choice of its clusters.
pub(crate) struct PlacementSpec {
    /// A fingerprint of `clusterSelector`.
    pub selector: Str,
    /// `None` for every cluster that matches.
    pub count: Option<usize>,
    /// A label of Clusters, or empty.
    pub spread_by: Str,
    /// How long a member must be dead to lose its share. `None` if it keeps it.
    pub failover_after: Option<SignedDuration>,
    pub moves_claims: bool,
    /// Whether an override may give a copy a claim that its source lacks.
    overrides_claims: bool,
}

impl PlacementSpec {
    pub fn new(spec: &Value) -> Self {
        Self {
            selector: fingerprint::of_value(&spec["clusterSelector"]),
            count: spec.at("placement.count").as_int().and_then(|count| count.try_into().ok()),
            spread_by: spec.at("placement.spreadBy").str().into(),
            failover_after: spec.at("failover.afterSeconds").as_int().map(SignedDuration::from_secs),
            moves_claims: spec.at("failover.moveClaims").is_true(),
            overrides_claims: footprint::mentions_claim(&spec["overrides"]),
        }
    }
}

/// What a Cluster says about taking copies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Availability {
    pub is_cordoned: bool,
    pub is_draining: bool,
    /// Whether it is known not to be ready. One that has yet to be tried is given the benefit of the doubt.
    pub is_down: bool,
    /// Whether it has ever answered, and so may have copies.
    pub has_answered: bool,
}

impl Availability {
    pub fn of(cluster: &Record) -> Self {
        let Ok(cluster) = stored::cached(cluster) else { return Self::default() };
        let is_cordoned = cluster.at("spec.unschedulable").is_true();
        Self {
            is_cordoned,
            is_draining: is_cordoned && cluster.at("spec.drain").is_true(),
            is_down: cluster.condition("Ready").is_some_and(|ready| ready["status"] == "False"),
            has_answered: cluster.has("status.id"),
        }
    }
}

/// Where a policy is placed.
#[derive(Clone)]
pub(crate) struct Placed {
    /// The names of its clusters, in order.
    pub clusters: Arc<[Str]>,
    pub assignment: Assignment,
    /// Whether the store has this very assignment.
    pub is_recorded: bool,
    /// How it differs from the stored one.
    pub moves: Vec<Move>,
    /// The clusters that it should leave and does not.
    pub blocked: Vec<(Str, Obstacle)>,
}

impl Placed {
    pub fn contains(&self, cluster: &str) -> bool {
        self.clusters.binary_search_by(|name| name.as_str().cmp(cluster)).is_ok()
    }

    /// The dead clusters whose share the others run until they return.
    pub fn awaited(&self) -> impl Iterator<Item = &Str> {
        let avoided = self.assignment.avoided.iter();
        avoided.filter(|(_, why)| **why == Avoidance::Unreachable).map(|(cluster, _)| cluster)
    }

    /// Whether it has data on a cluster that no longer matches, and takes no other in its place.
    pub fn keeps_place_of(&self, cluster: &str) -> bool {
        self.assignment.avoided.get(cluster).is_some_and(|why| why.keeps_place())
    }

    pub fn awaits(&self, cluster: &str) -> bool {
        self.assignment.avoided.get(cluster) == Some(&Avoidance::Unreachable)
    }
}

/// A policy leaving one cluster.
#[derive(Clone)]
pub(crate) struct Move {
    pub from: Str,
    /// The cluster that takes its place, if one does.
    pub to: Option<Str>,
    pub cause: Cause,
}

/// Why a policy leaves a cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    Unreachable,
    Drained,
    /// The cluster has left the fleet, or no longer matches.
    Deselected,
    /// `count` or `spreadBy` has changed.
    Edited,
    /// It had left in a future that the hub has lost.
    Restored,
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "Unreachable",
            Self::Drained => "Drained",
            Self::Deselected => "Deselected",
            Self::Edited => "Edited",
            Self::Restored => "Restored",
        }
    }
}

/// The placements that one view of the hub has worked out, by the policy's uid and generation. All sources of a policy
/// ask for the same.
#[derive(Default)]
pub(crate) struct KnownPlacements(Mutex<HashMap<(Str, i64), Arc<Placed>>>);

impl HubView {
    /// Where a policy is placed.
    pub fn placed(&self, policy: &ParsedPolicy) -> Arc<Placed> {
        let edition = (policy.uid.clone(), policy.generation);
        if let Some(known) = self.placements.0.lock().get(&edition) {
            return known.clone();
        }
        // Choosing may wait for an authorization webhook, so no lock is held.
        let mut chooser = Chooser::new(self, policy, &|_| true);
        chooser.choose();
        chooser.drain();
        let placed = Arc::new(chooser.finish());
        self.placements.0.lock().entry(edition).or_insert(placed).clone()
    }

    /// Whether a policy is placed on a cluster.
    pub fn places(&self, policy: &ParsedPolicy, cluster: &Record) -> bool {
        policy.selects_cluster(cluster) && self.placed(policy).contains(&cluster.key().name)
    }

    /// A policy's stored placement after it has left these dead clusters, and taken back those that answer again.
    pub fn failed_over(&self, policy: &ParsedPolicy, dead: Vec<Str>, answers: &dyn Fn(&str) -> bool) -> Placed {
        let mut chooser = Chooser::new(self, policy, answers);
        chooser.readmit();
        chooser.vacate(dead, Cause::Unreachable);
        chooser.finish()
    }

    /// A policy's stored placement after these moves.
    pub fn moved(&self, policy: &ParsedPolicy, moves: Vec<Move>) -> Placed {
        let mut chooser = Chooser::new(self, policy, &|_| true);
        for planned in moves {
            chooser.carry_out(planned);
        }
        chooser.finish()
    }

    /// The policies that would stay on a cluster that is being drained and why, as far as a user may be told.
    pub fn staying_on(&self, user: &User, cluster: &Record) -> Vec<(Key, Obstacle)> {
        if !Availability::of(cluster).is_draining {
            return Vec::new();
        }
        let remark = |policy: Arc<ParsedPolicy>| {
            let placed = self.placed(&policy);
            let (_, obstacle) = placed.blocked.iter().find(|(name, _)| *name == cluster.key().name)?;
            self.allows(user, "get", &policy.key).then(|| (policy.key.clone(), obstacle.clone()))
        };
        self.all_policies().filter(|policy| policy.selects_cluster(cluster)).filter_map(remark).collect()
    }
}

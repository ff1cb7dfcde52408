//! Leaving a cluster that is drained or dead.
//!
//! A policy leaves only for somewhere else: a spare cluster if it has a `count`, or else its other clusters if it divides
//! its replicas. The copies that it leaves behind are deselected like any others, and so go once their replacements are
//! ready.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt;

use roadstead_model::Str;
use roadstead_model::time::{self, Timestamp};

use super::chooser::Chooser;
use super::{Cause, Move, spread};
use crate::ledger::Avoidance;
use crate::pause;

/// Why a policy stays on a cluster that is drained or does not answer.
#[derive(Clone, PartialEq)]
pub(crate) enum Obstacle {
    /// It is on all its clusters in full, as a DaemonSet is on all nodes.
    Everywhere,
    NoCluster,
    /// What has the claim.
    HasClaim(String),
    /// What is paused.
    Paused(String),
    /// The member has yet to be dead for long enough.
    Waiting(Timestamp),
    HubCutOff,
}

impl Obstacle {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Everywhere => "Everywhere",
            Self::NoCluster => "NoCluster",
            Self::HasClaim(_) => "HasClaim",
            Self::Paused(_) => "Paused",
            Self::Waiting(_) => "Waiting",
            Self::HubCutOff => "HubCutOff",
        }
    }

    /// Whether somebody has to act for the policy to move.
    pub fn needs_attention(&self) -> bool {
        !matches!(self, Self::Everywhere | Self::Waiting(_))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everywhere => out.write_str("it runs in full on each of its clusters, so there is nothing to move"),
            Self::NoCluster => out.write_str(
                "no other cluster can take it; that one must match, be ready, schedulable and not paused, be open to \
                 the policy's author, and have what its overrides read",
            ),
            Self::HasClaim(what) => {
                write!(out, "{what}, and data does not move; spec.failover.moveClaims lets it start empty elsewhere")
            }
            Self::Paused(why) => out.write_str(why),
            Self::Waiting(due) => write!(out, "the cluster does not answer; failover is due at {}", time::format(*due)),
            Self::HubCutOff => out.write_str("most members do not answer, so it may be the hub that is cut off"),
        }
    }
}

impl Chooser<'_> {
    /// Leaves the clusters that are being drained.
    pub fn drain(&mut self) {
        let is_to_leave = |name: &&Str| self.assignment.chosen.contains(*name) && self.availability(name).is_draining;
        let leaving = self.matching.cordoned.iter().filter(is_to_leave).cloned().collect();
        self.vacate(leaving, Cause::Drained);
    }

    /// Gives their shares back to the awaited clusters that answer again. Their copies never stopped being in the ledger.
    pub fn readmit(&mut self) {
        let has_returned = |name: &Str, why: &mut Avoidance| *why == Avoidance::Unreachable && (self.answers)(name);
        let returned: Vec<_> = self.assignment.avoided.extract_if(.., has_returned).collect();
        for (name, _) in returned {
            if self.is_counted() || self.availability(&name).is_cordoned {
                self.assignment.chosen.insert(name);
            }
        }
    }

    /// Leaves as many of these clusters as can be left, and notes why it stays on the others.
    pub fn vacate(&mut self, clusters: Vec<Str>, cause: Cause) {
        if clusters.is_empty() {
            return;
        }
        let has_others = self.clusters().nth(clusters.len()).is_some();
        let mut leaving = BTreeSet::new();
        for name in clusters {
            if let Some(obstacle) = self.obstacle(&name, has_others) {
                self.blocked.push((name, obstacle));
            } else {
                leaving.insert(name);
            }
        }
        if leaving.is_empty() {
            return;
        }

        let spares = self.spares_for(&leaving);
        let can_share_out = self.is_divided() && (!spares.is_empty() || self.clusters().any(|it| self.takes_share(it)));
        let mut spares = spares.into_iter();
        for from in leaving {
            match spares.next() {
                None if !can_share_out => self.blocked.push((from, Obstacle::NoCluster)),
                to => self.carry_out(Move { from, to, cause }),
            }
        }
    }

    fn is_divided(&self) -> bool {
        self.policy.divides && self.footprint().is_scalable
    }

    /// What keeps the policy on a cluster whatever room there is elsewhere.
    fn obstacle(&self, cluster: &str, has_others: bool) -> Option<Obstacle> {
        if !self.is_counted() && !self.is_divided() {
            return Some(if has_others { Obstacle::Everywhere } else { Obstacle::NoCluster });
        }
        if let Some(what) = self.binding_claim() {
            return Some(Obstacle::HasClaim(what.clone()));
        }
        pause::reason(&self.hub.snapshot, cluster, Some(&self.policy.key)).map(Obstacle::Paused)
    }

    fn spares_for(&self, leaving: &BTreeSet<Str>) -> Vec<Str> {
        if !self.is_counted() {
            return Vec::new();
        }
        let spares = self.others().filter(|spare| spare.takes_placements() && !spare.is_paused).collect();
        let staying = self.assignment.chosen.difference(leaving).map(|name| self.domain_of(name));
        // Overrides that fail for the present clusters too say nothing of a spare, which may get an earlier revision.
        let is_telling = LazyCell::new(|| leaving.iter().any(|name| self.trial().renders_on(name)));
        spread::pick_fit(leaving.len(), spares, staying, |name| self.trial().renders_on(name) || !*is_telling)
    }

    /// Whether one of the policy's clusters could run more replicas.
    fn takes_share(&self, name: &str) -> bool {
        let cluster = self.availability(name);
        !cluster.is_draining && !cluster.is_down && (self.answers)(name) && !self.is_paused(name) && self.can_use(name)
    }

    pub fn carry_out(&mut self, planned: Move) {
        let avoidance = match planned.cause {
            Cause::Drained => Some(Avoidance::Drained),
            _ => planned.to.is_none().then_some(Avoidance::Unreachable),
        };
        self.assignment.chosen.remove(&planned.from);
        if let Some(to) = &planned.to {
            self.assignment.avoided.remove(to);
            self.assignment.chosen.insert(to.clone());
        }
        self.assignment.avoided.extend(avoidance.map(|why| (planned.from.clone(), why)));
        self.moves.push(planned);
    }
}

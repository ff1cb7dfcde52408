//! Brings a policy's assignment up to date with its spec and the fleet, and changes as little of it as it can.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use roadstead_fleet::proxy_attributes;
use roadstead_model::Str;

use super::footprint::{Footprint, Presence};
use super::spread::{self, Candidate};
use super::{Availability, Cause, Move, Obstacle, Placed};
use crate::hub::{HubView, Matching, is_member};
use crate::ledger::{Assignment, Avoidance, StoredAssignment};
use crate::policy::ParsedPolicy;
use crate::render::Trial;
use crate::{fingerprint, pause};

/// A placement that is being worked out.
pub(super) struct Chooser<'a> {
    pub hub: &'a HubView,
    pub policy: &'a ParsedPolicy,
    /// Whether a member answers, for a caller that knows better than its Cluster's status.
    pub answers: &'a dyn Fn(&str) -> bool,
    pub matching: Arc<Matching>,
    pub assignment: Assignment,
    pub moves: Vec<Move>,
    pub blocked: Vec<(Str, Obstacle)>,
    stored: Assignment,
    /// It takes a walk through the ledger, which a placement at rest does without.
    footprint: OnceCell<Footprint>,
    trial: OnceCell<Trial<'a>>,
}

impl<'a> Chooser<'a> {
    pub fn new(hub: &'a HubView, policy: &'a ParsedPolicy, answers: &'a dyn Fn(&str) -> bool) -> Self {
        let stored = StoredAssignment::find(&hub.snapshot, policy).map(|it| it.assignment.clone()).unwrap_or_default();
        Self {
            hub,
            policy,
            answers,
            matching: hub.matching(policy),
            assignment: stored.clone(),
            moves: Vec::new(),
            blocked: Vec::new(),
            stored,
            footprint: OnceCell::new(),
            trial: OnceCell::new(),
        }
    }

    pub fn finish(self) -> Placed {
        let clusters = match self.is_counted() || !self.assignment.avoided.is_empty() {
            true => self.clusters().cloned().collect(),
            false => self.matching.all.clone(),
        };
        let is_recorded = self.assignment == self.stored;
        Placed { clusters, is_recorded, assignment: self.assignment, moves: self.moves, blocked: self.blocked }
    }

    pub fn is_counted(&self) -> bool {
        self.policy.placing.count.is_some()
    }

    /// The names of the policy's clusters so far, in order.
    pub fn clusters(&self) -> Box<dyn Iterator<Item = &Str> + '_> {
        match self.is_counted() {
            true => Box::new(self.assignment.chosen.iter()),
            false => Box::new(self.matching.all.iter().filter(|name| !self.assignment.avoided.contains_key(*name))),
        }
    }

    pub fn footprint(&self) -> &Footprint {
        self.footprint.get_or_init(|| Footprint::of(self.hub, self.policy))
    }

    pub fn trial(&self) -> &Trial<'a> {
        self.trial.get_or_init(|| Trial::new(self.hub, self.policy))
    }

    pub fn availability(&self, cluster: &str) -> Availability {
        self.hub.cluster(cluster).map(Availability::of).unwrap_or_default()
    }

    pub fn is_paused(&self, cluster: &str) -> bool {
        pause::reason(&self.hub.snapshot, cluster, None).is_some()
    }

    /// Whether the author may write to a cluster, and it would run some of the replicas.
    pub fn can_use(&self, cluster: &str) -> bool {
        let may = |verb| self.hub.api.allows(&self.policy.author, &proxy_attributes(verb, cluster));
        let has_weight = || self.hub.cluster(cluster).is_some_and(|cluster| self.policy.weight_of(cluster) > 0);
        (!self.policy.divides || has_weight()) && may("patch") && may("get")
    }

    /// What ties the policy to the data on its clusters, unless its spec lets that move.
    pub fn binding_claim(&self) -> Option<&String> {
        self.footprint().claim.as_ref().filter(|_| !self.policy.placing.moves_claims)
    }

    /// Decides everything that follows from the policy's spec and the fleet's membership.
    pub fn choose(&mut self) {
        self.review_avoided();
        match self.policy.placing.count {
            Some(count) => self.choose_some(count),
            None => self.choose_all(),
        }
    }

    /// Stops avoiding the clusters for which the cause is gone.
    fn review_avoided(&mut self) {
        let lends_shares = self.policy.divides && self.policy.placing.failover_after.is_some();
        let review = |(name, why): (&Str, &Avoidance)| {
            let cluster = self.availability(name);
            let why = match why {
                _ if !self.matching.contains(name) => return None,
                Avoidance::Unreachable if cluster.is_draining => Avoidance::Drained,
                Avoidance::Unreachable if lends_shares => *why,
                Avoidance::Drained if cluster.is_cordoned => *why,
                Avoidance::Unschedulable if cluster.is_cordoned && !self.is_counted() => *why,
                _ => return None,
            };
            Some((name.clone(), why))
        };
        self.assignment.avoided = self.stored.avoided.iter().filter_map(review).collect();
    }

    /// Takes every cluster that matches, but for the unschedulable ones that the policy is not on yet.
    fn choose_all(&mut self) {
        let undecided = self.matching.cordoned.iter().filter(|name| !self.assignment.avoided.contains_key(*name));
        let is_there =
            |name: &Str| self.stored.chosen.contains(name) || self.footprint().presence_on(name) == Presence::Running;
        let (chosen, avoided): (BTreeSet<_>, BTreeSet<_>) = undecided.cloned().partition(is_there);

        self.assignment.spread_by = None;
        self.assignment.chosen = chosen;
        self.assignment.avoided.extend(avoided.into_iter().map(|name| (name, Avoidance::Unschedulable)));
    }

    fn choose_some(&mut self, count: usize) {
        let spread_by = &self.policy.placing.spread_by;
        let mut former = if self.stored.spread_by.is_some() { self.stored.chosen.clone() } else { BTreeSet::new() };
        former.extend(self.stored.avoided.iter().filter(|(_, why)| why.keeps_place()).map(|(name, _)| name.clone()));
        // A member that has never answered has no copies, so nothing moves when it is given up.
        let is_kept = |name: &&Str| {
            let cluster = self.availability(name);
            self.matching.contains(name) && (cluster.has_answered || !cluster.is_down)
        };
        self.assignment.chosen = former.iter().filter(is_kept).cloned().collect();
        self.assignment.spread_by = Some(spread_by.clone());

        let room = count.saturating_sub(self.keep_places(&mut former, count));

        let is_spread_anew = !spread_by.is_empty() && self.stored.spread_by.as_ref() != Some(spread_by);
        if is_spread_anew && self.binding_claim().is_none() {
            let is_open = |it: &Candidate| it.takes_placements() && self.trial().suits(&it.name);
            let others = self.others().filter(|it| it.presence == Presence::Running || is_open(it));
            self.choose_among(count, self.incumbents().chain(others).collect());
        } else if self.assignment.chosen.len() > count {
            self.choose_among(count, self.incumbents().collect());
        }
        if self.assignment.chosen.len() < room {
            self.fill(room);
        }
        self.note_moves(&former, count);
    }

    /// Keeps the places of the former clusters that have the policy's data and no longer match, since a replacement
    /// would start empty. Takes them out of `former`, and tells how many they are.
    fn keep_places(&mut self, former: &mut BTreeSet<Str>, count: usize) -> usize {
        let lost: Vec<_> = former.iter().filter(|name| !self.matching.contains(name)).cloned().collect();
        if lost.is_empty() {
            return 0;
        }
        let Some(claim) = self.binding_claim().cloned() else { return 0 };
        let mut kept = 0;
        for name in lost {
            // One that joins again may get its labels only afterwards.
            let has_departed = !self.hub.cluster(&name).is_some_and(is_member)
                || self.stored.avoided.get(&name) == Some(&Avoidance::Departed);
            let why = match has_departed {
                true if self.assignment.chosen.len() + kept < count => Avoidance::Departed,
                false if self.footprint().is_kept_on(&name) => Avoidance::Deselected,
                _ => continue,
            };
            kept += 1;
            former.remove(&name);
            self.assignment.avoided.insert(name.clone(), why);
            self.blocked.push((name, Obstacle::HasClaim(claim.clone())));
        }
        kept
    }

    fn choose_among(&mut self, count: usize, candidates: Vec<Candidate>) {
        self.assignment.chosen = spread::pick(count, candidates, std::iter::empty()).into_iter().collect();
    }

    /// Adds clusters up to the count. Those that have the policy's copies or its data come first, however they spread
    /// it, so that a typo that is taken back moves nothing. Those that its overrides fail for come last, and report
    /// that.
    fn fill(&mut self, count: usize) {
        let is_home = |candidate: &Candidate| match candidate.presence {
            Presence::Running => true,
            Presence::Former => candidate.takes_placements() && self.binding_claim().is_some(),
            Presence::Chosen | Presence::Absent => false,
        };
        let (homes, mut spares): (Vec<_>, Vec<_>) = self.others().partition(is_home);
        spares.retain(Candidate::takes_placements);

        for (mut candidates, must_suit) in [(homes, false), (spares.clone(), true), (spares, false)] {
            let chosen = &self.assignment.chosen;
            if chosen.len() >= count {
                break;
            }
            candidates.retain(|candidate| !chosen.contains(&candidate.name));
            let taken = chosen.iter().map(|name| self.domain_of(name));
            let is_fit = |name: &Str| !must_suit || self.trial().suits(name);
            let picked = spread::pick_fit(count - chosen.len(), candidates, taken, is_fit);
            self.assignment.chosen.extend(picked);
        }
    }

    /// Pairs the clusters that the policy has lost with those that it has gained. A dead one that was awaited is given
    /// up once others have filled its place.
    fn note_moves(&mut self, former: &BTreeSet<Str>, count: usize) {
        let Assignment { chosen, avoided, .. } = &mut self.assignment;
        let awaited = avoided.iter().filter(|(_, why)| **why == Avoidance::Unreachable).map(|(name, _)| name.clone());
        let replaced: Vec<_> = awaited.skip(count - chosen.len()).collect();
        for name in &replaced {
            avoided.remove(name);
        }

        let cause = |name: &Str| match self.hub.cluster(name).filter(|_| self.matching.contains(name)) {
            None => Cause::Deselected,
            Some(cluster) if Availability::of(cluster).is_down => Cause::Unreachable,
            Some(_) => Cause::Edited,
        };
        let lost = former.difference(chosen).map(|name| (name.clone(), cause(name)));
        let mut gained = chosen.difference(former).cloned();
        for (from, cause) in lost.chain(replaced.into_iter().map(|name| (name, Cause::Unreachable))) {
            self.moves.push(Move { from, to: gained.next(), cause });
        }
    }

    fn incumbents(&self) -> impl Iterator<Item = Candidate> {
        self.assignment.chosen.iter().map(|name| self.candidate(name, Presence::Chosen))
    }

    /// The clusters that the policy could be on and is not.
    pub fn others(&self) -> impl Iterator<Item = Candidate> {
        let Assignment { chosen, avoided, .. } = &self.assignment;
        let free = self.matching.all.iter().filter(|name| !chosen.contains(*name) && !avoided.contains_key(*name));
        free.filter(|name| self.can_use(name)).map(|name| self.candidate(name, self.footprint().presence_on(name)))
    }

    fn candidate(&self, name: &Str, presence: Presence) -> Candidate {
        let cluster = self.availability(name);
        let domain = self.domain_of(name);
        Candidate {
            is_down: cluster.is_down || !(self.answers)(name),
            is_cordoned: cluster.is_cordoned,
            presence,
            is_paused: self.is_paused(name),
            lacks_label: domain.is_empty(),
            lot: fingerprint::of([&*self.policy.key.namespace, &*self.policy.key.name, name.as_str()]),
            name: name.clone(),
            domain,
        }
    }

    pub fn domain_of(&self, cluster: &str) -> Str {
        let label = &self.policy.placing.spread_by;
        self.hub.cluster(cluster).and_then(|cluster| cluster.label(label)).unwrap_or_default().into()
    }
}

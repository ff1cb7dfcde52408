//! Which of a DaemonSet's pods start and stop next.

use roadstead_kinds::int_or_percent;
use roadstead_model::time::SignedDuration;
use roadstead_store::Record;

use super::nodes::{DaemonNode, DaemonNodes};
use super::placement::Fit;
use crate::Plan;
use crate::pods::{PodDigest, PodPhase};
use crate::workloads::history::REVISION_LABEL;
use crate::workloads::workload::Workload;

/// A pod that has ended is replaced no sooner than this after its creation, in case its node turns down every one.
const MIN_LIFETIME: SignedDuration = SignedDuration::from_secs(3);

#[derive(Default)]
pub(super) struct DaemonSteps<'a> {
    /// The nodes that get a new pod.
    pub starts: Vec<&'a str>,
    pub stops: Vec<&'a Record>,
}

/// How an outdated pod is replaced.
#[derive(Clone, Copy, PartialEq)]
enum DaemonUpdate {
    OnDelete,
    StopFirst,
    StartFirst,
}

impl DaemonUpdate {
    /// The DaemonSet's update strategy, and how many of its `wanted` nodes may be updating at a time.
    fn of(set: &Workload, wanted: i64) -> (Self, i64) {
        let limit = |field| int_or_percent::ceil(&set.spec("updateStrategy.rollingUpdate")[field], wanted);
        match limit("maxSurge") {
            _ if *set.spec("updateStrategy.type") == "OnDelete" => (Self::OnDelete, 0),
            0 => (Self::StopFirst, limit("maxUnavailable").max(1)),
            surge => (Self::StartFirst, surge),
        }
    }
}

impl<'a> DaemonSteps<'a> {
    /// The steps towards one pod with this `hash` on each wanted node. `plan` gets the Events and timers.
    pub fn towards(set: &Workload, nodes: &'a DaemonNodes, hash: &str, plan: &mut Plan) -> Self {
        let (update, mut budget) = DaemonUpdate::of(set, nodes.counts.desired);
        let (mut steps, mut outdated) = (Self::default(), Vec::new());
        steps.starts.extend(nodes.vacant.iter().take(set.burst()).map(|node| node.as_str()));
        if update == DaemonUpdate::StopFirst {
            budget -= nodes.vacant.len() as i64 + nodes.counts.starting;
        }
        for (node, placed) in nodes.due(budget.try_into().unwrap_or(0)) {
            if matches!(placed.fit, None | Some(Fit::Excluded)) {
                steps.stops.extend(&placed.pods);
                continue;
            }
            let (old, new) = steps.tidy(set, (node, placed), hash, update, plan);
            if placed.fit == Some(Fit::Tolerated) {
                // An update takes the old pod away, though no new one can follow it there.
                let Some(old) = old else { continue };
                match update {
                    _ if new.is_some() => steps.stops.push(old),
                    DaemonUpdate::OnDelete => {}
                    _ if !set.is_available(old) => steps.stops.push(old),
                    DaemonUpdate::StopFirst => outdated.push((node, old)),
                    DaemonUpdate::StartFirst if nodes.counts.available >= nodes.counts.desired => steps.stops.push(old),
                    DaemonUpdate::StartFirst => {}
                }
                continue;
            }
            let is_served = old.or(new).is_some_and(|pod| set.is_available(pod));
            budget -= i64::from(update == DaemonUpdate::StopFirst && !is_served);
            match (old, new) {
                (Some(old), Some(new)) if set.is_available(new) || !PodDigest::of(old).is_ready() => {
                    steps.stops.push(old);
                }
                (Some(_), Some(_)) => budget -= 1,
                (Some(old), None) if is_served => outdated.push((node, old)),
                // Replacing a pod that is not available costs nothing.
                (Some(old), None) => steps.replace(update, node, old),
                (None, _) => {}
            }
        }
        for (node, old) in outdated.into_iter().take(budget.try_into().unwrap_or(0)) {
            steps.replace(update, node, old);
        }
        steps
    }

    fn replace(&mut self, update: DaemonUpdate, node: &'a str, old: &'a Record) {
        match update {
            DaemonUpdate::OnDelete => {}
            DaemonUpdate::StopFirst => self.stops.push(old),
            DaemonUpdate::StartFirst => self.starts.push(node),
        }
    }

    /// Stops a node's ended and redundant pods, and returns the outdated and the up-to-date one that stay. Only a surge
    /// leaves both.
    fn tidy(
        &mut self,
        set: &Workload,
        (node, placed): (&str, &'a DaemonNode),
        hash: &str,
        update: DaemonUpdate,
        plan: &mut Plan,
    ) -> (Option<&'a Record>, Option<&'a Record>) {
        let (mut old, mut new) = (None, None);
        for pod in placed.pods.iter().filter(|pod| !pod.is_deleting()) {
            if PodDigest::of(pod).is_finished() {
                self.clear_ended(set, node, pod, plan);
                continue;
            }
            let is_full = update != DaemonUpdate::StartFirst && old.or(new).is_some();
            match if pod.label(REVISION_LABEL) == Some(hash) { &mut new } else { &mut old } {
                place @ None if !is_full => *place = Some(pod),
                _ => self.stops.push(pod),
            }
        }
        (old, new)
    }

    fn clear_ended(&mut self, set: &Workload, node: &str, pod: &'a Record, plan: &mut Plan) {
        let digest = PodDigest::of(pod);
        if let Some(due) = digest.created_at.checked_add(MIN_LIFETIME).ok().filter(|due| *due > set.world.now)
            && !set.world.is_misdated(digest.created_at)
        {
            return plan.again_at(due);
        }
        let message = format!("The daemon pod {} on node {node} has ended, and is removed", pod.key().name);
        match digest.phase {
            PodPhase::Failed => plan.warn(&set.object, "FailedDaemonPod", message),
            _ => plan.note(&set.object, "SucceededDaemonPod", message),
        }
        self.stops.push(pod);
    }
}

//! StatefulSets: numbered pods that keep their names and volumes, and come and go in order.

mod claims;
mod members;
mod summary;

use std::ops::Range;

use roadstead_kinds::int_or_percent;
use roadstead_model::{Gate, Release, Value};
use roadstead_store::Key;

use self::members::{PodSteps, split_ordinal};
use self::summary::Ordinals;
use super::WorkloadPlan;
use super::history::{REVISIONS, RevisionHistory, TemplateRevision};
use super::workload::Workload;
use crate::pods::{PODS, controller_trigger};
use crate::{Controller, Plan, Trigger, World};

const STATEFUL_SETS: &str = "statefulsets.apps";

pub(crate) struct StatefulSets;

impl Controller for StatefulSets {
    fn triggers(&self) -> Vec<Trigger> {
        let mut triggers = vec![Trigger::itself(STATEFUL_SETS)];
        triggers.extend([PODS, REVISIONS].map(|children| controller_trigger(children, STATEFUL_SETS, "StatefulSet")));
        triggers.extend([PODS, claims::CLAIMS].map(name_freed));
        triggers
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        Workload::decide(world, key, &[PODS, REVISIONS], decide)
    }
}

/// A set may be waiting for the name of a pod, `<set>-<ordinal>`, or of a claim, `<template>-<set>-<ordinal>`.
fn name_freed(resource: &'static str) -> Trigger {
    Trigger::mapped(resource, |world, event, keys| {
        let Key { namespace, name, .. } = event.key();
        if event.current.is_none()
            && let Some((stem, _)) = split_ordinal(name)
        {
            let endings = std::iter::successors(Some(stem), |rest| Some(rest.split_once('-')?.1));
            let sets = endings.filter_map(|name| world.snapshot.find(STATEFUL_SETS, namespace, name));
            keys.extend(sets.map(|set| set.key().clone()));
        }
    })
}

fn decide(set: &Workload) -> WorkloadPlan {
    let history = RevisionHistory::of(set, "controller.kubernetes.io/hash")?;
    let current = history.named(set.status("currentRevision").str());
    set.with_pod_summary(|pods: &mut Ordinals| {
        let mut plan = Plan::default();
        set.report(&mut plan, with_status(set, pods, current, &history.latest));
        if !set.is_leaving() {
            let reassignments = pods.audit.assign_owners(set, &pods.pods);
            PodSteps::new(set, pods, current, &history.latest).advance(reassignments, &mut plan);
            let in_use = pods.in_use.keys().map(|name| name.as_str()).chain([current.name()]);
            plan.extend(history.prune(set, in_use, TemplateRevision::name));
        }
        plan
    })
}

/// The ordinals that are to have a pod.
fn wanted(set: &Workload) -> Range<i64> {
    let start = set.spec("ordinals.start").int();
    start..start + set.replicas()
}

fn is_rolling(set: &Workload) -> bool {
    *set.spec("updateStrategy.type") != "OnDelete"
}

/// How many pods a rolling update may leave unavailable. `None` in a cluster that replaces pods one by one.
fn max_unavailable(set: &Workload) -> Option<i64> {
    let allowed = int_or_percent::floor(set.spec("updateStrategy.rollingUpdate.maxUnavailable"), set.replicas());
    set.world.api.features().is_on(Gate::MaxUnavailableStatefulSet).then_some(allowed.max(1))
}

fn with_status(set: &Workload, pods: &Ordinals, current: &TemplateRevision, latest: &TemplateRevision) -> Value {
    let (all, updated, ready) = (pods.pods.len() as i64, pods.count_at(latest), pods.ready);
    let can_roll_out = is_rolling(set) || set.world.api.features().since(Release::V1_37);
    let is_rolled_out = can_roll_out && [all, updated, ready] == [set.replicas(); 3];
    let current = if is_rolled_out { latest } else { current };
    let mut object = set.with_counts([
        ("replicas", all),
        ("readyReplicas", ready),
        ("availableReplicas", pods.available),
        ("currentReplicas", pods.count_at(current)),
        ("updatedReplicas", updated),
    ]);
    object.set("status.currentRevision", current.name());
    object.set("status.updateRevision", latest.name());
    object.set_default("status.collisionCount", 0);
    object
}

//! StatefulSets: numbered pods that keep their names and volumes, and come and go in order.

mod claims;
mod members;

use roadstead_model::Value;
use roadstead_store::{Key, Record};

use self::members::{Members, split_ordinal};
use super::Decision;
use super::history::{History, REVISION_LABEL, REVISIONS, Revision};
use super::workload::{Workload, count};
use crate::pods::{PODS, PodDigest, claim, controller_trigger};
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

fn decide(set: &Workload) -> Decision {
    let is_member = |pod: &Record| split_ordinal(&pod.key().name).is_some_and(|(stem, _)| stem == set.object.name());
    let pods = claim(set.world, &set.record, PODS, is_member)?;
    let history = History::of(set, "controller.kubernetes.io/hash")?;
    let current = history.named(set.status("currentRevision").str());

    let mut plan = Plan::default();
    set.report(&mut plan, with_status(set, &pods, current, &history.latest));
    set.await_availability(&mut plan, &pods);
    if !set.is_leaving() {
        Members::new(set, &pods, current, &history.latest).advance(&mut plan);
        let in_use = pods.iter().filter_map(|pod| pod.label(REVISION_LABEL)).chain([current.name()]);
        plan.extend(history.prune(set, in_use, Revision::name));
    }
    Ok(plan)
}

fn is_rolling(set: &Workload) -> bool {
    *set.spec("updateStrategy.type") != "OnDelete"
}

/// How many of the pods that are staying were made from this revision.
fn count_at(pods: &[Record], revision: &Revision) -> i64 {
    count(pods.iter().filter(|pod| !pod.is_deleting() && pod.label(REVISION_LABEL) == Some(revision.name())))
}

fn with_status(set: &Workload, pods: &[Record], current: &Revision, latest: &Revision) -> Value {
    let (all, updated) = (count(pods.iter()), count_at(pods, latest));
    let ready = count(pods.iter().filter(|pod| PodDigest::of(pod).is_ready()));
    let is_rolled_out = is_rolling(set) && [all, updated, ready] == [set.replicas(); 3];
    let current = if is_rolled_out { latest } else { current };
    let mut object = set.with_counts([
        ("replicas", all),
        ("readyReplicas", ready),
        ("availableReplicas", count(pods.iter().filter(|pod| set.is_available(pod)))),
        ("currentReplicas", count_at(pods, current)),
        ("updatedReplicas", updated),
    ]);
    object.set("status.currentRevision", current.name());
    object.set("status.updateRevision", latest.name());
    object.set_default("status.collisionCount", 0);
    object
}

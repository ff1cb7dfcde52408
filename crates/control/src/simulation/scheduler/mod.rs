//! Binds pending pods to simulated nodes.
//!
//! All pods share one key. A decision brings its picture of the nodes up to date and then places the waiting pods in it,
//! and the next one starts only when those bindings are stored, so no node is promised twice.

mod cache;
mod demand;
mod directory;
mod node_info;
#[cfg(test)]
mod tests;
mod topology;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Value, value};
use roadstead_store::{Event, Key, Record, Table};

use self::cache::{SchedulerCache, SchedulingFailure};
use super::storage::{self, CLAIMS, VOLUMES};
use super::{has_finished, node_name};
use crate::pods::PODS;
use crate::{Controller, Plan, Trigger, World, Write};

/// The pods that found no node are tried again after this long for each of them, and for each node that was tried in vain.
/// However many there are, they then take a small share of a core.
const PAUSE_FOR_POD: SignedDuration = SignedDuration::from_micros(1000);
const PAUSE_FOR_NODE: SignedDuration = SignedDuration::from_micros(25);
/// The shortest pause that is worth a timer.
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_millis(10);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub(crate) struct Scheduler {
    /// Whether the last decision found a node for every pod. If so, few changes call for another.
    is_idle: Arc<AtomicBool>,
}

/// What one decision leaves for the next.
#[derive(Default)]
struct Memo {
    /// The pods as of the last decision.
    seen: Table,
    waiting: BTreeMap<Key, Record>,
    /// Before this time, only the pods that have changed are tried.
    retry_at: Option<Timestamp>,
    /// The nodes and what they hold. Built when a pod first waits.
    cluster: Option<SchedulerCache>,
}

fn the_key() -> Key {
    Key::new("pods", "", "")
}

fn is_waiting(pod: &Record) -> bool {
    node_name(pod).is_none()
        && !pod.is_deleting()
        && !has_finished(pod)
        && pod.field("spec.schedulerName") == Some("default-scheduler")
}

/// Whether a pod has come to wait, or may have made room for one that a decision under way is about to turn down.
fn stirs_the_idle(event: &Event) -> bool {
    let Some(pod) = &event.current else { return true };
    is_waiting(pod) || has_finished(pod) || event.previous.as_ref().is_some_and(|old| !old.labels().eq(pod.labels()))
}

impl Controller for Scheduler {
    fn triggers(&self) -> Vec<Trigger> {
        let is_idle = self.is_idle.clone();
        let pods = Trigger::mapped(PODS, move |_, event, keys| {
            keys.extend((!is_idle.load(Ordering::SeqCst) || stirs_the_idle(event)).then(the_key));
        });
        let others = ["nodes", "namespaces", CLAIMS, VOLUMES];
        others.map(|it| Trigger::mapped(it, |_, _, keys| keys.push(the_key()))).into_iter().chain([pods]).collect()
    }

    fn all_keys(&self, _: &World) -> Vec<Key> {
        vec![the_key()]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let (mut memo, mut plan) = (world.recall::<Memo>(key).unwrap_or_default(), Plan::default());
        // A binding that a webhook refuses must not hold up those of other pods.
        plan.carry_on_after_failures();
        let bound = memo.schedule(world, &mut plan);
        self.is_idle.store(bound == memo.waiting.len(), Ordering::SeqCst);
        world.remember(key, memo);
        plan
    }
}

impl Memo {
    /// Returns how many pods the plan binds.
    fn schedule(&mut self, world: &World, plan: &mut Plan) -> usize {
        let mut due = self.catch_up(world);
        let retry_at = self.retry_at.filter(|at| world.now < *at && *at <= world.now + LONGEST_PAUSE);
        match retry_at {
            Some(at) if due.len() < self.waiting.len() => plan.again_at(at),
            Some(_) => {}
            None => due = self.waiting.values().cloned().collect(),
        }
        if due.is_empty() && self.cluster.is_none() {
            return 0;
        }
        let cluster = self.cluster.get_or_insert_default();
        cluster.catch_up(world);

        let (mut bound, mut stuck) = (0, Vec::new());
        for (pod, record) in in_turn(world, &due) {
            match cluster.place(world, &pod, record) {
                Ok(node) => {
                    plan.add(bind(&pod, &node));
                    bound += 1;
                }
                Err(refusal) => stuck.push((pod, refusal)),
            }
        }
        let nodes_tried = cluster.end_decision(world);
        if retry_at.is_none() {
            self.retry_at = pause_after(due.len() - bound, nodes_tried).map(|pause| world.now + pause);
        }

        plan.then();
        for (pod, refusal) in &stuck {
            if let SchedulingFailure::Unschedulable(why) = refusal {
                explain(world, pod, why, plan);
            }
        }
        plan.then().extend(stuck.iter().flat_map(|(pod, _)| storage::ephemeral_claims(world, pod)));
        bound
    }

    /// Catches up with the changes since the last decision, and returns the changed pods that are waiting.
    fn catch_up(&mut self, world: &World) -> Vec<Record> {
        let (pods, mut changed) = (world.snapshot.table(PODS), Vec::new());
        for (old, new) in pods.changes_since(&self.seen) {
            if let Some(old) = old {
                self.waiting.remove(old.key());
            }
            if let Some(new) = new.filter(|pod| is_waiting(pod)) {
                self.waiting.insert(new.key().clone(), new.clone());
                changed.push(new.clone());
            }
        }
        self.seen = pods;
        changed
    }
}

/// The pods that may be bound now, the most important first.
fn in_turn<'a>(world: &World, pods: &'a [Record]) -> Vec<(Value, &'a Record)> {
    let ours = pods.iter().filter(|pod| world.is_open(&pod.key().namespace) && !world.is_managed_elsewhere(pod.key()));
    let read = ours.map(|record| (world.read(record), record));
    let mut pods: Vec<_> = read.filter(|(pod, _)| pod.at("spec.schedulingGates").is_zero()).collect();
    pods.sort_by_cached_key(|(pod, record)| {
        (Reverse(pod.at("spec.priority").int()), pod.at("metadata.creationTimestamp").time(), record.revision())
    });
    pods
}

fn pause_after(pods_left: usize, nodes_tried: usize) -> Option<SignedDuration> {
    let times = |pause: SignedDuration, count: usize| pause.saturating_mul(count.try_into().unwrap_or(i32::MAX));
    let pause = times(PAUSE_FOR_POD, pods_left).saturating_add(times(PAUSE_FOR_NODE, nodes_tried));
    (pause >= SHORTEST_PAUSE).then(|| pause.min(LONGEST_PAUSE))
}

fn bind(pod: &Value, node: &str) -> Write {
    let binding = value!({
        "metadata": {"name": pod.name(), "namespace": pod.namespace(), "uid": pod.uid()},
        "target": {"kind": "Node", "name": node},
    });
    let message = format!("Successfully assigned {}/{} to {node}", pod.namespace(), pod.name());
    Write::create("pods", binding).through("binding").announced(pod, ["Scheduled", "FailedScheduling"], message)
}

fn explain(world: &World, old: &Value, why: &str, plan: &mut Plan) {
    if old.condition("PodScheduled").is_some_and(|it| it["message"] == *why) {
        return;
    }
    let mut pod = old.clone();
    pod.set_condition(value!({
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": why,
        "observedGeneration": old.generation(),
        "lastTransitionTime": world.now,
    }));
    plan.warn(old, "FailedScheduling", why);
    plan.set_status("pods", old, pod);
}

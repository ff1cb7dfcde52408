//! The device taint eviction controller: deletes the pods whose devices have a `NoExecute` taint that their claims do not
//! tolerate, and says in each DeviceTaintRule how far that has come.

mod claims;
mod rule_status;
mod taints;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use parking_lot::Mutex;
use roadstead_api::DeleteOptions;
use roadstead_model::time::Timestamp;
use roadstead_model::{Gate, Str, Value, value};
use roadstead_store::{Event, Key, Record};

use self::claims::Allocation;
use self::rule_status::Progress;
use self::taints::{RULES, Rule, SLICES};
use crate::pods::PODS;
use crate::{Controller, Plan, Trigger, World, Write};

pub(crate) const CLAIMS: &str = "resourceclaims.resource.k8s.io";

/// Its keys are claims, whose pods it evicts, and rules, whose status it writes.
#[derive(Default)]
pub(crate) struct DeviceTaintEviction {
    /// The evictions for each rule, by the rule's name.
    progress: Mutex<HashMap<Str, Progress>>,
}

impl Controller for DeviceTaintEviction {
    fn triggers(&self) -> Vec<Trigger> {
        let follow = |resource, concerned: fn(&World, &Event, &mut Vec<Key>)| {
            Trigger::mapped(resource, move |world, event, keys| {
                if is_on(world) {
                    concerned(world, event, keys);
                }
            })
        };
        vec![follow(CLAIMS, on_claim), follow(PODS, on_pod), follow(SLICES, on_slice), follow(RULES, on_rule)]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        if !is_on(world) {
            return Vec::new();
        }
        keys_of(claims::in_use(world).chain(taints::rules(world))).collect()
    }

    fn summarizes(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        match (world.snapshot.get(key), key.resource == RULES) {
            (Some(claim), false) => self.evict(world, &claim),
            (Some(rule), true) => {
                let evicted = self.with_progress(&rule, |progress| progress.count_evicted(world));
                rule_status::decide(world, &rule, evicted)
            }
            (None, true) => {
                self.progress.lock().remove(&key.name);
                Plan::default()
            }
            (None, false) => Plan::default(),
        }
    }
}

impl DeviceTaintEviction {
    fn evict(&self, world: &World, claim: &Record) -> Plan {
        let mut plan = Plan::default();
        let allocation = Allocation::of(claim);
        let rules = taints::rules(world).filter(|rule| Rule::of(rule).evicts());
        let by_rules: Vec<_> = rules.filter_map(|rule| Some((Rule::of(&rule).deadline(allocation)?, rule))).collect();

        let deadlines = by_rules.iter().map(|(deadline, _)| *deadline);
        let Some(deadline) = deadlines.chain(taints::deadline_from_slices(world, allocation)).min() else {
            return plan;
        };
        if deadline > world.now {
            plan.again_at(deadline);
            return plan;
        }

        let mut deletions = Vec::new();
        for record in claims::pods_using(world, claim) {
            for (_, rule) in &by_rules {
                self.with_progress(rule, |progress| progress.expect(&record));
            }
            let pod = world.read(&record);
            plan.set_status(PODS, &pod, marked(pod.clone(), world.now));

            let reasons = ["DeviceTaintManagerEviction", "FailedDelete"];
            let deletion = Write::delete(&record, DeleteOptions::default());
            deletions.push(deletion.announced(&pod, reasons, "Marking for deletion"));
        }
        plan.then().extend(deletions);
        plan
    }

    fn with_progress<T>(&self, rule: &Record, work: impl FnOnce(&mut Progress) -> T) -> T {
        let mut all = self.progress.lock();
        let progress = all.entry(rule.key().name.clone()).or_default();
        progress.belong_to(rule);
        work(progress)
    }
}

/// The pod with the condition that says why it is evicted, which a Job's failure policy may excuse.
fn marked(mut pod: Value, now: Timestamp) -> Value {
    pod.set_condition(value!({
        "type": "DisruptionTarget", "status": "True", "reason": "DeletionByDeviceTaintManager",
        "message": "its claim does not tolerate a NoExecute taint of a device", "lastTransitionTime": now,
    }));
    pod
}

fn is_on(world: &World) -> bool {
    world.api.features().is_on(Gate::DRADeviceTaints)
}

fn keys_of(records: impl Iterator<Item = Record>) -> impl Iterator<Item = Key> {
    records.map(|record| record.key().clone())
}

fn versions(event: &Event) -> impl Iterator<Item = &Record> {
    event.previous.iter().chain(&event.current)
}

/// Adds the keys of a claim that has pods, and of the rules that drive them off.
fn add_claim(world: &World, claim: &Record, keys: &mut Vec<Key>) {
    let allocation = Allocation::of(claim);
    if allocation.is_in_use() {
        keys.push(claim.key().clone());
        let drives_off = |rule: &Rule| rule.evicts() && rule.deadline(allocation).is_some();
        keys.extend(keys_of(taints::rules(world).filter(|rule| drives_off(Rule::of(rule)))));
    }
}

fn on_claim(world: &World, event: &Event, keys: &mut Vec<Key>) {
    versions(event).for_each(|claim| add_claim(world, claim, keys));
}

fn on_pod(world: &World, event: &Event, keys: &mut Vec<Key>) {
    for claim in claims::reserved_for(world, event.record()).iter() {
        add_claim(world, claim, keys);
    }
}

fn on_slice(world: &World, event: &Event, keys: &mut Vec<Key>) {
    // A slice without taints matters too, since its generation decides which of its pool's slices count.
    if world.all(CLAIMS).next().is_none() || !taints::has_tainted_pool(world, event.record()) {
        return;
    }
    let pool = taints::pool_of(event.record());
    let is_in_pool = |claim: &Record| Allocation::of(claim).devices.iter().any(|device| device.pool == *pool);
    keys.extend(keys_of(claims::in_use(world).filter(is_in_pool)));
}

fn on_rule(world: &World, event: &Event, keys: &mut Vec<Key>) {
    keys.push(event.key().clone());
    let Some(rule) = event.current.as_ref().map(Rule::of).filter(|rule| rule.evicts()) else { return };
    if event.previous.as_ref().map(Rule::of) != Some(rule) {
        keys.extend(keys_of(claims::in_use(world).filter(|claim| rule.deadline(Allocation::of(claim)).is_some())));
    }
}

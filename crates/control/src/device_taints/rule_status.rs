//! The condition `EvictionInProgress` of a DeviceTaintRule.

use std::collections::{HashMap, HashSet};

use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record};

use super::CLAIMS;
use super::claims::{self, Allocation};
use super::taints::{RULES, Rule};
use crate::{Plan, World};

const CONDITION: &str = "EvictionInProgress";

/// The pods that have been evicted for one rule since the controller started. They are gone, so the store cannot tell.
#[derive(Default)]
pub(super) struct Progress {
    rule_uid: Str,
    /// The pods whose deletion has been planned and not yet seen, by uid.
    expected: HashMap<Str, Key>,
    evicted: usize,
}

impl Progress {
    /// Starts again if the rule is a new one under an old name.
    pub fn belong_to(&mut self, rule: &Record) {
        if self.rule_uid != rule.uid() {
            *self = Self { rule_uid: rule.uid().into(), ..Self::default() };
        }
    }

    pub fn expect(&mut self, pod: &Record) {
        self.expected.insert(pod.uid().into(), pod.key().clone());
    }

    pub fn count_evicted(&mut self, world: &World) -> usize {
        let before = self.expected.len();
        self.expected
            .retain(|uid, key| world.snapshot.get(key).is_some_and(|it| *uid == it.uid() && !it.is_deleting()));
        self.evicted += before - self.expected.len();
        self.evicted
    }
}

pub(super) fn decide(world: &World, record: &Record, evicted: usize) -> Plan {
    let mut plan = Plan::default();
    let (old, rule) = (world.read(record), Rule::of(record));
    let is_current = |condition: &&Value| condition["observedGeneration"].int() == old.generation();
    let reported = old.condition(CONDITION).filter(is_current).map(|condition| condition["reason"].str());

    let (status, reason, message) = match rule.effect.as_str() {
        "NoExecute" => {
            let pending = AffectedPods::of(world, rule);
            let done = format!("{} evicted since starting the controller.", counted(evicted, "pod"));
            match (pending.pods, evicted) {
                (1.., 0) => ("True", "PodsPendingEviction", pending.to_be_evicted()),
                (1.., _) => ("True", "PodsPendingEviction", format!("{} {done}", pending.to_be_evicted())),
                // A restart has lost the count.
                (0, 0) if reported == Some("Completed") => return plan,
                (0, 0) => ("False", "NotStarted", String::new()),
                (0, _) => ("False", "Completed", done),
            }
        }
        // A trial is worked out once for each spec, since it reads every slice and claim.
        "None" if reported.is_some() => return plan,
        "None" => ("False", "NoEffect", trial(world, rule)),
        _ => ("False", "OtherEffect", "Only the effect NoExecute evicts pods.".to_owned()),
    };

    let mut updated = old.clone();
    updated.set_condition(value!({
        "type": CONDITION, "status": status, "reason": reason, "message": message,
        "observedGeneration": old.generation(), "lastTransitionTime": world.now,
    }));
    plan.set_status(RULES, &old, updated);
    plan
}

/// What the rule would do with the effect `NoExecute`.
fn trial(world: &World, rule: &Rule) -> String {
    let selected_in = |claim: Record| {
        Allocation::of(&claim).devices.iter().filter(|device| rule.selects(&device.pool, &device.name)).count()
    };
    let published = counted(rule.count_published(world), "published device");
    let allocated = counted(world.all(CLAIMS).map(selected_in).sum(), "allocated device");
    let affected = AffectedPods::of(world, rule);

    format!(
        "{published} selected. {allocated} selected. {} would be evicted in {} if the effect was NoExecute. \
         These numbers are not kept up to date.",
        counted(affected.pods, "pod"),
        affected.place(),
    )
}

/// The pods that a rule drives off, now or when their tolerations end.
struct AffectedPods {
    pods: usize,
    namespaces: usize,
}

impl AffectedPods {
    fn of(world: &World, rule: &Rule) -> Self {
        let claims = claims::in_use(world).filter(|claim| rule.deadline(Allocation::of(claim)).is_some());
        let pods: HashSet<_> =
            claims.flat_map(|claim| claims::pods_using(world, &claim)).map(|pod| pod.key().clone()).collect();
        let namespaces: HashSet<_> = pods.iter().map(|pod| &pod.namespace).collect();
        Self { pods: pods.len(), namespaces: namespaces.len() }
    }

    fn to_be_evicted(&self) -> String {
        let need = if self.pods == 1 { "needs" } else { "need" };
        format!("{} {need} to be evicted in {}.", counted(self.pods, "pod"), self.place())
    }

    fn place(&self) -> String {
        counted(self.namespaces, if self.namespaces == 1 { "namespace" } else { "different namespace" })
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

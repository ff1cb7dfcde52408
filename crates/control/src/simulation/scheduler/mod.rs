//! Binds pending pods to simulated nodes.
//!
//! All pods share one key. A decision adds up what the nodes hold and then places every waiting pod against that tally,
//! and the next one starts only when those bindings are stored, so no node is promised twice.

mod demand;
mod site;
#[cfg(test)]
mod tests;
mod topology;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use self::demand::Demand;
use self::site::Site;
use self::topology::Topology;
use super::storage::{self, CLAIMS, VOLUMES};
use super::{has_finished, is_simulated, node_name, pods_on};
use crate::{Controller, Plan, Trigger, World, Write};

#[derive(Default)]
pub(crate) struct Scheduler {
    /// Whether the last decision found a node for every pod. If so, only a new pod calls for another.
    is_idle: Arc<AtomicBool>,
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

impl Controller for Scheduler {
    fn triggers(&self) -> Vec<Trigger> {
        let is_idle = self.is_idle.clone();
        let pods = Trigger::mapped("pods", move |_, event, keys| {
            let matters = !is_idle.load(Ordering::SeqCst) || event.current.as_ref().is_some_and(is_waiting);
            keys.extend(matters.then(the_key));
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

    fn decide(&self, world: &World, _: &Key) -> Plan {
        let waiting = world.all("pods").filter(|pod| is_waiting(pod) && world.is_open(&pod.key().namespace));
        let waiting =
            waiting.filter(|pod| !world.is_managed_elsewhere(pod.key())).map(|record| (world.read(&record), record));
        let mut waiting: Vec<_> = waiting.filter(|(pod, _)| pod.at("spec.schedulingGates").is_zero()).collect();
        waiting.sort_by_cached_key(|(pod, record)| {
            (Reverse(pod.at("spec.priority").int()), pod.at("metadata.creationTimestamp").time(), record.revision())
        });
        let (mut plan, mut stuck) = (Plan::default(), Vec::new());
        // A binding that a webhook refuses must not hold up those of other pods.
        plan.carry_on_after_failures();
        if !waiting.is_empty() {
            let mut cluster = Cluster::survey(world);
            for (pod, record) in waiting {
                match cluster.place(&pod, record) {
                    Ok(node) => plan.add(bind(&pod, node)),
                    Err(why) => stuck.push((pod, why)),
                }
            }
        }
        self.is_idle.store(stuck.is_empty(), Ordering::SeqCst);
        plan.then();
        for (pod, why) in &stuck {
            explain(world, pod, why.as_deref(), &mut plan);
        }
        plan.then().extend(stuck.iter().flat_map(|(pod, _)| storage::ephemeral_claims(world, pod)));
        plan
    }
}

fn bind(pod: &Value, node: &str) -> Write {
    let binding = value!({
        "metadata": {"name": pod.name(), "namespace": pod.namespace(), "uid": pod.uid()},
        "target": {"kind": "Node", "name": node},
    });
    let message = format!("Successfully assigned {}/{} to {node}", pod.namespace(), pod.name());
    Write::create("pods", binding).through("binding").announced(pod, ["Scheduled", "FailedScheduling"], message)
}

fn explain(world: &World, old: &Value, why: Option<&str>, plan: &mut Plan) {
    let Some(why) = why.filter(|why| old.condition("PodScheduled").is_none_or(|it| it["message"] != *why)) else {
        return;
    };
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

/// The nodes and what they hold, with the pods that this decision has placed so far.
struct Cluster<'a> {
    world: &'a World,
    sites: Vec<Site>,
    real_nodes: Vec<Value>,
    topology: Topology<'a>,
}

impl<'a> Cluster<'a> {
    fn survey(world: &'a World) -> Self {
        let (simulated, real): (Vec<_>, Vec<_>) = world.all("nodes").partition(is_simulated);
        let sites = simulated.iter().map(|node| Site::new(world.read(node))).collect();
        let real_nodes = real.iter().map(|node| world.read(node)).collect();
        let mut cluster = Self { world, sites, real_nodes, topology: Topology::new(world) };
        for (index, node) in simulated.iter().enumerate() {
            for pod in pods_on(world, &node.key().name).filter(|pod| !has_finished(pod)) {
                cluster.settle(index, &pod, pod.digest(|pod| Demand::of(&world.read(pod))));
            }
        }
        cluster
    }

    fn settle(&mut self, index: usize, pod: &Record, demand: &Demand) {
        self.sites[index].add(pod, demand);
        self.topology.add(index, pod, demand);
    }

    /// Takes room for a pod and returns the node's name; or else why there is none, unless the pod is for a real node.
    fn place(&mut self, pod: &Value, record: Record) -> Result<&str, Option<String>> {
        let suits = |node: &Value| site::is_selected(pod, node);
        if self.real_nodes.iter().any(suits) && !self.sites.iter().any(|site| suits(&site.node)) {
            return Err(None);
        }
        let total = self.sites.len();
        let refuse = |why: String| Some(format!("0/{total} nodes are available: {why}."));
        let volumes = bound_volumes(self.world, pod).map_err(refuse)?;
        let demand = Demand::of(pod);
        let rules = self.topology.rules_for(pod, &record, &self.sites);
        let (mut obstacles, mut best) = (BTreeMap::<_, usize>::new(), None);
        for (index, site) in self.sites.iter().enumerate() {
            let obstacle = site.obstacle(pod, &demand, &volumes).or_else(|| rules.obstacle(&site.node).map(Into::into));
            match obstacle {
                Some(obstacle) => *obstacles.entry(obstacle).or_default() += 1,
                None => best = best.into_iter().chain([(site.rank(pod, &record), index)]).min(),
            }
        }
        let Some((_, index)) = best else {
            let counts: Vec<_> = obstacles.iter().map(|(obstacle, count)| format!("{count} {obstacle}")).collect();
            return Err(refuse(if total == 0 { "no node is simulated".into() } else { counts.join(", ") }));
        };
        self.settle(index, &record, &demand);
        Ok(self.sites[index].node.name())
    }
}

/// The volumes behind a pod's claims, or why it cannot have them yet.
fn bound_volumes(world: &World, pod: &Value) -> Result<Vec<Value>, String> {
    let mut volumes = Vec::new();
    for volume in pod.at("spec.volumes").items() {
        let Some(name) = storage::claim_name(pod, volume) else { continue };
        let refuse = |why: &str| format!("persistentvolumeclaim {name:?} {why}");
        let claim = world.find(CLAIMS, pod.namespace(), &name).ok_or_else(|| refuse("not found"))?;
        if claim.is_deleting() {
            return Err(refuse("is being deleted"));
        } else if volume.has("ephemeral") && claim.controller().is_none_or(|owner| owner["uid"] != pod.uid()) {
            return Err(refuse("was not created for this pod"));
        } else if *claim.at("status.phase") != "Bound" {
            return Err("pod has unbound immediate PersistentVolumeClaims".into());
        }
        volumes.extend(world.find(VOLUMES, "", claim.at("spec.volumeName").str()));
    }
    Ok(volumes)
}

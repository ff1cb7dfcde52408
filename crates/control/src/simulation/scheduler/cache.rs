//! The nodes and what they hold, kept up to date from one decision to the next, and the search for a pod's node.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use roadstead_model::{Str, Value};
use roadstead_store::{Key, Record, Table};

use super::demand::{PodRequests, REQUIRED};
use super::directory::Directory;
use super::node_info::{self, NodeInfo, NodeScore, PREFERRED};
use super::topology::{Residents, Topology, TopologyRules};
use crate::World;
use crate::pods::{PODS, PodChange};
use crate::simulation::storage::{self, CLAIMS, VOLUMES};
use crate::simulation::{has_finished, is_simulated, node_name, pods_on};

/// How many nodes one part of a search compares. As with kube-scheduler, a pod in a large cluster gets a good node rather
/// than the best. It is refused only if none at all will have it.
const SAMPLE: usize = 64;

#[derive(Default)]
pub(super) struct SchedulerCache {
    /// The nodes as of the last update of the cache.
    seen_nodes: Table,
    seen_pods: Table,
    sites: HashMap<Str, NodeInfo>,
    directory: Directory,
    /// The nodes, ordered by their number of pods.
    by_load: BTreeSet<(i64, Str)>,
    /// Where the last search that went round has ended.
    cursor: Str,
    real_nodes: HashMap<Str, Value>,
    real_directory: Directory,
    /// The pods with a required anti-affinity, and their nodes.
    repellers: BTreeMap<Key, (Record, Str)>,
    /// The pod counts for affinity and spread. They are made when a pod is placed, and again after the nodes have
    /// changed.
    topology: Option<Topology>,
    /// The pods that this decision has placed, and their nodes.
    assumed: HashMap<Key, (Record, Str)>,
    /// Why this decision has found no node, by the [class](PodInfo::class) of the pod. Replicas then share one search.
    refusals: HashMap<String, SchedulingFailure>,
}

/// Why a pod is not scheduled.
#[derive(Clone)]
pub(super) enum SchedulingFailure {
    /// The pod selects real nodes and no simulated one, so it is some other scheduler's.
    ForRealNode,
    /// No node will have the pod. The reason is in kube-scheduler's words.
    Unschedulable(String),
}

/// A pod, with all that decides whether a node will have it.
struct PodInfo<'a> {
    pod: &'a Value,
    record: &'a Record,
    volumes: Vec<Value>,
    rules: TopologyRules,
}

impl SchedulerCache {
    /// Takes in what has changed since the last decision.
    pub fn catch_up(&mut self, world: &World) {
        let (pods, nodes) = (world.snapshot.table(PODS), world.snapshot.table("nodes"));
        let seen = std::mem::replace(&mut self.seen_pods, pods.clone());
        for (old, new) in pods.changes_since(&seen) {
            old.into_iter().for_each(|pod| self.count_stored(world, pod, PodChange::Leave));
            new.into_iter().for_each(|pod| self.count_stored(world, pod, PodChange::Enter));
        }
        let seen = std::mem::replace(&mut self.seen_nodes, nodes.clone());
        for (old, new) in nodes.changes_since(&seen) {
            if let Some(node) = new.or(old) {
                self.change_node(world, &node.key().name, new);
            }
        }
        self.topology.take_if(|topology| topology.is_outdated(world));
    }

    /// Takes room for a pod until [`end_decision`](Self::end_decision), and returns the node's name.
    pub fn place(&mut self, world: &World, pod: &Value, record: &Record) -> Result<Str, SchedulingFailure> {
        let volumes = bound_volumes(world, pod).map_err(|why| self.refuse(pod, || why))?;
        let residents = Residents { world, sites: &self.sites, assumed: &self.assumed };
        let topology = self.topology.get_or_insert_with(|| Topology::new(&residents, self.repellers.values()));
        let applicant = PodInfo { pod, record, volumes, rules: topology.rules_for(&residents, pod, record) };
        if !self.refusals.is_empty()
            && let Some(refusal) = self.refusals.get(&applicant.class())
        {
            return Err(refusal.clone());
        }
        let Some(node) = self.search(&applicant) else {
            let refusal = self.refuse(pod, || self.describe_obstacles(&applicant));
            self.refusals.insert(applicant.class(), refusal.clone());
            return Err(refusal);
        };
        self.count(world, record, &node, PodChange::Enter);
        self.assumed.insert(record.key().clone(), (record.clone(), node.clone()));
        Ok(node)
    }

    /// Gives back the room that was taken, and returns how many nodes were tried in vain. A binding that succeeds comes
    /// back as a change to its pod.
    pub fn end_decision(&mut self, world: &World) -> usize {
        for (pod, node) in std::mem::take(&mut self.assumed).values() {
            self.count(world, pod, node, PodChange::Leave);
        }
        std::mem::take(&mut self.refusals).len() * (self.sites.len() + self.real_nodes.len())
    }

    /// Finds a node for a pod. It compares the emptiest nodes; unless one of those is ideal, it goes on round the nodes
    /// that the pod prefers, and those that it selects.
    fn search(&mut self, applicant: &PodInfo) -> Option<Str> {
        let rank = |name: &Str| -> Option<(NodeScore, Str)> {
            let site = self.sites.get(name).filter(|site| self.obstacle(site, applicant).is_none())?;
            Some((site.rank(applicant.pod, applicant.record), name.clone()))
        };
        let (required, mut best) = (self.directory.required_by(applicant.pod), None);
        if required.iter().flat_map(|pool| self.directory.round(*pool, &self.cursor)).nth(1).is_some() {
            for found in self.by_load.iter().take(SAMPLE).filter_map(|(_, name)| rank(name)) {
                if found.0.is_ideal_for(applicant.pod) {
                    return Some(found.1);
                }
                best = best.into_iter().chain([found]).min();
            }
        }

        let wishes = applicant.pod.at(PREFERRED).items().iter();
        for pool in wishes.flat_map(|wish| self.directory.matching(&wish["preference"])) {
            let sample = self.directory.round(pool, &self.cursor).take(SAMPLE);
            best = best.into_iter().chain(sample.filter_map(rank)).min();
        }
        let mut last = None;
        for pool in required {
            for (tried, name) in self.directory.round(pool, &self.cursor).enumerate() {
                if tried >= SAMPLE && best.is_some() {
                    break;
                }
                best = best.into_iter().chain(rank(name)).min();
                last = Some(name);
            }
        }
        self.cursor = last.unwrap_or(&self.cursor).clone();
        best.map(|(_, name)| name)
    }

    fn obstacle(&self, site: &NodeInfo, applicant: &PodInfo) -> Option<std::borrow::Cow<'static, str>> {
        let own = site.obstacle(applicant.pod, PodRequests::of(applicant.record), &applicant.volumes);
        own.or_else(|| self.topology.as_ref()?.obstacle(&applicant.rules, &site.node).map(Into::into))
    }

    fn describe_obstacles(&self, applicant: &PodInfo) -> String {
        let mut obstacles = BTreeMap::new();
        for obstacle in self.sites.values().filter_map(|site| self.obstacle(site, applicant)) {
            PodChange::Enter.tally(&mut obstacles, obstacle);
        }
        let counts: Vec<_> = obstacles.iter().map(|(obstacle, count)| format!("{count} {obstacle}")).collect();
        if self.sites.is_empty() { "no node is simulated".into() } else { counts.join(", ") }
    }

    fn refuse(&self, pod: &Value, why: impl FnOnce() -> String) -> SchedulingFailure {
        let selects_any = |directory: &Directory, is_selected: &dyn Fn(&Str) -> bool| {
            directory.required_by(pod).into_iter().flat_map(|pool| directory.round(pool, &self.cursor)).any(is_selected)
        };
        let is_for_real_node =
            selects_any(&self.real_directory, &|name| node_info::is_selected(pod, &self.real_nodes[name]))
                && !selects_any(&self.directory, &|name| node_info::is_selected(pod, &self.sites[name].node));
        if is_for_real_node {
            return SchedulingFailure::ForRealNode;
        }
        SchedulingFailure::Unschedulable(format!("0/{} nodes are available: {}.", self.sites.len(), why()))
    }

    fn count_stored(&mut self, world: &World, pod: &Record, step: PodChange) {
        if let Some(node) = node_name(pod).filter(|_| !has_finished(pod)) {
            self.count(world, pod, node, step);
        }
    }

    fn count(&mut self, world: &World, pod: &Record, node: &str, step: PodChange) {
        let Some(site) = self.sites.get_mut(node) else { return };
        self.by_load.remove(&(site.pods, node.into()));
        site.count(pod, step);
        self.by_load.insert((site.pods, node.into()));
        if !PodRequests::of(pod).repels.is_empty() {
            step.enter(&mut self.repellers, pod.key().clone(), (pod.clone(), node.into()));
        }
        if let Some(topology) = &mut self.topology {
            topology.count(world, pod, site, step);
        }
    }

    /// Updates one node. The cache's pods must have been brought up to this world first.
    fn change_node(&mut self, world: &World, name: &Str, record: Option<&Record>) {
        if let Some(node) = self.real_nodes.remove(name) {
            self.real_directory.file(&node, PodChange::Leave);
        }
        let node = record.map(|record| world.read(record)).unwrap_or_default();
        let new = record.filter(|record| is_simulated(record)).map(|_| NodeInfo::new(&node));
        if new.is_none() && record.is_some() {
            self.real_directory.file(&node, PodChange::Enter);
            self.real_nodes.insert(name.clone(), node_info::outline(&node));
        }
        if let (Some(site), Some(new)) = (self.sites.get_mut(name), &new)
            && site.node == new.node
        {
            return site.follow_status(new);
        }

        if self.sites.contains_key(name) {
            self.topology = None;
            pods_on(world, name).for_each(|pod| self.count_stored(world, &pod, PodChange::Leave));
        }
        if let Some(old) = self.sites.remove(name) {
            self.directory.file(&old.node, PodChange::Leave);
            self.by_load.remove(&(old.pods, name.clone()));
        }
        if let Some(new) = new {
            self.topology = None;
            self.directory.file(&new.node, PodChange::Enter);
            self.by_load.insert((0, name.clone()));
            self.sites.insert(name.clone(), new);
            pods_on(world, name).for_each(|pod| self.count_stored(world, &pod, PodChange::Enter));
        }
    }
}

impl PodInfo<'_> {
    /// A key that is equal for pods which the same nodes refuse for the same reasons.
    fn class(&self) -> String {
        let (spec, demand) = (&self.pod["spec"], PodRequests::of(self.record));
        let wishes = [&spec["nodeSelector"], &spec.at("affinity.nodeAffinity")[REQUIRED], &spec["tolerations"]];
        let places: Vec<_> = self.volumes.iter().map(|volume| volume.at("spec.nodeAffinity")).collect();
        format!("{:?}", (wishes, places, &demand.requests, &demand.ports, &self.rules))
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

//! DaemonSets: one pod on each node that suits it.

mod placement;
mod steps;

use std::collections::HashMap;

use roadstead_model::Value;
use roadstead_store::{Key, Record};

use self::placement::{Daemon, Fit, Site};
use self::steps::Steps;
use super::Decision;
use super::history::{History, REVISION_LABEL, REVISIONS};
use super::workload::{Workload, count};
use crate::pods::{PODS, PodDigest, claim, controller_trigger, create_pod, delete_pod};
use crate::{Controller, Plan, Trigger, World};

const DAEMON_SETS: &str = "daemonsets.apps";

pub(crate) struct DaemonSets;

impl Controller for DaemonSets {
    fn triggers(&self) -> Vec<Trigger> {
        let nodes = Trigger::mapped("nodes", |world, event, keys| {
            let mut sets = world.all(DAEMON_SETS).peekable();
            if sets.peek().is_some() && event.previous.as_ref().map(Site::of) != event.current.as_ref().map(Site::of) {
                keys.extend(sets.map(|set| set.key().clone()));
            }
        });
        let [pods, revisions] = [PODS, REVISIONS].map(|made| controller_trigger(made, DAEMON_SETS, "DaemonSet"));
        vec![Trigger::itself(DAEMON_SETS), nodes, pods, revisions]
    }

    fn yields_to_others(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        Workload::decide(world, key, &[PODS, REVISIONS], decide)
    }
}

/// A node, and a DaemonSet's pods on it or on their way to it.
struct Post<'a> {
    node: &'a str,
    fit: Fit,
    /// The one most worth keeping first: active, ready, bound, old.
    pods: Vec<&'a Record>,
}

fn decide(set: &Workload) -> Decision {
    let pods = claim(set.world, &set.record, PODS, |_| true)?;
    let history = History::of(set, REVISION_LABEL)?;
    let hash = history.latest.label(REVISION_LABEL);
    let (daemon, nodes) = (Daemon::new(set, hash), set.world.all("nodes").collect::<Vec<_>>());
    let (posts, homeless) = assign(&daemon, &nodes, &pods);

    let mut plan = Plan::default();
    set.report(&mut plan, with_status(set, &posts, hash));
    set.await_availability(&mut plan, &pods);
    if !set.is_leaving() {
        let Steps { starts, stops } = Steps::towards(set, &posts, hash, &mut plan);
        let stops = stops.into_iter().chain(homeless).filter(|pod| !pod.is_deleting());
        plan.extend(stops.map(|pod| delete_pod(&set.object, pod)));
        plan.extend(starts.into_iter().take(set.burst()).map(|node| create_pod(&set.object, daemon.for_node(node))));
        let in_use = pods.iter().filter_map(|pod| pod.label(REVISION_LABEL));
        plan.extend(history.prune(set, in_use, |revision| revision.label(REVISION_LABEL)));
    }
    Ok(plan)
}

/// Each node with its pods, and the pods whose node does not exist.
fn assign<'a>(daemon: &Daemon, nodes: &'a [Record], pods: &'a [Record]) -> (Vec<Post<'a>>, Vec<&'a Record>) {
    let mut by_node: HashMap<&str, Vec<&Record>> = HashMap::new();
    for pod in pods {
        let digest = PodDigest::of(pod);
        // One that has ended and is held only by a finalizer is in nobody's way.
        if !(pod.is_deleting() && digest.is_finished()) {
            let node = if digest.node.is_empty() { &digest.pinned_to } else { &digest.node };
            by_node.entry(node).or_default().push(pod);
        }
    }
    let post = |record: &'a Record| {
        let node = record.key().name.as_str();
        let mut pods = by_node.remove(node).unwrap_or_default();
        pods.sort_by_key(|pod| {
            let pod = PodDigest::of(pod);
            (!pod.is_active(), !pod.is_ready(), pod.node.is_empty(), pod.created_at)
        });
        Post { node, fit: daemon.fit(Site::of(record)), pods }
    };
    let posts = nodes.iter().map(post).collect();
    (posts, by_node.into_values().flatten().collect())
}

fn with_status(set: &Workload, posts: &[Post], hash: &str) -> Value {
    let wanted = || posts.iter().filter(|post| post.fit == Fit::Wanted);
    let scheduled = || wanted().filter_map(|post| post.pods.first());
    let staying = || scheduled().filter(|pod| !pod.is_deleting());
    let available = count(staying().filter(|pod| set.is_available(pod)));
    // During a surge a node counts as updated only once its old pod is leaving.
    let is_updated = |post: &&Post| {
        let mut staying = post.pods.iter().filter(|pod| !pod.is_deleting()).peekable();
        staying.peek().is_some() && staying.all(|pod| pod.label(REVISION_LABEL) == Some(hash))
    };
    set.with_counts([
        ("desiredNumberScheduled", count(wanted())),
        ("currentNumberScheduled", count(scheduled())),
        ("numberMisscheduled", count(posts.iter().filter(|post| post.fit != Fit::Wanted && !post.pods.is_empty()))),
        ("updatedNumberScheduled", count(wanted().filter(is_updated))),
        ("numberReady", count(staying().filter(|pod| PodDigest::of(pod).is_ready()))),
        ("numberAvailable", available),
        ("numberUnavailable", count(wanted()) - available),
    ])
}

//! The status of the pods on simulated nodes, and the end of their deletion.

mod addresses;
mod containers;
mod outcome;
#[cfg(test)]
mod tests;

use parking_lot::Mutex;
use roadstead_api::DeleteOptions;
use roadstead_kinds::core::pod::{amounts, has_finished, is_sidecar};
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Gate, Map, Str, Value, value};
use roadstead_store::{Key, Record};

use self::addresses::PodAddresses;
use self::containers::{Container, ContainerState};
use self::outcome::{SIMULATE, main_states, overall};
use super::imported::has_real_status;
use super::{is_simulated, pods_on, simulated_node_of, storage};
use crate::{Controller, Plan, Trigger, World, Write};

/// The exit code of a process that SIGTERM ends.
const TERMINATED: i64 = 143;

#[derive(Default)]
pub(crate) struct SimulatedKubelet {
    addresses: Mutex<PodAddresses>,
}

impl Controller for SimulatedKubelet {
    fn triggers(&self) -> Vec<Trigger> {
        let pods = Trigger::mapped("pods", |world, event, keys| {
            let pod = event.current.as_ref().filter(|pod| simulated_node_of(&world.snapshot, pod).is_some());
            keys.extend(pod.map(|pod| pod.key().clone()));
        });
        let new_nodes = Trigger::mapped("nodes", |world, event, keys| {
            let has_kubelet = |node: &Record| is_simulated(node) && !is_down(world, node);
            if has_kubelet(event.record()) && !event.previous.as_ref().is_some_and(has_kubelet) {
                keys.extend(pods_on(world, &event.key().name).map(|pod| pod.key().clone()));
            }
        });
        vec![pods, new_nodes]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let pods = world.all("nodes").filter(is_simulated).flat_map(|node| pods_on(world, &node.key().name));
        pods.map(|pod| pod.key().clone()).collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key) else { return plan };
        let Some(node) = simulated_node_of(&world.snapshot, &record).filter(|node| !is_down(world, node)) else {
            return plan;
        };
        let mut pod = world.read(&record);
        let is_deleting = pod.is_deleting();
        // An imported pod stays as its own kubelet left it, until something happens to it.
        if world.is_imported() && !is_deleting && pod.annotation(SIMULATE).is_none() && has_real_status(&pod) {
            match deadline(&pod) {
                None => return plan,
                Some(deadline) if deadline > world.now => {
                    plan.again_at(deadline);
                    return plan;
                }
                Some(_) => {}
            }
        }
        // How a pod ended matters only if something, such as its Job, holds it to find out.
        if !has_finished(&pod) && (!is_deleting || pod.finalizers().next().is_some()) {
            let (before, is_new) = (pod["status"].clone(), !pod.has("status.startTime"));
            self.admit(world, node, &mut pod);
            let claims: Vec<_> = storage::ephemeral_claims(world, &pod).filter(|_| is_new && !is_deleting).collect();
            plan.extend(claims);
            run(world, &mut pod, &mut plan);
            if pod["status"] != before {
                plan.then().add(Write::update("pods", pod).through("status"));
                return plan;
            }
        }
        if is_deleting && !pod.at("metadata.deletionGracePeriodSeconds").is_zero() {
            plan.add(Write::delete(&record, DeleteOptions { grace_period: Some(0), ..DeleteOptions::default() }));
        }
        plan
    }
}

impl SimulatedKubelet {
    /// Gives a pod its start time and its addresses, once.
    fn admit(&self, world: &World, node: &Record, pod: &mut Value) {
        pod.set_default("status.startTime", world.now);
        if pod.has("status.podIP") {
            return;
        }
        let host = NodeDigest::of(world, node).address;
        let own = if pod.at("spec.hostNetwork").is_true() { host.clone() } else { self.addresses.lock().take(world) };
        for (single, list, address) in [("hostIP", "hostIPs", host), ("podIP", "podIPs", own)] {
            let Some(address) = address else { continue };
            pod.entry("status").set(list, value!([{"ip": &address}]));
            pod.entry("status").set(single, address);
        }
    }
}

/// What a kubelet reads of its node.
#[derive(Clone)]
struct NodeDigest {
    address: Option<Str>,
    is_not_ready: bool,
}

impl NodeDigest {
    fn of(world: &World, node: &Record) -> Self {
        let read = |node: &Record| {
            let node = world.read(node);
            let internal = node.at("status.addresses").items().iter().find(|entry| entry["type"] == "InternalIP");
            Self {
                address: internal.map(|entry| entry["address"].str().into()),
                is_not_ready: node.condition("Ready").is_some_and(|ready| ready["status"] != "True"),
            }
        };
        node.digest(read).clone()
    }
}

/// In an import, a node that is not ready starts and stops no pod, so that a drain hangs on it as it would on the real one.
fn is_down(world: &World, node: &Record) -> bool {
    world.is_imported() && NodeDigest::of(world, node).is_not_ready
}

/// Brings a pod's status to its final simulated state.
fn run(world: &World, pod: &mut Value, plan: &mut Plan) {
    let mut states = main_states(world, pod).unwrap_or_else(|| {
        plan.warn(pod, "InvalidSimulation", format!("{SIMULATE} must be crash, unready, pull-error or exit=0 to 255"));
        vec![ContainerState::Waiting("CreateContainerConfigError"); pod.at("spec.containers").items().len()]
    });
    let is_lasting = !matches!(overall(&states), ContainerState::Exited(_));
    match deadline(pod) {
        _ if pod.is_deleting() => states.fill(ContainerState::Exited(TERMINATED)),
        Some(deadline) if is_lasting && deadline <= world.now => {
            let message = "Pod was active on the node longer than the specified deadline";
            plan.warn(pod, "DeadlineExceeded", message);
            pod.set("status.reason", "DeadlineExceeded");
            pod.set("status.message", message);
            states.fill(ContainerState::Exited(TERMINATED));
        }
        Some(deadline) if is_lasting => plan.again_at(deadline),
        _ => {}
    }
    let phase = match overall(&states) {
        ContainerState::Exited(0) => "Succeeded",
        ContainerState::Exited(_) => "Failed",
        ContainerState::Waiting(_) if *pod.at("status.phase") == "Pending" => "Pending",
        _ => "Running",
    };
    pod.set("status.phase", phase);
    pod.set("status.observedGeneration", pod.generation());
    report_containers(pod, &states, world.now);
    report_conditions(pod, &states, world.now);
    if world.api.features().is_on(Gate::InPlacePodLevelResourcesVerticalScaling) {
        report_resources(pod);
    }
}

fn deadline(pod: &Value) -> Option<Timestamp> {
    let allowed = SignedDuration::from_secs(pod.at("spec.activeDeadlineSeconds").as_int()?);
    pod.at("status.startTime").time()?.checked_add(allowed).ok()
}

/// Grants the pod as a whole what it asks for.
fn report_resources(pod: &mut Value) {
    let allocated: Map = amounts::pod_total(&pod["spec"], "requests").into_iter().collect();
    let own = Some(pod.at("spec.resources").clone()).filter(|resources| !resources.is_zero());
    pod.set("status.allocatedResources", (!allocated.is_empty()).then_some(allocated));
    pod.set("status.resources", own);

    // A resize is refused while a running container reports no resources, even one that asks for none.
    for status in pod.each_mut("status.containerStatuses").iter_mut().filter(|status| status.has("state.running")) {
        status.set_default("resources", Value::object());
    }
}

/// `states` are those of the main containers.
fn report_containers(pod: &mut Value, states: &[ContainerState], now: Timestamp) {
    let main = overall(states);
    let beside = |is_ready| {
        if matches!(main, ContainerState::Exited(_)) {
            ContainerState::Exited(0)
        } else {
            ContainerState::Running { is_ready }
        }
    };
    for (specs, statuses) in [
        ("initContainers", "initContainerStatuses"),
        ("containers", "containerStatuses"),
        ("ephemeralContainers", "ephemeralContainerStatuses"),
    ] {
        let earlier: std::collections::HashMap<_, _> =
            pod["status"][statuses].items().iter().map(|status| (status["name"].str(), status)).collect();
        let report = |(index, spec): (usize, &Value)| {
            let state = match specs {
                "containers" => states[index],
                "ephemeralContainers" => beside(false),
                _ if is_sidecar(spec) => beside(true),
                _ => ContainerState::Initialized,
            };
            let old = earlier.get(spec["name"].str()).copied().unwrap_or(&Value::Null);
            Container { pod_uid: pod.uid(), spec, old }.status(state, now)
        };
        let reports: Vec<_> = pod["spec"][specs].items().iter().enumerate().map(report).collect();
        if !reports.is_empty() {
            pod.entry("status").set(statuses, reports);
        }
    }
}

/// `states` are those of the main containers.
fn report_conditions(pod: &mut Value, states: &[ContainerState], now: Timestamp) {
    let main = overall(states);
    let names = |names: &mut dyn Iterator<Item = &str>| names.collect::<Vec<_>>().join(" ");
    let unready = match main {
        ContainerState::Running { is_ready: true } => None,
        ContainerState::Exited(0) => Some(("PodCompleted", None)),
        ContainerState::Exited(_) => Some(("PodFailed", None)),
        _ => {
            let containers = pod.at("spec.containers").items().iter().zip(states);
            let unready = containers.filter(|(_, state)| **state != ContainerState::READY);
            let all = names(&mut unready.map(|(container, _)| container["name"].str()));
            Some(("ContainersNotReady", Some(format!("containers with unready status: [{all}]"))))
        }
    };
    let gates = pod.at("spec.readinessGates").items().iter().map(|gate| gate["conditionType"].str());
    let closed = names(&mut gates.filter(|gate| !pod.condition_holds(gate)));
    let gated = (!closed.is_empty())
        .then(|| ("ReadinessGatesNotReady", Some(format!("readiness gates that are not True: [{closed}]"))));
    for (kind, obstacle) in [
        ("PodReadyToStartContainers", unready.clone().filter(|_| matches!(main, ContainerState::Exited(_)))),
        ("Initialized", None),
        ("Ready", unready.clone().or(gated)),
        ("ContainersReady", unready),
        ("PodScheduled", None),
    ] {
        let (reason, message) = obstacle.unzip();
        pod.set_condition(value!({
            "type": kind,
            "status": if reason.is_some() { "False" } else { "True" },
            "reason": reason,
            "message": message.flatten(),
            "observedGeneration": pod.generation(),
            "lastProbeTime": null,
            "lastTransitionTime": now,
        }));
    }
}

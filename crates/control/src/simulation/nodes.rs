//! The Node objects: as many as `--simulated-nodes` says.

use std::net::Ipv4Addr;

use roadstead_api::DeleteOptions;
use roadstead_model::{Features, Gate, Value, value};
use roadstead_store::Key;

use super::imported::is_imported;
use super::{SIMULATED_LABEL, is_simulated, pods_on};
use crate::{Controller, Plan, Trigger, World, Write};

const NAME_PREFIX: &str = "simulated-";
const ADDRESSES: Ipv4Addr = Ipv4Addr::new(10, 240, 0, 0);
const ZONES: [&str; 3] = ["simulated-a", "simulated-b", "simulated-c"];

/// Admission puts this on every new node.
const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";

/// What the simulated kubelet can do, of all that a node declares. Each feature has the name of its gate.
const FEATURES: [Gate; 3] = [
    Gate::InPlacePodLevelResourcesVerticalScaling,
    Gate::InPlacePodVerticalScalingInitContainers,
    Gate::RestartAllContainersOnContainerExits,
];

/// Keeps the nodes `simulated-1` up to this number, and removes those beyond it.
pub(crate) struct Nodes(pub u16);

impl Controller for Nodes {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::mapped("nodes", |_, event, keys| keys.extend(number(event.key()).map(|_| event.key().clone())))]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let wanted = (1..=self.0).map(|number| Key::new("nodes", "", &format!("{NAME_PREFIX}{number}")));
        wanted.chain(world.all("nodes").filter(is_simulated).map(|node| node.key().clone())).collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(number) = number(key) else { return plan };
        match world.snapshot.get(key) {
            None if number <= self.0 => plan.add(Write::create("nodes", new_node(&key.name, number, world))),
            // The origin of an import may have had simulated nodes of its own.
            Some(record) if world.is_imported() && is_imported(&world.read(&record)) => {}
            Some(record) if is_simulated(&record) && number <= self.0 => {
                let node = world.read(&record);
                plan.extend(redeclare(&node, world.api.features()).or_else(|| untaint(node)));
            }
            Some(record) if is_simulated(&record) => {
                // The node goes first, so that the replacements of its pods do not land on it.
                plan.add(Write::delete(&record, DeleteOptions::default()));
                let at_once = DeleteOptions { grace_period: Some(0), ..DeleteOptions::default() };
                plan.then().extend(pods_on(world, &key.name).map(|pod| Write::delete(&pod, at_once.clone())));
            }
            _ => {}
        }
        plan
    }
}

fn number(node: &Key) -> Option<u16> {
    node.name.strip_prefix(NAME_PREFIX).filter(|digits| !digits.starts_with('0'))?.parse().ok()
}

/// `status.declaredFeatures`, in the order of the alphabet, or null.
fn declared_features(features: Features) -> Value {
    let is_declared = |gate: &Gate| features.is_on(Gate::NodeDeclaredFeatures) && features.is_on(*gate);
    let names: Vec<_> = FEATURES.into_iter().filter(is_declared).map(Gate::name).collect();
    if names.is_empty() { Value::Null } else { Value::from_iter(names) }
}

/// Brings a node that was made under another release or other gates up to the present ones.
fn redeclare(node: &Value, features: Features) -> Option<Write> {
    let declared = declared_features(features);
    if !features.is_on(Gate::NodeDeclaredFeatures) || *node.at("status.declaredFeatures") == declared {
        return None;
    }
    let mut node = node.clone();
    node.set("status.declaredFeatures", declared);
    Some(Write::update("nodes", node).through("status"))
}

fn untaint(mut node: Value) -> Option<Write> {
    let is_stale = |taint: &Value| taint["key"] == NOT_READY_TAINT;
    (node.condition_holds("Ready") && node.at("spec.taints").items().iter().any(is_stale)).then(|| {
        node.entry("spec.taints").make_array().retain(|taint| !is_stale(taint));
        Write::update("nodes", node)
    })
}

fn new_node(name: &str, number: u16, world: &World) -> Value {
    let room = value!({"cpu": "10k", "memory": "40Ti", "ephemeral-storage": "100Ti", "pods": "10k"});
    let address = Ipv4Addr::from_bits(ADDRESSES.to_bits() + u32::from(number));
    let conditions = [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ("Ready", "True", "KubeletReady"),
    ]
    .map(|(kind, status, reason)| {
        value!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": "this node is simulated",
            "lastHeartbeatTime": world.now,
            "lastTransitionTime": world.now,
        })
    });
    value!({
        "metadata": {
            "name": name,
            "labels": {
                SIMULATED_LABEL: "true",
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                "topology.kubernetes.io/region": "simulated",
                "topology.kubernetes.io/zone": ZONES[usize::from(number - 1) % ZONES.len()],
            },
        },
        "status": {
            "capacity": &room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": address.to_string()}, {"type": "Hostname", "address": name}],
            "conditions": Value::from_iter(conditions),
            "declaredFeatures": declared_features(world.api.features()),
            "nodeInfo": {
                "operatingSystem": "linux",
                "architecture": "amd64",
                "osImage": "Simulated",
                "kubeletVersion": format!("v{}.0", world.api.features().release()),
                "containerRuntimeVersion": concat!("simulated://", env!("CARGO_PKG_VERSION")),
            },
        },
    })
}

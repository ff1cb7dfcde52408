//! What a pod takes from its node and from its neighbours.

use roadstead_kinds::core::pod::{amounts, containers};
use roadstead_model::{Quantity, Str, Value};
use roadstead_store::{Record, stored};

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub(super) struct PodRequests {
    pub requests: Box<[(Str, Quantity)]>,
    pub ports: Box<[UsedHostPort]>,
    /// The terms of the pod's required anti-affinity.
    pub repels: Box<[Value]>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct UsedHostPort {
    number: i64,
    protocol: Str,
    /// The host IP. `None` for every address of the node.
    address: Option<Str>,
}

impl PodRequests {
    pub fn of(pod: &Record) -> &Self {
        pod.digest(|pod| Self::read(&stored::decode_lean(pod).unwrap_or_default()))
    }

    fn read(pod: &Value) -> Self {
        let spec = &pod["spec"];
        let mut requests = amounts::container_total(spec, "requests");
        requests.extend(spec.at("resources.requests").entries().iter().map(|(name, all)| (name, all.quantity())));
        for (name, amount) in spec["overhead"].entries().iter() {
            let total = requests.entry(name).or_default();
            *total = *total + amount.quantity();
        }
        let requests = requests.into_iter().filter(|(_, amount)| !amount.is_zero());
        Self {
            requests: requests.map(|(name, amount)| (name.into(), amount)).collect(),
            ports: containers(spec)
                .flat_map(|container| container["ports"].items())
                .filter_map(UsedHostPort::of)
                .collect(),
            repels: spec.at("affinity.podAntiAffinity")[REQUIRED].items().into(),
        }
    }
}

impl UsedHostPort {
    fn of(port: &Value) -> Option<Self> {
        Some(Self {
            number: port["hostPort"].as_int().filter(|number| *number > 0)?,
            protocol: port["protocol"].str().into(),
            address: port["hostIP"].as_str().filter(|address| *address != "0.0.0.0").map(Into::into),
        })
    }

    pub fn collides_with(&self, other: &Self) -> bool {
        let share_address = self.address.is_none() || other.address.is_none() || self.address == other.address;
        self.number == other.number && self.protocol == other.protocol && share_address
    }
}

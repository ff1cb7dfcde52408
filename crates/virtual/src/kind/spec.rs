//! The `spec` of a valid VirtualCluster that has its defaults.

use std::fmt;
use std::time::Duration;

use roadstead_model::{Release, Str, Value};

/// What a virtual cluster runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    /// Its release of Kubernetes.
    pub release: Release,
    /// How many simulated nodes it makes.
    pub simulated_nodes: u16,
    /// Its controllers, as in `--controllers`.
    pub controllers: Str,
}

impl fmt::Display for Setup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} {}", self.release, self.simulated_nodes, self.controllers)
    }
}

/// What a virtual cluster starts from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Empty,
    /// A virtual cluster of the same namespace.
    Fork(Str),
    /// A member of the fleet.
    Member(Str),
    /// Whatever cluster its creator reads and sends.
    Upload,
}

impl Origin {
    pub fn of(cluster: &Value) -> Self {
        let from = cluster.at("spec.from");
        match (from["virtualCluster"].as_str(), from["cluster"].as_str()) {
            (Some(name), _) => Self::Fork(name.into()),
            (_, Some(name)) => Self::Member(name.into()),
            _ if from["upload"].is_true() => Self::Upload,
            _ => Self::Empty,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => out.write_str("<none>"),
            Self::Fork(name) => out.write_str(name),
            Self::Member(name) => write!(out, "cluster/{name}"),
            Self::Upload => out.write_str("<import>"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub origin: Origin,
    pub setup: Setup,
    pub quota: Option<u64>,
    pub time_to_live: Option<Duration>,
}

impl Spec {
    /// `None` if it names a release that only a later Roadstead has.
    pub fn of(cluster: &Value) -> Option<Self> {
        let spec = &cluster["spec"];
        let setup = Setup {
            release: spec["emulatedVersion"].str().parse().ok()?,
            simulated_nodes: spec["simulatedNodes"].int().try_into().ok()?,
            controllers: spec["controllers"].str().into(),
        };
        let time_to_live = spec["ttlSecondsAfterLastUse"].as_int().map(|it| Duration::from_secs(it.unsigned_abs()));
        Some(Self { origin: Origin::of(cluster), setup, quota: bytes_in(&spec["storageQuota"]), time_to_live })
    }
}

/// The number of bytes that a quantity stands for.
pub(crate) fn bytes_in(quantity: &Value) -> Option<u64> {
    quantity.as_int().or_else(|| Some(quantity.as_quantity()?.units()))?.try_into().ok()
}

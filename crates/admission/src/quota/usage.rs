//! What objects use of a ResourceQuota. Admission charges by these rules, and the quota's controller recounts by them.

use std::collections::BTreeMap;

use roadstead_kinds::core::persistent_volume_claim::class_of;
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, Quantity, Str, Value};

use super::{QUOTAS, extended, pod};

pub(super) const PODS: &str = "pods";
pub(super) const SERVICES: &str = "services";
pub(super) const VOLUME_CLAIMS: &str = "persistentvolumeclaims";
pub(super) const DEVICE_CLAIMS: &str = "resourceclaims.resource.k8s.io";

const COUNT: &str = "count/";
const STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";
pub(super) const DEVICE_CLASS: &str = ".deviceclass.resource.k8s.io/devices";

/// The resources whose plain name means the same as `count/<name>`.
const COUNTED_BY_NAME: [&str; 6] = ["configmaps", VOLUME_CLAIMS, "replicationcontrollers", QUOTAS, "secrets", SERVICES];

/// The most devices that one claim can be given, which is what asking for all of them costs.
const ALL_DEVICES: i64 = 32;

pub(super) const ONE: Quantity = Quantity::whole(1);

/// The resources, by their names in the store, whose objects use what an entry of a quota limits.
pub fn resources_of(entry: &str, features: Features) -> impl Iterator<Item = &str> {
    let resources = if extended::is_on(features) && extended::is_entry(entry) {
        [Some(PODS), Some(DEVICE_CLAIMS)]
    } else {
        [resource_of(entry), None]
    };
    resources.into_iter().flatten()
}

/// The one resource for an entry that does not stand for the devices of a class.
pub(super) fn resource_of(entry: &str) -> Option<&str> {
    let of_storage = entry.split_once(STORAGE_CLASS).map_or(entry, |(_, entry)| entry);
    match entry.strip_prefix(COUNT) {
        // A full quota must not keep its own refusals from being reported.
        Some("events") => None,
        Some(resource) => Some(resource),
        None if COUNTED_BY_NAME.contains(&entry) => Some(entry),
        None if matches!(entry, "services.nodeports" | "services.loadbalancers") => Some(SERVICES),
        None if matches!(of_storage, VOLUME_CLAIMS | "requests.storage") => Some(VOLUME_CLAIMS),
        None if entry.ends_with(DEVICE_CLASS) => Some(DEVICE_CLAIMS),
        None => pod::is_entry(entry).then_some(PODS),
    }
}

/// Whether objects of the resource differ in what they use. All others are only counted.
pub fn is_measured(resource: &str) -> bool {
    matches!(resource, PODS | SERVICES | VOLUME_CLAIMS | DEVICE_CLAIMS)
}

/// The scope, the operator and the values of each thing that a quota requires of the objects that it covers.
pub(super) fn requirements(quota: &Value) -> impl Iterator<Item = (&str, &str, &Value)> {
    static NO_VALUES: Value = Value::Null;
    let plain = quota.at("spec.scopes").strs().map(|scope| (scope, "Exists", &NO_VALUES));
    let selected = quota.at("spec.scopeSelector.matchExpressions").items().iter();
    plain.chain(selected.map(|it| (it["scopeName"].str(), it["operator"].str(), &it["values"])))
}

/// What one object uses, and the scopes that it is in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    amounts: BTreeMap<Str, Quantity>,
    /// Each scope that objects of this kind can be in, and this one's values for it; none if it is outside.
    scopes: Vec<(&'static str, Vec<Str>)>,
    pub(super) lapses_at: Option<Timestamp>,
}

impl Usage {
    /// The usage of an object of the resource with this name in the store.
    pub fn of(resource: &str, object: &Value, features: Features) -> Self {
        let mut usage = Self::default();
        usage.add([COUNT, resource].concat(), ONE);
        if COUNTED_BY_NAME.contains(&resource) {
            usage.add(resource, ONE);
        }
        match resource {
            PODS => pod::measure(object, features, &mut usage),
            SERVICES => usage.measure_service(&object["spec"]),
            VOLUME_CLAIMS => usage.measure_volume_claim(object),
            DEVICE_CLAIMS => usage.measure_device_claim(object),
            _ => {}
        }
        usage
    }

    /// How much it uses at this time, by the names of quotas' entries.
    pub fn amounts(&self, now: Timestamp) -> impl Iterator<Item = (&str, Quantity)> {
        let all = self.amounts.iter().map(|(entry, amount)| (entry.as_str(), *amount));
        all.filter(move |(entry, _)| self.holds(entry, now))
    }

    /// How much it uses of one entry at this time.
    pub(crate) fn amount(&self, entry: &str, now: Timestamp) -> Quantity {
        self.amounts.get(entry).filter(|_| self.holds(entry, now)).copied().unwrap_or_default()
    }

    /// When a pod's grace period ends. From then on it is only counted, so that a lost node does not tie up the quota.
    pub fn lapses_at(&self) -> Option<Timestamp> {
        self.lapses_at
    }

    /// Whether it is in every scope of the quota.
    pub fn is_covered_by(&self, quota: &Value) -> bool {
        requirements(quota).all(|(scope, operator, listed)| self.meets(scope, operator, listed))
    }

    /// Whether it meets one requirement of a scope selector.
    pub(super) fn meets(&self, scope: &str, operator: &str, listed: &Value) -> bool {
        let Some((_, values)) = self.scopes.iter().find(|(name, _)| *name == scope) else { return false };
        let is_listed = |value: &Str| listed.strs().any(|other| other == value);
        match operator {
            "Exists" => !values.is_empty(),
            "DoesNotExist" => values.is_empty(),
            "In" => values.iter().any(is_listed),
            _ => values.is_empty() || !values.iter().all(is_listed),
        }
    }

    pub(crate) fn has_scopes_of(&self, other: &Self) -> bool {
        self.scopes == other.scopes
    }

    fn holds(&self, entry: &str, now: Timestamp) -> bool {
        self.lapses_at.is_none_or(|end| now < end) || entry.starts_with(COUNT)
    }

    pub(super) fn add(&mut self, entry: impl Into<Str>, amount: Quantity) {
        let total = self.amounts.entry(entry.into()).or_default();
        *total = *total + amount;
    }

    pub(super) fn add_scope<'a>(&mut self, scope: &'static str, values: impl IntoIterator<Item = &'a str>) {
        self.scopes.push((scope, values.into_iter().filter(|value| !value.is_empty()).map(Str::from).collect()));
    }

    fn measure_service(&mut self, spec: &Value) {
        let (ports, is_balancer) = (spec["ports"].items(), spec["type"] == "LoadBalancer");
        let node_ports = if is_balancer && spec["allocateLoadBalancerNodePorts"].as_bool() == Some(false) {
            ports.iter().filter(|port| !port["nodePort"].is_zero()).count()
        } else if is_balancer || spec["type"] == "NodePort" {
            ports.len()
        } else {
            0
        };
        self.add("services.nodeports", Quantity::whole(node_ports as i64));
        self.add("services.loadbalancers", Quantity::whole(is_balancer.into()));
    }

    fn measure_volume_claim(&mut self, claim: &Value) {
        // A volume that has grown stays as large, even if the request is lowered again.
        let size = (claim.at("status.allocatedResources.storage").quantity())
            .max(claim.at("spec.resources.requests.storage").quantity());
        let size = if size.as_int().is_some() { size } else { size.max(Quantity::whole(size.units())) };
        self.add("requests.storage", size);
        let class = class_of(claim);
        if !class.is_empty() {
            self.add([class, STORAGE_CLASS, VOLUME_CLAIMS].concat(), ONE);
            self.add([class, STORAGE_CLASS, "requests.storage"].concat(), size);
        }
        let attributes = [
            "spec.volumeAttributesClassName",
            "status.currentVolumeAttributesClassName",
            "status.modifyVolumeStatus.targetVolumeAttributesClassName",
        ];
        self.add_scope("VolumeAttributesClass", attributes.map(|path| claim.at(path).str()));
    }

    /// Any of a request's alternatives may be chosen, so each class is charged for its largest.
    fn measure_device_claim(&mut self, claim: &Value) {
        for request in claim.at("spec.devices.requests").items() {
            let mut largest = BTreeMap::new();
            for choice in request.get("exactly").into_iter().chain(request["firstAvailable"].items()) {
                let count = if choice["allocationMode"] == "All" { ALL_DEVICES } else { choice["count"].int() };
                let most = largest.entry(choice["deviceClassName"].str()).or_insert(count);
                *most = count.max(*most);
            }
            for (class, count) in largest {
                self.add([class, DEVICE_CLASS].concat(), Quantity::whole(count));
            }
        }
    }
}

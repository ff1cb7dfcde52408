//! The taints of devices, from their slices and from rules, and when each drives off the pods of a claim.

use std::collections::HashMap;

use roadstead_kinds::core::tolerations::tolerates;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Gate, Str, Value};
use roadstead_store::{Record, stored};

use super::claims::{AllocatedDevice, Allocation, Pool};
use crate::World;
use crate::runtime::{IndexKey, Indexer};

pub(super) const SLICES: &str = "resourceslices.resource.k8s.io";
pub(super) const RULES: &str = "devicetaintrules.resource.k8s.io";

const NO_EXECUTE: &str = "NoExecute";

static BY_POOL: Indexer = Indexer::new("pool", |slice, terms| terms.push(IndexKey::of(pool_of(slice))));

/// The [digest](Record::digest) of a DeviceTaintRule.
#[derive(PartialEq)]
pub(super) struct Rule {
    /// Null selects no device, and an empty one all.
    selector: Value,
    /// The taint as it would be with the effect `NoExecute`, so that a trial can be worked out too.
    evicting_taint: Value,
    pub effect: Str,
}

impl Rule {
    pub fn of(rule: &Record) -> &Self {
        rule.digest(|rule| {
            let mut spec = stored::decode_lean(rule).unwrap_or_default().take("spec");
            let effect = spec.at("taint.effect").str().into();
            spec.set("taint.effect", NO_EXECUTE);
            Self { selector: spec.take("deviceSelector"), evicting_taint: spec.take("taint"), effect }
        })
    }

    pub fn evicts(&self) -> bool {
        self.effect == NO_EXECUTE
    }

    pub fn selects(&self, pool: &Pool, device: &str) -> bool {
        let allows = |field: &str, name: &str| self.selector[field].as_str().is_none_or(|wanted| wanted == name);
        self.selector.is_set()
            && allows("driver", &pool.driver)
            && allows("pool", &pool.name)
            && allows("device", device)
    }

    /// When the rule drives off the pods of a claim, if ever, supposing that it [evicts](Self::evicts).
    pub fn deadline(&self, allocation: &Allocation) -> Option<Timestamp> {
        let selected = allocation.devices.iter().filter(|device| self.selects(&device.pool, &device.name));
        selected.filter_map(|device| deadline(device, &self.evicting_taint)).min()
    }

    /// How many of the devices in slices the rule selects.
    pub fn count_published(&self, world: &World) -> usize {
        let records: Vec<_> = world.all(SLICES).collect();
        let slices = records.iter().map(Slice::of);
        let mut newest = HashMap::new();
        for slice in slices.clone() {
            let generation = newest.entry(&slice.pool).or_insert(slice.generation);
            *generation = slice.generation.max(*generation);
        }

        let current = slices.filter(|slice| newest.get(&slice.pool) == Some(&slice.generation));
        current.map(|slice| slice.devices.iter().filter(|it| self.selects(&slice.pool, &it.name)).count()).sum()
    }
}

/// The rules, unless their gate is off.
pub(super) fn rules(world: &World) -> impl Iterator<Item = Record> {
    world.api.features().is_on(Gate::DRADeviceTaintRules).then(|| world.all(RULES)).into_iter().flatten()
}

/// The [digest](Record::digest) of a ResourceSlice.
struct Slice {
    pool: Pool,
    generation: i64,
    devices: Vec<PublishedDevice>,
}

struct PublishedDevice {
    name: Str,
    evicting_taints: Vec<Value>,
}

impl Slice {
    fn of(slice: &Record) -> &Self {
        slice.digest(|slice| Self::read(&stored::decode_lean(slice).unwrap_or_default()["spec"]))
    }

    fn read(spec: &Value) -> Self {
        let device = |device: &Value| PublishedDevice {
            name: device["name"].str().into(),
            evicting_taints: device["taints"].items().iter().filter(|it| it["effect"] == NO_EXECUTE).cloned().collect(),
        };
        Self {
            pool: Pool { driver: spec["driver"].str().into(), name: spec.at("pool.name").str().into() },
            generation: spec.at("pool.generation").int(),
            devices: spec["devices"].items().iter().map(device).collect(),
        }
    }
}

pub(super) fn pool_of(slice: &Record) -> &Pool {
    &Slice::of(slice).pool
}

/// Whether any slice in the pool of this one has a `NoExecute` taint.
pub(super) fn has_tainted_pool(world: &World, slice: &Record) -> bool {
    let siblings = world.index(SLICES, &BY_POOL).group(IndexKey::of(pool_of(slice)));
    siblings.iter().flat_map(|slice| &Slice::of(slice).devices).any(|device| !device.evicting_taints.is_empty())
}

/// When the taints that drivers have published drive off the pods of a claim, if ever.
pub(super) fn deadline_from_slices(world: &World, allocation: &Allocation) -> Option<Timestamp> {
    let pools = world.index(SLICES, &BY_POOL);
    let of_device = |allocated: &AllocatedDevice| {
        // A driver replaces a pool slice by slice, and only those of the newest generation count.
        let slices = pools.group(IndexKey::of(&allocated.pool));
        let newest = slices.iter().map(|slice| Slice::of(slice).generation).max()?;
        let current = slices.iter().map(Slice::of).filter(|slice| slice.generation == newest);

        let published = current.flat_map(|slice| &slice.devices).find(|device| device.name == allocated.name)?;
        published.evicting_taints.iter().filter_map(|taint| deadline(allocated, taint)).min()
    };
    allocation.devices.iter().filter_map(of_device).min()
}

/// When a `NoExecute` taint drives the pods off a device. A toleration without an end wins, and otherwise the shortest.
fn deadline(device: &AllocatedDevice, taint: &Value) -> Option<Timestamp> {
    let mut shortest: Option<i64> = None;
    for toleration in device.tolerations.items().iter().filter(|toleration| tolerates(toleration, taint)) {
        let seconds = toleration["tolerationSeconds"].as_int().filter(|_| toleration["effect"] == NO_EXECUTE)?;
        shortest = Some(shortest.map_or(seconds, |other| other.min(seconds)));
    }

    let stay = SignedDuration::from_secs(shortest.unwrap_or(0).max(0));
    taint["timeAdded"].time().unwrap_or(Timestamp::UNIX_EPOCH).checked_add(stay).ok()
}

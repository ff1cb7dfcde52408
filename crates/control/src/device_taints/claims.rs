//! The devices that claims were given, and the pods that use them.

use roadstead_model::{Str, Value};
use roadstead_store::{Record, stored};

use super::CLAIMS;
use crate::World;
use crate::pods::PODS;
use crate::runtime::{IndexGroup, IndexKey, Indexer};

static BY_CONSUMER: Indexer = Indexer::new("consumer", |claim, terms| {
    let namespace = claim.key().namespace.as_str();
    terms.extend(Allocation::of(claim).pods.iter().map(|pod| IndexKey::of((namespace, pod.uid.as_str()))));
});

/// A pool's name is unique only among those of its driver.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Pool {
    pub driver: Str,
    pub name: Str,
}

pub(super) struct AllocatedDevice {
    pub pool: Pool,
    pub name: Str,
    /// The scheduler's copy of the request's tolerations.
    pub tolerations: Value,
}

struct Consumer {
    name: Str,
    uid: Str,
}

/// The [digest](Record::digest) of a claim.
pub(super) struct Allocation {
    pub devices: Vec<AllocatedDevice>,
    /// The pods that it is reserved for.
    pods: Vec<Consumer>,
}

impl Allocation {
    pub fn of(claim: &Record) -> &Self {
        claim.digest(|claim| Self::read(&stored::decode_lean(claim).unwrap_or_default()["status"]))
    }

    fn read(status: &Value) -> Self {
        let device = |result: &Value| AllocatedDevice {
            pool: Pool { driver: result["driver"].str().into(), name: result["pool"].str().into() },
            name: result["device"].str().into(),
            tolerations: result["tolerations"].clone(),
        };
        let pods = status["reservedFor"].items().iter().filter(|it| it["apiGroup"].is_zero() && it["resource"] == PODS);

        Self {
            devices: status.at("allocation.devices.results").items().iter().map(device).collect(),
            pods: pods.map(|pod| Consumer { name: pod["name"].str().into(), uid: pod["uid"].str().into() }).collect(),
        }
    }

    pub fn is_in_use(&self) -> bool {
        !self.devices.is_empty() && !self.pods.is_empty()
    }
}

/// The claims that have both devices and pods.
pub(super) fn in_use(world: &World) -> impl Iterator<Item = Record> {
    world.all(CLAIMS).filter(|claim| Allocation::of(claim).is_in_use())
}

/// The claims that are reserved for a pod.
pub(super) fn reserved_for(world: &World, pod: &Record) -> IndexGroup {
    // Every write to a pod asks, and most namespaces have no claims.
    let namespace = pod.key().namespace.as_str();
    if world.within(CLAIMS, namespace).next().is_none() {
        return IndexGroup::default();
    }
    world.index(CLAIMS, &BY_CONSUMER).group(IndexKey::of((namespace, pod.uid())))
}

/// The pods that have a node and the claim's devices, and are not yet being deleted.
pub(super) fn pods_using(world: &World, claim: &Record) -> Vec<Record> {
    let find = |consumer: &Consumer| {
        world.snapshot.find(PODS, &claim.key().namespace, &consumer.name).filter(|pod| consumer.uid == pod.uid())
    };
    let reserved = Allocation::of(claim).pods.iter().filter_map(find);
    let running = reserved.filter(|pod| !pod.is_deleting() && pod.field("spec.nodeName").is_some());
    running.filter(|pod| PodClaims::of(pod).include(claim, pod.uid())).cloned().collect()
}

/// The [digest](Record::digest) of the claims that a pod names. A reservation alone must not get a pod deleted.
struct PodClaims {
    named: Vec<Str>,
    /// Those made for this pod, from a template or for its extended resources.
    generated: Vec<Str>,
}

impl PodClaims {
    fn of(pod: &Record) -> &Self {
        pod.digest(|pod| {
            let pod = stored::decode_lean(pod).unwrap_or_default();
            let name = |entry: &Value| entry["resourceClaimName"].as_str().map(Str::from);
            let generated = pod.at("status.resourceClaimStatuses").items().iter();
            Self {
                named: pod.at("spec.resourceClaims").items().iter().filter_map(name).collect(),
                generated: generated.chain([pod.at("status.extendedResourceClaimStatus")]).filter_map(name).collect(),
            }
        })
    }

    fn include(&self, claim: &Record, pod_uid: &str) -> bool {
        let name = &claim.key().name;
        self.named.contains(name) || (self.generated.contains(name) && claim.owners().any(|owner| owner == pod_uid))
    }
}

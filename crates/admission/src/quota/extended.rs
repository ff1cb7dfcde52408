//! Devices under the names of extended resources.
//!
//! A pod can ask for the devices of a class as `deviceclass.resource.kubernetes.io/CLASS`, or by the class's
//! `extendedResourceName`. A claim is charged under both names too, or it would be a way around a quota on either.

use roadstead_kinds::core::resources::is_extended;
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, Gate, Quantity, Release, Str, Value};
use roadstead_store::{Record, Snapshot, stored};

use super::usage::{DEVICE_CLAIMS, DEVICE_CLASS, PODS, Usage};

/// The name of DeviceClasses in the store.
pub const DEVICE_CLASSES: &str = "deviceclasses.resource.k8s.io";

/// What stands before a class's name in the resource that every class has.
pub(super) const CLASS_RESOURCE: &str = "deviceclass.resource.kubernetes.io/";

/// Marks the claim that the scheduler makes for a pod's extended resources.
const MADE_FOR_POD: &str = "resource.kubernetes.io/extended-resource-claim";

const REQUESTS: &str = "requests.";

/// 1.34 has the gate, but not its quota.
pub(super) fn is_on(features: Features) -> bool {
    features.is_on(Gate::DRAExtendedResource) && features.since(Release::V1_35)
}

/// Whether an entry of a quota may stand for the devices of a class.
pub(super) fn is_entry(entry: &str) -> bool {
    entry.strip_prefix(REQUESTS).is_some_and(|name| name.starts_with(CLASS_RESOURCE) || is_extended(name))
}

/// Works out what claims use as extended resources. That depends on their classes and pods, and so on a snapshot.
pub struct ExtendedResources<'a> {
    snapshot: &'a Snapshot,
    features: Features,
    now: Timestamp,
}

impl<'a> ExtendedResources<'a> {
    /// `None` if the cluster does not charge claims in this way.
    pub fn new(snapshot: &'a Snapshot, features: Features, now: Timestamp) -> Option<Self> {
        is_on(features).then_some(Self { snapshot, features, now })
    }

    /// Adds the extended resources to the usage of a stored claim.
    pub fn add_to_stored(&self, usage: &mut Usage, claim: &Record) {
        self.add(usage, ClaimOrigin::of_record(claim));
    }

    /// Adds the extended resources to the usage of a claim that is being written.
    pub(super) fn add_to(&self, usage: &mut Usage, claim: &Value) {
        self.add(usage, &ClaimOrigin::of(claim));
    }

    fn add(&self, usage: &mut Usage, claim: &ClaimOrigin) {
        let mut extended = Usage::default();
        for (entry, devices) in usage.amounts(self.now) {
            let Some(class) = entry.strip_suffix(DEVICE_CLASS) else { continue };
            extended.add([REQUESTS, CLASS_RESOURCE, class].concat(), devices);
            if let Some(name) = self.resource_name(class) {
                extended.add([REQUESTS, name].concat(), devices);
            }
        }

        let paid = self.usage_of_pod(claim).unwrap_or_default();
        for (entry, devices) in extended.amounts(self.now) {
            usage.add(entry, (devices - paid.amount(entry, self.now)).max(Quantity::ZERO));
        }
    }

    fn resource_name(&self, class: &str) -> Option<&str> {
        let class = stored::cached(self.snapshot.find(DEVICE_CLASSES, "", class)?).ok()?;
        class.at("spec.extendedResourceName").as_str()
    }

    /// What the pod for which the claim was made has been charged already. Anyone can mark a claim as a pod's, so each pod
    /// vouches for only one: the one that its status names, or until then its oldest.
    fn usage_of_pod(&self, claim: &ClaimOrigin) -> Option<Usage> {
        let owner = claim.pod.as_ref()?;
        let record = self.snapshot.find(PODS, &claim.namespace, &owner.name).filter(|pod| owner.uid == pod.uid())?;
        let pod = stored::decode_lean(record).ok()?;

        let is_vouched_for = match pod.at("status.extendedResourceClaimStatus.resourceClaimName").as_str() {
            Some(name) => claim.name == name,
            None => {
                // Times are in seconds, so a new claim could otherwise get ahead of a stored one by its name.
                let is_new = self.snapshot.find(DEVICE_CLAIMS, &claim.namespace, &claim.name).is_none();
                let is_earlier =
                    |other: &ClaimOrigin| is_new || (other.created, &other.name) < (claim.created, &claim.name);
                !self.snapshot.dependents(&owner.uid).any(|record| claim.sibling(&record).is_some_and(is_earlier))
            }
        };
        is_vouched_for.then(|| Usage::of(PODS, &pod, self.features))
    }
}

/// For whom and when a claim was made. It is a stored claim's [digest](Record::digest).
struct ClaimOrigin {
    namespace: Str,
    name: Str,
    created: Option<Timestamp>,
    /// The pod for whose extended resources it says it is.
    pod: Option<Owner>,
}

#[derive(PartialEq)]
struct Owner {
    name: Str,
    uid: Str,
}

impl ClaimOrigin {
    fn of(claim: &Value) -> Self {
        let is_marked = claim.annotation(MADE_FOR_POD) == Some("true");
        let pod = claim.controller().filter(|it| is_marked && it["apiVersion"] == "v1" && it["kind"] == "Pod");
        Self {
            namespace: claim.namespace().into(),
            name: claim.name().into(),
            created: claim.at("metadata.creationTimestamp").time(),
            pod: pod.map(|pod| Owner { name: pod["name"].str().into(), uid: pod["uid"].str().into() }),
        }
    }

    fn of_record(claim: &Record) -> &Self {
        claim.digest(|claim| Self::of(&stored::decode_lean(claim).unwrap_or_default()))
    }

    /// The origin of a record that is a claim for the same pod.
    fn sibling<'r>(&self, record: &'r Record) -> Option<&'r Self> {
        let is_claim = record.key().resource == DEVICE_CLAIMS && record.key().namespace == self.namespace;
        is_claim.then(|| Self::of_record(record)).filter(|other| other.pod == self.pod)
    }
}

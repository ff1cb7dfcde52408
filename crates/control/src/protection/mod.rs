//! The finalizers that keep a claim, a volume, a VolumeAttributesClass or a ServiceCIDR while it is in use.

mod unused;

use roadstead_kinds::address;
use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record, stored};

use crate::pods::PODS;
use crate::runtime::{IndexKey, Indexer};
use crate::{Controller, Plan, Trigger, World, Write};

const CLAIMS: &str = "persistentvolumeclaims";
const VOLUMES: &str = "persistentvolumes";
const CLASSES: &str = "volumeattributesclasses.storage.k8s.io";
const RANGES: &str = "servicecidrs.networking.k8s.io";
const ADDRESSES: &str = "ipaddresses.networking.k8s.io";

#[derive(Clone, Copy)]
pub(crate) enum Protection {
    Claims,
    Volumes,
    AttributesClasses,
    ServiceRanges,
}

impl Protection {
    fn resource_and_finalizer(self) -> (&'static str, &'static str) {
        match self {
            Self::Claims => (CLAIMS, "kubernetes.io/pvc-protection"),
            Self::Volumes => (VOLUMES, "kubernetes.io/pv-protection"),
            Self::AttributesClasses => (CLASSES, "kubernetes.io/vac-protection"),
            Self::ServiceRanges => (RANGES, "networking.k8s.io/service-cidr-finalizer"),
        }
    }

    fn is_in_use(self, world: &World, object: &Value) -> bool {
        let is_user = |user: Record| Uses::of(&user).iter().any(|name| name == object.name());
        match self {
            Self::Claims => {
                world.index(PODS, &BY_CLAIM).group(IndexKey::of((object.namespace(), object.name()))).len() > 0
            }
            Self::Volumes => *object.at("status.phase") == "Bound",
            Self::AttributesClasses => world.all(VOLUMES).chain(world.all(CLAIMS)).any(is_user),
            // The default ServiceCIDR only shows the server's own range, and is made again.
            Self::ServiceRanges => object.name() != "kubernetes" && has_addresses_of_its_own(world, object),
        }
    }
}

impl Controller for Protection {
    fn triggers(&self) -> Vec<Trigger> {
        let (resource, _) = self.resource_and_finalizer();
        let concerns_the_held = |users| {
            Trigger::mapped(users, move |world, _, keys| {
                keys.extend(world.all(resource).filter(|it| it.is_deleting()).map(|it| it.key().clone()));
            })
        };
        let mut triggers = match self {
            Self::Claims => vec![
                unused::pod_trigger(),
                Trigger::mapped(PODS, |world, event, keys| {
                    let (pod, namespace) = (event.record(), &event.key().namespace);
                    if (event.current.is_none() || pod.is_deleting())
                        && world.within(CLAIMS, namespace).next().is_some()
                    {
                        let used = event.previous.iter().flat_map(Uses::of);
                        keys.extend(used.map(|claim| Key::new(CLAIMS, namespace, claim)));
                    }
                }),
            ],
            Self::Volumes => Vec::new(),
            Self::AttributesClasses => [VOLUMES, CLAIMS].map(concerns_the_held).into(),
            Self::ServiceRanges => [ADDRESSES, RANGES].map(concerns_the_held).into(),
        };
        triggers.push(Trigger::itself(resource));
        triggers
    }

    fn yields_to_others(&self) -> bool {
        matches!(self, Self::Claims)
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let (mut plan, (resource, finalizer)) = (Plan::default(), self.resource_and_finalizer());
        let Some(mut object) = world.get(key) else { return plan };
        let is_held = object.has_finalizer(finalizer);
        let is_to_be_held = !object.is_deleting() || (is_held && self.is_in_use(world, &object));
        if is_to_be_held != is_held {
            object.set_finalizer(finalizer, is_to_be_held);
            plan.add(Write::update(resource, object));
        } else if matches!(self, Self::Claims) {
            plan.extend(unused::report(world, key, object));
        } else if matches!(self, Self::ServiceRanges) && is_held {
            let (status, reason, message) = match object.is_deleting() {
                true => (
                    "False",
                    "Terminating",
                    "There are still IPAddresses referencing the ServiceCIDR, \
                     please remove them or create a new ServiceCIDR",
                ),
                false => ("True", "", "Kubernetes Service CIDR is ready"),
            };
            if object.condition("Ready").is_none_or(|ready| ready["status"] != status) {
                let ready = value!({
                    "type": "Ready", "status": status, "reason": reason, "message": message,
                    "lastTransitionTime": world.now,
                });
                let fields = value!({"status": {"conditions": vec![ready]}});
                plan.add(Write::apply(RANGES, &object, "service-cidr-controller", fields).through("status"));
            }
        }
        plan
    }
}

/// The [digest](Record::digest) that names a pod's claims, or the attributes classes of a claim or a volume.
struct Uses(Vec<Str>);

impl Uses {
    fn of(record: &Record) -> &[Str] {
        let read = |record: &Record| {
            let object = stored::decode_lean(record).unwrap_or_default();
            Self(if record.key().resource == PODS { claims_of(&object) } else { classes_of(&object) })
        };
        &record.digest(read).0
    }
}

/// The pods that hold each claim. One that has no node cannot start with a claim that is being deleted, so it holds none.
static BY_CLAIM: Indexer = Indexer::new("claim", |pod, terms| {
    if pod.field("spec.nodeName").is_some() {
        file_under_claims(pod, terms);
    }
});

fn file_under_claims(pod: &Record, terms: &mut Vec<IndexKey>) {
    terms.extend(Uses::of(pod).iter().map(|claim| IndexKey::of((pod.key().namespace.as_str(), claim.as_str()))));
}

/// The PersistentVolumeClaims that a pod uses.
fn claims_of(pod: &Value) -> Vec<Str> {
    let is_shut_down = pod.is_deleting() && pod.at("metadata.deletionGracePeriodSeconds").int() == 0;
    let claim = |volume: &Value| match volume.has("ephemeral") {
        true => (!is_shut_down).then(|| format!("{}-{}", pod.name(), volume["name"].str()).into()),
        false => volume.at("persistentVolumeClaim.claimName").as_str().map(Str::from),
    };
    pod.at("spec.volumes").items().iter().filter_map(claim).collect()
}

fn classes_of(object: &Value) -> Vec<Str> {
    let paths = [
        "spec.volumeAttributesClassName",
        "status.currentVolumeAttributesClassName",
        "status.modifyVolumeStatus.targetVolumeAttributesClassName",
    ];
    paths.into_iter().filter_map(|path| object.at(path).as_str().map(Str::from)).collect()
}

/// Whether a Service has an address from this range that no lasting range covers.
fn has_addresses_of_its_own(world: &World, range: &Value) -> bool {
    let networks = |range: &Value| Vec::from_iter(range.at("spec.cidrs").strs().filter_map(address::parse_cidr));
    let lasting = world.all(RANGES).filter(|other| !other.is_deleting());
    let (own, lasting) = (networks(range), Vec::from_iter(lasting.flat_map(|other| networks(&world.read(&other)))));
    let of_services =
        world.all(ADDRESSES).filter(|it| it.label("ipaddress.kubernetes.io/managed-by") == Some("ipallocator.k8s.io"));
    of_services
        .filter_map(|record| address::parse_ip(&record.key().name))
        .any(|ip| own.iter().any(|network| network.contains(&ip)) && !lasting.iter().any(|it| it.contains(&ip)))
}

#[cfg(test)]
mod tests {
    use roadstead_api::DeleteOptions;
    use roadstead_model::Release;

    use super::*;
    use crate::runtime::bench::Bench;

    /// Deletes `held`, which has to stay until `user` is gone. Returns it as it was meanwhile.
    async fn check(bench: &Bench, protection: Protection, held: &Key, user: &Key) -> Value {
        let at_once = DeleteOptions { grace_period: Some(0), ..DeleteOptions::default() };
        bench.settle(&protection).await;
        bench.delete(held, at_once.clone()).await;
        bench.settle(&protection).await;
        let meanwhile = bench.get(held);
        assert!(meanwhile.is_deleting());
        bench.delete(user, at_once).await;
        bench.settle(&Protection::Claims).await;
        bench.settle(&protection).await;
        assert!(bench.get(held).is_null());
        meanwhile
    }

    async fn claim(bench: &Bench) -> Key {
        let mut spec = value!({"accessModes": ["ReadWriteOnce"], "volumeAttributesClassName": "fast"});
        spec.set("resources.requests.storage", "1Gi");
        bench.given(CLAIMS, value!({"metadata": {"name": "data"}, "spec": spec})).await
    }

    #[tokio::test]
    async fn a_claim_stays_for_a_pod_on_a_node() {
        let bench = Bench::new().await;
        let pod = |name: &str, node: &str| {
            let volume = value!({"name": "v", "persistentVolumeClaim": {"claimName": "data"}});
            let spec = value!({"nodeName": node, "containers": [{"name": "a", "image": "a"}], "volumes": [volume]});
            value!({"metadata": {"name": name}, "spec": spec})
        };
        bench.given(PODS, pod("waiting", "")).await;
        check(&bench, Protection::Claims, &claim(&bench).await, &bench.given(PODS, pod("placed", "n")).await).await;
    }

    #[tokio::test]
    async fn a_bound_claim_is_unused_while_no_unfinished_pod_names_it() {
        for release in [Release::V1_36, Release::V1_37] {
            let bench = Bench::at_release(release).await;
            let key = claim(&bench).await;
            let check = async |expected: Option<&str>| {
                bench.settle(&Protection::Claims).await;
                let claim = bench.get(&key);
                let reason = claim.condition("Unused").map(|unused| unused["reason"].str());
                assert_eq!(reason, expected.filter(|_| release == Release::V1_37));
            };
            check(None).await;
            bench.change_status(&key, value!({"phase": "Bound"})).await;
            check(Some("NoPodsUsingPVC")).await;

            let volume = value!({"name": "v", "persistentVolumeClaim": {"claimName": "data"}});
            let spec = value!({"containers": [{"name": "a", "image": "a"}], "volumes": [volume]});
            let pod = bench.given(PODS, value!({"metadata": {"name": "a"}, "spec": spec})).await;
            check(Some("PodUsingPVC")).await;
            bench.change_status(&pod, value!({"phase": "Succeeded"})).await;
            check(Some("NoPodsUsingPVC")).await;
        }
    }

    #[tokio::test]
    async fn a_class_stays_for_a_claim() {
        let bench = Bench::new().await;
        let class = value!({"metadata": {"name": "fast"}, "driverName": "example.com", "parameters": {"a": "b"}});
        check(&bench, Protection::AttributesClasses, &bench.given(CLASSES, class).await, &claim(&bench).await).await;
    }

    #[tokio::test]
    async fn a_range_stays_for_a_service_and_is_not_ready_meanwhile() {
        let bench = Bench::new().await;
        let range = bench.given(RANGES, value!({"metadata": {"name": "b"}, "spec": {"cidrs": ["10.7.0.0/24"]}})).await;
        bench.settle(&Protection::ServiceRanges).await;
        assert!(bench.get(&range).condition_holds("Ready"));
        let spec = value!({"clusterIP": "10.7.0.9", "ports": [{"port": 80}]});
        let service = bench.given("services", value!({"metadata": {"name": "web"}, "spec": spec})).await;
        let meanwhile = check(&bench, Protection::ServiceRanges, &range, &service).await;
        assert_eq!(meanwhile.condition("Ready").unwrap()["reason"], "Terminating");
    }
}

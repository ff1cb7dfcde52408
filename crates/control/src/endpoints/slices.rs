//! The EndpointSlices of a Service that has a selector.

use std::collections::BTreeMap;

use roadstead_model::{Value, value};
use roadstead_store::{Key, Record, Scope};

use super::SERVICES;
use super::backend::{PodEndpoint, SelectingService, add_services_of, pod_trigger};
use super::packing::{EndpointGroup, SliceManager};
use crate::pods::PODS;
use crate::{Controller, Plan, Trigger, World};

const MANAGER: SliceManager = SliceManager("endpointslice-controller.k8s.io");
const ZONE: &str = "topology.kubernetes.io/zone";

pub(crate) struct Slices;

impl Controller for Slices {
    fn triggers(&self) -> Vec<Trigger> {
        let zones = Trigger::mapped("nodes", |world, event, keys| {
            let [before, after] = [&event.previous, &event.current].map(|node| node.as_ref()?.label(ZONE));
            if before != after {
                let on_node = Scope::resource(PODS).with_field("spec.nodeName", &event.key().name);
                world.snapshot.scan(&on_node, None).for_each(|pod| add_services_of(world, &pod, keys));
            }
        });
        vec![Trigger::itself(SERVICES), pod_trigger(), MANAGER.trigger(), zones]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        MANAGER.all_keys(world)
    }

    fn summarizes(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let Some(service) = world.snapshot.get(key).and_then(|record| SelectingService::read(world, &record)) else {
            return MANAGER.clear(world, key);
        };
        let mut groups = Vec::new();
        for family in service.families() {
            let mut by_targets = BTreeMap::<_, Vec<_>>::new();
            for pod in &service.pods {
                let backend = PodEndpoint::of(pod);
                if let Some(address) = backend.address(family) {
                    by_targets
                        .entry(service.targets(backend))
                        .or_default()
                        .push(endpoint(world, &service, pod, address));
                }
            }
            // An empty slice tells readers that there are no endpoints, rather than none yet.
            if by_targets.is_empty() {
                by_targets.insert(Vec::new(), Vec::new());
            }
            groups.extend(by_targets.into_iter().map(|(targets, endpoints)| {
                EndpointGroup::new(family, targets.into_iter().map(|target| service.port(target)).collect(), endpoints)
            }));
        }
        MANAGER.pack(world, &service.object, service.labels(), groups)
    }
}

fn endpoint(world: &World, service: &SelectingService, pod: &Record, address: &str) -> Value {
    let (backend, node) = (PodEndpoint::of(pod), pod.field("spec.nodeName"));
    let zone = node.and_then(|node| world.snapshot.find("nodes", "", node)?.label(ZONE));
    let is_ready = service.publishes_unready() || (backend.is_ready && !pod.is_deleting());
    let mut endpoint = backend.describe(pod, service);
    endpoint.set("addresses", value!([address]));
    endpoint
        .set("conditions", value!({"ready": is_ready, "serving": backend.is_ready, "terminating": pod.is_deleting()}));
    endpoint.set("zone", zone);

    let preference = service.object.at("spec.trafficDistribution").str();
    if let Some(zone) = zone.filter(|_| is_ready && !preference.is_empty()) {
        endpoint.set("hints.forZones", value!([{"name": zone}]));
    }
    if let Some(node) = node.filter(|_| is_ready && preference == "PreferSameNode") {
        endpoint.set("hints.forNodes", value!([{"name": node}]));
    }
    endpoint
}

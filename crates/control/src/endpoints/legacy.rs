//! The Endpoints object of a Service that has a selector.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_api::DeleteOptions;
use roadstead_kinds::core::endpoints::{follows_service, mark_as_following};
use roadstead_model::{Value, value};
use roadstead_store::{Key, Record};

use super::backend::{PodEndpoint, SelectingService, TargetPort, pod_trigger};
use super::{ENDPOINTS, SERVICES};
use crate::{Controller, Plan, Trigger, World, Write};

const OVER_CAPACITY: &str = "endpoints.kubernetes.io/over-capacity";
const MAX_ADDRESSES: usize = 1000;

pub(crate) struct EndpointsController;

/// The Service to decide about when its Endpoints change. Endpoints that a user has made ahead of their Service are
/// left alone.
fn service_of(world: &World, endpoints: &Record) -> Option<Key> {
    let service = Key::new(SERVICES, &endpoints.key().namespace, &endpoints.key().name);
    let is_marked = follows_service(ENDPOINTS, |name| endpoints.label(name));
    (is_marked || world.snapshot.get(&service).is_some()).then_some(service)
}

impl Controller for EndpointsController {
    fn triggers(&self) -> Vec<Trigger> {
        let own = Trigger::mapped(ENDPOINTS, |world, event, keys| keys.extend(service_of(world, event.record())));
        vec![Trigger::itself(SERVICES), pod_trigger(), own]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        let remembered = world.all(ENDPOINTS).filter_map(|endpoints| service_of(world, &endpoints));
        world.all(SERVICES).map(|service| service.key().clone()).chain(remembered).collect()
    }

    fn summarizes(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let existing = world.snapshot.find(ENDPOINTS, &key.namespace, &key.name);
        let Some(record) = world.snapshot.get(key) else {
            let left = existing.filter(|endpoints| !endpoints.is_deleting());
            return Plan::from_iter(left.map(|endpoints| Write::delete(endpoints, DeleteOptions::default())));
        };
        let Some(service) = SelectingService::read(world, &record) else { return Plan::default() };

        let old = existing.map(|endpoints| world.read(endpoints));
        let mut new =
            old.clone().unwrap_or_else(|| value!({"metadata": {"name": &key.name, "namespace": &key.namespace}}));
        new.set("metadata.labels", service.labels());
        mark_as_following(&mut new);
        let mut addresses = addresses(&service);
        if addresses.len() > MAX_ADDRESSES {
            addresses.truncate(MAX_ADDRESSES);
            new.set_annotation(OVER_CAPACITY, "truncated");
        } else {
            new.remove_annotation(OVER_CAPACITY);
        }
        let subsets = subsets(&service, &addresses);
        // Kubernetes orders them by a hash, which is no reason to rewrite an import.
        if !world.is_imported() || in_any_order(new["subsets"].items()) != in_any_order(&subsets) {
            new.set("subsets", (!subsets.is_empty()).then_some(subsets));
        }
        Plan::from_iter(match old {
            None => world.is_open(&key.namespace).then(|| Write::create(ENDPOINTS, new)),
            Some(old) => (new != old).then(|| Write::update(ENDPOINTS, new)),
        })
    }
}

/// Subsets in a form that does not depend on their order, or on that of their addresses and ports.
fn in_any_order(subsets: &[Value]) -> BTreeSet<[BTreeSet<String>; 3]> {
    let entries = |list: &Value| list.items().iter().map(Value::to_string).collect();
    let lists = |subset: &Value| ["addresses", "notReadyAddresses", "ports"].map(|list| entries(&subset[list]));
    subsets.iter().map(lists).collect()
}

#[derive(Clone, Copy)]
struct EndpointAddress<'a> {
    is_ready: bool,
    ip: &'a str,
    pod: &'a Record,
}

/// The pods' addresses in the Service's first IP family, the ready ones first.
fn addresses(service: &SelectingService) -> Vec<EndpointAddress<'_>> {
    let (family, takes_all) = (service.families().next(), service.publishes_unready());
    let pods = service.pods.iter().filter(|pod| takes_all || !pod.is_deleting());
    let mut addresses = Vec::from_iter(pods.filter_map(|pod| {
        let backend = PodEndpoint::of(pod);
        Some(EndpointAddress { is_ready: takes_all || backend.is_ready, ip: backend.address(family?)?, pod })
    }));
    addresses.sort_by_key(|address| (!address.is_ready, address.ip));
    addresses
}

/// Groups addresses into subsets. The ports that the same addresses offer share one.
fn subsets(service: &SelectingService, addresses: &[EndpointAddress<'_>]) -> Vec<Value> {
    let mut offered_by = BTreeMap::<TargetPort, Vec<usize>>::new();
    for (index, address) in addresses.iter().enumerate() {
        for target in service.targets(PodEndpoint::of(address.pod)) {
            offered_by.entry(target).or_default().push(index);
        }
    }
    let mut ports_of = BTreeMap::<Vec<usize>, Vec<Value>>::new();
    for (target, members) in offered_by {
        ports_of.entry(members).or_default().push(service.port(target));
    }
    if !service.has_ports() && !addresses.is_empty() {
        ports_of.insert((0..addresses.len()).collect(), Vec::new());
    }
    let subset = |(members, ports): (Vec<usize>, Vec<Value>)| {
        let mut subset = value!({"ports": (!ports.is_empty()).then_some(ports)});
        for EndpointAddress { is_ready, ip, pod } in members.into_iter().map(|index| addresses[index]) {
            let mut address = PodEndpoint::of(pod).describe(pod, service);
            address.set("ip", ip);
            subset.push(if is_ready { "addresses" } else { "notReadyAddresses" }, address);
        }
        subset
    };
    ports_of.into_iter().map(subset).collect()
}

//! EndpointSlices for the Endpoints that a user has written.

use std::collections::BTreeMap;

use roadstead_kinds::address::{self, Family};
use roadstead_model::{Value, value};
use roadstead_store::Key;

use super::backend::selector_of;
use super::packing::{EndpointGroup, SliceManager};
use super::{ENDPOINTS, SERVICES};
use crate::{Controller, Plan, Trigger, World};

const MANAGER: SliceManager = SliceManager("endpointslicemirroring-controller.k8s.io");
const MAX_ADDRESSES_A_SUBSET: usize = 1000;

pub(crate) struct SliceMirroring;

impl Controller for SliceMirroring {
    fn triggers(&self) -> Vec<Trigger> {
        let endpoints = Trigger::mapped(ENDPOINTS, |_, event, keys| {
            keys.push(Key::new(SERVICES, &event.key().namespace, &event.key().name));
        });
        vec![Trigger::itself(SERVICES), endpoints, MANAGER.trigger()]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        MANAGER.all_keys(world)
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let service = world.snapshot.get(key).filter(|service| selector_of(service).is_none());
        let endpoints = service.and_then(|_| world.find(ENDPOINTS, &key.namespace, &key.name)).filter(|endpoints| {
            endpoints.label("endpointslice.kubernetes.io/skip-mirror") != Some("true")
                && endpoints.annotation("control-plane.alpha.kubernetes.io/leader").is_none()
        });
        match endpoints {
            Some(endpoints) => MANAGER.pack(world, &endpoints, endpoints.labels().clone(), groups(&endpoints)),
            None => MANAGER.clear(world, key),
        }
    }
}

fn groups(endpoints: &Value) -> Vec<EndpointGroup> {
    let mut groups = BTreeMap::new();
    for subset in endpoints["subsets"].items() {
        let ports = subset["ports"].to_string();
        let listed = |field: &str, is_ready| subset[field].items().iter().map(move |address| (address, is_ready));
        let addresses = listed("addresses", true).chain(listed("notReadyAddresses", false));
        let mut by_family = BTreeMap::new();
        for (address, is_ready) in addresses.take(MAX_ADDRESSES_A_SUBSET) {
            let Some(ip) = address::parse_ip(address["ip"].str()) else { continue };
            let mut endpoint = value!({"addresses": [ip.to_string()], "conditions": {"ready": is_ready}});
            ["hostname", "nodeName", "targetRef"].into_iter().for_each(|field| endpoint.copy_from(address, field));
            by_family.entry(ip.is_ipv6()).or_insert_with(|| (Family::of(ip), Vec::new())).1.push(endpoint);
        }
        for (is_v6, (family, members)) in by_family {
            let new = || (family, subset["ports"].items().to_vec(), Vec::new());
            groups.entry((is_v6, ports.clone())).or_insert_with(new).2.extend(members);
        }
    }
    groups.into_values().map(|(family, ports, members)| EndpointGroup::new(family, ports, members)).collect()
}

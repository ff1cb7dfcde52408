//! The allocations of Services that were copied from another cluster.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use roadstead_api::Api;
use roadstead_kinds::address::Family;
use roadstead_store::{Envelope, Key, Payload, Scope, Snapshot, stored};

use super::{IP_ADDRESSES, KUBERNETES, SERVICE_CIDRS, SERVICES, cluster_ips, kubernetes, node_ports, ranges};
use crate::implied::record_of;

/// How many bits of a guessed range are for addresses, unless the Services need more.
const FEWEST_HOST_BITS: u32 = 8;
const MOST_HOST_BITS: u32 = 16;

pub(crate) fn implied_records(api: &Api, snapshot: &Snapshot) -> Vec<(Key, Payload)> {
    let (mut records, mut ports, mut addresses) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    let mut primary = None;
    for record in snapshot.scan(&Scope::resource(SERVICES), None) {
        let service = stored::decode_lean(&record).unwrap_or_default();
        ports.extend(node_ports::held(&service));
        for ip in cluster_ips::cluster_ips(&service) {
            if (service.namespace(), service.name()) == ("default", KUBERNETES) {
                primary.get_or_insert(Family::of(ip));
            }
            if addresses.insert(ip) && snapshot.get(&cluster_ips::key(ip)).is_none() {
                records.extend(record_of(api, snapshot, IP_ADDRESSES, cluster_ips::ip_address(&service, ip)));
            }
        }
    }
    records.extend(ports.into_iter().map(|port| (node_ports::key(port), Envelope::default().encode())));

    // Before 1.33, a cluster tells its range to nobody.
    let families = if primary == Some(Family::V6) { [Family::V6, Family::V4] } else { [Family::V4, Family::V6] };
    let networks: Vec<_> = families.into_iter().filter_map(|family| guess_range(&addresses, family)).collect();
    if !networks.is_empty() {
        records.extend(record_of(api, snapshot, SERVICE_CIDRS, kubernetes::default_range(api, &networks)));
    }
    records
}

/// A network that holds all the addresses of a family. The lowest is usually the `kubernetes` Service's, which is the
/// first of its range.
fn guess_range(addresses: &BTreeSet<IpAddr>, family: Family) -> Option<IpNet> {
    let mut own = addresses.iter().copied().filter(|ip| Family::of(*ip) == family);
    let lowest = own.next()?;
    let highest = own.next_back().unwrap_or(lowest);

    let host_bits = ranges::number(lowest).saturating_sub(1).trailing_zeros().clamp(FEWEST_HOST_BITS, MOST_HOST_BITS);
    let all_bits = if lowest.is_ipv4() { 32 } else { 128 };
    let mut network = IpNet::new(lowest, (all_bits - host_bits).try_into().ok()?).ok()?.trunc();
    while !network.contains(&highest) {
        network = network.supernet()?;
    }
    Some(network)
}

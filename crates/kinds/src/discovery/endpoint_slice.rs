//! EndpointSlice.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE};
use roadstead_model::{Cursor, Value};

use crate::address::{self, Family, Strictness};
use crate::strategy::count_generation;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, domain, port};

const MAX_ENDPOINTS: usize = 1000;
const MAX_ADDRESSES: usize = 100;
const MAX_PORTS: usize = 20_000;
const MAX_HINTS: usize = 8;

pub(super) struct EndpointSlice;

impl Strategy for EndpointSlice {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, slice: &mut Value) {
        for port in slice.each_mut("ports") {
            port.set_default("name", "");
            port.set_default("protocol", "TCP");
        }
    }

    fn prepare_create(&self, slice: &mut Value, _: &Context<'_>) {
        slice.each_mut("endpoints").iter_mut().for_each(|endpoint| drop(endpoint.take("deprecatedTopology")));
    }

    fn prepare_update(&self, slice: &mut Value, old: &Value, context: &Context<'_>) {
        count_generation(self, slice, old);
        self.prepare_create(slice, context);
    }

    /// Labels count, since they say which Service the slice belongs to.
    fn is_new_generation(&self, slice: &Value, old: &Value) -> bool {
        ["endpoints", "ports", "metadata.labels"].iter().any(|path| slice.at(path) != old.at(path))
    }

    fn validate(&self, slice: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let [kind, endpoints, ports] = ["addressType", "endpoints", "ports"].map(|name| slice.field(name));
        if kind.required() {
            kind.one_of(&["FQDN", "IPv4", "IPv6"]);
        }
        if *kind == "FQDN" && old.is_none() {
            slice.field("spec.addressType").warn("FQDN endpoints are deprecated");
        }
        let is_stored = old.is_some_and(|old| old["endpoints"] == *endpoints);
        if !is_stored && endpoints.max_items(MAX_ENDPOINTS) {
            endpoints.each().for_each(|each| endpoint(each, kind.str()));
        }
        if ports.max_items(MAX_PORTS) {
            let mut seen = HashSet::new();
            for port in ports.each() {
                port.field("name").is_empty_or(DNS_LABEL);
                port.field("name").unique(&mut seen);
                port::protocols(port);
            }
        }
    }

    fn validate_update(&self, slice: Cursor<'_>, old: &Value, _: &Context<'_>) {
        slice.immutable(old, &["addressType"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("AddressType", "What its addresses are.", Cell::Text("addressType")),
            Column::text("Ports", "Its first ports.", Cell::Of(ports)),
            Column::text("Endpoints", "Its first addresses.", Cell::Of(addresses)),
            AGE,
        ];
        COLUMNS
    }
}

fn endpoint(endpoint: Cursor<'_>, kind: &str) {
    let addresses = endpoint.field("addresses");
    if addresses.needed("must contain at least 1 address") {
        addresses.max_items(MAX_ADDRESSES);
    }
    for at in addresses.each() {
        match Family::parse(kind) {
            Some(family) => ip(at, addresses, family),
            None if kind == "FQDN" => domain_name(at),
            None => {}
        }
    }
    endpoint.field("nodeName").present().map(|node| node.is(DNS_SUBDOMAIN));
    endpoint.field("hostname").present().map(|host| host.is(DNS_LABEL));
    for (hints, format) in [("hints.forZones", LABEL_VALUE), ("hints.forNodes", DNS_SUBDOMAIN)] {
        let hints = endpoint.field(hints);
        let mut seen = HashSet::new();
        if hints.max_items(MAX_HINTS) {
            for hint in hints.each() {
                hint.field("name").unique(&mut seen);
                hint.field("name").is(format);
            }
        }
    }
}

fn domain_name(at: Cursor<'_>) {
    if at.required() {
        domain::fully_qualified(at);
    }
}

/// Validates an address. For one of the wrong family, Kubernetes reports the error at the whole list.
fn ip(at: Cursor<'_>, list: Cursor<'_>, family: Family) {
    if !Strictness::sparing(at.features(), []).check_ip(at) {
        return;
    }
    match address::endpoint_ip(at).map(Family::of) {
        Some(found) if found != family => {
            list.invalid_showing(at.str(), format_args!("must be an {} address", family.name()))
        }
        Some(Family::V6) => drop(address::strict_ip(at)),
        _ => {}
    }
}

fn ports(slice: &Value) -> Value {
    let ports = slice["ports"].items();
    let shown = ports.iter().map(|port| port["port"].as_int().map_or(port["name"].str().into(), |it| it.to_string()));
    if ports.is_empty() { "<unset>".into() } else { port::first_few(shown, ports.len()).into() }
}

fn addresses(slice: &Value) -> Value {
    let all = slice["endpoints"].items().iter().flat_map(|endpoint| endpoint["addresses"].strs());
    table::or(&port::first_few(all.clone(), all.count()), "<unset>")
}

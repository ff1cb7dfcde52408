//! What the kinds that route traffic share: ports, and the status of a load balancer.

use std::collections::BTreeSet;

use roadstead_model::validation::format::{DNS_SUBDOMAIN, PORT_NAME, QUALIFIED_NAME};
use roadstead_model::{Cursor, Value};

use crate::address::{self, Strictness};
use crate::table;

pub(crate) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

pub(crate) fn number(port: Cursor<'_>) -> bool {
    port.within(1..=65_535)
}

/// The port of a Service that the server is to call.
pub(crate) fn of_service(port: Cursor<'_>) {
    port.check((1..=65_535).contains(&port.int()), "port is not valid: must be between 1 and 65535, inclusive");
}

pub(crate) fn number_or_name(port: Cursor<'_>) -> bool {
    if port.as_str().is_some() { port.is(PORT_NAME) } else { number(port) }
}

/// A port's `protocol` and `appProtocol`.
pub(crate) fn protocols(port: Cursor<'_>) {
    port.field("protocol").one_of(PROTOCOLS);
    if let Some(application) = port.field("appProtocol").present() {
        application.is(QUALIFIED_NAME);
    }
}

/// The addresses and host names in `status.loadBalancer.ingress`. `old` is the stored object.
pub(crate) fn load_balancer_ingresses(ingresses: Cursor<'_>, old: &Value) {
    let strictness = Strictness::sparing(ingresses.features(), load_balancer_addresses(old));
    for ingress in ingresses.each() {
        if let Some(ip) = ingress.field("ip").present() {
            strictness.check_ip(ip);
            address::legacy_ip(ip);
        }
        if let Some(hostname) = ingress.field("hostname").present() {
            hostname.is(DNS_SUBDOMAIN);
            not_an_ip(hostname);
        }
    }
}

pub(crate) fn not_an_ip(host: Cursor<'_>) {
    host.check(address::parse_ip(host.str()).is_none(), "must be a DNS name, not an IP address");
}

/// Where an object's load balancer is, sorted and without repeats.
pub(crate) fn load_balancer_addresses(object: &Value) -> impl Iterator<Item = &str> {
    let ingresses = object.at("status.loadBalancer.ingress").items().iter();
    ingresses.filter_map(|at| at["ip"].as_str().or(at["hostname"].as_str())).collect::<BTreeSet<_>>().into_iter()
}

/// The first three of `count` texts, and how many more there are.
pub(crate) fn first_few(texts: impl Iterator<Item = impl AsRef<str>>, count: usize) -> String {
    const SHOWN: usize = 3;
    let shown = table::join(texts.take(SHOWN));
    if count > SHOWN { format!("{shown} + {} more...", count - SHOWN) } else { shown }
}

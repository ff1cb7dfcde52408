//! Endpoints.

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

use crate::address::{self, Strictness};
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, port};

const MANAGED_BY: &str = "endpoints.kubernetes.io/managed-by";
const CONTROLLER: &str = "endpoint-controller";

/// Marks Endpoints as those that a controller makes of a Service.
pub fn mark_as_following(endpoints: &mut Value) {
    endpoints.set_label(MANAGED_BY, CONTROLLER);
}

/// Whether an object of this resource and with these labels is the Endpoints that a controller makes of a Service. They
/// have the Service's labels, and name no owner.
pub fn follows_service<'a>(resource: &str, label: impl FnOnce(&str) -> Option<&'a str>) -> bool {
    resource == "endpoints" && label(MANAGED_BY) == Some(CONTROLLER)
}

pub(super) struct Endpoints;

impl Strategy for Endpoints {
    fn traits(&self) -> Traits {
        Traits { create_on_update: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, endpoints: &mut Value) {
        for port in endpoints.each_mut("subsets").iter_mut().flat_map(|subset| subset.each_mut("ports")) {
            port.set_default("protocol", "TCP");
        }
    }

    fn validate(&self, endpoints: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        // An ambiguous address may stay only while all of `subsets` does.
        let is_stored = old.is_some_and(|old| old["subsets"] == endpoints["subsets"]);
        let strictness = Strictness::sparing(context.features, []);
        for subset in endpoints.field("subsets").each() {
            let lists = [subset.field("addresses"), subset.field("notReadyAddresses")];
            if lists.iter().all(|list| list.is_zero()) {
                subset.missing("must specify `addresses` or `notReadyAddresses`");
            }
            for endpoint in lists.iter().flat_map(Cursor::each) {
                let ip = endpoint.field("ip");
                if !is_stored {
                    strictness.check_ip(ip);
                }
                if address::endpoint_ip(ip).is_none() {
                    // Kubernetes reports this twice, the second time without examples.
                    ip.invalid("must be a valid IP address");
                }
                endpoint.field("hostname").is_empty_or(DNS_LABEL);
                endpoint.field("nodeName").present().map(|node| node.is(DNS_SUBDOMAIN));
            }
            for port in subset.field("ports").each() {
                let name = port.field("name");
                if subset["ports"].items().len() == 1 || name.required() {
                    name.is_empty_or(DNS_LABEL);
                }
                port::number(port.field("port"));
                port::protocols(port);
            }
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] =
            &[NAME, Column::text("Endpoints", "The first that are ready.", Cell::Of(ready)), AGE];
        COLUMNS
    }
}

fn ready(endpoints: &Value) -> Value {
    let subsets = endpoints["subsets"].items();
    if subsets.is_empty() {
        return "<none>".into();
    }
    // A subset without ports is listed once, by its addresses alone.
    fn ports(subset: &Value) -> &[Value] {
        subset["ports"].as_array().unwrap_or(&[Value::Null])
    }
    let count = subsets.iter().map(|subset| ports(subset).len() * subset["addresses"].items().len()).sum();
    let pairs = subsets.iter().flat_map(|subset| {
        ports(subset)
            .iter()
            .flat_map(|port| subset["addresses"].items().iter().map(|at| (at["ip"].str(), &port["port"])))
    });
    let shown = pairs.map(|(ip, port)| match port {
        Value::Null => ip.to_owned(),
        _ if ip.contains(':') => format!("[{ip}]:{port}"),
        _ => format!("{ip}:{port}"),
    });
    port::first_few(shown, count).into()
}

#[cfg(test)]
mod tests {
    use crate::testing::Kind;

    #[test]
    fn a_table_shows_three_ready_endpoints() {
        for (subsets, cell) in [
            ("", "<none>"),
            ("{notReadyAddresses: [{ip: 1.1.1.1}]}", ""),
            ("{addresses: [{ip: 1.1.1.1}]}", "1.1.1.1"),
            ("{addresses: [{ip: a}, {ip: '::2'}], ports: [{port: 1}, {port: 2}]}", "a:1,[::2]:1,a:2 + 1 more..."),
        ] {
            assert_eq!(Kind("", "v1", "Endpoints").cell("Endpoints", &format!("subsets: [{subsets}]")), cell);
        }
    }
}

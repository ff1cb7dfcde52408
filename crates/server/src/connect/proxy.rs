//! `pods/proxy`, `services/proxy` and `nodes/proxy`.

use std::fmt::Display;
use std::net::IpAddr;

use http::header::LOCATION;
use http::{HeaderValue, Method, Uri};
use hyper::body::Incoming;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use roadstead_api::{Result, Target};
use roadstead_control::{is_simulated, simulated_node_of};
use roadstead_model::{Features, GroupResource, Release, Status, Str, Value, value};
use roadstead_outbound::Relay;
use roadstead_store::{Record, Scope, Snapshot, stored};

use super::kubelet::upgraded_or_refused;
use super::links::Relocation;
use super::{StreamProxy, authority, containers, find};
use crate::reply::{self, Reply};
use crate::rest::wrong_method;
use crate::route::Route;
use crate::router::RequestContext;

/// What may not stand for itself in a path.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

/// `[scheme:]name[:port]`, where the path has an object's name.
struct ProxyAddress<'a> {
    scheme: &'a str,
    name: &'a str,
    port: &'a str,
}

struct Destination {
    host: String,
    port: u16,
    is_kubelet: bool,
}

impl StreamProxy {
    pub(super) async fn proxy(
        &self,
        RequestContext { head, route, call, .. }: &RequestContext<'_>,
        target: &Target,
        body: Incoming,
        caller: IpAddr,
    ) -> Result<Reply> {
        if matches!(head.method, Method::CONNECT | Method::TRACE) {
            return Err(wrong_method());
        }
        let (prefix, tail) = split(route);
        let options = self.api.admit_connection(call, target, value!({"path": tail})).await?;
        let address = ProxyAddress::parse(&route.name).ok_or_else(|| {
            Status::bad_request(format_args!("invalid {} request {:?}", target.resource.singular, route.name))
        })?;
        let destination = self.destination(&self.api.latest().await?, route, &address)?;
        self.check(&destination).await?;

        let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        if tail.is_empty() && matches!(head.method, Method::GET | Method::HEAD) {
            // A page's relative links would otherwise lead out of the proxy.
            let mut reply = reply::new(301, "text/plain", Vec::new());
            let location = HeaderValue::try_from(format!("{prefix}/{query}")).map_err(Status::bad_request)?;
            reply.headers_mut().insert(LOCATION, location);
            return Ok(reply);
        }
        let (scheme, client) = match address.scheme {
            _ if destination.is_kubelet => ("https", &self.clients.kubelets.client),
            scheme => (if scheme.is_empty() { "http" } else { scheme }, &self.clients.workloads),
        };
        let origin = format!("{scheme}://{}", authority(&destination.host, destination.port));
        let path = options["path"].str();
        let path = utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), ESCAPED);
        let url: Uri = format!("{origin}/{path}{query}").parse().map_err(Status::bad_request)?;
        let relay = Relay::new(head, url, body).forwarded(head, caller);
        if relay.is_upgrade() {
            return upgraded_or_refused(client.relay(relay).await.map_err(unreached)?);
        }
        let reply = client.relay(relay).await.map_err(unreached)?;
        Relocation { origin: &origin, prefix: &prefix }.apply(reply).await.map(reply::relayed).map_err(unreached)
    }

    fn destination(&self, snapshot: &Snapshot, route: &Route<'_>, address: &ProxyAddress<'_>) -> Result<Destination> {
        let record = find(snapshot, &route.resource, &route.namespace, address.name)?;
        match &*route.resource {
            "pods" => of_pod(snapshot, record, address.number()?),
            "services" => of_service(snapshot, record, address.port, self.api.features()),
            _ if is_simulated(record) => Err(Status::unavailable("this node is simulated, and listens on no port")),
            _ => {
                let kubelet = self.clients.kubelets.locate(record)?;
                let port = address.number()?.unwrap_or(kubelet.port);
                Ok(Destination { host: kubelet.host, port, is_kubelet: port == kubelet.port })
            }
        }
    }

    /// Checks the address that a proxy request leads to. Whoever writes a pod's or a node's status must not thereby
    /// reach what only this machine can.
    async fn check(&self, Destination { host, port, .. }: &Destination) -> Result<()> {
        self.check_outbound()?;
        let mut found = tokio::net::lookup_host((host.as_str(), *port)).await.map_err(unreached)?;
        if found.all(|address| is_proxyable(address.ip(), self.clients.allow_loopback_proxy)) {
            Ok(())
        } else {
            Err(barred())
        }
    }
}

impl<'a> ProxyAddress<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, name, port) = match *text.splitn(4, ':').collect::<Vec<_>>() {
            [name] => ("", name, ""),
            [name, port] => ("", name, port),
            [scheme @ ("" | "http" | "https"), name, port] => (scheme, name, port),
            _ => return None,
        };
        (!name.is_empty()).then_some(Self { scheme, name, port })
    }

    fn number(&self) -> Result<Option<u16>> {
        let unfit = |_| Status::bad_request(format_args!("{:?} is no port number", self.port));
        (!self.port.is_empty()).then(|| self.port.parse().map_err(unfit)).transpose()
    }
}

/// The path up to `/proxy`, escaped, and what follows it.
fn split<'a>(route: &'a Route<'_>) -> (String, &'a str) {
    let (path, segments) = (route.path.trim_start_matches('/'), if route.namespace.is_empty() { 5 } else { 7 });
    let end = path.match_indices('/').nth(segments - 1).map_or(path.len(), |(index, _)| index);
    (format!("{}/{}", route.prefix(), utf8_percent_encode(&path[..end], ESCAPED)), &path[end..])
}

/// The destination for a pod. Without a port, it is the first that a container declares, or else 80.
fn of_pod(snapshot: &Snapshot, record: &Record, port: Option<u16>) -> Result<Destination> {
    // The address of a simulated pod is made up, and may be somebody else's.
    if simulated_node_of(snapshot, record).is_some() {
        return Err(Status::unavailable(format_args!(
            "pod {} is simulated, and listens on no port",
            record.key().name
        )));
    }
    let pod = stored::decode(record)?;
    let mut declared = containers(&pod, "containers").iter().flat_map(|container| container["ports"].items());
    let port = port.or_else(|| declared.next()?["containerPort"].int().try_into().ok()).unwrap_or(80);
    let address: IpAddr = pod.at("status.podIP").str().parse().map_err(|_| barred())?;
    Ok(Destination { host: address.to_string(), port, is_kubelet: false })
}

/// One of the Service's ready pods. Whoever writes endpoints can give them any address, so the pod's own is taken.
fn of_service(snapshot: &Snapshot, record: &Record, asked: &str, features: Features) -> Result<Destination> {
    let service = stored::decode(record)?;
    let (namespace, name) = (service.namespace(), service.name());
    let port_name = match asked.parse::<i64>() {
        Err(_) => asked,
        Ok(number) => {
            let port = service.at("spec.ports").items().iter().find(|port| port["port"].int() == number);
            let missing = || Status::unavailable(format_args!("no service port {number} found for service {name:?}"));
            port.ok_or_else(missing)?["name"].str()
        }
    };
    let ready = if features.since(Release::V1_37) {
        in_slices(snapshot, &service, port_name)?.unwrap_or_default()
    } else if let Some(endpoints) = snapshot.find("endpoints", namespace, name) {
        in_endpoints(&stored::decode(endpoints)?, port_name)
    } else {
        let missing = || Status::not_found(&GroupResource::new("", "services"), name);
        in_slices(snapshot, &service, port_name)?.ok_or_else(missing)?
    };
    let pods: Vec<_> =
        ready.iter().filter_map(|(pod, port)| Some((snapshot.find("pods", namespace, pod)?, *port))).collect();
    let none = || Status::unavailable(format_args!("no endpoints available for service {name:?}"));
    let (pod, port) = fastrand::choice(pods).ok_or_else(none)?;
    of_pod(snapshot, pod, Some(port))
}

/// From a Service's Endpoints: the names of the ready pods that have the port of this name, each with the port's
/// number.
fn in_endpoints(endpoints: &Value, port_name: &str) -> Vec<(Str, u16)> {
    let of_subset = |subset: &Value| pods_at(&subset["ports"], port_name, subset["addresses"].items().iter());
    endpoints["subsets"].items().iter().flat_map(of_subset).collect()
}

/// From a Service's EndpointSlices, if it has any: the names of the ready pods that have the port of this name, each
/// with the port's number.
fn in_slices(snapshot: &Snapshot, service: &Value, port_name: &str) -> Result<Option<Vec<(Str, u16)>>> {
    let scope = Scope::resource("endpointslices.discovery.k8s.io")
        .in_namespace(service.namespace())
        .with_label("kubernetes.io/service-name", service.name());
    let slices: Vec<_> = snapshot.scan(&scope, None).map(|slice| stored::decode(&slice)).collect::<Result<_>>()?;
    if slices.is_empty() {
        return Ok(None);
    }
    let of_slice = |slice: &Value| {
        let ready = slice["endpoints"].items().iter().filter(|it| it.at("conditions.ready").as_bool() != Some(false));
        pods_at(&slice["ports"], port_name, ready)
    };
    Ok(Some(slices.iter().flat_map(of_slice).collect()))
}

fn pods_at<'a>(ports: &Value, port_name: &str, endpoints: impl Iterator<Item = &'a Value>) -> Vec<(Str, u16)> {
    let port = ports.items().iter().find(|port| port["name"].str() == port_name);
    let Some(port) = port.and_then(|port| u16::try_from(port["port"].as_int()?).ok()) else { return Vec::new() };
    let pods = endpoints.map(|endpoint| &endpoint["targetRef"]).filter(|reference| reference["kind"] == "Pod");
    pods.map(|pod| (pod["name"].str().into(), port)).collect()
}

fn is_proxyable(address: IpAddr, allow_loopback: bool) -> bool {
    match address.to_canonical() {
        address if address.is_loopback() => allow_loopback,
        address if address.is_unspecified() || address.is_multicast() => false,
        IpAddr::V4(address) => !address.is_link_local() && !address.is_broadcast(),
        IpAddr::V6(address) => !address.is_unicast_link_local(),
    }
}

fn barred() -> Status {
    Status::bad_request("address not allowed")
}

fn unreached(cause: impl Display) -> Status {
    Status::unavailable(format_args!("error trying to reach service: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_other_machines_are_proxied_to() {
        let proxyable = |text: &str| [false, true].map(|loopback| is_proxyable(text.parse().unwrap(), loopback));
        for text in ["0.0.0.0", "::", "169.254.0.1", "::ffff:169.254.0.1", "fe80::1", "224.0.0.1", "255.255.255.255"] {
            assert_eq!(proxyable(text), [false, false], "{text}");
        }
        assert_eq!(["127.0.0.2", "::1", "::ffff:127.0.0.1"].map(proxyable), [[false, true]; 3]);
        assert_eq!(["192.0.2.1", "2001:db8::1"].map(proxyable), [[true, true]; 2]);
    }

    #[test]
    fn endpoints_lead_to_the_ready_pods_at_the_named_port() {
        let pod = |name: &str| value!({"targetRef": {"kind": "Pod", "name": name}});
        let endpoints = value!({"subsets": [
            {"addresses": [pod("a"), {}], "notReadyAddresses": [pod("b")], "ports": [{"name": "web", "port": 80}]},
            {"addresses": [pod("c")], "ports": [{"port": 81}]},
        ]});
        assert_eq!(in_endpoints(&endpoints, "web"), [("a".into(), 80)]);
        assert_eq!(in_endpoints(&endpoints, ""), [("c".into(), 81)]);
    }
}

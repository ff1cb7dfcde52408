//! A Service's view of its pods.

use roadstead_kinds::address::{self, Family};
use roadstead_model::{Selector, Str, Value, value};
use roadstead_store::{Key, Record, stored};

use super::SERVICES;
use crate::pods::PODS;
use crate::runtime::{Indexer, file_selector, may_select};
use crate::{Trigger, World};

const HEADLESS: &str = "service.kubernetes.io/headless";

/// The [digest](Record::digest) of Services.
struct ServiceSelector(Option<Selector>);

/// A Service's pod selector. `None` if its endpoints are left to the user.
pub(super) fn selector_of(service: &Record) -> Option<&Selector> {
    let read = |service: &Record| {
        let service = stored::decode_lean(service).unwrap_or_default();
        let selects = !service.at("spec.selector").is_zero() && *service.at("spec.type") != "ExternalName";
        ServiceSelector(selects.then(|| Selector::from_labels(service.at("spec.selector"))))
    };
    service.digest(read).0.as_ref()
}

fn has_address(pod: &Record) -> bool {
    pod.field("status.podIP").is_some() && !matches!(pod.field("status.phase"), Some("Succeeded" | "Failed"))
}

static BY_SELECTOR: Indexer = Indexer::new("selector", |service, terms| {
    if let Some(selector) = selector_of(service) {
        file_selector(service, selector, terms);
    }
});

/// Adds the Services that list a pod. Their selectors have nothing but equalities.
pub(super) fn add_services_of(world: &World, pod: &Record, keys: &mut Vec<Key>) {
    if has_address(pod) {
        let services = may_select(&world.index(SERVICES, &BY_SELECTOR), pod);
        keys.extend(services.iter().map(|service| service.key().clone()));
    }
}

/// A change to a pod with an address concerns the Services that select it, or did.
pub(super) fn pod_trigger() -> Trigger {
    Trigger::mapped(PODS, |world, event, keys| {
        event.previous.iter().chain(&event.current).for_each(|pod| add_services_of(world, pod, keys));
    })
}

/// A Service that has a selector.
pub(super) struct SelectingService {
    pub object: Value,
    /// The chosen pods that have an address.
    pub pods: Vec<Record>,
}

impl SelectingService {
    pub fn read(world: &World, record: &Record) -> Option<Self> {
        let pods = world.selected(PODS, &record.key().namespace, selector_of(record)?).filter(has_address).collect();
        Some(Self { object: world.read(record), pods })
    }

    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.object.at("spec.ipFamilies").strs().filter_map(Family::parse)
    }

    pub fn publishes_unready(&self) -> bool {
        self.object.at("spec.publishNotReadyAddresses").is_true()
    }

    /// The labels that its endpoints inherit. kube-proxy leaves out what is marked as headless.
    pub fn labels(&self) -> Value {
        let mut labels = self.object.labels().clone();
        labels.make_object().remove(HEADLESS);
        if *self.object.at("spec.clusterIP") == "None" {
            labels.make_object().insert(HEADLESS, "");
        }
        labels
    }

    fn ports(&self) -> &[Value] {
        self.object.at("spec.ports").items()
    }

    pub fn has_ports(&self) -> bool {
        !self.ports().is_empty()
    }

    /// For each of the Service's ports that the pod has: its position, and the pod's port number for it.
    pub fn targets(&self, backend: &PodEndpoint) -> Vec<TargetPort> {
        let number = |port: &Value| {
            let is_meant = |it: &&Value| it["name"] == port["targetPort"] && it["protocol"] == port["protocol"];
            port["targetPort"].as_int().or_else(|| backend.named_ports.iter().find(is_meant)?["containerPort"].as_int())
        };
        self.ports().iter().enumerate().filter_map(|(index, port)| Some((index, number(port)?))).collect()
    }

    /// A target, as endpoints list it.
    pub fn port(&self, (index, number): TargetPort) -> Value {
        let port = &self.ports()[index];
        value!({"name": &port["name"], "protocol": &port["protocol"], "appProtocol": &port["appProtocol"], "port": number})
    }
}

/// The position of a Service's port, and the number that it leads to.
pub(super) type TargetPort = (usize, i64);

/// The [digest](Record::digest) of the pods that a Service selects.
pub(super) struct PodEndpoint {
    pub is_ready: bool,
    addresses: Vec<(Family, Str)>,
    named_ports: Vec<Value>,
    hostname: Str,
    subdomain: Str,
}

impl PodEndpoint {
    pub fn of(pod: &Record) -> &Self {
        pod.digest(|pod| {
            let pod = stored::decode_lean(pod).unwrap_or_default();
            let addresses = pod.at("status.podIPs").items().iter().filter_map(|it| address::parse_ip(it["ip"].str()));
            let sidecars = pod.at("spec.initContainers").items().iter().filter(|it| it["restartPolicy"] == "Always");
            let ports = pod.at("spec.containers").items().iter().chain(sidecars).flat_map(|it| it["ports"].items());
            Self {
                is_ready: pod.condition_holds("Ready"),
                addresses: addresses.map(|ip| (Family::of(ip), ip.to_string().into())).collect(),
                named_ports: ports.filter(|port| port.has("name")).cloned().collect(),
                hostname: pod.at("spec.hostname").str().into(),
                subdomain: pod.at("spec.subdomain").str().into(),
            }
        })
    }

    pub fn address(&self, family: Family) -> Option<&str> {
        self.addresses.iter().find(|(own, _)| *own == family).map(|(_, ip)| ip.as_str())
    }

    /// What both forms of an endpoint say about its pod.
    pub fn describe(&self, pod: &Record, service: &SelectingService) -> Value {
        let is_named = !self.hostname.is_empty() && self.subdomain == service.object.name();
        value!({
            "hostname": is_named.then_some(&self.hostname),
            "nodeName": pod.field("spec.nodeName"),
            "targetRef": {"kind": "Pod", "namespace": &pod.key().namespace, "name": &pod.key().name, "uid": pod.uid()},
        })
    }
}

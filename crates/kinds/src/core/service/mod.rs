//! Service. Its addresses and node ports are allocated by the server before `prepare_*`.

mod columns;
mod families;
mod rules;
#[cfg(test)]
mod tests;
mod update;

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_LABEL};
use roadstead_model::{Cursor, Features, Gate, Value, value};

pub use families::choose_families;

use crate::table::Column;
use crate::{Context, Selectable, Strategy, Traits};

/// Three hours.
const DEFAULT_AFFINITY_SECONDS: i64 = 10_800;

/// What a Service's `spec` asks for.
#[derive(Clone, Copy, Debug)]
pub struct Spec<'a>(&'a Value);

impl<'a> Spec<'a> {
    /// The `spec` of a Service. A null Service asks for no address and no port.
    pub fn of(service: &'a Value) -> Self {
        Self(&service["spec"])
    }

    fn is_load_balancer(self) -> bool {
        self.0["type"] == "LoadBalancer"
    }

    fn is_external_name(self) -> bool {
        self.0["type"] == "ExternalName"
    }

    fn is_headless(self) -> bool {
        self.0["clusterIPs"].strs().eq(["None"])
    }

    /// Whether traffic from outside the cluster can reach it.
    fn is_exposed(self) -> bool {
        self.may_have_node_ports() || (self.0["type"] == "ClusterIP" && !self.0["externalIPs"].is_zero())
    }

    /// Whether it is to have a cluster IP for each of its families.
    pub fn needs_cluster_ips(self) -> bool {
        self.0.is_set() && !self.is_external_name() && self.0["clusterIP"] != "None"
    }

    /// Whether its ports may have node ports.
    pub fn may_have_node_ports(self) -> bool {
        self.0["type"] == "NodePort" || self.is_load_balancer()
    }

    /// Whether a port that names no node port is given one.
    pub fn needs_node_ports(self) -> bool {
        self.0["type"] == "NodePort" || (self.is_load_balancer() && self.0["allocateLoadBalancerNodePorts"].is_true())
    }

    /// Whether it is to have a `healthCheckNodePort`.
    pub fn needs_health_check(self) -> bool {
        self.is_load_balancer() && self.0["externalTrafficPolicy"] == "Local"
    }

    /// `ports`
    pub fn ports(self) -> &'a [Value] {
        self.0["ports"].items()
    }

    /// The node ports that its ports have. Protocols may share one.
    pub fn node_ports(self) -> impl Iterator<Item = i64> {
        self.ports().iter().filter_map(|port| port["nodePort"].as_int())
    }
}

/// Fills `clusterIPs` from `clusterIP`. An update also keeps what was allocated, and sheds what its new type cannot have.
/// The server needs this done before it allocates; doing it again changes nothing.
pub fn carry_over(service: &mut Value, old: Option<&Value>) {
    let spec = service.entry("spec");
    match old {
        Some(old) => update::prepare(spec, &old["spec"]),
        None => spec.set_default("clusterIPs", spec["clusterIP"].as_str().map(|ip| value!([ip]))),
    }
}

pub(super) struct Service {
    /// Whether a name may begin with a digit.
    pub relaxes_names: bool,
}

impl Strategy for Service {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        features.is_on(Gate::RelaxedServiceNameValidation).then_some(&Self { relaxes_names: true })
    }

    fn traits(&self) -> Traits {
        let names = if self.relaxes_names { DNS_LABEL } else { DNS_1035_LABEL };
        Traits { names, create_on_update: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, service: &mut Value) {
        let spec = service.entry("spec");
        spec.set_default("type", "ClusterIP");
        spec.set_default("sessionAffinity", "None");
        match spec["sessionAffinity"].str() {
            "None" => drop(spec.take("sessionAffinityConfig")),
            "ClientIP" => spec.set_default("sessionAffinityConfig.clientIP.timeoutSeconds", DEFAULT_AFFINITY_SECONDS),
            _ => {}
        }
        for port in spec.each_mut("ports") {
            port.set_default("protocol", "TCP");
            if port["targetPort"].is_zero() {
                port.set("targetPort", port["port"].int());
            }
        }
        if Spec(spec).is_exposed() {
            spec.set_default("externalTrafficPolicy", "Cluster");
        }
        if matches!(spec["type"].str(), "ClusterIP" | "NodePort" | "LoadBalancer") {
            spec.set_default("internalTrafficPolicy", "Cluster");
        }
        if Spec(spec).is_load_balancer() {
            spec.set_default("allocateLoadBalancerNodePorts", true);
            for ingress in
                service.each_mut("status.loadBalancer.ingress").iter_mut().filter(|ingress| ingress.has("ip"))
            {
                ingress.set_default("ipMode", "VIP");
            }
        }
    }

    fn prepare_create(&self, service: &mut Value, _: &Context<'_>) {
        carry_over(service, None);
    }

    fn prepare_update(&self, service: &mut Value, old: &Value, _: &Context<'_>) {
        carry_over(service, Some(old));
        if !Spec::of(service).is_load_balancer() {
            service.set("status.loadBalancer", Value::object());
        }
    }

    fn validate(&self, service: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        rules::validate(service, old.unwrap_or(&Value::Null));
    }

    fn validate_update(&self, service: Cursor<'_>, old: &Value, _: &Context<'_>) {
        update::validate(service.field("spec"), &old["spec"]);
    }

    fn validate_status(&self, service: Cursor<'_>, old: &Value, _: &Context<'_>) {
        rules::validate_status(service, old);
    }

    fn finish(&self, service: &mut Value) {
        if Spec::of(service).is_external_name() {
            service.take("spec.internalTrafficPolicy");
        }
    }

    fn columns(&self) -> &[Column] {
        columns::COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Text("spec.clusterIP"), Selectable::Text("spec.type")]
    }
}

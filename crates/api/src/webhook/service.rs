//! Where a Service can be reached from this process.

use roadstead_model::{Str, Value};
use roadstead_outbound::Proxy;
use roadstead_store::{Scope, Snapshot, stored};

use super::WebhookError;

/// One port of a Service.
pub struct ServicePort {
    namespace: Str,
    name: Str,
    port: i64,
}

impl ServicePort {
    /// From a `ServiceReference` that has its defaults.
    pub fn new(reference: &Value) -> Self {
        let text = |field: &str| reference[field].str().into();
        Self { namespace: text("namespace"), name: text("name"), port: reference["port"].int() }
    }

    /// The name that the Service's certificate must bear, wherever it is reached.
    pub fn host_name(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    /// The `Host` header of a request to the Service.
    pub fn host(&self) -> String {
        authority(&self.host_name(), self.port)
    }

    /// The HTTP proxy on the way to the Service, if there is one.
    pub fn proxy(&self) -> Proxy {
        Proxy::for_service(&self.host_name(), self.port.try_into().unwrap_or_default())
    }

    /// The `host:port` to dial now. Endpoints come before the cluster IP, which only works where a kube-proxy runs.
    pub fn resolve(&self, snapshot: &Snapshot) -> Result<String, WebhookError> {
        match self.locate(snapshot) {
            Ok(endpoints) => Ok(fastrand::choice(endpoints).expect("a Service that is located has an endpoint")),
            Err(WebhookError::NoSlices(name) | WebhookError::NoEndpoints(name)) => {
                match self.spec(snapshot)?["clusterIP"].str() {
                    "" | "None" => Err(WebhookError::NoEndpoints(name)),
                    address => Ok(authority(address, self.port)),
                }
            }
            Err(error) => Err(error),
        }
    }

    /// The `host:port` of each ready endpoint, or of the external name. There is at least one.
    pub fn locate(&self, snapshot: &Snapshot) -> Result<Vec<String>, WebhookError> {
        let spec = self.spec(snapshot)?;
        if spec["type"] == "ExternalName" {
            return Ok(vec![authority(spec["externalName"].str(), self.port)]);
        }
        let port = spec["ports"].items().iter().find(|it| it["port"].int() == self.port && it["protocol"] == "TCP");
        let port = port.ok_or_else(|| WebhookError::NoPort(self.name.clone(), self.port))?;
        let [_, slices] = self.scopes();
        let slices: Vec<_> = snapshot.scan(&slices, None).filter_map(|record| stored::decode(&record).ok()).collect();
        let endpoints: Vec<_> = slices.iter().flat_map(|slice| ready_endpoints(slice, port["name"].str())).collect();
        match (slices.is_empty(), endpoints.is_empty()) {
            (true, _) => Err(WebhookError::NoSlices(self.name.clone())),
            (_, true) => Err(WebhookError::NoEndpoints(self.name.clone())),
            _ => Ok(endpoints),
        }
    }

    /// The Service, and its EndpointSlices.
    pub fn scopes(&self) -> [Scope; 2] {
        let within = |resource| Scope::resource(resource).in_namespace(&self.namespace);
        let slices = within("endpointslices.discovery.k8s.io").with_label("kubernetes.io/service-name", &self.name);
        [within("services").named(&self.name), slices]
    }

    fn spec(&self, snapshot: &Snapshot) -> Result<Value, WebhookError> {
        let service = snapshot.find("services", &self.namespace, &self.name).and_then(|it| stored::decode(it).ok());
        service.map(|mut service| service.take("spec")).ok_or_else(|| WebhookError::NoService(self.name.clone()))
    }
}

fn ready_endpoints(slice: &Value, port_name: &str) -> Vec<String> {
    let port = slice["ports"].items().iter().find(|port| port["name"].str() == port_name);
    let Some(port) = port.and_then(|port| port["port"].as_int()) else { return Vec::new() };
    let ready = slice["endpoints"].items().iter().filter(|it| it.at("conditions.ready").as_bool() != Some(false));
    ready.map(|endpoint| authority(endpoint["addresses"][0].str(), port)).collect()
}

fn authority(host: &str, port: i64) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    #[test]
    fn only_ready_endpoints_count_and_at_the_port_of_that_name() {
        let slice = value!({
            "ports": [{"name": "metrics", "port": 9090}, {"name": "https", "port": 8443}],
            "endpoints": [
                {"addresses": ["192.0.2.1"], "conditions": {"ready": false}},
                {"addresses": ["192.0.2.2"], "conditions": {"ready": true}},
                {"addresses": ["2001:db8::3"]},
            ],
        });
        assert_eq!(ready_endpoints(&slice, "https"), ["192.0.2.2:8443", "[2001:db8::3]:8443"]);
        assert!(ready_endpoints(&slice, "").is_empty());
    }
}

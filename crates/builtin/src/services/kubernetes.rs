//! The default ServiceCIDR, and the Service by which pods reach the API.

use ipnet::IpNet;
use roadstead_api::{Api, Result};
use roadstead_kinds::address::Family;
use roadstead_model::{Value, value};
use roadstead_store::{Expect, Txn, stored};

use super::{KUBERNETES, SERVICE_CIDRS, SERVICES, cluster_ips, replicas};
use crate::bootstrap::BootstrapObject;
use crate::settings::{host, settings};

/// The fields of the bootstrap objects that come from flags.
const CONFIGURED: [&str; 6] = ["spec.cidrs", "spec.ports", "subsets", "addressType", "endpoints", "ports"];

pub(crate) fn bootstrap_objects(api: &Api) -> Vec<BootstrapObject> {
    let (ranges, advertised) = (&settings(api).service_cluster_ip_range, host(api).advertise_address);
    let kept = |resource, object| BootstrapObject { resource, object, kept: true };

    let range = default_range(api, ranges.networks());
    let service = value!({
        "metadata": metadata(value!({"component": "apiserver", "provider": "kubernetes"})),
        "spec": {
            "clusterIP": first_address_unless_taken(api),
            "ipFamilyPolicy": "SingleStack",
            "ports": [{"name": "https", "protocol": "TCP", "port": 443, "targetPort": advertised.port()}],
        },
    });
    [kept(SERVICE_CIDRS, range), kept(SERVICES, service)].into_iter().chain(endpoint_objects(api)).collect()
}

/// The default ServiceCIDR.
pub(super) fn default_range(api: &Api, networks: &[IpNet]) -> Value {
    let ready = value!({
        "type": "Ready",
        "status": "True",
        "message": "Kubernetes default Service CIDR is ready",
        "lastTransitionTime": api.now(),
    });
    let cidrs: Value = networks.iter().map(ToString::to_string).collect();
    value!({"metadata": {"name": KUBERNETES}, "spec": {"cidrs": cidrs}, "status": {"conditions": [ready]}})
}

pub(super) fn endpoint_objects(api: &Api) -> Vec<BootstrapObject> {
    let addresses = replicas::addresses(api);
    let Some(first) = addresses.first() else { return Vec::new() };
    let each = |entry: fn(String) -> Value| addresses.iter().map(|it| entry(it.ip().to_string())).collect::<Value>();
    let ports = value!([{"name": "https", "protocol": "TCP", "port": first.port()}]);
    let endpoints = value!({
        "metadata": metadata(value!({"endpointslice.kubernetes.io/skip-mirror": "true"})),
        "subsets": [{"addresses": each(|ip| value!({"ip": ip})), "ports": &ports}],
    });
    let slice = value!({
        "metadata": metadata(value!({"kubernetes.io/service-name": KUBERNETES})),
        "addressType": Family::of(first.ip()).name(),
        "endpoints": each(|ip| value!({"addresses": [ip], "conditions": {"ready": true}})),
        "ports": ports,
    });
    // Where there are replicas, their periodic rounds make the endpoints again, with the addresses of that moment.
    let entry = |resource, object| BootstrapObject { resource, object, kept: !api.store().is_shared() };
    vec![entry("endpoints", endpoints), entry("endpointslices.discovery.k8s.io", slice)]
}

fn metadata(labels: Value) -> Value {
    value!({"namespace": "default", "name": KUBERNETES, "labels": labels})
}

/// Brings the stored objects in line with these bootstrap objects, in the fields that come from flags.
pub(crate) async fn follow(api: &Api, bootstrap_objects: fn(&Api) -> Vec<BootstrapObject>) -> Result<()> {
    loop {
        let (snapshot, mut txn) = (api.latest().await?, Txn::new());
        for entry in bootstrap_objects(api) {
            let Some(record) = snapshot.get(&entry.key()) else { continue };
            let mut object = stored::decode(&record)?;
            for path in CONFIGURED.into_iter().filter(|path| entry.object.has(path)) {
                object.copy_from(&entry.object, path);
            }
            let payload = api.builtin(entry.resource).encode(&object).await?;
            if payload != *record.payload() {
                txn.require(entry.key(), Expect::At(record.revision())).put(entry.key(), payload);
            }
        }
        if txn.is_empty() || api.commit(txn).await?.is_some() {
            return Ok(());
        }
    }
}

/// The address for the `kubernetes` Service, unless it is taken, which can happen only if the range has changed. The
/// Service then takes any.
fn first_address_unless_taken(api: &Api) -> Option<String> {
    let ip = settings(api).service_cluster_ip_range.first_address();
    let claim = api.store().snapshot().get(&cluster_ips::key(ip)).and_then(|record| stored::decode(&record).ok());
    let ours = value!({"resource": SERVICES, "namespace": "default", "name": KUBERNETES});
    claim.is_none_or(|claim| *claim.at("spec.parentRef") == ours).then(|| ip.to_string())
}

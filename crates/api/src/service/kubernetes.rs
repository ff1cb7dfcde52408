//! The default ServiceCIDR, and the Service by which pods reach the API.

use roadstead_kinds::address::{self, Family};
use roadstead_model::{Value, value};
use roadstead_store::{Expect, Txn};

use super::{KUBERNETES, SERVICE_CIDRS, SERVICES, cluster_ips};
use crate::bootstrap::Seed;
use crate::{Api, Result, stored};

/// The fields of the seeds that come from flags.
const CONFIGURED: [&str; 6] = ["spec.cidrs", "spec.ports", "subsets", "addressType", "endpoints", "ports"];

pub(crate) fn seeds(api: &Api) -> Vec<Seed> {
    let (ranges, advertised) = (&api.settings().service_cluster_ip_range, api.settings().advertise_address);
    let kept = |resource, object| Seed { resource, object, kept: true };
    let metadata = |labels: Value| value!({"namespace": "default", "name": KUBERNETES, "labels": labels});

    let ready = value!({
        "type": "Ready",
        "status": "True",
        "message": "Kubernetes default Service CIDR is ready",
        "lastTransitionTime": jiff::Timestamp::now(),
    });
    let cidrs: Value = ranges.networks().iter().map(ToString::to_string).collect();
    let range = value!({"metadata": {"name": KUBERNETES}, "spec": {"cidrs": cidrs}, "status": {"conditions": [ready]}});
    let service = value!({
        "metadata": metadata(value!({"component": "apiserver", "provider": "kubernetes"})),
        "spec": {
            "clusterIP": first_address_unless_taken(api),
            "ipFamilyPolicy": "SingleStack",
            "ports": [{"name": "https", "protocol": "TCP", "port": 443, "targetPort": advertised.port()}],
        },
    });
    let mut seeds = vec![kept(SERVICE_CIDRS, range), kept(SERVICES, service)];

    let ip = advertised.ip().to_canonical();
    if address::unfit_for_endpoint(ip).is_none() {
        let ports = value!([{"name": "https", "protocol": "TCP", "port": advertised.port()}]);
        let endpoints = value!({
            "metadata": metadata(value!({"endpointslice.kubernetes.io/skip-mirror": "true"})),
            "subsets": [{"addresses": [{"ip": ip.to_string()}], "ports": &ports}],
        });
        let slice = value!({
            "metadata": metadata(value!({"kubernetes.io/service-name": KUBERNETES})),
            "addressType": Family::of(ip).name(),
            "endpoints": [{"addresses": [ip.to_string()], "conditions": {"ready": true}}],
            "ports": ports,
        });
        seeds.push(kept("endpoints", endpoints));
        seeds.push(kept("endpointslices.discovery.k8s.io", slice));
    }
    seeds
}

/// Brings what an earlier start has stored in line with the flags of this one.
pub(crate) async fn follow_flags(api: &Api) -> Result<()> {
    loop {
        let (snapshot, mut txn) = (api.latest().await?, Txn::new());
        for seed in seeds(api) {
            let Some(record) = snapshot.get(&seed.key()) else { continue };
            let mut object = stored::decode(&record)?;
            for path in CONFIGURED.into_iter().filter(|path| seed.object.has(path)) {
                object.copy_from(&seed.object, path);
            }
            let payload = api.builtin(seed.resource).encode(&object).await?;
            if payload != *record.payload() {
                txn.require(seed.key(), Expect::At(record.revision())).put(seed.key(), payload);
            }
        }
        if txn.is_empty() || api.commit(txn).await?.is_some() {
            return Ok(());
        }
    }
}

/// Something else can have the first address only if the range has changed. The Service then takes any.
fn first_address_unless_taken(api: &Api) -> Option<String> {
    let ip = api.settings().service_cluster_ip_range.first_address();
    let claim = api.store().snapshot().get(&cluster_ips::key(ip)).and_then(|record| stored::decode(&record).ok());
    let ours = value!({"resource": SERVICES, "namespace": "default", "name": KUBERNETES});
    claim.is_none_or(|claim| *claim.at("spec.parentRef") == ours).then(|| ip.to_string())
}

//! Kubernetes' controllers under their names, and starting those that `--controllers` chooses.

use std::sync::Arc;

use roadstead_api::{Api, Builder};
use roadstead_model::{Features, Gate, SettingsError, schema};

use crate::Trigger;
use crate::accounts::user_of;
use crate::admission_policy::PolicyStatus;
use crate::protection::Protection;
use crate::registration::Registered;
use crate::runtime::{ControllerMetrics, Questions, Running, StartingWrites};
use crate::{
    Certificates, Controller, ControllerName, Registration, Settings, namespace, namespace_content, register,
    resource_quota, runtime, simulation, workloads,
};

/// What Kubernetes' controllers are made from.
pub(crate) struct Setup {
    pub simulated_nodes: u16,
    /// Whether the cluster is an import, whose own nodes are simulated too.
    pub is_imported: bool,
    certificates: Certificates,
    features: Features,
}

/// Makes a controller, unless it has nothing to do.
type BuiltinFactory = fn(&Setup) -> Option<Arc<dyn Controller>>;

const NAMESPACE: ControllerName = ControllerName { name: namespace::CONTROLLER, alias: "namespace" };

/// kube-controller-manager's name, its older alias, and the controller. Several may share a name.
const CONTROLLERS: &[(&str, &str, BuiltinFactory)] = &[
    ("clusterrole-aggregation-controller", "clusterrole-aggregation", |_| {
        Some(Arc::new(crate::role_aggregation::RoleAggregation))
    }),
    ("garbage-collector-controller", "garbagecollector", |_| Some(Arc::<crate::garbage::Collector>::default())),
    (NAMESPACE.name, NAMESPACE.alias, |_| Some(Arc::new(crate::namespace::NamespaceDeleter))),
    ("pod-garbage-collector-controller", "podgc", |_| Some(Arc::<crate::stranded_pods::StrandedPods>::default())),
    ("persistentvolumeclaim-protection-controller", "pvc-protection", |_| Some(Arc::new(Protection::Claims))),
    ("persistentvolume-protection-controller", "pv-protection", |_| Some(Arc::new(Protection::Volumes))),
    ("volumeattributesclass-protection-controller", "vac-protection", |_| {
        Some(Arc::new(Protection::AttributesClasses))
    }),
    ("service-cidr-controller", "service-cidr-controller", |_| Some(Arc::new(Protection::ServiceRanges))),
    ("device-taint-eviction-controller", "device-taint-eviction", |_| {
        Some(Arc::<crate::device_taints::DeviceTaintEviction>::default())
    }),
    ("disruption-controller", "disruption", |_| Some(Arc::new(crate::disruption::DisruptionBudgets))),
    ("endpoints-controller", "endpoint", |_| Some(Arc::new(crate::endpoints::EndpointsController))),
    ("endpointslice-controller", "endpointslice", |_| Some(Arc::new(crate::endpoints::Slices))),
    ("endpointslice-mirroring-controller", "endpointslicemirroring", |_| {
        Some(Arc::new(crate::endpoints::SliceMirroring))
    }),
    ("serviceaccount-token-controller", "serviceaccount-token", |setup| {
        Some(Arc::new(crate::token_secrets::TokenSecrets { root_ca: setup.certificates.root_ca.clone() }))
    }),
    ("certificatesigningrequest-signing-controller", "csrsigning", |setup| {
        Some(Arc::new(crate::signing_requests::CsrSigner(setup.certificates.signer.clone()?)))
    }),
    ("certificatesigningrequest-cleaner-controller", "csrcleaner", |_| {
        Some(Arc::new(crate::signing_requests::CsrCleaner))
    }),
    ("podcertificaterequest-cleaner-controller", "podcertificaterequest-cleaner", |setup| {
        let cleaner = Arc::new(crate::pod_certificates::PodRequestCleaner);
        setup.features.is_on(Gate::PodCertificateRequest).then_some(cleaner)
    }),
    (
        "kube-apiserver-serving-clustertrustbundle-publisher-controller",
        "kube-apiserver-serving-clustertrustbundle-publisher",
        |setup| {
            let publisher = Arc::new(crate::trust_bundle::BundlePublisher(setup.certificates.root_ca.clone()));
            setup.features.is_on(Gate::ClusterTrustBundle).then_some(publisher)
        },
    ),
    ("serviceaccount-controller", "serviceaccount", |_| Some(Arc::new(namespace_content::DefaultAccount))),
    ("root-ca-certificate-publisher-controller", "root-ca-cert-publisher", |setup| {
        Some(Arc::new(namespace_content::RootCa(setup.certificates.root_ca.clone())))
    }),
    ("job-controller", "job", |_| Some(Arc::new(crate::batch::Jobs))),
    ("cronjob-controller", "cronjob", |_| Some(Arc::new(crate::batch::CronJobs))),
    ("ttl-after-finished-controller", "ttl-after-finished", |_| Some(Arc::new(crate::batch::Expiry))),
    ("validatingadmissionpolicy-status-controller", "validatingadmissionpolicy-status", |_| {
        Some(Arc::new(PolicyStatus))
    }),
    ("simulated-node-controller", "simulated-node", |setup| Some(Arc::new(simulation::Nodes(setup.simulated_nodes)))),
    ("simulated-scheduler-controller", "simulated-scheduler", simulation::if_on::<simulation::Scheduler>),
    ("simulated-kubelet-controller", "simulated-kubelet", simulation::if_on::<simulation::SimulatedKubelet>),
    ("simulated-taint-eviction-controller", "simulated-taint-eviction", simulation::if_on::<simulation::TaintEviction>),
    ("simulated-load-balancer-controller", "simulated-load-balancer", simulation::if_on::<simulation::Balancer>),
    ("simulated-storage-controller", "simulated-storage", simulation::if_on::<simulation::Provisioner>),
    ("simulated-storage-controller", "simulated-storage", |setup| {
        Some(Arc::new(simulation::SimulatedClass { is_wanted: setup.simulated_nodes > 0 }))
    }),
    (resource_quota::NAME, "resourcequota", |_| Some(Arc::new(resource_quota::QuotaStatus))),
    ("replicaset-controller", "replicaset", |_| Some(Arc::new(workloads::ReplicaController::OF_SETS))),
    ("replicationcontroller-controller", "replicationcontroller", |_| {
        Some(Arc::new(workloads::ReplicaController::OF_CONTROLLERS))
    }),
    ("deployment-controller", "deployment", |_| Some(Arc::new(workloads::Deployments))),
    ("statefulset-controller", "statefulset", |_| Some(Arc::new(workloads::StatefulSets))),
    ("daemonset-controller", "daemonset", |_| Some(Arc::new(workloads::DaemonSets))),
];

/// The names of Kubernetes' controllers and of the simulation's.
pub fn controller_names() -> impl Iterator<Item = ControllerName> {
    CONTROLLERS.iter().map(|&(name, alias, _)| ControllerName { name, alias })
}

/// Runs the selected controllers whenever this replica leads. A replica with none stands for no election.
///
/// Install it after every feature that [registers](register) a controller.
pub fn install(builder: &mut Builder, settings: Settings, certificates: Certificates) -> Result<(), SettingsError> {
    let Settings { controllers: selection, simulated_nodes, extra } = settings;
    let metrics = ControllerMetrics::register(builder.metrics());
    builder.provide(metrics);
    builder.provide(StartingWrites::default());

    let is_imported = builder.hosting().is_some_and(|hosting| hosting.outbound.is_imported());
    let setup = Arc::new(Setup {
        simulated_nodes,
        is_imported,
        certificates: certificates.clone(),
        features: builder.features(),
    });
    for &(name, alias, make) in CONTROLLERS {
        let setup = setup.clone();
        let make = Arc::new(move || make(&setup));
        register(builder, Registration::as_user(ControllerName { name, alias }, user_of(name), make));
    }
    for registration in extra {
        refuse_taken_name(&builder.extension_mut::<Registered>().controllers, registration.name)?;
        refuse_unknown_triggers(&registration)?;
        register(builder, registration);
    }

    let registered = builder.extension_mut::<Registered>();
    registered.is_closed = true;
    let mut chosen = std::mem::take(&mut registered.controllers);
    selection.check(&chosen.iter().map(|it| it.name).collect::<Vec<_>>())?;
    chosen.retain(|it| match simulated_nodes {
        // Asking for simulated nodes asks for their controllers, even beside `none`.
        1.. if it.name.name.starts_with("simulated-") => selection.switch(it.name).unwrap_or(true),
        _ => selection.includes(it.name),
    });
    if builder.store().is_shared() || chosen.iter().any(|it| it.name.name == resource_quota::NAME) {
        builder.provide(resource_quota::CountsQuotas);
    }
    if !chosen.iter().any(|it| (it.make)().is_some()) {
        return Ok(());
    }

    builder.provide(Questions::default());
    let start = move |leader: &Api| {
        runtime::start(leader, &certificates, make_all(&chosen));
        if selection.includes(NAMESPACE) {
            leader.spawn(namespace::sweep_aggregated_apis(leader.clone()));
        }
    };
    builder.on_start(async |api| {
        api.when_leading(start);
        Ok(())
    });
    Ok(())
}

fn refuse_taken_name(registered: &[Registration], new: ControllerName) -> Result<(), SettingsError> {
    if registered.iter().any(|it| it.name.is(new.name) || it.name.is(new.alias)) {
        return Err(SettingsError::about(format!("the controller {}", new.name), "its name is taken"));
    }
    Ok(())
}

/// A trigger for a misspelt resource would never fire. One with a group may be for a CRD that is yet to come.
fn refuse_unknown_triggers(registration: &Registration) -> Result<(), SettingsError> {
    let triggers = (registration.make)().map(|controller| controller.triggers()).unwrap_or_default();
    let is_core = |name| schema::resources().iter().any(|facts| facts.group.is_empty() && facts.plural == name);
    let is_unknown = |name: &&'static str| *name != Trigger::ANY && !name.contains('.') && !is_core(*name);
    match triggers.iter().map(Trigger::resource).find(is_unknown) {
        Some(name) => {
            let problem = format!("there is no resource {name:?}: write the plural and the group, as in jobs.batch");
            Err(SettingsError::about(format!("the controller {}", registration.name.name), problem))
        }
        None => Ok(()),
    }
}

/// New controllers, which remember nothing of an earlier term.
fn make_all(chosen: &[Registration]) -> Vec<Running> {
    let make =
        |it: &Registration| Some(Running { name: it.name.name, user: it.user.clone(), controller: (it.make)()? });
    chosen.iter().filter_map(make).collect()
}

#[cfg(test)]
mod tests {
    use roadstead_store::Key;

    use super::*;
    use crate::runtime::bench::Bench;

    #[tokio::test]
    async fn every_controller_has_a_role() {
        let bench = Bench::new().await;
        for (name, ..) in CONTROLLERS {
            let binding = user_of(name).name.replace("system:serviceaccount:kube-system:", "system:controller:");
            let key = Key::new("clusterrolebindings.rbac.authorization.k8s.io", "", &binding);
            assert!(bench.get(&key).is_set(), "{name}");
        }
    }
}

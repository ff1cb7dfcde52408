//! Every controller under its names, and `--controllers`.

use std::str::FromStr;
use std::sync::Arc;

use roadstead_api::Api;

use crate::admission_policy::PolicyStatus;
use crate::protection::Protection;
use crate::simulation;
use crate::{Controller, Settings, namespace_content, resource_quota, runtime, workloads};

/// The name by which `--controllers` knows propagation.
pub const PROPAGATION: &str = "propagation-controller";

/// Makes a controller, unless the settings leave it nothing to do.
type Make = fn(&Settings) -> Option<Arc<dyn Controller>>;

/// kube-controller-manager's name, its older alias, and the controller. Several may share a name.
const CONTROLLERS: &[(&str, &str, Make)] = &[
    ("clusterrole-aggregation-controller", "clusterrole-aggregation", |_| {
        Some(Arc::new(crate::role_aggregation::Aggregation))
    }),
    ("garbage-collector-controller", "garbagecollector", |_| Some(Arc::<crate::garbage::Collector>::default())),
    (crate::namespace::CONTROLLER, "namespace", |_| Some(Arc::new(crate::namespace::Emptier))),
    ("pod-garbage-collector-controller", "podgc", |_| Some(Arc::<crate::stranded_pods::StrandedPods>::default())),
    ("persistentvolumeclaim-protection-controller", "pvc-protection", |_| Some(Arc::new(Protection::Claims))),
    ("persistentvolume-protection-controller", "pv-protection", |_| Some(Arc::new(Protection::Volumes))),
    ("volumeattributesclass-protection-controller", "vac-protection", |_| {
        Some(Arc::new(Protection::AttributesClasses))
    }),
    ("service-cidr-controller", "service-cidr-controller", |_| Some(Arc::new(Protection::ServiceRanges))),
    ("disruption-controller", "disruption", |_| Some(Arc::new(crate::disruption::Budgets))),
    ("endpoints-controller", "endpoint", |_| Some(Arc::new(crate::endpoints::Endpoints))),
    ("endpointslice-controller", "endpointslice", |_| Some(Arc::new(crate::endpoints::Slices))),
    ("endpointslice-mirroring-controller", "endpointslicemirroring", |_| Some(Arc::new(crate::endpoints::Mirror))),
    ("serviceaccount-token-controller", "serviceaccount-token", |settings| {
        Some(Arc::new(crate::token_secrets::TokenSecrets { root_ca: settings.root_ca.clone() }))
    }),
    ("certificatesigningrequest-signing-controller", "csrsigning", |settings| {
        Some(Arc::new(crate::signing_requests::Signing(settings.certificate_signer.clone()?)))
    }),
    ("certificatesigningrequest-cleaner-controller", "csrcleaner", |_| {
        Some(Arc::new(crate::signing_requests::Cleaner))
    }),
    ("serviceaccount-controller", "serviceaccount", |_| Some(Arc::new(namespace_content::DefaultAccount))),
    ("root-ca-certificate-publisher-controller", "root-ca-cert-publisher", |settings| {
        Some(Arc::new(namespace_content::RootCa(settings.root_ca.clone())))
    }),
    (roadstead_api::operations::CONTROLLER, "operation", |_| Some(Arc::<crate::operations::Operations>::default())),
    // The server starts it, because it needs the fleet.
    (PROPAGATION, "propagation", |_| None),
    ("job-controller", "job", |_| Some(Arc::new(crate::batch::Jobs))),
    ("cronjob-controller", "cronjob", |_| Some(Arc::new(crate::batch::CronJobs))),
    ("ttl-after-finished-controller", "ttl-after-finished", |_| Some(Arc::new(crate::batch::Expiry))),
    ("validatingadmissionpolicy-status-controller", "validatingadmissionpolicy-status", |_| {
        Some(Arc::new(PolicyStatus))
    }),
    ("simulated-node-controller", "simulated-node", |settings| {
        Some(Arc::new(simulation::Nodes(settings.simulated_nodes)))
    }),
    ("simulated-scheduler-controller", "simulated-scheduler", simulation::if_on::<simulation::Scheduler>),
    ("simulated-kubelet-controller", "simulated-kubelet", simulation::if_on::<simulation::Kubelet>),
    ("simulated-taint-eviction-controller", "simulated-taint-eviction", simulation::if_on::<simulation::TaintEviction>),
    ("simulated-load-balancer-controller", "simulated-load-balancer", simulation::if_on::<simulation::Balancer>),
    ("simulated-storage-controller", "simulated-storage", simulation::if_on::<simulation::Provisioner>),
    ("simulated-storage-controller", "simulated-storage", |settings| {
        Some(Arc::new(simulation::DefaultClass { is_wanted: settings.simulated_nodes > 0 }))
    }),
    ("resourcequota-controller", "resourcequota", |_| Some(Arc::new(resource_quota::QuotaStatus))),
    ("replicaset-controller", "replicaset", |_| Some(Arc::new(workloads::Replicas::OF_SETS))),
    ("replicationcontroller-controller", "replicationcontroller", |_| {
        Some(Arc::new(workloads::Replicas::OF_CONTROLLERS))
    }),
    ("deployment-controller", "deployment", |_| Some(Arc::new(workloads::Deployments))),
    ("statefulset-controller", "statefulset", |_| Some(Arc::new(workloads::StatefulSets))),
    ("daemonset-controller", "daemonset", |_| Some(Arc::new(workloads::DaemonSets))),
];

/// The rest of kube-controller-manager's names, without `-controller`, and their aliases. Leaving one out is no error, so that
/// a list that was written for it works here.
const ABSENT: &[&str] = &[
    "attachdetach",
    "bootstrap-signer",
    "bootstrapsigner",
    "certificatesigningrequest-approving",
    "cloud-node-lifecycle",
    "csrapproving",
    "device-taint-eviction",
    "ephemeral-volume",
    "horizontal-pod-autoscaler",
    "horizontalpodautoscaling",
    "kube-apiserver-serving-clustertrustbundle-publisher",
    "legacy-service-account-token-cleaner",
    "legacy-serviceaccount-token-cleaner",
    "node-ipam",
    "node-lifecycle",
    "node-route",
    "nodeipam",
    "nodelifecycle",
    "persistentvolume-attach-detach",
    "persistentvolume-binder",
    "persistentvolume-expander",
    "podcertificaterequest-cleaner",
    "resource-claim",
    "resourceclaim",
    "route",
    "selinux-warning",
    "service",
    "service-lb",
    "storage-version-gc",
    "storage-version-migrator",
    "storageversion-garbage-collector",
    "taint-eviction",
    "token-cleaner",
    "tokencleaner",
    "ttl",
    "validatingadmissionpolicy-status",
];

/// Which controllers run: `*` for all, `none`, `name` to add one and `-name` to leave one out.
#[derive(Clone, Debug)]
pub struct Selection {
    all: bool,
    switches: Vec<(&'static str, bool)>,
}

/// A name in `--controllers` that no controller has.
#[derive(Debug, thiserror::Error)]
#[error("--controllers: there is no controller {name:?}; there are {known}")]
pub struct UnknownController {
    name: String,
    known: String,
}

impl Default for Selection {
    fn default() -> Self {
        Self { all: true, switches: Vec::new() }
    }
}

impl FromStr for Selection {
    type Err = UnknownController;

    fn from_str(text: &str) -> Result<Self, UnknownController> {
        let mut selection = Self { all: false, switches: Vec::new() };
        for word in text.split(',').map(str::trim).filter(|word| !matches!(*word, "" | "none")) {
            let name = word.strip_prefix('-').unwrap_or(word);
            match CONTROLLERS.iter().find(|entry| entry.0 == name || entry.1 == name) {
                Some(entry) => selection.switches.push((entry.0, name == word)),
                None if word == "*" => selection.all = true,
                None if name != word && ABSENT.contains(&name.strip_suffix("-controller").unwrap_or(name)) => {}
                None => {
                    let mut names: Vec<_> = CONTROLLERS.iter().map(|entry| entry.0).collect();
                    names.sort_unstable();
                    names.dedup();
                    return Err(UnknownController { name: name.into(), known: names.join(", ") });
                }
            }
        }
        Ok(selection)
    }
}

impl Selection {
    /// Whether the controller of this name runs.
    pub fn includes(&self, name: &str) -> bool {
        self.switch(name).unwrap_or(self.all)
    }

    /// Whether it names no controller at all.
    pub fn is_empty(&self) -> bool {
        !CONTROLLERS.iter().any(|(name, ..)| self.includes(name))
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.switches.iter().find(|(switched, _)| *switched == name).map(|(_, on)| *on)
    }
}

/// Runs the selected controllers whenever this replica leads, until the API shuts down. One with none stands for no election.
pub fn start(api: &Api, settings: Settings) {
    if !selected(&settings).is_empty() {
        api.when_leading(move |leader| {
            runtime::start(leader, settings.clone(), selected(&settings));
            if settings.controllers.includes(crate::namespace::CONTROLLER) {
                leader.spawn(crate::namespace::sweep_add_ons(leader.clone()));
            }
        });
    }
}

/// New controllers, which remember nothing of an earlier term.
fn selected(settings: &Settings) -> Vec<(&'static str, Arc<dyn Controller>)> {
    let selected = CONTROLLERS.iter().filter(|(name, ..)| match settings.simulated_nodes {
        // Asking for simulated nodes asks for their controllers, even beside `none`.
        1.. if name.starts_with("simulated-") => settings.controllers.switch(name).unwrap_or(true),
        _ => settings.controllers.includes(name),
    });
    selected.filter_map(|(name, _, make)| Some((*name, make(settings)?))).collect()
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
            let user = crate::user_of(name);
            let binding = user.name.replace("system:serviceaccount:kube-system:", "system:controller:");
            let key = Key::new("clusterrolebindings.rbac.authorization.k8s.io", "", &binding);
            assert!(bench.get(&key).is_set(), "{name}");
        }
    }

    #[test]
    fn controllers_are_chosen_by_either_name() {
        for (text, expected) in [
            ("*", [true, true]),
            ("*,-nodelifecycle,-ttl-controller", [true, true]),
            ("none", [false, false]),
            ("*,-serviceaccount", [false, true]),
            ("serviceaccount-controller", [true, false]),
        ] {
            let selection: Selection = text.parse().unwrap();
            let names = ["serviceaccount-controller", "root-ca-certificate-publisher-controller"];
            assert_eq!(names.map(|name| selection.includes(name)), expected, "{text}");
        }
        assert!("*,nodelifecycle".parse::<Selection>().is_err());
        assert!("*,-typo".parse::<Selection>().unwrap_err().to_string().contains("\"typo\""));
    }
}

//! The users as which controllers write.

use std::sync::Arc;

use roadstead_access::identities::{component, controller_account};
use roadstead_model::User;

/// The user that kube-controller-manager gives this controller with `--use-service-account-credentials`.
pub(crate) fn user_of(controller: &str) -> Arc<User> {
    controller_account(match controller {
        // In Kubernetes this controller runs before any account has a token.
        "serviceaccount-token-controller" => return component("system:kube-controller-manager"),

        "certificatesigningrequest-cleaner-controller" => "certificate-controller",
        "certificatesigningrequest-signing-controller" => "certificate-controller",
        "daemonset-controller" => "daemon-set-controller",
        "endpoints-controller" => "endpoint-controller",
        "endpointslice-mirroring-controller" => "endpointslicemirroring-controller",
        "garbage-collector-controller" => "generic-garbage-collector",
        "kube-apiserver-serving-clustertrustbundle-publisher-controller" => {
            "kube-apiserver-serving-clustertrustbundle-publisher"
        }
        "persistentvolume-protection-controller" => "pv-protection-controller",
        "persistentvolumeclaim-protection-controller" => "pvc-protection-controller",
        "pod-garbage-collector-controller" => "pod-garbage-collector",
        "podcertificaterequest-cleaner-controller" => "podcertificaterequestcleaner",
        "replicationcontroller-controller" => "replication-controller",
        "root-ca-certificate-publisher-controller" => "root-ca-cert-publisher",
        "service-cidr-controller" => "service-cidrs-controller",
        "serviceaccount-controller" => "service-account-controller",

        simulated if simulated.starts_with("simulated-") => return own_account(controller),
        same => same,
    })
}

/// The account of a controller that Kubernetes does not have. It starts with `roadstead-`, so that its role goes to no
/// account that a cluster has.
pub fn own_account(controller: &str) -> Arc<User> {
    controller_account(&format!("roadstead-{controller}"))
}

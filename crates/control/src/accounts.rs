//! Whom each controller writes as.

use std::sync::Arc;

use roadstead_api::in_process::{component, controller_account};
use roadstead_model::User;

/// The user that kube-controller-manager gives this controller with `--use-service-account-credentials`. The account of a
/// controller that only Roadstead has starts with `roadstead-`, so that its role goes to no account that a cluster has.
pub fn user_of(controller: &str) -> Arc<User> {
    controller_account(match controller {
        // In Kubernetes it runs before any account has a token.
        "serviceaccount-token-controller" => return component("system:kube-controller-manager"),

        "certificatesigningrequest-cleaner-controller" => "certificate-controller",
        "certificatesigningrequest-signing-controller" => "certificate-controller",
        "daemonset-controller" => "daemon-set-controller",
        "endpoints-controller" => "endpoint-controller",
        "endpointslice-mirroring-controller" => "endpointslicemirroring-controller",
        "garbage-collector-controller" => "generic-garbage-collector",
        "persistentvolume-protection-controller" => "pv-protection-controller",
        "persistentvolumeclaim-protection-controller" => "pvc-protection-controller",
        "pod-garbage-collector-controller" => "pod-garbage-collector",
        "replicationcontroller-controller" => "replication-controller",
        "root-ca-certificate-publisher-controller" => "root-ca-cert-publisher",
        "service-cidr-controller" => "service-cidrs-controller",
        "serviceaccount-controller" => "service-account-controller",

        roadstead_api::operations::CONTROLLER => roadstead_api::operations::ACCOUNT,
        own if own == crate::PROPAGATION || own.starts_with("simulated-") => {
            return controller_account(&format!("roadstead-{own}"));
        }
        same => same,
    })
}

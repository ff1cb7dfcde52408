//! Which tests run again inside a virtual cluster, so that one cannot drift from its host.

use std::process::Command;

/// The modules that test what a cluster does, and not how its server is set up.
const MODULES: [&str; 27] = [
    "aggregated_apis",
    "apply",
    "changes",
    "clients",
    "connect",
    "custom",
    "differential",
    "events",
    "field_managers",
    "history",
    "housekeeping",
    "jobs",
    "operations",
    "pod_security",
    "pods",
    "policies",
    "queries",
    "quotas",
    "reading",
    "refusals",
    "services",
    "shaping",
    "simulation",
    "webhooks",
    "websockets",
    "workloads",
    "writing",
];

/// Parts of the names of tests that cannot pass there.
const LEFT_OUT: &[&str] = &[
    // Modules that have one of the same name within them.
    "fleet::",
    "propagation::",
    "releases::",
    "room::",
    "virtual_clusters::",
    // A virtual cluster has no fleet.
    "also_through_a_hub",
    "under_every_mount",
    "queries::members::",
    "on_a_hub",
    "a_new_policy_stays",
    "a_new_cluster_wide_policy_stays",
    "the_deletion_of_a_collection_never_ignores_a_query",
    // It has no virtual clusters of its own.
    "a_virtual_cluster_has_a_history",
    "a_virtual_cluster_takes",
    "while_another_replica_writes_without_pause",
    // It has keys of its own, takes none from flags, and signs no certificate.
    "a_kubelet_is_shown_the_given_certificate",
    "a_given_certificate_opens_an_aggregated_server",
    "a_real_kube_apiserver_serves_its_group",
    "replicas_with_keys_of_their_own",
    "credentials_outside_services_and_admission",
    "a_signer_fails_what_it_may_not_sign",
    "an_approved_certificate_authenticates",
    // It always authorizes by RBAC, and is not told a user's extras.
    "a_server_that_stops_tells_its_waits",
    "a_wait_ends_with_the_change",
    "a_wait_notices_that_its_object_is_deleted",
    "a_socket_is_counted_and_audited",
    "only_an_allowed_proxy_names_users",
    // Its waits end with 503 when their replica becomes the leader.
    "another_replica_finishes_what_a_dead_leader_began",
    // Its `kubernetes` Service has no endpoints.
    "the_kubernetes_service_comes_back",
    // The test expects links without the cluster's path.
    "a_proxy_leads_to_a_pod_a_service_or_a_node",
];

/// Has a `cargo test` run the tests that match these filters, or else all that apply, inside a virtual cluster.
pub fn select<'a>(tests: &'a mut Command, filters: &[String]) -> &'a mut Command {
    let all = MODULES.map(|module| format!("{module}::"));
    tests.env("INSIDE_VIRTUAL_CLUSTER", "1").arg("--").args(if filters.is_empty() { &all } else { filters });
    tests.args(LEFT_OUT.iter().flat_map(|name| ["--skip", name]))
}

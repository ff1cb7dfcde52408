//! Whether a container that has ended runs again.

use roadstead_model::Value;

use super::{CONTAINER_LISTS, containers, is_sidecar};

/// The action of a rule that starts the whole pod afresh.
pub(super) const RESTART_ALL: &str = "RestartAllContainers";

/// Whether a container in this list of a spec has a policy that only ContainerRestartRules allows.
pub(super) fn needs_gate(list: &str, container: &Value) -> bool {
    container.has("restartPolicy") && !(list == "initContainers" && is_sidecar(container))
}

/// Whether the spec uses ContainerRestartRules.
pub(crate) fn has_own_policies(spec: &Value) -> bool {
    CONTAINER_LISTS.into_iter().any(|list| {
        spec[list].items().iter().any(|container| needs_gate(list, container) || container.has("restartPolicyRules"))
    })
}

/// Whether the end of one container can restart all the others.
pub(super) fn may_restart_all(spec: &Value) -> bool {
    let mut rules = containers(spec).flat_map(|container| container["restartPolicyRules"].items());
    rules.any(|rule| rule["action"] == RESTART_ALL)
}

/// Whether a container restarts after this exit code: by one of its rules, or else its policy, or else its pod's.
pub(super) fn follows_exit(container: &Value, spec: &Value, exit_code: i64) -> bool {
    let Some(policy) = container["restartPolicy"].as_str() else {
        return policy_restarts(spec["restartPolicy"].str(), exit_code);
    };
    let mut rules = container["restartPolicyRules"].items().iter();
    rules.any(|rule| matches(&rule["exitCodes"], exit_code)) || policy_restarts(policy, exit_code)
}

pub(super) fn policy_restarts(policy: &str, exit_code: i64) -> bool {
    match policy {
        "Never" => false,
        "OnFailure" => exit_code != 0,
        _ => true,
    }
}

/// Whether an entry of `resizePolicy` has its container restart.
pub(super) fn follows_resize(policy: &Value) -> bool {
    policy["restartPolicy"] == "RestartContainer"
}

fn matches(codes: &Value, exit_code: i64) -> bool {
    let is_listed = codes["values"].items().iter().any(|code| code.int() == exit_code);
    codes["operator"] == if is_listed { "In" } else { "NotIn" }
}

//! A container's own `restartPolicy` and `restartPolicyRules`.

use roadstead_model::{Cursor, Release, Value};

use super::PodScope;
use crate::core::pod::is_sidecar;
use crate::core::pod::restarts::{RESTART_ALL, follows_resize};

const MAX_RULES: usize = 20;
const MAX_EXIT_CODES: usize = 255;

pub(super) fn init_container(container: Cursor<'_>, scope: &PodScope<'_>) {
    if is_sidecar(&container) && !scope.allow_restart_all {
        let rule = "restartPolicyRules are not allowed for init containers with restart policy Always";
        container.field("restartPolicyRules").absent(rule);
    } else if container.has("restartPolicy") || container.features().since(Release::V1_35) {
        // Kubernetes 1.34 does not look at the rules of an init container that has no policy.
        self::container(container, scope);
    }

    if !is_sidecar(&container) && !scope.allow_init_resize_restart {
        for policy in container.field("resizePolicy").each().filter(|policy| follows_resize(policy)) {
            let rule = "must not be set to 'RestartContainer' for non-sidecar initContainers";
            policy.field("restartPolicy").invalid(rule);
        }
    }
}

/// Whether an init container that is no sidecar asks to restart when it is resized.
pub(super) fn restarts_init_on_resize(spec: &Value) -> bool {
    let plain = spec["initContainers"].items().iter().filter(|container| !is_sidecar(container));
    plain.flat_map(|container| container["resizePolicy"].items()).any(follows_resize)
}

pub(super) fn container(container: Cursor<'_>, scope: &PodScope<'_>) {
    let policy = container.field("restartPolicy");
    let rules = container.field("restartPolicyRules");
    policy.absent_or_one_of(&["Always", "Never", "OnFailure"]);
    if rules.is_zero() {
        return;
    }
    policy.needed_set("must specify restartPolicy when restart rules are used");
    at_most(rules, MAX_RULES);

    let actions: &[_] = if scope.allow_restart_all { &["Restart", RESTART_ALL] } else { &["Restart"] };
    for rule in rules.each() {
        rule.field("action").one_of(actions);
        let codes = rule.field("exitCodes");
        if codes.needed_set("must be specified") {
            codes.field("operator").one_of(&["In", "NotIn"]);
            at_most(codes.field("values"), MAX_EXIT_CODES);
        }
    }
}

/// Before 1.36, Kubernetes speaks of the items of these lists as bytes.
fn at_most(list: Cursor<'_>, most: usize) {
    if list.features().since(Release::V1_36) {
        list.max_items(most);
    } else if list.items().len() > most {
        list.too_long(most);
    }
}

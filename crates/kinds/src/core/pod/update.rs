//! What an ordinary update may change in a pod's spec.

use std::collections::HashSet;

use roadstead_model::{Cursor, Value};

use super::REQUIRED;

const RULE: &str = "pod updates may not change fields other than `spec.containers[*].image`,\
    `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing \
    tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)";

pub(super) fn validate(spec: Cursor<'_>, old: &Value) {
    if *spec == *old {
        return;
    }
    for list in ["containers", "initContainers"] {
        let containers = spec.field(list);
        if containers.items().len() != old[list].items().len() {
            return containers.forbidden("pod updates may not add or remove containers");
        }
    }
    if !deadline_only_shrinks(spec.field("activeDeadlineSeconds"), &old["activeDeadlineSeconds"]) {
        return;
    }
    tolerations_only_grow(spec.field("tolerations"), &old["tolerations"]);
    gates_only_open(spec.field("schedulingGates"), &old["schedulingGates"]);
    let gated = !old["schedulingGates"].is_zero();
    if gated {
        nodes_only_narrow(spec, old);
    }
    let fixed = fixed_part(&spec, gated);
    let old_fixed = fixed_part(old, gated);
    if fixed != old_fixed {
        let mut names = fixed.entries().keys().chain(old_fixed.entries().keys());
        let changed = names.find(|name| fixed[*name] != old_fixed[*name]).unwrap_or_default();
        spec.forbidden(format_args!("{RULE}\nthis one changes `spec.{changed}`"));
    }
}

/// The spec without what an update may change. Until it is scheduled, a gated pod may also narrow its choice of nodes.
fn fixed_part(spec: &Value, gated: bool) -> Value {
    let mut spec = spec.clone();
    for list in ["containers", "initContainers"] {
        for container in spec.each_mut(list) {
            container.take("image");
        }
    }
    for field in ["activeDeadlineSeconds", "schedulingGates", "tolerations"] {
        spec.take(field);
    }
    if gated {
        spec.take("nodeSelector");
        spec.take("affinity.nodeAffinity");
        if spec["affinity"].is_zero() {
            spec.take("affinity");
        }
    }
    super::amounts::normalize(&mut spec);
    spec
}

/// Returns whether the other rules are worth reporting.
fn deadline_only_shrinks(deadline: Cursor<'_>, old: &Value) -> bool {
    match (deadline.as_int(), old.as_int()) {
        (None, Some(_)) => {
            deadline.invalid("must not update from a positive integer to nil value");
            true
        }
        (Some(seconds), before) => {
            deadline.within(0..=i32::MAX.into())
                && deadline.check(
                    before.is_none_or(|before| seconds <= before),
                    "must be less than or equal to previous value",
                )
        }
        (None, None) => true,
    }
}

fn tolerations_only_grow(tolerations: Cursor<'_>, old: &Value) {
    fn identity(toleration: &Value) -> [&str; 4] {
        ["key", "operator", "value", "effect"].map(|field| toleration[field].str())
    }
    let kept: HashSet<_> = tolerations.items().iter().map(identity).collect();
    if !old.items().iter().all(|toleration| kept.contains(&identity(toleration))) {
        tolerations.forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
}

fn gates_only_open(gates: Cursor<'_>, old: &Value) {
    let before: HashSet<_> = old.items().iter().map(|gate| gate["name"].str()).collect();
    for gate in gates.each().filter(|gate| !before.contains(gate["name"].str())) {
        let name = gate.field("name");
        name.forbidden(format_args!("only deletion is allowed, but found new scheduling gate '{}'", name.str()));
    }
}

fn nodes_only_narrow(spec: Cursor<'_>, old: &Value) {
    let selector = spec.field("nodeSelector");
    let kept = old["nodeSelector"].entries().iter().all(|(key, value)| selector[key] == *value);
    selector.check(kept, "only additions to spec.nodeSelector are allowed (no mutations or deletions)");

    let affinity = spec.field("affinity.nodeAffinity");
    let required = affinity.field(REQUIRED);
    let terms = required.field("nodeSelectorTerms");
    let before = old.at("affinity.nodeAffinity")[REQUIRED]["nodeSelectorTerms"].items();
    let rule = "no additions/deletions to non-empty NodeSelectorTerms list are allowed";
    if before.is_empty() || !terms.check(terms.items().len() == before.len(), rule) {
        return;
    }
    for (term, before) in terms.each().zip(before) {
        let extends = |list: &str| term[list].items().starts_with(before[list].items());
        // An empty term matches no node, so that any addition would widen it.
        let narrower = extends("matchExpressions") && extends("matchFields") && (!before.is_zero() || term.is_zero());
        term.check(narrower, "only additions are allowed (no mutations or deletions)");
    }
}

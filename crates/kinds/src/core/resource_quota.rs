//! ResourceQuota.

use std::collections::BTreeSet;

use roadstead_model::{Cursor, FaultReason, Value};

use super::resources;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const OF_PODS: &[&str] = &["pods", "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];

/// Each scope, the standard resources that it can limit, and whether a selector may compare it with values.
const SCOPES: &[(&str, &[&str], bool)] = &[
    ("Terminating", OF_PODS, false),
    ("NotTerminating", OF_PODS, false),
    ("BestEffort", &["pods"], false),
    ("NotBestEffort", OF_PODS, false),
    ("CrossNamespacePodAffinity", OF_PODS, false),
    ("PriorityClass", OF_PODS, true),
    ("VolumeAttributesClass", &["persistentvolumeclaims", "requests.storage"], true),
];

const OPPOSITES: [[&str; 2]; 2] = [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]];

const ONLY_EXISTS: &str = "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, \
    ResourceQuotaScopeNotTerminating, ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or \
    ResourceQuotaScopeCrossNamespacePodAffinity";

pub(super) struct ResourceQuota;

impl Strategy for ResourceQuota {
    fn traits(&self) -> Traits {
        Traits { returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, quota: &mut Value) {
        for list in ["spec.hard", "status.hard", "status.used"] {
            quota.at_mut(list).map(resources::round);
        }
    }

    fn validate(&self, quota: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let hard = quota.field("spec.hard");
        amounts(hard);
        let scopes = quota.field("spec.scopes");
        scopes_fit(scopes.strs().collect(), &hard, |rule| scopes.invalid(rule));
        for name in scopes.strs() {
            scopes.check(SCOPES.iter().any(|scope| scope.0 == name), "unsupported scope");
        }
        // Kubernetes reports errors in a requirement's fields without its index.
        let requirements = quota.field("spec.scopeSelector.matchExpressions");
        let selector = requirements.holding(quota.at("spec.scopeSelector"));
        scopes_fit(requirements.items().iter().map(|it| it["scopeName"].str()).collect(), &hard, |rule| {
            selector.fault_showing_as(FaultReason::Invalid, "io.k8s.api.core.v1.ScopeSelector", rule);
        });
        requirements.items().iter().for_each(|item| requirement(requirements.holding(item)));
    }

    fn validate_update(&self, quota: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let scopes = quota.field("spec.scopes");
        let same = scopes.strs().collect::<BTreeSet<_>>() == old.at("spec.scopes").strs().collect();
        scopes.check(same, "field is immutable");
    }

    fn validate_status(&self, quota: Cursor<'_>, _: &Value, _: &Context<'_>) {
        amounts(quota.field("status.hard"));
        amounts(quota.field("status.used"));
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Request", "Use and ceiling of all but limits.", Cell::Of(|quota| usage(quota, false))),
            Column::text("Limit", "Use and ceiling of limits.", Cell::Of(|quota| usage(quota, true))),
            AGE,
        ];
        COLUMNS
    }
}

fn amounts(list: Cursor<'_>) {
    for (name, entry) in list.each_entry() {
        resources::validate_name(entry, name);
        if name == "storage" || !name.contains('/') && !resources::is_standard(name) {
            entry.invalid_showing(name, "must be a standard resource for quota");
        }
        resources::validate_amount(entry, name);
    }
}

fn scopes_fit(chosen: BTreeSet<&str>, hard: &Value, refuse: impl Fn(&str)) {
    for (_, allowed, _) in SCOPES.iter().filter(|(scope, ..)| chosen.contains(*scope)) {
        if hard.entries().keys().any(|name| resources::is_standard(name) && !allowed.contains(&name)) {
            refuse("unsupported scope applied to resource");
        }
    }
    if OPPOSITES.iter().any(|pair| pair.iter().all(|scope| chosen.contains(scope))) {
        refuse("conflicting scopes");
    }
}

fn requirement(requirement: Cursor<'_>) {
    let [name, operator, values] = ["scopeName", "operator", "values"].map(|name| requirement.field(name));
    match SCOPES.iter().find(|(scope, ..)| *name == *scope) {
        Some((_, _, false)) => drop(operator.check(*operator == "Exists", ONLY_EXISTS)),
        Some(_) => {}
        None => name.invalid("unsupported scope"),
    }
    match operator.str() {
        "In" | "NotIn" => {
            values.needed("must be at least one value when `operator` is 'In' or 'NotIn' for scope selector")
        }
        "Exists" | "DoesNotExist" => {
            let rule = "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector";
            values.check(values.is_zero(), rule)
        }
        _ => operator.check(false, "not a valid selector operator"),
    };
}

fn usage(quota: &Value, limits: bool) -> Value {
    let chosen = quota.at("status.hard").entries().iter().filter(|(name, _)| name.starts_with("limits.") == limits);
    let used = quota.at("status.used");
    let each = chosen.map(|(name, hard)| format!("{name}: {}/{}", used[name].quantity(), hard.str()));
    each.collect::<Vec<_>>().join(", ").into()
}

#[cfg(test)]
mod tests {
    use crate::testing::Kind;

    #[test]
    fn scopes_fit_the_resources_and_one_another() {
        for (spec, valid) in [
            ("scopes: [BestEffort], hard: {pods: 1, count/jobs.batch: 1}", true),
            ("scopes: [BestEffort], hard: {cpu: 1}", false),
            ("scopes: [Terminating, NotTerminating]", false),
            ("scopeSelector: {matchExpressions: [{scopeName: BestEffort, operator: DoesNotExist}]}", false),
        ] {
            let written = Kind("", "v1", "ResourceQuota").create(&format!("spec: {{{spec}}}"));
            assert_eq!(written.faults.is_empty(), valid, "{spec}");
        }
    }
}

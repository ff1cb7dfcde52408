//! The rules for a pod's spec, one file a topic.
//!
//! Every write of a pod or a workload comes through here, so the larger objects are walked by the fields that they have
//! rather than asked for the dozens that they lack.

pub(super) mod annotations;
mod container;
mod dns;
mod env;
mod mounts;
mod paths;
mod platform;
mod probe;
pub(super) mod requirements;
mod scheduling;
mod security;
mod volume;

use std::collections::HashSet;

pub(super) use container::image_is_trimmed;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};
pub(super) use security::IDS;

use super::seen::Seen;
use crate::Context;
use crate::core::tolerations;

/// What the rules for a container need to know about the rest of the pod.
struct PodScope<'a> {
    spec: &'a Value,
    volumes: volume::Volumes<'a>,
    claims: HashSet<&'a str>,
    /// Whether this is a pod rather than a template.
    is_pod: bool,
    allow_privileged: bool,
}

/// The rules for a `PodSpec`. `pod` is the whole object, unless the spec is a template's. `old` is the stored
/// pod or template.
pub(super) fn spec(spec: Cursor<'_>, pod: Option<&Value>, old: Option<&Value>, context: &Context<'_>) {
    let volumes = spec.field("volumes");
    let claims = spec.field("resourceClaims");
    let scope = PodScope {
        spec: spec.value(),
        volumes: volume::validate_all(&volumes, pod),
        claims: claims.items().iter().map(|claim| claim["name"].str()).collect(),
        is_pod: pod.is_some(),
        allow_privileged: context.allow_privileged,
    };
    container::validate_all(spec, &scope);
    for (name, field) in spec.each_field() {
        match name {
            "activeDeadlineSeconds" => _ = field.within(1..=i32::MAX.into()),
            "affinity" => scheduling::affinity(field),
            "dnsConfig" => dns::config(field),
            "dnsPolicy" => dns::policy(spec),
            "hostAliases" => dns::host_aliases(field),
            "hostUsers" if !field.is_true() => platform::own_user_namespace(spec),
            "hostname" | "subdomain" => _ = field.is(DNS_LABEL),
            "nodeName" | "priorityClassName" | "runtimeClassName" | "serviceAccountName" => {
                field.is(DNS_SUBDOMAIN);
            }
            "nodeSelector" => meta::labels(field),
            "os" => platform::operating_system(spec),
            "overhead" => requirements::overhead(field),
            "preemptionPolicy" => preemption_policy(field),
            "readinessGates" => {
                for gate in field.each() {
                    gate.field("conditionType").is(QUALIFIED_NAME);
                }
            }
            "resourceClaims" => resource_claims(field, pod),
            "resources" => requirements::pod_level(spec, &scope),
            "restartPolicy" => _ = field.one_of(&["Always", "OnFailure", "Never"]),
            "schedulingGates" => scheduling::gates(field),
            "securityContext" => security::pod(field, scope.spec, old),
            "tolerations" => tolerations::validate(field),
            "topologySpreadConstraints" => scheduling::topology_spread(field),
            _ => {}
        }
    }
    platform::host_processes(spec, context.allow_privileged);
}

fn preemption_policy(policy: Cursor<'_>) {
    if policy.required() {
        policy.one_of(&["PreemptLowerPriority", "Never"]);
    }
}

fn resource_claims(claims: Cursor<'_>, pod: Option<&Value>) {
    if pod.is_some_and(super::is_mirror) {
        claims.forbidden("static pods do not support ResourceClaims");
    }
    let mut names = Seen::default();
    for claim in claims.each() {
        let name = claim.field("name");
        let text = claim.value()["name"].str();
        if names.contains(text) {
            name.duplicate();
        } else if name.required() {
            name.is(DNS_LABEL);
            names.insert(text);
        }
        let sources = ["resourceClaimName", "resourceClaimTemplateName"].map(|source| claim.field(source).present());
        match sources.iter().flatten().count() {
            0 => claim.invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"),
            1 => {}
            _ => claim.invalid("at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified"),
        }
        for source in sources.iter().flatten() {
            source.is(DNS_SUBDOMAIN);
        }
    }
}

/// Calls `rule` for each container of all three sorts.
pub(super) fn each_container(spec: Cursor<'_>, mut rule: impl FnMut(Cursor<'_>)) {
    for list in super::CONTAINER_LISTS {
        spec.field(list).each().for_each(&mut rule);
    }
}

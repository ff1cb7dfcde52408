//! The rules for a pod's spec, one file a topic.
//!
//! Every write of a pod or a workload comes through here, so the larger objects are walked by the fields that they have
//! rather than asked for the dozens that they lack.

pub(super) mod annotations;
pub(super) mod certificates;
mod container;
mod dns;
mod env;
mod mounts;
mod paths;
mod platform;
mod probe;
pub(super) mod requirements;
mod restart;
mod scheduling;
mod security;
mod volume;

use std::collections::{HashMap, HashSet};

pub(super) use container::image_is_trimmed;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Gate, Release, Value};
pub(super) use security::IDS;

use super::restarts;
use super::seen::Seen;
use crate::Context;
use crate::core::tolerations;

/// What the rules for a container need to know about the rest of the pod.
struct PodScope<'a> {
    spec: &'a Value,
    volumes: volume::Volumes<'a>,
    /// All volumes by name, with or without a fault. Empty unless a variable comes from a file.
    file_volumes: HashMap<&'a str, &'a Value>,
    claims: HashSet<&'a str>,
    /// Whether this is a pod rather than a template.
    is_pod: bool,
    allow_privileged: bool,
    /// Whether a restart rule may restart all containers, and a sidecar have rules.
    allow_restart_all: bool,
    /// Whether an init container that is no sidecar may ask to restart when it is resized.
    allow_init_resize_restart: bool,
}

/// The rules for a `PodSpec`. `pod` is the whole object, unless the spec is a template's. `old` is the stored
/// pod or template.
pub(super) fn spec(spec: Cursor<'_>, pod: Option<&Value>, old: Option<&Value>, context: &Context<'_>) {
    let volumes = spec.field("volumes");
    let claims = spec.field("resourceClaims");
    let features = context.features;
    let old_spec = &old.unwrap_or(&Value::Null)["spec"];
    // Before 1.37, a template may leave the reference of an image volume for a controller to fill in.
    let needs_references = pod.is_some() || features.since(Release::V1_37) && !volume::lacks_reference(old_spec);
    let scope = PodScope {
        spec: spec.value(),
        volumes: volume::validate_all(&volumes, pod, needs_references),
        file_volumes: env::volumes_for_files(spec.value()),
        claims: claims.items().iter().map(|claim| claim["name"].str()).collect(),
        is_pod: pod.is_some(),
        allow_privileged: context.allow_privileged,
        allow_restart_all: features.is_on(Gate::RestartAllContainersOnContainerExits)
            || restarts::may_restart_all(old_spec),
        allow_init_resize_restart: !features.since(Release::V1_36) || restart::restarts_init_on_resize(old_spec),
    };
    container::validate_all(spec, &scope);
    for (name, field) in spec.each_field() {
        match name {
            "activeDeadlineSeconds" => _ = field.within(1..=i32::MAX.into()),
            "affinity" => scheduling::affinity(field),
            "dnsConfig" => dns::config(field, &old_spec["dnsConfig"]),
            "dnsPolicy" => dns::policy(spec),
            "hostAliases" => dns::host_aliases(field, &old_spec["hostAliases"]),
            "hostUsers" if !field.is_true() => platform::own_user_namespace(spec),
            "hostname" | "subdomain" => _ = field.is(DNS_LABEL),
            "hostnameOverride" => dns::hostname_override(spec),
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

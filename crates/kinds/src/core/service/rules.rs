//! The rules and warnings for any Service.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, QUALIFIED_NAME};
use roadstead_model::validation::{Quoted, meta};
use roadstead_model::{Cursor, Fault, FaultReason, Release, Value};

use super::{Spec, families};
use crate::address::{self, Strictness};
use crate::port;

const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";
const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";
const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

const ONLY_FOR_LOAD_BALANCERS: &str = "may only be used when `type` is 'LoadBalancer'";
const TRAFFIC_POLICIES: &[&str] = &["Cluster", "Local"];

/// One day.
const MAX_AFFINITY_SECONDS: i64 = 86_400;

/// `old` is the stored Service, or null.
pub(super) fn validate(service: Cursor<'_>, old: &Value) {
    let spec = service.field("spec");
    let annotations = service.field("metadata.annotations");
    topology(annotations);
    spec.field("type").one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    if Spec(&spec).is_external_name() {
        external_name(spec);
    } else {
        families::validate(spec, &old["spec"]);
    }
    if Spec(&spec).is_headless() && Spec(&spec).may_have_node_ports() {
        let rule = format!("may not be set to 'None' for {} services", spec["type"].str());
        spec.field("clusterIPs").item(0).invalid(rule);
    }
    ports(spec);
    meta::labels(spec.field("selector"));
    spec.field("sessionAffinity").one_of(&["ClientIP", "None"]);
    if spec["sessionAffinity"] == "ClientIP" {
        let timeout = spec.field("sessionAffinityConfig.clientIP.timeoutSeconds");
        let rule = format_args!("must be greater than 0 and less than {MAX_AFFINITY_SECONDS}");
        timeout.check((1..=MAX_AFFINITY_SECONDS).contains(&timeout.int()), rule);
    }
    external_ips(spec.field("externalIPs"), old);
    source_ranges(spec, annotations, old);
    load_balancer(spec);
    traffic(spec);
    ignored_fields(spec);
}

pub(super) fn validate_status(service: Cursor<'_>, old: &Value) {
    let ingresses = service.field("status.loadBalancer.ingress");
    if !Spec::of(&service).is_load_balancer() {
        ingresses.absent("may only be used when `spec.type` is 'LoadBalancer'");
        return;
    }
    port::load_balancer_ingresses(ingresses, old);
    for ingress in ingresses.each() {
        let mode = ingress.field("ipMode");
        if ingress.has("ip") {
            mode.one_of(&["Proxy", "VIP"]);
        } else {
            mode.absent("may not be specified when `ip` is not set");
        }
    }
}

fn topology(annotations: Cursor<'_>) {
    let Some(hints) = annotations.get(TOPOLOGY_HINTS) else { return };
    annotations
        .report()
        .warn(format_args!("annotation {TOPOLOGY_HINTS} is deprecated, please use {TOPOLOGY_MODE} instead"));
    if let Some(mode) = annotations.key(TOPOLOGY_MODE).present() {
        mode.check(*mode == *hints, format_args!("must match annotations[{TOPOLOGY_HINTS}] when both are specified"));
    }
}

fn external_name(spec: Cursor<'_>) {
    for name in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
        spec.field(name).absent("may not be set for ExternalName services");
    }
    let name = spec.field("externalName");
    match name.str().strip_suffix('.').unwrap_or(name.str()) {
        "" => name.missing(""),
        host => drop(name.text_is(host, DNS_SUBDOMAIN)),
    }
}

fn ports(spec: Cursor<'_>) {
    let ports = spec.field("ports");
    if !Spec(&spec).is_headless() && !Spec(&spec).is_external_name() {
        ports.required();
    }
    let mut names = HashSet::new();
    let mut numbers = HashSet::new();
    let mut node_ports = HashSet::new();
    for (port, value) in ports.each().zip(ports.items()) {
        let name = port.field("name");
        let protocol = value["protocol"].str();
        if name.is_set() {
            name.is(DNS_LABEL);
            name.unique(&mut names);
        } else if ports.items().len() > 1 {
            name.missing("");
        }
        port::number(port.field("port"));
        port::protocols(port);
        port::number_or_name(port.field("targetPort"));
        if !numbers.insert((protocol, port["port"].int())) {
            let protocol = Quoted(protocol);
            let number = port["port"].int();
            let shown = format!(
                r#"{{"Name":"","Protocol":{protocol},"AppProtocol":null,"Port":{number},"TargetPort":0,"NodePort":0}}"#
            );
            port.report().add(|| Fault { shown: Some(shown), ..Fault::new(FaultReason::Duplicate, port.path(), "") });
        }
        if let Some(node_port) = port.field("nodePort").present() {
            if spec["type"] == "ClusterIP" {
                node_port.forbidden("may not be used when `type` is 'ClusterIP'");
            }
            if !node_ports.insert((protocol, node_port.int())) {
                node_port.duplicate();
            }
        }
    }
}

fn external_ips(ips: Cursor<'_>, old: &Value) {
    let strictness = Strictness::sparing(ips.features(), old.at("spec.externalIPs").strs());
    for ip in ips.each() {
        if strictness.check_ip(ip) {
            address::endpoint_ip(ip);
        }
    }
    if !ips.is_zero() && ips.features().since(Release::V1_36) {
        ips.report().warn("spec.externalIPs is deprecated and may no longer be implemented in some clusters");
    }
}

/// Validates the source ranges. The field wins over the annotation, and both may have spaces around a range.
fn source_ranges(spec: Cursor<'_>, annotations: Cursor<'_>, old: &Value) {
    let listed = spec.field("LoadBalancerSourceRanges").holding(&spec.value()["loadBalancerSourceRanges"]);
    let Some(ranges) = listed.present().or(annotations.key(SOURCE_RANGES).present()) else { return };
    if !Spec(&spec).is_load_balancer() {
        ranges.forbidden(ONLY_FOR_LOAD_BALANCERS);
    }
    let annotated = old.annotation(SOURCE_RANGES).into_iter().flat_map(|text| text.split(','));
    let stored = old.at("spec.loadBalancerSourceRanges").strs().chain(annotated);
    let strictness = Strictness::sparing(spec.features(), stored.map(str::trim));
    for range in ranges.each() {
        strictness.check_cidr(range, range.str().trim());
        address::quiet_legacy_cidr(range, range.str().trim());
    }
    if !ranges.str().trim().is_empty() {
        for range in ranges.str().split(',') {
            strictness.check_cidr(ranges, range.trim());
            address::quiet_legacy_cidr(ranges, range.trim());
        }
    }
    spec.field("loadBalancerSourceRanges").each().for_each(address::warn_about_cidr);
}

fn load_balancer(spec: Cursor<'_>) {
    address::warn_about_ip(spec.field("loadBalancerIP"));
    if !Spec(&spec).is_load_balancer() {
        spec.field("allocateLoadBalancerNodePorts").absent(ONLY_FOR_LOAD_BALANCERS);
        spec.field("loadBalancerClass").absent(ONLY_FOR_LOAD_BALANCERS);
    } else if let Some(class) = spec.field("loadBalancerClass").present() {
        class.is(QUALIFIED_NAME);
    }
}

fn traffic(spec: Cursor<'_>) {
    let external = spec.field("externalTrafficPolicy");
    let health_check = spec.field("healthCheckNodePort");
    if Spec(&spec).is_exposed() {
        external.one_of(TRAFFIC_POLICIES);
    } else {
        external.check(external.is_null(), "may only be set for externally-accessible services");
    }
    if Spec(&spec).needs_health_check() {
        health_check.present().map(port::number);
    } else {
        let rule = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'";
        health_check.check(health_check.is_null(), rule);
    }
    spec.field("internalTrafficPolicy").absent_or_one_of(TRAFFIC_POLICIES);

    let distribution = spec.field("trafficDistribution");
    distribution.absent_or_one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
    if *distribution == "PreferClose" && spec.features().since(Release::V1_35) {
        distribution.warn(r#""PreferClose" is deprecated; use "PreferSameZone""#);
    }
}

fn ignored_fields(spec: Cursor<'_>) {
    let headless = Spec(&spec).is_headless();
    let external_name = Spec(&spec).is_external_name();
    let ignored = [
        (headless && spec.has("loadBalancerIP"), "spec.loadBalancerIP is ignored for headless services"),
        (headless && spec.has("externalIPs"), "spec.externalIPs is ignored for headless services"),
        (headless && spec["sessionAffinity"] != "None", "spec.SessionAffinity is ignored for headless services"),
        (external_name && spec.has("externalIPs"), "spec.externalIPs is ignored when spec.type is \"ExternalName\""),
        (
            !external_name && spec.has("externalName"),
            "spec.externalName is ignored when spec.type is not \"ExternalName\"",
        ),
    ];
    ignored.into_iter().filter(|(applies, _)| *applies).for_each(|(_, warning)| spec.report().warn(warning));
}

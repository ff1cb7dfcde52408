use roadstead_model::{Features, Release, Value};

use super::choose_families;
use crate::address::Family::{self, V4, V6};
use crate::testing::{Kind, parse};

const SERVICE: Kind = Kind("", "v1", "Service");

fn service(spec: &str) -> String {
    format!("spec: {{{spec}}}")
}

/// Compares the families that are chosen, or the path of the error.
#[track_caller]
fn check_families(served: &[Family], old: Option<&str>, spec: &str, expected: &str) {
    let mut object = SERVICE.create(&service(spec)).object;
    let old = old.map_or(Value::Null, |old| SERVICE.create(&service(old)).object);
    let outcome = match choose_families(&mut object, &old, served, Features::default()) {
        Ok(()) => object.at("spec.ipFamilies").strs().collect::<Vec<_>>().join(" "),
        Err(faults) => faults[0].field.clone(),
    };
    assert_eq!(outcome, expected, "{spec}");
}

#[test]
fn families_follow_the_policy_the_addresses_and_the_cluster() {
    for (served, spec, expected) in [
        (&[V6, V4][..], "", "IPv6"),
        (&[V6, V4], "clusterIP: 10.0.0.1, ipFamilyPolicy: PreferDualStack", "IPv4 IPv6"),
        (&[V4], "ipFamilyPolicy: PreferDualStack", "IPv4"),
        (&[V4], "ipFamilyPolicy: RequireDualStack", "spec.ipFamilyPolicy"),
        (&[V4], "ipFamilies: [IPv6]", "spec.ipFamilies[0]"),
        (&[V4], "clusterIP: 'fd00::1'", "spec.clusterIPs[0]"),
        (&[V4], "clusterIP: None", "IPv4 IPv6"),
        (&[V4], "clusterIP: None, selector: {a: b}", "IPv4"),
        (&[V4, V6], "ipFamilies: [IPv4, IPv6]", "spec.ipFamilyPolicy"),
        (&[V4, V6], "clusterIP: 10.0.0.1, ipFamilies: [IPv6]", "spec.clusterIPs[0]"),
        (&[V4], "type: ExternalName", ""),
    ] {
        check_families(served, None, spec, expected);
    }
}

#[test]
fn only_a_change_of_policy_adds_or_removes_a_family() {
    let dual = "clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1, 'fd00::1'], ipFamilies: [IPv4, IPv6]";
    let old = format!("{dual}, ipFamilyPolicy: RequireDualStack");
    check_families(&[V4, V6], Some(&old), &format!("{dual}, ipFamilyPolicy: SingleStack"), "IPv4");
    check_families(&[V4, V6], Some(&old), "clusterIP: 10.0.0.1", "spec.ipFamilyPolicy");
    let content = "clusterIP: 10.0.0.1, ipFamilies: [IPv4], ipFamilyPolicy: PreferDualStack";
    check_families(&[V4, V6], Some(content), content, "IPv4");
}

#[test]
fn an_update_keeps_what_was_allocated_and_sheds_what_no_longer_applies() {
    let old = "type: LoadBalancer, clusterIP: 10.0.0.1, externalTrafficPolicy: Local, healthCheckNodePort: 30009, \
               ports: [{name: a, port: 1, nodePort: 30001}, {name: b, port: 2, nodePort: 30002}]";
    let check = |spec: &str, expected: &str| {
        let written = SERVICE.update(&service(old), &service(spec));
        assert_eq!(written.faults, [""; 0], "{spec}");
        let spec = &written.object["spec"];
        let kept = [&spec["clusterIP"], &spec["healthCheckNodePort"], &spec["ports"][0]["nodePort"]];
        assert_eq!(kept.into_iter().collect::<Value>(), parse(expected));
    };
    check("type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: a, port: 5}]", "[10.0.0.1, 30009, 30001]");
    check("type: NodePort, ports: [{name: a, port: 1}, {name: b, port: 2, nodePort: 30001}]", "[10.0.0.1, null, null]");
    check(&old.replace("LoadBalancer", "ClusterIP"), "[10.0.0.1, null, null]");
    check(&old.replace("LoadBalancer", "ExternalName, externalName: a.example"), "[null, null, null]");
}

#[test]
fn a_cluster_ip_cannot_change() {
    let at = |ip: &str| service(&format!("clusterIP: {ip}, ports: [{{port: 1}}]"));
    for (old, new) in [("10.0.0.1", "10.0.0.2"), ("10.0.0.1", "None"), ("None", "10.0.0.1")] {
        assert_eq!(SERVICE.update(&at(old), &at(new)).faults, ["Invalid spec.clusterIPs[0]"]);
    }
}

#[test]
fn a_load_balancer_is_pending_until_it_has_an_address() {
    assert_eq!(SERVICE.cell("External-IP", "spec: {type: LoadBalancer}"), "<pending>");
    let ready =
        "{spec: {type: LoadBalancer, externalIPs: [1.1.1.1]}, status: {loadBalancer: {ingress: [{hostname: lb}]}}}";
    assert_eq!(SERVICE.cell("External-IP", ready), "lb,1.1.1.1");
}

#[test]
fn deprecated_fields_draw_a_warning_from_their_release_on() {
    for (field, before, first) in [
        ("trafficDistribution: PreferClose", Release::V1_34, Release::V1_35),
        ("externalIPs: [192.0.2.1]", Release::V1_35, Release::V1_36),
    ] {
        let sent = service(&format!("ports: [{{port: 80}}], {field}"));
        let warnings = |release| SERVICE.under(Features::of(release)).create(&sent).warnings;
        assert!(warnings(before).is_empty() && warnings(first)[0].contains("is deprecated"), "{field}");
    }
}

use roadstead_model::yaml;

use super::policy::LATEST;
use super::*;

fn parse(text: &str) -> Value {
    yaml::parse(format!("{{{text}}}").as_bytes()).unwrap().value
}

#[track_caller]
fn check(level: Level, minor: u64, spec: &str, expected: &str) {
    let violations = checks::violations(Standard { level, minor }, &parse(&format!("spec: {{{spec}}}")));
    assert_eq!(violations.iter().map(|it| it.reason).collect::<Vec<_>>().join(", "), expected, "{spec}");
}

#[test]
fn baseline_keeps_every_sort_of_container_off_the_host() {
    for (container, reason) in [
        ("securityContext: {capabilities: {add: [CHOWN]}}", ""),
        ("securityContext: {capabilities: {add: [SYS_ADMIN]}}", "non-default capabilities"),
        ("securityContext: {appArmorProfile: {type: Unconfined}}", "forbidden AppArmor profile"),
        ("securityContext: {privileged: true}", "privileged"),
        ("securityContext: {procMount: Unmasked}", "procMount"),
        ("securityContext: {seLinuxOptions: {role: r}}", "seLinuxOptions"),
        ("securityContext: {seccompProfile: {type: Unconfined}}", "seccompProfile"),
        ("securityContext: {windowsOptions: {hostProcess: true}}", "hostProcess"),
        ("ports: [{hostPort: 80}]", "hostPort"),
        ("lifecycle: {preStop: {httpGet: {host: h}}}", "probe or lifecycle host"),
    ] {
        for list in ["containers", "initContainers", "ephemeralContainers"] {
            check(Level::Baseline, LATEST, &format!("{list}: [{{{container}}}]"), reason);
        }
    }
    check(Level::Baseline, LATEST, "hostIPC: true, volumes: [{hostPath: {}}]", "host namespaces, hostPath volumes");
    check(Level::Privileged, LATEST, "hostIPC: true", "");
}

#[test]
fn restricted_settings_are_inherited_unless_overridden() {
    let pod = |more| {
        format!(
            "securityContext: {{runAsNonRoot: true, seccompProfile: {{type: RuntimeDefault}}}},
            containers: [{{securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}, {more}}}}}]"
        )
    };
    check(Level::Restricted, LATEST, &pod("runAsUser: 1"), "");
    check(Level::Restricted, LATEST, &pod("runAsNonRoot: false, runAsUser: 0"), "runAsNonRoot != true, runAsUser=0");
    check(Level::Restricted, LATEST, &pod("seccompProfile: {type: Unconfined}"), "seccompProfile");
    check(Level::Restricted, LATEST, "volumes: [{hostPath: {}}]", "restricted volume types");
}

#[test]
fn a_version_pins_the_checks() {
    let sysctl = "securityContext: {sysctls: [{name: net.ipv4.tcp_rmem}]}";
    check(Level::Baseline, 31, sysctl, "forbidden sysctls");
    check(Level::Baseline, 32, sysctl, "");
    let windows = "os: {name: windows}, containers: [{securityContext: {runAsNonRoot: true}}]";
    check(Level::Restricted, 18, windows, "allowPrivilegeEscalation != false");
    check(Level::Restricted, 25, windows, "");
}

#[test]
fn warn_follows_enforce_and_an_unreadable_level_is_enforced_as_restricted() {
    for (labels, expected, faults) in [
        ("", "privileged:latest privileged:latest", 0),
        ("enforce: baseline, enforce-version: v1.25", "baseline:v1.25 baseline:v1.25", 0),
        ("enforce: baseline, warn: privileged", "baseline:latest privileged:latest", 0),
        ("enforce: typo, enforce-version: v1.01, warn: typo", "restricted:latest privileged:latest", 3),
    ] {
        let labels = parse(labels);
        let policy = NamespacePolicy::default()
            .with_labels(|key| labels[key.strip_prefix("pod-security.kubernetes.io/")?].as_str());
        assert_eq!((format!("{} {}", policy.enforce, policy.warn).as_str(), policy.faults.len()), (expected, faults));
    }
}

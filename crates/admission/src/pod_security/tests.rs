use roadstead_model::{Gate, Release, yaml};

use super::policy::LATEST;
use super::*;

fn parse(text: &str) -> Value {
    yaml::parse(format!("{{{text}}}").as_bytes()).unwrap().value
}

#[track_caller]
fn check(level: Level, minor: u64, spec: &str, expected: &str) {
    check_under(Features::default(), level, minor, spec, expected);
}

#[track_caller]
fn check_under(features: Features, level: Level, minor: u64, spec: &str, expected: &str) {
    let violations = checks::violations(Standard { level, minor }, &parse(&format!("spec: {{{spec}}}")), features);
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
    check(Level::Restricted, LATEST, "volumes: [{image: {}}]", "");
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
fn no_version_is_later_than_the_clusters() {
    let sysctls =
        "securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat}, {name: net.ipv4.tcp_slow_start_after_idle}]}";
    for (release, minor, expected) in [
        (Release::V1_36, LATEST, "forbidden sysctls"),
        (Release::V1_36, 37, "forbidden sysctls"),
        (Release::V1_37, 36, "forbidden sysctls"),
        (Release::V1_37, 37, ""),
        (Release::V1_37, LATEST, ""),
    ] {
        check_under(Features::of(release), Level::Baseline, minor, sysctls, expected);
    }
}

#[test]
fn a_user_namespace_allows_root_and_in_baseline_an_unmasked_proc() {
    let pod = |host_users| {
        format!(
            "hostUsers: {host_users}, securityContext: {{runAsUser: 0, seccompProfile: {{type: RuntimeDefault}}}},
            containers: [{{securityContext:
                {{procMount: Unmasked, allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}}}]"
        )
    };
    let all = "procMount, runAsNonRoot != true, runAsUser=0";
    let (old, new) = (Features::of(Release::V1_34), Features::of(Release::V1_35));
    let gated = old.with(Gate::UserNamespacesPodSecurityStandards, true);
    for (features, minor, host_users, in_baseline, in_restricted) in [
        (old, LATEST, false, "procMount", all),
        (gated, 30, false, "", ""),
        (gated, LATEST, true, "procMount", all),
        (new, 34, false, "procMount", all),
        (new, LATEST, false, "", "procMount"),
        (new, LATEST, true, "procMount", all),
    ] {
        check_under(features, Level::Baseline, minor, &pod(host_users), in_baseline);
        check_under(features, Level::Restricted, minor, &pod(host_users), in_restricted);
    }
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

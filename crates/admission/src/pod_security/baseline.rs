//! The checks of the level `baseline`, which keep a pod off its host.

use std::collections::BTreeSet;

use roadstead_kinds::core::pod::containers;
use roadstead_model::Value;

use super::offence::{CheckedPod, Violation, listed, plural, quoted};

const DEFAULT_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Names, each with the minor version that first allows it.
type Allowed = &'static [(&'static str, u64)];

const SAFE_SYSCTLS: Allowed = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

const SELINUX_TYPES: Allowed =
    &[("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];

/// From this minor version on, seccomp profiles are read from fields and not from annotations.
pub const SECCOMP_FIELDS_SINCE: u64 = 19;

pub fn app_armor(pod: &CheckedPod<'_>) -> Option<Violation> {
    let is_allowed = |profile: &str| matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/");
    let annotations = pod.annotations.entries().iter().filter(|(key, profile)| {
        key.starts_with("container.apparmor.security.beta.kubernetes.io/") && !is_allowed(profile.str())
    });
    let annotations: BTreeSet<_> = annotations.map(|(key, profile)| format!("{key}={profile}")).collect();

    let (mut setters, mut profiles) = (Vec::new(), Vec::new());
    if let Some(offence) = pod.in_contexts(|context| unconfined(&context["appArmorProfile"])).found() {
        setters.push(offence.to_string());
        profiles.extend(offence.values);
    }
    if !annotations.is_empty() {
        setters.push(plural("annotation", annotations.len()));
        profiles.extend(annotations);
    }

    let reason = match profiles.len() {
        0 => return None,
        1 => "forbidden AppArmor profile",
        _ => "forbidden AppArmor profiles",
    };
    let detail = format!("{} must not set AppArmor profile type to {}", setters.join(" and "), quoted(profiles));
    Some(Violation { reason, detail })
}

pub fn capabilities(pod: &CheckedPod<'_>) -> Option<Violation> {
    Some(Violation { reason: "non-default capabilities", detail: added_beyond(pod, &DEFAULT_CAPABILITIES)? })
}

/// Names the containers that add capabilities beyond the `allowed` ones, if any do.
pub fn added_beyond(pod: &CheckedPod<'_>, allowed: &[&str]) -> Option<String> {
    let offence = pod.in_containers(|container| {
        container.at("securityContext.capabilities.add").strs().filter(|name| !allowed.contains(name))
    });
    let offence = offence.found()?;
    Some(format!("{offence} must not include {} in securityContext.capabilities.add", quoted(&offence.values)))
}

pub fn host_namespaces(pod: &CheckedPod<'_>) -> Option<Violation> {
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| pod.spec[*field].is_true());
    let detail = listed(shared.map(|field| format!("{field}=true")));
    (!detail.is_empty()).then_some(Violation { reason: "host namespaces", detail })
}

pub fn host_paths(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence = pod.in_volumes(|volume| volume.has("hostPath").then_some("")).found()?;
    Some(Violation { reason: "hostPath volumes", detail: offence.to_string() })
}

pub fn host_ports(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence = pod.in_containers(|container| {
        container["ports"].items().iter().map(|port| port["hostPort"].int()).filter(|port| *port != 0)
    });
    let offence = offence.found()?;
    Some(Violation { reason: "hostPort", detail: format!("{} {}", offence.uses("hostPort"), listed(&offence.values)) })
}

pub fn probed_hosts(pod: &CheckedPod<'_>) -> Option<Violation> {
    const REASON: &str = "probe or lifecycle host";

    let offence = pod.in_containers(|container| {
        let handlers = HANDLERS.map(|handler| container.at(handler)).into_iter();
        let hosts = handlers.flat_map(|handler| [handler.at("httpGet.host").str(), handler.at("tcpSocket.host").str()]);
        hosts.filter(|host| !host.is_empty())
    });
    let mut offence = offence.found()?;
    offence.names.sort_unstable();
    Some(Violation { reason: REASON, detail: format!("{} {}", offence.uses(REASON), quoted(&offence.values)) })
}

pub fn privileged(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence = pod.containers_where(|context| context["privileged"].is_true()).found()?;
    Some(Violation { reason: "privileged", detail: format!("{offence} must not set securityContext.privileged=true") })
}

pub fn proc_mount(pod: &CheckedPod<'_>) -> Option<Violation> {
    unmasked_proc(pod.with_host_users()?)
}

/// Names the containers that unmask `/proc`, even in a user namespace.
pub fn unmasked_proc(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence = pod.in_containers(|it| it.at("securityContext.procMount").as_str().filter(|it| *it != "Default"));
    let offence = offence.found()?;
    let detail = format!("{offence} must not set securityContext.procMount to {}", quoted(&offence.values));
    Some(Violation { reason: "procMount", detail })
}

pub fn se_linux(pod: &CheckedPod<'_>) -> Option<Violation> {
    let types = pod.in_contexts(|context| {
        Some(context.at("seLinuxOptions.type").str()).filter(|name| !allows(pod, SELINUX_TYPES, name))
    });
    let sets = |context: &Value, field: &str| !context["seLinuxOptions"][field].is_zero();
    let offence = pod.contexts_where(|context| {
        sets(context, "user") || sets(context, "role") || types.values.contains(context.at("seLinuxOptions.type").str())
    });
    let offence = offence.found()?;

    let mut faults = Vec::new();
    if !types.values.is_empty() {
        faults.push(format!("{} {}", plural("type", types.values.len()), quoted(&types.values)));
    }
    for field in ["user", "role"] {
        if pod.contexts_where(|context| sets(context, field)).found().is_some() {
            faults.push(format!("{field} may not be set"));
        }
    }
    let detail = format!("{offence} set forbidden securityContext.seLinuxOptions: {}", faults.join("; "));
    Some(Violation { reason: "seLinuxOptions", detail })
}

pub fn seccomp(pod: &CheckedPod<'_>) -> Option<Violation> {
    if pod.minor < SECCOMP_FIELDS_SINCE {
        return seccomp_annotations(pod);
    }

    let offence = pod.in_contexts(|context| unconfined(&context["seccompProfile"])).found()?;
    let detail = format!("{offence} must not set securityContext.seccompProfile.type to {}", quoted(&offence.values));
    Some(Violation { reason: "seccompProfile", detail })
}

fn seccomp_annotations(pod: &CheckedPod<'_>) -> Option<Violation> {
    let keys =
        containers(pod.spec).map(|it| format!("container.seccomp.security.alpha.kubernetes.io/{}", it["name"].str()));
    let forbidden = keys.chain(["seccomp.security.alpha.kubernetes.io/pod".into()]).filter_map(|key| {
        let profile = pod.annotations[key.as_str()].as_str()?;
        let is_allowed = matches!(profile, "runtime/default" | "docker/default") || profile.starts_with("localhost/");
        (!is_allowed).then(|| format!("{key}={profile:?}"))
    });
    let forbidden: BTreeSet<_> = forbidden.collect();

    let detail = format!("forbidden {} {}", plural("annotation", forbidden.len()), listed(&forbidden));
    (!forbidden.is_empty()).then_some(Violation { reason: "seccompProfile", detail })
}

pub fn sysctls(pod: &CheckedPod<'_>) -> Option<Violation> {
    let names = pod.spec.at("securityContext.sysctls").items().iter().map(|sysctl| sysctl["name"].str());
    let forbidden: Vec<_> = names.filter(|name| !allows(pod, SAFE_SYSCTLS, name)).collect();
    (!forbidden.is_empty()).then(|| Violation { reason: "forbidden sysctls", detail: listed(forbidden) })
}

pub fn host_process(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence = pod.contexts_where(|context| context.at("windowsOptions.hostProcess").is_true()).found()?;
    let detail = format!("{offence} must not set securityContext.windowsOptions.hostProcess=true");
    Some(Violation { reason: "hostProcess", detail })
}

fn allows(pod: &CheckedPod<'_>, allowed: Allowed, name: &str) -> bool {
    allowed.iter().any(|&(other, since)| other == name && since <= pod.minor)
}

/// The type of a security profile, unless it is one that confines the container.
fn unconfined(profile: &Value) -> Option<&str> {
    Some(profile["type"].str()).filter(|sort| profile.is_set() && !matches!(*sort, "RuntimeDefault" | "Localhost"))
}

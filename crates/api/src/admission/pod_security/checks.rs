//! The Pod Security Standards, as a table.

use std::fmt;

use roadstead_kinds::core::pod::containers;
use roadstead_model::Value;

use super::policy::Level::{self, Baseline, Restricted};
use super::policy::Standard;

/// How many offenders one violation names.
const MAX_NAMED: usize = 16;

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
];

const SELINUX_TYPES: Allowed =
    &[("", 0), ("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

const RESTRICTED_VOLUME_FIELDS: [&str; 10] = [
    "name",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];

/// From this minor version on, seccomp profiles are read from fields and not from annotations.
const SECCOMP_FIELDS_SINCE: u64 = 19;

/// From this minor version on, Windows pods are spared the restrictions that only Linux can meet.
const WINDOWS_SPARED_SINCE: u64 = 25;

struct Check {
    /// Kubernetes' short name for it, which tools and people search for.
    reason: &'static str,
    level: Level,
    /// The minor version that brought it.
    since: u64,
    /// The minor version from which the restricted level has a stricter check in its place.
    replaced: Option<u64>,
    /// What the offenders have to do.
    rule: &'static str,
    offenders: fn(&Pod<'_>) -> Vec<String>,
}

/// What most checks have in common.
const BASELINE: Check =
    Check { reason: "", level: Baseline, since: 0, replaced: None, rule: "", offenders: |_| Vec::new() };
const RESTRICTED: Check = Check { level: Restricted, ..BASELINE };

/// In the order in which Kubernetes reports them.
const CHECKS: &[Check] = &[
    Check {
        reason: "forbidden AppArmor profile",
        rule: "may only choose the runtime's default or a local profile",
        offenders: |pod| {
            let annotated = pod.annotations(|key, profile| {
                key.starts_with("container.apparmor.security.beta.kubernetes.io/")
                    && !(matches!(profile, "" | "runtime/default") || profile.starts_with("localhost/"))
            });
            [pod.contexts(|it| is_unconfined(&it["appArmorProfile"])), annotated].concat()
        },
        ..BASELINE
    },
    Check {
        reason: "non-default capabilities",
        replaced: Some(22),
        rule: "may only list the runtime's default ones in securityContext.capabilities.add",
        offenders: |pod| pod.containers(|it| adds_other_than(it, &DEFAULT_CAPABILITIES)),
        ..BASELINE
    },
    Check {
        reason: "host namespaces",
        rule: "must not be true",
        offenders: |pod| {
            ["hostNetwork", "hostPID", "hostIPC"]
                .into_iter()
                .filter(|it| pod.spec[*it].is_true())
                .map(String::from)
                .collect()
        },
        ..BASELINE
    },
    Check {
        reason: "hostPath volumes",
        replaced: Some(0),
        rule: "must not come from the host",
        offenders: |pod| named("volume", pod.spec["volumes"].items().iter().filter(|it| it.has("hostPath"))),
        ..BASELINE
    },
    Check {
        reason: "hostPort",
        rule: "must not set a hostPort",
        offenders: |pod| pod.containers(|it| it["ports"].items().iter().any(|port| !port["hostPort"].is_zero())),
        ..BASELINE
    },
    Check {
        reason: "probe or lifecycle host",
        since: 34,
        rule: "must not name a host in a probe or hook",
        offenders: |pod| {
            let has_host = |it: &Value| !it.at("httpGet.host").is_zero() || !it.at("tcpSocket.host").is_zero();
            pod.containers(|it| HANDLERS.iter().any(|handler| has_host(it.at(handler))))
        },
        ..BASELINE
    },
    Check {
        reason: "privileged",
        rule: "must not set securityContext.privileged=true",
        offenders: |pod| pod.containers(|it| it.at("securityContext.privileged").is_true()),
        ..BASELINE
    },
    Check {
        reason: "procMount",
        rule: "must leave securityContext.procMount at Default",
        offenders: |pod| {
            pod.containers(|it| it.at("securityContext.procMount").as_str().is_some_and(|it| it != "Default"))
        },
        ..BASELINE
    },
    Check {
        reason: "seLinuxOptions",
        rule: "may set no user or role, and only a type that is meant for containers",
        offenders: |pod| {
            pod.contexts(|context| {
                let options = &context["seLinuxOptions"];
                !(options["user"].is_zero() && options["role"].is_zero() && pod.allows(SELINUX_TYPES, &options["type"]))
            })
        },
        ..BASELINE
    },
    Check {
        reason: "seccompProfile",
        replaced: Some(SECCOMP_FIELDS_SINCE),
        rule: "may only choose the runtime's default or a local profile",
        offenders: |pod| {
            if pod.minor >= SECCOMP_FIELDS_SINCE {
                return pod.contexts(|it| is_unconfined(&it["seccompProfile"]));
            }
            pod.annotations(|key, profile| {
                (key == "seccomp.security.alpha.kubernetes.io/pod"
                    || key.starts_with("container.seccomp.security.alpha.kubernetes.io/"))
                    && !(matches!(profile, "runtime/default" | "docker/default") || profile.starts_with("localhost/"))
            })
        },
        ..BASELINE
    },
    Check {
        reason: "forbidden sysctls",
        rule: "must not be set",
        offenders: |pod| {
            let sysctls = pod.spec.at("securityContext.sysctls").items().iter();
            named("sysctl", sysctls.filter(|it| !pod.allows(SAFE_SYSCTLS, &it["name"])))
        },
        ..BASELINE
    },
    Check {
        reason: "hostProcess",
        rule: "must not set securityContext.windowsOptions.hostProcess=true",
        offenders: |pod| pod.contexts(|it| it.at("windowsOptions.hostProcess").is_true()),
        ..BASELINE
    },
    Check {
        reason: "allowPrivilegeEscalation != false",
        since: 8,
        rule: "must set securityContext.allowPrivilegeEscalation=false",
        offenders: |pod| {
            pod.on_linux(
                pod.containers(|it| it.at("securityContext.allowPrivilegeEscalation").as_bool() != Some(false)),
            )
        },
        ..RESTRICTED
    },
    Check {
        reason: "unrestricted capabilities",
        since: 22,
        rule: r#"must set securityContext.capabilities.drop=["ALL"] and may add only NET_BIND_SERVICE"#,
        offenders: |pod| {
            let drops_all = |it: &Value| it.at("securityContext.capabilities.drop").strs().any(|name| name == "ALL");
            pod.on_linux(pod.containers(|it| !drops_all(it) || adds_other_than(it, &["NET_BIND_SERVICE"])))
        },
        ..RESTRICTED
    },
    Check {
        reason: "restricted volume types",
        rule: "must be a configMap, csi, downwardAPI, emptyDir, ephemeral, persistentVolumeClaim, projected or secret",
        offenders: |pod| {
            let is_other = |it: &&Value| it.entries().keys().any(|field| !RESTRICTED_VOLUME_FIELDS.contains(&field));
            named("volume", pod.spec["volumes"].items().iter().filter(is_other))
        },
        ..RESTRICTED
    },
    Check {
        reason: "runAsNonRoot != true",
        rule: "must set or inherit securityContext.runAsNonRoot=true",
        offenders: |pod| pod.lacking("runAsNonRoot", |it| !it.is_true()),
        ..RESTRICTED
    },
    Check {
        reason: "runAsUser=0",
        since: 23,
        rule: "must not set runAsUser=0",
        offenders: |pod| pod.contexts(|it| it["runAsUser"].as_int() == Some(0)),
        ..RESTRICTED
    },
    Check {
        reason: "seccompProfile",
        since: SECCOMP_FIELDS_SINCE,
        rule: "must set or inherit a securityContext.seccompProfile.type of RuntimeDefault or Localhost",
        offenders: |pod| pod.on_linux(pod.lacking("seccompProfile", is_unconfined)),
        ..RESTRICTED
    },
];

/// A check that a pod fails.
pub struct Violation {
    check: &'static Check,
    offenders: Vec<String>,
}

impl Violation {
    pub fn reason(&self) -> &'static str {
        self.check.reason
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, others) = self.offenders.split_at(self.offenders.len().min(MAX_NAMED));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        write!(out, "{} ({}{more} {})", self.check.reason, shown.join(", "), self.check.rule)
    }
}

/// The checks that a pod or a template fails.
pub fn violations(standard: Standard, pod: &Value) -> Vec<Violation> {
    let Standard { level, minor } = standard;
    let pod = Pod { spec: &pod["spec"], annotations: pod.at("metadata.annotations"), minor };
    let is_replaced = |check: &Check| level == Restricted && check.replaced.is_some_and(|since| since <= minor);
    (CHECKS.iter().filter(|check| check.level <= level && check.since <= minor && !is_replaced(check)))
        .map(|check| Violation { check, offenders: (check.offenders)(&pod) })
        .filter(|violation| !violation.offenders.is_empty())
        .collect()
}

/// A pod under one version of the standards. Its methods name the parts for which a test is true.
struct Pod<'a> {
    spec: &'a Value,
    annotations: &'a Value,
    minor: u64,
}

impl Pod<'_> {
    fn containers(&self, offends: impl Fn(&Value) -> bool) -> Vec<String> {
        named("container", containers(self.spec).filter(|container| offends(container)))
    }

    /// Tests the security contexts of the pod and of each container.
    fn contexts(&self, offends: impl Fn(&Value) -> bool) -> Vec<String> {
        let own = offends(&self.spec["securityContext"]).then(|| "pod".to_owned());
        own.into_iter().chain(self.containers(|it| offends(&it["securityContext"]))).collect()
    }

    /// For a field of the security context that each container needs, and may inherit from the pod.
    fn lacking(&self, field: &str, is_wrong: impl Fn(&Value) -> bool) -> Vec<String> {
        let wrong = self.contexts(|context| context.has(field) && is_wrong(&context[field]));
        if !wrong.is_empty() || self.spec["securityContext"].has(field) {
            return wrong;
        }
        self.containers(|it| !it["securityContext"].has(field))
    }

    fn annotations(&self, offends: impl Fn(&str, &str) -> bool) -> Vec<String> {
        let offending = self.annotations.entries().iter().filter(|(key, value)| offends(key, value.str()));
        offending.map(|(key, _)| format!("annotation {key:?}")).collect()
    }

    fn on_linux(&self, offenders: Vec<String>) -> Vec<String> {
        let is_spared = self.minor >= WINDOWS_SPARED_SINCE && *self.spec.at("os.name") == "windows";
        if is_spared { Vec::new() } else { offenders }
    }

    fn allows(&self, allowed: Allowed, name: &Value) -> bool {
        allowed.iter().any(|&(other, since)| other == name.str() && since <= self.minor)
    }
}

fn named<'a>(sort: &str, parts: impl Iterator<Item = &'a Value>) -> Vec<String> {
    parts.map(|part| format!("{sort} {}", part["name"])).collect()
}

fn is_unconfined(profile: &Value) -> bool {
    profile.is_set() && !matches!(profile["type"].str(), "RuntimeDefault" | "Localhost")
}

fn adds_other_than(container: &Value, allowed: &[&str]) -> bool {
    container.at("securityContext.capabilities.add").strs().any(|name| !allowed.contains(&name))
}

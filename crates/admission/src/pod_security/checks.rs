//! Which checks make up each level of the Pod Security Standards, in each version.

use roadstead_model::{Features, Gate, Release, Value};

use super::baseline::{self, SECCOMP_FIELDS_SINCE};
use super::offence::{CheckedPod, Violation};
use super::policy::{Level, Standard};
use super::restricted;

/// From this minor version on, a pod in a user namespace is spared some checks.
const USER_NAMESPACES_SINCE: u64 = 35;

struct PodCheck {
    level: Level,
    /// The minor version of Kubernetes that introduced the check.
    since: u64,
    /// The minor version from which the restricted level has a stricter check in its place.
    replaced: Option<u64>,
    run: Run,
}

type Run = fn(&CheckedPod<'_>) -> Option<Violation>;

impl PodCheck {
    const fn baseline(run: Run) -> Self {
        Self { level: Level::Baseline, since: 0, replaced: None, run }
    }

    const fn restricted(run: Run) -> Self {
        Self { level: Level::Restricted, ..Self::baseline(run) }
    }

    const fn since(self, minor: u64) -> Self {
        Self { since: minor, ..self }
    }

    const fn replaced(self, minor: u64) -> Self {
        Self { replaced: Some(minor), ..self }
    }

    fn is_part_of(&self, Standard { level, minor }: Standard) -> bool {
        let is_replaced = level == Level::Restricted && self.replaced.is_some_and(|since| since <= minor);
        self.level <= level && self.since <= minor && !is_replaced
    }
}

/// The checks, in the order in which Kubernetes reports them.
const CHECKS: &[PodCheck] = &[
    PodCheck::baseline(baseline::app_armor),
    PodCheck::baseline(baseline::capabilities).replaced(22),
    PodCheck::baseline(baseline::host_namespaces),
    PodCheck::baseline(baseline::host_paths).replaced(0),
    PodCheck::baseline(baseline::host_ports),
    PodCheck::baseline(baseline::probed_hosts).since(34),
    PodCheck::baseline(baseline::privileged),
    PodCheck::baseline(baseline::proc_mount).replaced(USER_NAMESPACES_SINCE),
    PodCheck::baseline(baseline::se_linux),
    PodCheck::baseline(baseline::seccomp).replaced(SECCOMP_FIELDS_SINCE),
    PodCheck::baseline(baseline::sysctls),
    PodCheck::baseline(baseline::host_process),
    PodCheck::restricted(restricted::privilege_escalation).since(8),
    PodCheck::restricted(restricted::capabilities).since(22),
    PodCheck::restricted(baseline::unmasked_proc).since(USER_NAMESPACES_SINCE),
    PodCheck::restricted(restricted::volume_types),
    PodCheck::restricted(restricted::non_root),
    PodCheck::restricted(restricted::root_user).since(23),
    PodCheck::restricted(restricted::seccomp).since(SECCOMP_FIELDS_SINCE),
];

/// The checks that a pod or a template fails.
pub fn violations(standard: Standard, pod: &Value, features: Features) -> Vec<Violation> {
    // `latest`, and any version that is later than the cluster's, stand for the cluster's own.
    let minor = standard.minor.min(features.release().minor().into());
    let standard = Standard { minor, ..standard };

    // In 1.34 a gate relaxes every version of the standards. Later releases leave the earlier versions as they were.
    let trusts_user_namespaces = match features.since(Release::V1_35) {
        true => minor >= USER_NAMESPACES_SINCE,
        false => features.is_on(Gate::UserNamespacesPodSecurityStandards),
    };
    let pod = CheckedPod {
        spec: &pod["spec"],
        annotations: pod.at("metadata.annotations"),
        minor,
        is_in_user_namespace: trusts_user_namespaces && pod.at("spec.hostUsers").as_bool() == Some(false),
    };
    CHECKS.iter().filter(|check| check.is_part_of(standard)).filter_map(|check| (check.run)(&pod)).collect()
}

//! The checks that the level `restricted` adds, which leave a pod no right that it does not need.

use super::baseline;
use super::offence::{CheckedPod, Offence, Violation, quoted};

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

/// From this minor version on, Windows pods are spared the restrictions that only Linux can meet.
const WINDOWS_SPARED_SINCE: u64 = 25;

pub fn privilege_escalation(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence =
        on_linux(pod)?.containers_where(|context| context["allowPrivilegeEscalation"].as_bool() != Some(false));
    let detail = format!("{} must set securityContext.allowPrivilegeEscalation=false", offence.found()?);
    Some(Violation { reason: "allowPrivilegeEscalation != false", detail })
}

pub fn capabilities(pod: &CheckedPod<'_>) -> Option<Violation> {
    let keeping =
        on_linux(pod)?.containers_where(|context| !context.at("capabilities.drop").strs().any(|it| it == "ALL"));
    let kept =
        keeping.found().map(|offence| format!(r#"{offence} must set securityContext.capabilities.drop=["ALL"]"#));

    let faults: Vec<_> = kept.into_iter().chain(baseline::added_beyond(pod, &["NET_BIND_SERVICE"])).collect();
    (!faults.is_empty()).then(|| Violation { reason: "unrestricted capabilities", detail: faults.join("; ") })
}

pub fn volume_types(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence =
        pod.in_volumes(|volume| volume.entries().keys().find(|field| !RESTRICTED_VOLUME_FIELDS.contains(field)));
    let offence = offence.found()?;
    let detail = format!("{} {}", offence.uses("restricted volume type"), quoted(&offence.values));
    Some(Violation { reason: "restricted volume types", detail })
}

pub fn non_root(pod: &CheckedPod<'_>) -> Option<Violation> {
    let pod = pod.with_host_users()?;
    let detail = match pod.contexts_where(|context| context["runAsNonRoot"].as_bool() == Some(false)).found() {
        Some(offence) => format!("{offence} must not set securityContext.runAsNonRoot=false"),
        None => format!("pod or {} must set securityContext.runAsNonRoot=true", lacking(pod, "runAsNonRoot")?),
    };
    Some(Violation { reason: "runAsNonRoot != true", detail })
}

pub fn root_user(pod: &CheckedPod<'_>) -> Option<Violation> {
    let offence = pod.with_host_users()?.contexts_where(|context| context["runAsUser"].as_int() == Some(0)).found()?;
    Some(Violation { reason: "runAsUser=0", detail: format!("{offence} must not set runAsUser=0") })
}

pub fn seccomp(pod: &CheckedPod<'_>) -> Option<Violation> {
    baseline::seccomp(on_linux(pod)?).or_else(|| {
        let offence = lacking(pod, "seccompProfile")?;
        let detail = format!(
            r#"pod or {offence} must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost""#
        );
        Some(Violation { reason: "seccompProfile", detail })
    })
}

/// The containers that neither set a field of the security context, nor inherit it from the pod.
fn lacking<'a>(pod: &CheckedPod<'a>, field: &str) -> Option<Offence<'a>> {
    if pod.spec["securityContext"].has(field) {
        return None;
    }
    pod.containers_where(|context| !context.has(field)).found()
}

/// The pod, unless it is a Windows pod that is spared the checks for Linux.
fn on_linux<'p, 'a>(pod: &'p CheckedPod<'a>) -> Option<&'p CheckedPod<'a>> {
    (pod.minor < WINDOWS_SPARED_SINCE || *pod.spec.at("os.name") != "windows").then_some(pod)
}

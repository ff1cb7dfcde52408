//! The security contexts of pods and containers.

use std::ops::RangeInclusive;

use roadstead_model::validation::Format;
use roadstead_model::{Cursor, FaultReason, Release, Value};

use super::paths::DESCENDING;
use super::{PodScope, platform};
use crate::core::pod::app_armor;
use crate::core::pod::seen::Seen;

/// The numbers of users and groups.
pub(in crate::core::pod) const IDS: RangeInclusive<i64> = 0..=i32::MAX as i64;

const PROFILE_TYPES: &[&str] = &["Localhost", "RuntimeDefault", "Unconfined"];

const SYSCTL_NAME: Format = Format::new(
    |name| name.len() <= 253 && name.split(['.', '/']).all(is_word),
    r"must have at most 253 characters and match regex ^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$",
);

/// The kernel parameters of the IPC namespace, besides those below `fs.mqueue`.
const IPC_SYSCTLS: &[&str] = &[
    "kernel.msg",
    "kernel.msgmax",
    "kernel.msgmnb",
    "kernel.msgmni",
    "kernel.sem",
    "kernel.shm",
    "kernel.shm_rmid_forced",
    "kernel.shmall",
    "kernel.shmmax",
    "kernel.shmmni",
];

pub(super) fn pod(context: Cursor<'_>, spec: &Value, old: Option<&Value>) {
    // SELinuxMount is on from 1.37. Before that, Kubernetes spares whatever had a policy already.
    let may_mount_with_label = context.features().since(Release::V1_37)
        || old.is_some_and(|old| old.has("spec.securityContext.seLinuxChangePolicy"));
    for (name, field) in context.each_field() {
        match name {
            "fsGroup" => _ = field.within(IDS),
            "fsGroupChangePolicy" => _ = field.one_of(&["Always", "OnRootMismatch"]),
            "seLinuxChangePolicy" if may_mount_with_label => {
                field.one_of(&["MountOption", "Recursive"]);
            }
            "seLinuxChangePolicy" => _ = field.one_of(&["Recursive"]),
            "supplementalGroups" => {
                for group in field.each() {
                    group.within(IDS);
                }
            }
            "supplementalGroupsPolicy" => _ = field.one_of(&["Merge", "Strict"]),
            "sysctls" => sysctls(field, spec),
            _ => shared(name, field),
        }
    }
    if spec["shareProcessNamespace"].is_true() && spec["hostPID"].is_true() {
        let shares = context.field("shareProcessNamespace");
        shares.holding(&true.into()).invalid("ShareProcessNamespace and HostPID cannot both be enabled");
    }
}

pub(super) fn container(context: Cursor<'_>, scope: &PodScope<'_>) {
    for (name, field) in context.each_field() {
        match name {
            "allowPrivilegeEscalation" if !field.is_true() => {
                let admin = context.at("capabilities.add").strs().any(|capability| capability == "CAP_SYS_ADMIN");
                const RULE: &str = "cannot set `allowPrivilegeEscalation` to false and";
                context.check(!context["privileged"].is_true(), format_args!("{RULE} `privileged` to true"));
                context.check(!admin, format_args!("{RULE} `capabilities.Add` CAP_SYS_ADMIN"));
            }
            "privileged" if field.is_true() && !scope.allow_privileged => {
                field.forbidden("disallowed by cluster policy")
            }
            "procMount" => {
                field.one_of(&["Default", "Unmasked"]);
                let own_users = scope.spec["hostUsers"].as_bool() == Some(false);
                field.check(own_users || *field != "Unmasked", "`hostUsers` must be false to use `Unmasked`");
            }
            _ => shared(name, field),
        }
    }
}

fn shared(name: &str, field: Cursor<'_>) {
    match name {
        "appArmorProfile" => app_armor_profile(field),
        "runAsGroup" | "runAsUser" => _ = field.within(IDS),
        "seccompProfile" => seccomp_profile(field),
        "windowsOptions" => platform::windows_options(field),
        _ => {}
    }
}

fn app_armor_profile(profile: Cursor<'_>) {
    let kind = profile.field("type");
    let name = profile.field("localhostProfile");
    if *kind == "Localhost" {
        name.needed("must be set when AppArmor type is Localhost");
        name.check(name.str().trim() == name.str(), "must not be padded with whitespace");
        name.max_bytes(app_armor::MAX_NAME);
    } else if kind.needed("type is required when appArmorProfile is set") && kind.one_of(PROFILE_TYPES) {
        name.check(name.is_null(), "can only be set when AppArmor type is Localhost");
    }
}

fn seccomp_profile(profile: Cursor<'_>) {
    let kind = profile.field("type");
    let name = profile.field("localhostProfile");
    if kind.needed("type is required when seccompProfile is set") {
        kind.one_of(PROFILE_TYPES);
    }
    if *kind == "Localhost" {
        if name.needed_set("must be set when seccomp type is Localhost") {
            name.is(DESCENDING);
        }
    } else if name.is_set() {
        let rule = "can only be set when seccomp type is Localhost";
        name.holding(&profile).fault_showing_as(FaultReason::Invalid, "io.k8s.api.core.v1.SeccompProfile", rule);
    }
}

fn sysctls(sysctls: Cursor<'_>, spec: &Value) {
    let mut names = Seen::default();
    for sysctl in sysctls.each() {
        let name = sysctl.field("name");
        if name.required() && name.is(SYSCTL_NAME) && !names.insert(sysctl.value()["name"].str()) {
            name.duplicate();
        }
        let dotted = name.str().replace('/', ".");
        let of_ipc = dotted.starts_with("fs.mqueue.") || IPC_SYSCTLS.contains(&dotted.as_str());
        for (shared, applies) in [("hostNetwork", dotted.starts_with("net.")), ("hostIPC", of_ipc)] {
            name.check(
                !(applies && spec[shared].is_true()),
                format_args!("may not be specified when '{shared}' is true"),
            );
        }
    }
}

/// Lowercase letters and digits, with `-` and `_` allowed inside.
pub(super) fn is_word(word: &str) -> bool {
    !word.is_empty()
        && word.trim_matches(['-', '_']) == word
        && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}

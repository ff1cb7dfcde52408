//! The security contexts of pods and containers.

use std::ops::RangeInclusive;

use roadstead_model::validation::Format;
use roadstead_model::{Cursor, Value};

use super::paths::DESCENDING;
use super::{Scope, platform};
use crate::core::pod::app_armor;
use crate::core::pod::seen::Seen;

/// The numbers of users and groups.
pub(in crate::core::pod) const IDS: RangeInclusive<i64> = 0..=i32::MAX as i64;

const PROFILE_TYPES: &[&str] = &["Localhost", "RuntimeDefault", "Unconfined"];

const SYSCTL_NAME: Format = Format::new(
    |name| name.len() <= 253 && name.split(['.', '/']).all(is_word),
    "must be at most 253 characters of lowercase words with '.' or '/' between them",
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

pub(super) fn pod(context: Cursor<'_>, spec: &Value) {
    for (name, field) in context.each_field() {
        match name {
            "fsGroup" => _ = field.within(IDS),
            "fsGroupChangePolicy" => _ = field.one_of(&["Always", "OnRootMismatch"]),
            "seLinuxChangePolicy" => _ = field.one_of(&["Recursive"]),
            "supplementalGroups" => field.each().for_each(|group| _ = group.within(IDS)),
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

pub(super) fn container(context: Cursor<'_>, scope: &Scope<'_>) {
    for (name, field) in context.each_field() {
        match name {
            "allowPrivilegeEscalation" if !field.is_true() => {
                let admin = context.at("capabilities.add").strs().any(|capability| capability == "CAP_SYS_ADMIN");
                let escalates = admin || context["privileged"].is_true();
                context.check(!escalates, "`privileged` and CAP_SYS_ADMIN need `allowPrivilegeEscalation`");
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
        "appArmorProfile" => profile(field, |name| {
            name.check(name.str().trim() == name.str(), "must not be padded with whitespace");
            name.required();
            name.max_bytes(app_armor::MAX_NAME);
        }),
        "runAsGroup" | "runAsUser" => _ = field.within(IDS),
        "seccompProfile" => {
            profile(field, |name| _ = name.is(DESCENDING));
            if !PROFILE_TYPES.contains(&field["type"].str()) {
                names_no_file(field);
            }
        }
        "windowsOptions" => platform::windows_options(field),
        _ => {}
    }
}

/// A seccomp or AppArmor profile. `local` has the rules for the name of one that is on the node.
fn profile(profile: Cursor<'_>, local: impl Fn(Cursor<'_>)) {
    let (kind, name) = (profile.field("type"), profile.field("localhostProfile"));
    if *kind == "Localhost" {
        if name.required_set() {
            local(name);
        }
    } else if kind.required() && kind.one_of(PROFILE_TYPES) {
        names_no_file(profile);
    }
}

fn names_no_file(profile: Cursor<'_>) {
    let name = profile.field("localhostProfile");
    name.check(name.is_null(), "can only be set when the type is Localhost");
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
                format_args!("would change the node, as {shared} is true"),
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

//! What depends on the node's operating system and on the namespaces that a pod shares with it.

use roadstead_model::Cursor;
use roadstead_model::validation::format::DNS_SUBDOMAIN;

use super::each_container;
use crate::core::pod::containers;

const MAX_CREDENTIAL_SPEC_BYTES: usize = 64 * 1024;
const MAX_DOMAIN_BYTES: usize = 255;
const MAX_USER_BYTES: usize = 104;

const HOST_PROCESS: &str = "securityContext.windowsOptions.hostProcess";

/// What only Linux has, in a pod's spec.
const LINUX_SPEC: &[&str] = &["hostIPC", "hostPID", "hostUsers", "shareProcessNamespace"];

/// What Windows has too, in the security context of a pod or a container.
const WINDOWS_SECURITY: &[&str] = &["runAsNonRoot", "windowsOptions"];

pub(super) fn operating_system(spec: Cursor<'_>) {
    let os = spec.field("os");
    let name = spec.field("os.name");
    if !name.required() || !os.holding(&name).one_of(&["linux", "windows"]) {
        return;
    }
    let windows = *name == "windows";
    let rule =
        if windows { "cannot be set for a windows pod" } else { "windows options cannot be set for a linux pod" };
    let foreign = |field: Cursor<'_>| field.forbidden(rule);
    let security_context = |holder: Cursor<'_>| {
        for (name, field) in holder.field("securityContext").each_field() {
            if if windows { !WINDOWS_SECURITY.contains(&name) } else { name == "windowsOptions" } {
                foreign(field);
            }
        }
    };
    security_context(spec);
    let groups = spec.field("securityContext.supplementalGroups");
    if windows && groups.was_sent_empty() {
        foreign(groups);
    }
    each_container(spec, security_context);
    spec.each_field().filter(|(name, _)| windows && LINUX_SPEC.contains(name)).for_each(|(_, field)| foreign(field));
}

/// With `hostUsers: false`, no other namespace of the node can be shared. Kubernetes capitalizes two of the paths.
pub(super) fn own_user_namespace(spec: Cursor<'_>) {
    const RULE: &str = "when `hostUsers` is false";
    for (field, blamed) in [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")] {
        if spec[field].is_true() {
            spec.field(blamed).forbidden(RULE);
        }
    }
    each_container(spec, |container| _ = container.field("volumeDevices").absent(RULE));
}

/// On Windows, either all of a pod's containers are processes of the node or none is.
pub(super) fn host_processes(spec: Cursor<'_>, allow_privileged: bool) {
    let shared = spec.at(HOST_PROCESS).as_bool();
    if let Some(shared) = shared {
        each_container(spec, |container| {
            let own = container.field(HOST_PROCESS);
            let rule = format_args!("pod hostProcess value must be identical if both are specified, was {shared}");
            own.check(own.as_bool().is_none_or(|own| own == shared), rule);
        });
    }
    let on_host = || containers(&spec).map(|container| container.at(HOST_PROCESS).as_bool().or(shared) == Some(true));
    if on_host().any(|on_host| on_host) {
        let rule = "If pod contains any hostProcess containers then all containers must be HostProcess containers";
        spec.holding(&"".into()).check(on_host().all(|on_host| on_host), rule);
        let rule = "hostNetwork must be true if pod contains any hostProcess containers";
        spec.field("hostNetwork").check(spec["hostNetwork"].is_true(), rule);
        if !allow_privileged {
            spec.forbidden("hostProcess containers are disallowed by cluster policy");
        }
    }
}

pub(super) fn windows_options(options: Cursor<'_>) {
    for (name, field) in options.each_field() {
        match name {
            "gmsaCredentialSpec" | "runAsUserName" if field.is_zero() => {
                field.invalid(format_args!("{name} cannot be an empty string"));
            }
            "gmsaCredentialSpec" if field.str().len() > MAX_CREDENTIAL_SPEC_BYTES => {
                field.invalid(format_args!("{name} size must be under {} KiB", MAX_CREDENTIAL_SPEC_BYTES / 1024));
            }
            "gmsaCredentialSpecName" => _ = field.is(DNS_SUBDOMAIN),
            "runAsUserName" => account(field),
            _ => {}
        }
    }
}

/// A Windows user's name, perhaps after a domain and a backslash.
fn account(account: Cursor<'_>) {
    const RESERVED: &str = r#""/\:;|=,+*?<>@[]"#;
    let text = account.str();
    let has_controls = text.contains(|letter: char| letter.is_ascii_control());
    if !account.check(!has_controls, "runAsUserName cannot contain control characters") {
        return;
    }
    let (domain, user) = text.split_once('\\').map_or((None, text), |(domain, user)| (Some(domain), user));
    if !account.check(!user.contains('\\'), "runAsUserName cannot contain more than one backslash") {
        return;
    }
    if let Some(domain) = domain {
        let rule = format_args!("runAsUserName's Domain length must be under {} characters", MAX_DOMAIN_BYTES + 1);
        account.check(domain.len() <= MAX_DOMAIN_BYTES, rule);
        account.check(is_domain(domain), "runAsUserName's Domain doesn't match the NetBios nor the DNS format");
    }
    if account.check(!user.is_empty(), "runAsUserName's User cannot be empty") {
        let rule = format_args!("runAsUserName's User length must not be longer than {MAX_USER_BYTES} characters");
        account.check(user.len() <= MAX_USER_BYTES, rule);
        let is_blank = user.trim_matches(['.', ' ']).is_empty();
        account.check(!is_blank, "runAsUserName's User cannot contain only periods or spaces");
        let rule = format_args!("runAsUserName's User cannot contain the following characters: {RESERVED}");
        account.check(!user.contains(|letter| RESERVED.contains(letter)), rule);
    }
}

fn is_domain(domain: &str) -> bool {
    let net_bios = (1..=15).contains(&domain.chars().count())
        && !domain.starts_with('.')
        && !domain.contains(|letter| r#"/:*?"<>|"#.contains(letter));
    let dns = || domain.split('.').all(|label| label.len() <= 63 && DNS_SUBDOMAIN.accepts(&label.to_ascii_lowercase()));
    net_bios || dns()
}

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
    let (os, name) = (spec.field("os"), spec.field("os.name"));
    if !name.required() || !os.holding(&name).one_of(&["linux", "windows"]) {
        return;
    }
    let foreign = |field: Cursor<'_>| field.forbidden(format_args!("cannot be set for a {} pod", name.str()));
    let windows = *name == "windows";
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

/// With `hostUsers: false`, nothing else of the node's can be shared. Kubernetes blames two fields with a capital.
pub(super) fn own_user_namespace(spec: Cursor<'_>) {
    const RULE: &str = "may not be set when `hostUsers` is false";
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
            own.check(own.as_bool().is_none_or(|own| own == shared), "must be the same as the pod's hostProcess");
        });
    }
    let on_host = || containers(&spec).map(|container| container.at(HOST_PROCESS).as_bool().or(shared) == Some(true));
    if on_host().any(|on_host| on_host) {
        let rule = "if one container is a hostProcess, all must be";
        spec.holding(&"".into()).check(on_host().all(|on_host| on_host), rule);
        spec.field("hostNetwork").check(spec["hostNetwork"].is_true(), "must be true for hostProcess containers");
        if !allow_privileged {
            spec.forbidden("hostProcess containers are disallowed by cluster policy");
        }
    }
}

pub(super) fn windows_options(options: Cursor<'_>) {
    for (name, field) in options.each_field() {
        match name {
            "gmsaCredentialSpec" => {
                let sized = (1..=MAX_CREDENTIAL_SPEC_BYTES).contains(&field.str().len());
                field.check(sized, format_args!("must have 1 to {MAX_CREDENTIAL_SPEC_BYTES} bytes"));
            }
            "gmsaCredentialSpecName" => _ = field.is(DNS_SUBDOMAIN),
            "runAsUserName" => {
                let account = field.str();
                let (domain, user) = account.split_once('\\').map_or((None, account), |both| (Some(both.0), both.1));
                field.check(!account.contains(|letter: char| letter.is_ascii_control()), "has control characters");
                field.check(domain.is_none_or(is_domain), "the domain must be a NetBIOS or DNS name");
                field.check(is_user(user), "must be a Windows user's name, optionally after a domain and a backslash");
            }
            _ => {}
        }
    }
}

fn is_domain(domain: &str) -> bool {
    let net_bios = (1..=15).contains(&domain.chars().count())
        && !domain.starts_with('.')
        && !domain.contains(|letter| r#"/:*?"<>|"#.contains(letter));
    let dns = || domain.split('.').all(|label| label.len() <= 63 && DNS_SUBDOMAIN.accepts(&label.to_ascii_lowercase()));
    domain.len() <= MAX_DOMAIN_BYTES && (net_bios || dns())
}

fn is_user(user: &str) -> bool {
    user.len() <= MAX_USER_BYTES
        && !user.trim_matches(['.', ' ']).is_empty()
        && !user.contains(|letter| r#""/\:;|=,+*?<>@[]"#.contains(letter))
}

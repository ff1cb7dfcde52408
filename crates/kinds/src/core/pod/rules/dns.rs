//! How a pod resolves names.

use roadstead_model::validation::Format;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Value};

use crate::address::{self, Strictness};

/// What the C library reads from `resolv.conf`.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_BYTES: usize = 2048;

/// What Linux takes for a host name.
const MAX_HOSTNAME_BYTES: usize = 64;

const SEARCH_DOMAIN: Format = Format::in_parts(
    |text, found| {
        let domain = text.strip_suffix('.').unwrap_or(text);
        let is_label = |label: &str| super::security::is_word(label.strip_prefix('_').unwrap_or(label));
        found.at_most(domain, 253);
        found.require(text == "." || domain.split('.').all(is_label), SEARCH_DOMAIN_RULE);
    },
    SEARCH_DOMAIN_RULE,
);

const SEARCH_DOMAIN_RULE: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
    '_', '-' or '.', and must start and end with an alphanumeric character";

pub(super) fn policy(spec: Cursor<'_>) {
    let policy = spec.field("dnsPolicy");
    let config = spec.field("dnsConfig");
    policy.one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    if *policy == "None" && config.is_null() {
        config.missing("must provide `dnsConfig` when `dnsPolicy` is None");
    } else if *policy == "None" && config["nameservers"].is_zero() {
        config.field("nameservers").missing("must provide at least one DNS nameserver when `dnsPolicy` is None");
    }
}

pub(super) fn config(config: Cursor<'_>, old: &Value) {
    let servers = config.field("nameservers");
    let searches = config.field("searches");
    let few = servers.items().len() <= MAX_NAMESERVERS;
    servers.check(few, format_args!("must not have more than {MAX_NAMESERVERS} nameservers"));
    let strictness = Strictness::sparing(config.features(), old["nameservers"].strs());
    for server in servers.each() {
        strictness.check_ip(server);
        address::quiet_legacy_ip(server);
    }
    let few = searches.items().len() <= MAX_SEARCHES;
    searches.check(few, format_args!("must not have more than {MAX_SEARCHES} search paths"));
    let short = searches.strs().map(|domain| domain.len() + 1).sum::<usize>() <= MAX_SEARCH_BYTES + 1;
    let rule =
        format_args!("must not have more than {MAX_SEARCH_BYTES} characters (including spaces) in the search list");
    searches.check(short, rule);
    for domain in searches.each() {
        domain.is(SEARCH_DOMAIN);
    }
    for option in config.field("options").each().filter(|option| option["name"].is_zero()) {
        option.missing("must not be empty");
    }
}

pub(super) fn host_aliases(aliases: Cursor<'_>, old: &Value) {
    let strictness = Strictness::sparing(aliases.features(), old.items().iter().map(|alias| alias["ip"].str()));
    for alias in aliases.each() {
        strictness.check_ip(alias.field("ip"));
        address::quiet_legacy_ip(alias.field("ip"));
        for name in alias.field("hostnames").each() {
            name.is(DNS_SUBDOMAIN);
        }
    }
}

pub(super) fn hostname_override(spec: Cursor<'_>) {
    let name = spec.field("hostnameOverride");
    for rival in ["setHostnameAsFQDN", "hostNetwork"] {
        if spec[rival].is_true() {
            name.forbidden(format_args!("may not be specified when {rival} is true"));
        }
    }
    name.max_bytes(MAX_HOSTNAME_BYTES);
    name.is(DNS_SUBDOMAIN);
}

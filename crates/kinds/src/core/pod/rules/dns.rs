//! How a pod resolves names.

use roadstead_model::Cursor;
use roadstead_model::validation::Format;
use roadstead_model::validation::format::DNS_SUBDOMAIN;

use crate::address;

/// What the C library reads from `resolv.conf`.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_BYTES: usize = 2048;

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

pub(super) fn config(config: Cursor<'_>) {
    let servers = config.field("nameservers");
    let searches = config.field("searches");
    let few = servers.items().len() <= MAX_NAMESERVERS;
    servers.check(few, format_args!("must not have more than {MAX_NAMESERVERS} nameservers"));
    for server in servers.each() {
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

pub(super) fn host_aliases(aliases: Cursor<'_>) {
    for alias in aliases.each() {
        address::quiet_legacy_ip(alias.field("ip"));
        for name in alias.field("hostnames").each() {
            name.is(DNS_SUBDOMAIN);
        }
    }
}

//! How a pod resolves names.

use roadstead_model::Cursor;
use roadstead_model::validation::Format;
use roadstead_model::validation::format::DNS_SUBDOMAIN;

use crate::address;

/// What the C library reads from `resolv.conf`.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_BYTES: usize = 2048;

const SEARCH_DOMAIN: Format = Format::new(
    |text| {
        let domain = text.strip_suffix('.').unwrap_or(text);
        let is_label = |label: &str| super::security::is_word(label.strip_prefix('_').unwrap_or(label));
        text == "." || domain.len() <= 253 && domain.split('.').all(is_label)
    },
    "must be '.' or a lowercase RFC 1123 subdomain, in which '_' may also appear",
);

pub(super) fn policy(spec: Cursor<'_>) {
    let (policy, config) = (spec.field("dnsPolicy"), spec.field("dnsConfig"));
    policy.one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    if *policy == "None" && config.is_null() {
        config.missing("is needed when dnsPolicy is None");
    } else if *policy == "None" && config["nameservers"].is_zero() {
        config.field("nameservers").missing("at least one is needed when dnsPolicy is None");
    }
}

pub(super) fn config(config: Cursor<'_>) {
    let (servers, searches) = (config.field("nameservers"), config.field("searches"));
    let few = servers.items().len() <= MAX_NAMESERVERS;
    servers.check(few, format_args!("must not have more than {MAX_NAMESERVERS} nameservers"));
    for server in servers.each() {
        address::quiet_legacy_ip(server);
    }
    let few = searches.items().len() <= MAX_SEARCHES;
    searches.check(few, format_args!("must not have more than {MAX_SEARCHES} search paths"));
    let short = searches.strs().map(|domain| domain.len() + 1).sum::<usize>() <= MAX_SEARCH_BYTES + 1;
    searches.check(short, format_args!("must fit in {MAX_SEARCH_BYTES} characters, with spaces between them"));
    for domain in searches.each() {
        domain.is(SEARCH_DOMAIN);
    }
    for option in config.field("options").each().filter(|option| option["name"].is_zero()) {
        option.missing("needs a name");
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

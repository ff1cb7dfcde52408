//! Name constraints, by which an authority limits the alternative names of all below it (RFC 5280, section 4.2.1.10).

use std::mem::discriminant;

use url::{Host, Url};
use x509_parser::prelude::{GeneralName, GeneralSubtree};

use super::certificate::extension;
use super::host::address_of;
use super::{Certificate, Distrust};

/// How many names times constraints one path may have.
const MAX_COMPARISONS: usize = 250_000;

/// Checks a path that begins with the leaf.
pub(super) fn check(path: &[&Certificate<'_>]) -> Result<(), Distrust> {
    let mut budget = MAX_COMPARISONS;
    for (height, authority) in path.iter().enumerate() {
        let Some(constraints) = extension!(authority, NameConstraints) else { continue };
        let permitted = constraints.permitted_subtrees.as_deref().unwrap_or_default();
        let excluded = constraints.excluded_subtrees.as_deref().unwrap_or_default();

        for name in path[..height].iter().flat_map(|below| below.names()) {
            budget = budget.checked_sub(permitted.len() + excluded.len()).ok_or(Distrust::TooComplex)?;
            check_name(name, permitted, excluded).map_err(Distrust::ConstrainedName)?;
        }
    }
    Ok(())
}

fn check_name(
    name: &GeneralName<'_>,
    permitted: &[GeneralSubtree<'_>],
    excluded: &[GeneralSubtree<'_>],
) -> Result<(), String> {
    let (shown, domain) = match *name {
        GeneralName::DNSName(host) => (format!("DNS name {host:?}"), Some(host.to_owned())),
        GeneralName::RFC822Name(mailbox) => {
            (format!("email address {mailbox:?}"), mailbox.rsplit_once('@').map(|(_, domain)| domain.to_owned()))
        }
        GeneralName::URI(uri) => (format!("URI {uri:?}"), domain_of(uri)),
        GeneralName::IPAddress(bytes) => {
            let address = address_of(bytes).map(|it| it.to_string()).unwrap_or_default();
            (format!("IP address {address:?}"), Some(address))
        }
        _ => return Ok(()),
    };
    // With an empty label, as in `example.com.`, a name would slip past the constraint that excludes it.
    let Some(domain) = domain.filter(|domain| !domain.split('.').any(str::is_empty)) else {
        return Err(format!("{shown} cannot be matched against constraints"));
    };

    if excluded.iter().any(|it| covers(&it.base, name, &domain) || wildcard_reaches(name, &it.base)) {
        return Err(format!("{shown} is excluded by constraint"));
    }
    let mut of_its_kind = permitted.iter().filter(|it| discriminant(&it.base) == discriminant(name)).peekable();
    if of_its_kind.peek().is_some() && !of_its_kind.any(|it| covers(&it.base, name, &domain)) {
        return Err(format!("{shown} is not permitted by any constraint"));
    }
    Ok(())
}

/// The host of a URI, unless it has none or an address.
fn domain_of(uri: &str) -> Option<String> {
    match Host::parse(Url::parse(uri).ok()?.host_str()?) {
        Ok(Host::Domain(domain)) => Some(domain),
        _ => None,
    }
}

/// Whether a name, which lies in `domain`, falls under a constraint.
fn covers(constraint: &GeneralName<'_>, name: &GeneralName<'_>, domain: &str) -> bool {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};

    match (constraint, name) {
        (IPAddress(range), IPAddress(address)) if range.len() == 2 * address.len() => {
            let (network, mask) = range.split_at(address.len());
            network.iter().zip(*address).zip(mask).all(|((network, address), mask)| (network ^ address) & mask == 0)
        }
        (RFC822Name(only), RFC822Name(mailbox)) if only.contains('@') => {
            let local_part = |mailbox: &str| mailbox.rsplit_once('@').map(|(local, _)| local.to_owned());
            only.eq_ignore_ascii_case(mailbox) && local_part(only) == local_part(mailbox)
        }
        (DNSName(zone), DNSName(_)) | (RFC822Name(zone), RFC822Name(_)) | (URI(zone), URI(_)) => {
            is_within(domain, zone)
        }
        _ => false,
    }
}

/// `example.com` holds itself and the names below it, and `.example.com` only those below it.
fn is_within(domain: &str, zone: &str) -> bool {
    let domain = domain.to_ascii_lowercase();
    let zone = zone.to_ascii_lowercase();
    domain
        .strip_suffix(&zone)
        .is_some_and(|rest| zone.is_empty() || zone.starts_with('.') || rest.is_empty() || rest.ends_with('.'))
}

/// A certificate for `*.example.com` is also one for an excluded `secret.example.com`.
fn wildcard_reaches(name: &GeneralName<'_>, excluded: &GeneralName<'_>) -> bool {
    let (GeneralName::DNSName(name), GeneralName::DNSName(excluded)) = (name, excluded) else { return false };
    match (name.strip_prefix("*."), excluded.split_once('.')) {
        (Some(parent), Some((_, its_parent))) => parent.eq_ignore_ascii_case(its_parent),
        _ => false,
    }
}

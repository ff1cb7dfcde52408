//! Names that hold a domain. Kubernetes shows the part that is at fault, not the whole name.

use roadstead_model::Cursor;
use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};

/// What is said of a domain of one part.
pub(crate) const NEEDS_TWO_SEGMENTS: &str = "should be a domain with at least two segments separated by dots";

const URL_PATH: Format = Format::new(
    |path| path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte)),
    "Invalid path (only letters, digits and /-._~%!$&'()*+,;=: may be in it)",
);

/// A fully qualified domain name, with or without its closing dot.
pub(crate) fn fully_qualified(name: Cursor<'_>) -> bool {
    let domain = name.str().strip_suffix('.').unwrap_or(name.str());
    name.text_is(domain, DNS_SUBDOMAIN)
        && name.holding(&domain.into()).check(domain.contains('.'), NEEDS_TWO_SEGMENTS)
        && domain.split('.').all(|label| name.text_is(label, DNS_LABEL))
}

/// A domain and a path, such as `example.com/controller`.
pub(crate) fn prefixed_path(name: Cursor<'_>) {
    if !name.required() {
        return;
    }
    let (domain, path) = name.str().split_once('/').unwrap_or_default();
    let has_both = !domain.is_empty() && !path.is_empty();
    if name.check(has_both, r#"must be a domain-prefixed path (such as "acme.io/foo")"#) {
        name.text_is(domain, DNS_SUBDOMAIN);
        name.text_is(path, URL_PATH);
    }
}

//! The projections that put certificates into a volume: `clusterTrustBundle` and `podCertificate`.

use roadstead_model::Cursor;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::validation::meta;

use super::paths::PROJECTED;
use crate::certificates::{is_reserved, validate_signer, validate_user_annotations};

/// The fields of a `podCertificate` that name a file, and what warnings call each.
pub(in crate::core::pod) const CERTIFICATE_FILES: [(&str, &str); 3] = [
    ("credentialBundlePath", "PodCertificate credential bundle"),
    ("keyPath", "PodCertificate key"),
    ("certificateChainPath", "PodCertificate chain"),
];

const KEY_TYPES: &[&str] = &["RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519"];

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

pub(super) fn trust_bundle(source: Cursor<'_>) {
    let name = source.field("name");
    let signer = source.field("signerName");
    let selector = source.field("labelSelector");
    match (name.is_set(), signer.is_set()) {
        (true, true) => source.invalid("only one of name and signerName may be used"),
        (true, false) => {
            bundle_name(name);
            selector.check(selector.is_null(), "labelSelector must be unset if name is specified");
        }
        (false, true) => {
            signer.needed("must be a valid signer name");
            validate_signer(signer);
            meta::label_selector(selector);
        }
        (false, false) => source.missing("either name or signerName must be specified"),
    }
    let path = source.field("path");
    if path.required() {
        path.is(PROJECTED);
    }
}

/// What stands before the last colon is a signer's name, and is not checked here.
fn bundle_name(name: Cursor<'_>) {
    name.needed("must be a valid object name");
    let own_part = name.str().rsplit(':').next().unwrap_or_default();
    for objection in DNS_SUBDOMAIN.objections(own_part) {
        name.invalid(format_args!("not a valid clustertrustbundlename: {objection}"));
    }
}

pub(super) fn pod_certificate(source: Cursor<'_>) {
    validate_signer(source.field("signerName"));
    source.field("keyType").one_of(KEY_TYPES);
    validate_user_annotations(source.field("userAnnotations"));

    if let Some(seconds) = source.field("maxExpirationSeconds").present() {
        let most = if is_reserved(source["signerName"].str()) { DAY } else { 91 * DAY };
        seconds.check(seconds.int() >= HOUR, format_args!("if provided, maxExpirationSeconds must be >= {HOUR}"));
        seconds.check(seconds.int() <= most, format_args!("if provided, maxExpirationSeconds must be <= {most}"));
    }

    let paths = CERTIFICATE_FILES.map(|(field, _)| source.field(field));
    if paths.iter().all(|path| path.is_zero()) {
        source.missing("specify at least one of credentialBundlePath, keyPath, and certificateChainPath");
    }
    for path in paths {
        path.is_empty_or(PROJECTED);
    }
}

//! A signer's answer to a PodCertificateRequest. It answers once: with a certificate, a denial or a failure.

use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, FaultReason, Value};
use x509_parser::prelude::{GeneralName, X509Certificate};

use super::{HOUR, beta, key};
use crate::certificates::blocks::{self, Block, CERTIFICATE};

const ANSWERS: [&str; 3] = ["Issued", "Denied", "Failed"];

/// The fields that come with a certificate, and with nothing else.
const ISSUED_FIELDS: [&str; 4] = ["certificateChain", "notBefore", "beginRefreshAt", "notAfter"];

const MAX_CHAIN_BYTES: usize = 100 * 1024;

/// How far from now a certificate may begin to be valid.
const MAX_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// How far from both ends of a certificate's life its refresh must begin.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_mins(10);

fn answer_of(request: &Value) -> Option<&'static str> {
    ANSWERS.into_iter().find(|answer| request.condition_holds(answer))
}

/// The table's cell.
pub(super) fn summary(request: &Value) -> Value {
    answer_of(request).unwrap_or("Pending").into()
}

pub(super) fn validate(request: Cursor<'_>, old: &Value, now: Timestamp) {
    let status = request.field("status");
    validate_conditions(status.field("conditions"));
    if request.report().count() > 0 {
        return;
    }

    let require = |holds: bool, rule: &str| {
        if !holds {
            status.fault(FaultReason::Invalid, rule);
        }
    };
    let is_unchanged = *status == old["status"];
    match (answer_of(old), answer_of(&request)) {
        (Some(_), _) => require(is_unchanged, "immutable after PodCertificateRequest is issued, denied, or failed"),
        (None, None) => {
            require(is_unchanged, r#"status is immutable unless transitioning to "Issued", "Denied", or "Failed""#);
        }
        (None, Some("Issued")) => validate_issued(status, &beta::whole_spec(old), now),
        (None, Some(_)) => require(
            ISSUED_FIELDS.iter().all(|field| status[*field].is_zero()),
            "non-condition status fields must be empty when denying or failing the PodCertificateRequest",
        ),
    }
}

fn validate_conditions(conditions: Cursor<'_>) {
    let mut is_answered = false;
    for (index, condition) in conditions.items().iter().enumerate() {
        // Kubernetes has a dot before the index in these paths.
        let position = format!("[{index}]");
        let place = conditions.field(&position);
        let condition = place.holding(condition);

        let kind = condition.field("type");
        if kind.one_of(&ANSWERS) {
            kind.check(!is_answered, r#"There may be at most one condition with type "Issued", "Denied", or "Failed""#);
            condition.field("status").one_of(&["True"]);
            is_answered = true;
        }
    }
    meta::conditions(conditions);
}

fn validate_issued(status: Cursor<'_>, spec: &Value, now: Timestamp) {
    let chain = status.field("certificateChain");
    if !chain.max_bytes(MAX_CHAIN_BYTES) {
        return;
    }
    let blocks = blocks::read(chain.str());
    let Some((first, intermediates)) = blocks.split_first() else {
        return chain.invalid_showing(chain.str(), "issued certificate chain must contain at least one certificate");
    };
    let Some(leaf) = read_certificate(chain, first, "leaf") else { return };

    validate_alternative_names(chain, &leaf);
    let is_for_key = key::is_requested(leaf.public_key(), spec);
    if !chain.check(is_for_key, "leaf certificate was not issued to the requested public key") {
        return;
    }

    for field in ["notBefore", "notAfter"] {
        status.field(field).needed("must be present and consistent with the issued certificate");
    }
    status.field("beginRefreshAt").needed("must be present and in the range [notbefore+10min, notafter-10min]");
    if status.report().count() > 0 || !validate_times(status, &leaf, spec["maxExpirationSeconds"].int(), now) {
        return;
    }

    for block in intermediates {
        if read_certificate(chain, block, "intermediate").is_none() {
            return;
        }
    }
}

/// The certificate in a block of the chain. If it holds none, that is reported instead.
fn read_certificate<'a>(chain: Cursor<'_>, block: &'a Block<'_>, role: &str) -> Option<X509Certificate<'a>> {
    let rule = "issued certificate chain must consist entirely of CERTIFICATE PEM blocks";
    if !chain.check(block.label == CERTIFICATE, rule) {
        return None;
    }
    let certificate = block.certificate();
    chain.check(certificate.is_some(), format_args!("{role} certificate does not parse as valid X.509"));
    certificate
}

fn validate_alternative_names(chain: Cursor<'_>, leaf: &X509Certificate<'_>) {
    let Ok(extension) = leaf.subject_alternative_name() else {
        return chain.invalid("leaf certificate does not parse as valid X.509");
    };
    for name in extension.iter().flat_map(|extension| &extension.value.general_names) {
        let (name, flaw) = match *name {
            GeneralName::DNSName("") => ("", "leaf certificate should not contain empty DNSName"),
            GeneralName::DNSName(name) if name.contains("..") => {
                (name, "leaf certificate's DNSName should not contain '..'")
            }
            GeneralName::DNSName(name) if name.starts_with('.') || name.ends_with('.') => {
                (name, "leaf certificate's DNSName should not start or end with '.'")
            }
            GeneralName::RFC822Name(address) if !is_mail_address(address) => {
                (address, "leaf certificate should not contain invalid EmailAddress")
            }
            _ => continue,
        };
        chain.invalid_showing(name, flaw);
    }
}

/// Whether the text is `local@domain` as in RFC 5322.
fn is_mail_address(text: &str) -> bool {
    let is_atom_byte = |byte: u8| byte.is_ascii_graphic() && !br#"()<>[]:;@\,""#.contains(&byte);
    let is_dot_atom = |part: &str| part.split('.').all(|atom| !atom.is_empty() && atom.bytes().all(is_atom_byte));
    let is_between = |part: &str, open, close| part.len() > 2 && part.starts_with(open) && part.ends_with(close);

    let Some((local, domain)) = text.rsplit_once('@') else { return false };
    (is_dot_atom(local) || is_between(local, '"', '"')) && (is_dot_atom(domain) || is_between(domain, '[', ']'))
}

/// Reports the first thing that is wrong with the times, and returns whether all is well.
fn validate_times(status: Cursor<'_>, leaf: &X509Certificate<'_>, max_seconds: i64, now: Timestamp) -> bool {
    let [not_before, not_after, refresh] = ["notBefore", "notAfter", "beginRefreshAt"].map(|field| status.field(field));
    let [start, end, refresh_at] = [not_before, not_after, refresh].map(|field| field.time().unwrap_or_default());

    let starts_with_leaf = start.as_second() == leaf.validity().not_before.timestamp();
    let ends_with_leaf = end.as_second() == leaf.validity().not_after.timestamp();
    let starts_now = start.duration_since(now).abs() < MAX_SKEW;
    let has_margin = |earlier: Timestamp, later: Timestamp| later.duration_since(earlier) >= REFRESH_MARGIN;

    // Go shows a duration in nanoseconds.
    let seconds = end.duration_since(start).as_secs();
    let nanoseconds = Value::from(seconds.saturating_mul(1_000_000_000));
    let chain = status.field("certificateChain");
    let lifetime = chain.holding(&nanoseconds);

    let too_long = format!("leaf certificate lifetime must be <= spec.maxExpirationSeconds ({max_seconds})");
    let rules = [
        (not_before, starts_with_leaf, "must be set to the NotBefore time encoded in the leaf certificate"),
        (not_before, starts_now, "must be set to within 5 minutes of kube-apiserver's current time"),
        (not_after, ends_with_leaf, "must be set to the NotAfter time encoded in the leaf certificate"),
        (lifetime, seconds >= HOUR, "leaf certificate lifetime must be >= 1 hour"),
        (lifetime, seconds <= max_seconds, too_long.as_str()),
        (refresh, has_margin(start, refresh_at), "must be at least 10 minutes after status.notBefore"),
        (refresh, has_margin(refresh_at, end), "must be at least 10 minutes before status.notAfter"),
    ];
    rules.into_iter().all(|(field, holds, rule)| field.check(holds, rule))
}

//! What is told of a member's refusal to write a Secret.
//!
//! A refusal quotes what it finds fault with, and more users read a policy's status than its Secrets. An expression or
//! a webhook can give a value any form, so no search would find them all. The message is therefore made anew, from
//! words that stand in this file.

use roadstead_model::{Status, value};

use crate::kind::NAMESPACES;

pub(super) const SECRETS: &str = "secrets";

const REASONS: [&str; 6] = ["AlreadyExists", "BadRequest", "Conflict", "Forbidden", "Invalid", "NotFound"];

/// What a refusal may mention that helps to find its cause.
const PHRASES: [&str; 22] = [
    "admission webhook",
    "failed calling webhook",
    "ValidatingAdmissionPolicy",
    "cannot create resource",
    "cannot delete resource",
    "cannot patch resource",
    "cannot impersonate resource",
    "exceeded quota",
    "is being terminated",
    "metadata.annotations",
    "metadata.finalizers",
    "metadata.labels",
    "metadata.ownerReferences",
    "data[",
    "type: ",
    "Invalid value",
    "Required value",
    "Too long",
    "field is immutable",
    "field not declared in schema",
    "illegal base64 data",
    super::older::VERSION_ON_CREATE,
];

/// A refusal without any of the member's own words.
pub(super) fn withhold(refusal: &Status) -> Status {
    let reason = REASONS.into_iter().find(|it| refusal.reason == *it).unwrap_or_default();
    let mut message = format!("the cluster answered {} {reason}", refusal.code).trim_end().to_owned();
    let mentioned = PHRASES.into_iter().filter(|phrase| refusal.message.contains(phrase));
    let mentioned: Vec<_> = mentioned.map(|phrase| phrase.trim_end_matches(['[', ':', ' '])).collect();
    if !mentioned.is_empty() {
        message += &format!(" ({})", mentioned.join(", "));
    }

    let mut told = Status::new(refusal.code, reason, format_args!("{message}; the rest could quote the Secret"));
    if refusal.is_not_found() && refusal.details["kind"] == NAMESPACES {
        told.message = "the cluster lacks its namespace".into();
        told.details = value!({"kind": NAMESPACES});
    }
    told
}

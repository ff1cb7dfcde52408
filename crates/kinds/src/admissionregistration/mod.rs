//! The `admissionregistration.k8s.io` group.

mod binding;
pub(crate) mod client_config;
mod compiler;
mod expression;
mod matching;
mod mutating_policy;
mod policy;
mod reserved;
#[cfg(test)]
mod tests;
mod type_check;
mod webhooks;

pub use self::compiler::{Compiler, Purpose};
pub use self::reserved::{STATIC_SUFFIX, is_review, reviews_named_by};
pub use self::type_check::type_check;
use self::webhooks::Webhooks;
use crate::{Kinds, Traits};

pub(crate) const KINDS: Kinds = &[
    ("v1", "MutatingAdmissionPolicy", &mutating_policy::MutatingPolicy),
    ("v1", "MutatingAdmissionPolicyBinding", &binding::Binding { mutating: true }),
    ("v1", "MutatingWebhookConfiguration", &Webhooks { mutating: true }),
    ("v1", "ValidatingAdmissionPolicy", &policy::Policy),
    ("v1", "ValidatingAdmissionPolicyBinding", &binding::Binding { mutating: false }),
    ("v1", "ValidatingWebhookConfiguration", &Webhooks { mutating: false }),
];

const TRAITS: Traits = Traits {
    generation: true,
    unconditional_update: false,
    strict_finalizers: false,
    status_ignores: Traits::SPEC_AND_METADATA,
    ..Traits::DEFAULT
};

const REINVOCATION_POLICIES: &[&str] = &["IfNeeded", "Never"];

const FAILURE_POLICIES: &[&str] = &["Fail", "Ignore"];

//! The `admissionregistration.k8s.io` group.

mod binding;
pub(crate) mod client_config;
mod compiler;
mod expression;
mod matching;
mod policy;
#[cfg(test)]
mod tests;
mod type_check;
mod webhooks;

pub use self::compiler::{Compiler, Purpose};
pub use self::type_check::type_check;
use self::webhooks::Webhooks;
use crate::{Kinds, Traits};

pub(crate) const KINDS: Kinds = &[
    ("v1", "MutatingWebhookConfiguration", &Webhooks { mutating: true }),
    ("v1", "ValidatingAdmissionPolicy", &policy::Policy),
    ("v1", "ValidatingAdmissionPolicyBinding", &binding::Binding),
    ("v1", "ValidatingWebhookConfiguration", &Webhooks { mutating: false }),
];

const TRAITS: Traits = Traits {
    generation: true,
    unconditional_update: false,
    strict_finalizers: false,
    status_ignores: Traits::SPEC_AND_METADATA,
    ..Traits::DEFAULT
};

const FAILURE_POLICIES: &[&str] = &["Fail", "Ignore"];

//! Admission that stored objects configure: webhooks and policies.

mod compiled;
mod expression;
mod matching;
mod policy;
mod review;
mod webhook;

pub(super) use policy::{ParameterAccess, Policies};
pub(super) use webhook::{MutatingWebhooks, ValidatingWebhooks, WebhookMetrics};

/// The group of the objects that configure it.
const GROUP: &str = "admissionregistration.k8s.io";

//! Admission that stored objects configure: webhooks and policies.

mod compiled;
mod matching;
mod review;
mod webhook;

pub(super) use webhook::{MutatingWebhooks, ValidatingWebhooks};

/// The group of the objects that configure it.
const GROUP: &str = "admissionregistration.k8s.io";

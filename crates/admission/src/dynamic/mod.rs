//! Admission that objects configure: webhooks and policies, which are stored or come from static manifests.

mod compiled;
mod expression;
mod manifests;
mod matching;
mod patched;
mod policy;
mod review;
mod webhook;

pub(super) use manifests::load_manifests;
pub(super) use policy::{MutatingPolicies, ParameterAccess, ValidatingPolicies};
pub(super) use webhook::{MutatingWebhooks, ValidatingWebhooks, WebhookMetrics};

/// The group of the objects that configure it.
const GROUP: &str = "admissionregistration.k8s.io";

/// One of the four plugins, and the objects that configure it.
pub(crate) struct Sort {
    pub plugin: &'static str,
    /// Its webhook configurations; or its policies, and then their bindings.
    kinds: &'static [Kind],
}

struct Kind {
    name: &'static str,
    stored_as: &'static str,
}

pub(crate) const MUTATING_POLICIES: Sort = Sort {
    plugin: "MutatingAdmissionPolicy",
    kinds: &[
        Kind { name: "MutatingAdmissionPolicy", stored_as: "mutatingadmissionpolicies.admissionregistration.k8s.io" },
        Kind {
            name: "MutatingAdmissionPolicyBinding",
            stored_as: "mutatingadmissionpolicybindings.admissionregistration.k8s.io",
        },
    ],
};

pub(crate) const MUTATING_WEBHOOKS: Sort = Sort {
    plugin: "MutatingAdmissionWebhook",
    kinds: &[Kind {
        name: "MutatingWebhookConfiguration",
        stored_as: "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    }],
};

pub(crate) const VALIDATING_POLICIES: Sort = Sort {
    plugin: "ValidatingAdmissionPolicy",
    kinds: &[
        Kind {
            name: "ValidatingAdmissionPolicy",
            stored_as: "validatingadmissionpolicies.admissionregistration.k8s.io",
        },
        Kind {
            name: "ValidatingAdmissionPolicyBinding",
            stored_as: "validatingadmissionpolicybindings.admissionregistration.k8s.io",
        },
    ],
};

pub(crate) const VALIDATING_WEBHOOKS: Sort = Sort {
    plugin: "ValidatingAdmissionWebhook",
    kinds: &[Kind {
        name: "ValidatingWebhookConfiguration",
        stored_as: "validatingwebhookconfigurations.admissionregistration.k8s.io",
    }],
};

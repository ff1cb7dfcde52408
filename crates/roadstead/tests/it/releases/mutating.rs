//! MutatingAdmissionPolicies, and the admission configuration.

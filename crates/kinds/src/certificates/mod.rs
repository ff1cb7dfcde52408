//! The `certificates.k8s.io` group.

mod blocks;
pub(crate) mod key_pair;
pub(crate) mod pem;
mod pod_request;
mod signing_request;
mod status;
#[cfg(test)]
mod tests;
mod trust_bundle;

pub use pem::requested_subject;
pub(crate) use pod_request::{is_reserved, validate_user_annotations};
pub(crate) use signing_request::validate_signer;
pub use trust_bundle::{bundle_prefix, trust_anchors};

use crate::Kinds;

/// The signer whose trust bundle holds the server's own authority. The server publishes it.
pub const SERVING_SIGNER: &str = "kubernetes.io/kube-apiserver-serving";

pub(crate) const KINDS: Kinds = &[
    ("v1", "CertificateSigningRequest", &signing_request::SigningRequest),
    ("v1", "ClusterTrustBundle", &trust_bundle::TrustBundle),
    ("v1", "PodCertificateRequest", &pod_request::PodRequest),
    ("v1beta1", "PodCertificateRequest", &pod_request::BetaPodRequest),
];

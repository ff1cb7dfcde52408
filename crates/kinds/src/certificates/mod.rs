//! The `certificates.k8s.io` group.

pub(crate) mod key_pair;
pub(crate) mod pem;
mod signing_request;
mod status;
#[cfg(test)]
mod tests;

pub use pem::requested_subject;
pub(crate) use signing_request::validate_signer;

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[("v1", "CertificateSigningRequest", &signing_request::SigningRequest)];

//! Whether to trust a certificate: a client's, or that of any server that Roadstead calls.
//!
//! The verdicts are those of Go's `crypto/x509`, so that what works with kube-apiserver works here, and nothing else does.
//! webpki, which rustls would use, is made for the public web. It refuses certificates of version 1 and leaves that are
//! marked as authorities, and it never looks at the dates or the purposes of a root.

mod certificate;
mod constraints;
mod distrust;
mod host;
mod path;
mod policies;
mod signature;

pub use self::certificate::{Certificate, Purpose, Validity, text_of};
pub use self::distrust::Distrust;
pub use self::path::Roots;
pub use self::signature::{handshake_schemes, verify_handshake};

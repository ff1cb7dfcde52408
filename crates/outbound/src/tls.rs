//! Whom a client trusts, and what it shows.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The cryptography of every TLS connection, inbound too.
pub fn crypto() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small and builds in seconds")]
    Arc::new(rustls::crypto::ring::default_provider())
}

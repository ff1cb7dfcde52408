//! Calls from Roadstead to other servers.

mod tls;

pub use tls::crypto;

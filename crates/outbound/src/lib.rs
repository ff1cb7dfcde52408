//! Calls from Roadstead to other servers.

mod client;
mod connect;
#[cfg(test)]
mod tests;
mod tls;

pub use client::{CallError, Client, Limits, Options};
pub use tls::{Identity, SetupError, crypto, may_issue};

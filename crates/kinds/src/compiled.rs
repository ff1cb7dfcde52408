//! A kind that is compiled in but is not Kubernetes' own: Roadstead's, or one of a program that embeds it.

use std::fmt;

use crate::Strategy;

/// All that the server needs to serve a kind. It has a `/status` if its schema has a `status`, and a `/scale` if its
/// strategy says where.
#[derive(Clone, Copy)]
pub struct CompiledKind {
    /// Such as `example.com/v1`.
    pub api_version: &'static str,
    /// Such as `Widget`.
    pub kind: &'static str,
    /// Such as `widgets`.
    pub plural: &'static str,
    /// Abbreviations for kubectl.
    pub short_names: &'static [&'static str],
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// A structural OpenAPI v3 schema, in YAML or JSON. It gives the fields, their types and what `kubectl explain` says;
    /// defaults and all other rules are the strategy's.
    pub schema: &'static str,
    /// Its behaviour.
    pub strategy: &'static dyn Strategy,
}

impl fmt::Debug for CompiledKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.api_version, self.kind)
    }
}

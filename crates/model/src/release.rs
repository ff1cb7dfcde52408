//! The release of Kubernetes that a cluster answers as.

use std::fmt;

/// A release of Kubernetes that the type table describes. It prints as `1.34`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    minor: u16,
    patch: u16,
}

impl Release {
    /// Kubernetes 1.34.
    pub const V1_34: Self = Self { minor: 34, patch: 3 };

    /// The 34 of 1.34.
    pub fn minor(self) -> u16 {
        self.minor
    }

    /// The `gitVersion` of `/version`, such as `v1.34.3+roadstead.0.1.0`.
    ///
    /// Roadstead's own version is build metadata. As a pre-release it would fail a chart's `kubeVersion: ">=1.30.0"`.
    pub fn git_version(self) -> String {
        format!("v{self}.{}+roadstead.{}", self.patch, env!("CARGO_PKG_VERSION"))
    }
}

impl Default for Release {
    fn default() -> Self {
        Self::V1_34
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "1.{}", self.minor)
    }
}

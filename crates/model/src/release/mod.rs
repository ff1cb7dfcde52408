//! The releases of Kubernetes that a cluster can answer as, and their feature gates.

mod features;
mod gate;
mod row;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

pub use features::{FeatureGates, Features};
pub use gate::Gate;
pub(crate) use gate::{FixedState, fixed_state};
pub(crate) use row::Span;

use crate::SettingsError;

/// A release of Kubernetes that the type table describes. It prints and parses as `1.34`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    minor: u16,
    patch: u16,
}

impl Release {
    /// Kubernetes 1.34.
    pub const V1_34: Self = Self { minor: 34, patch: 3 };
    /// Kubernetes 1.35.
    pub const V1_35: Self = Self { minor: 35, patch: 12 };
    /// Kubernetes 1.36.
    pub const V1_36: Self = Self { minor: 36, patch: 8 };
    /// Kubernetes 1.37.
    pub const V1_37: Self = Self { minor: 37, patch: 2 };

    /// Every release, the oldest first.
    pub const ALL: [Self; 4] = [Self::V1_34, Self::V1_35, Self::V1_36, Self::V1_37];
    /// The first of [`ALL`](Self::ALL).
    pub const OLDEST: Self = Self::ALL[0];
    /// The last of [`ALL`](Self::ALL), at which a new store starts.
    pub const NEWEST: Self = Self::ALL[Self::ALL.len() - 1];

    /// The 34 of 1.34.
    pub fn minor(self) -> u16 {
        self.minor
    }

    /// Its position in [`ALL`](Self::ALL).
    pub fn index(self) -> usize {
        usize::from(self.minor - Self::OLDEST.minor)
    }

    /// The `gitVersion` of `/version`, such as `v1.34.3+roadstead.0.1.0`.
    ///
    /// Roadstead's own version is build metadata. As a pre-release it would fail a chart's `kubeVersion: ">=1.30.0"`.
    pub fn git_version(self) -> String {
        format!("v{self}.{}+roadstead.{}", self.patch, env!("CARGO_PKG_VERSION"))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "1.{}", self.minor)
    }
}

impl FromStr for Release {
    type Err = SettingsError;

    /// Also takes `kube=1.35` and `v1.35`, as kube-apiserver's flag does.
    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let number = text.rsplit_once('=').filter(|(component, _)| component.trim() == "kube").map_or(text, |it| it.1);
        let number = number.trim().trim_start_matches('v');
        Self::ALL.into_iter().find(|release| release.to_string() == number).ok_or_else(|| {
            let known = Self::ALL.map(|release| release.to_string()).join(", ");
            SettingsError::new("emulated-version", format!("{text:?} is not one of {known}"))
        })
    }
}

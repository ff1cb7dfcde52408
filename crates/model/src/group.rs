//! The names of APIs: groups, versions, kinds and resources. The core group's name is empty.

use std::cmp::{Ordering, Reverse};
use std::fmt;

use crate::Str;

/// An API version, such as `apps/v1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupVersion {
    /// `apps`
    pub group: Str,
    /// `v1`
    pub version: Str,
}

impl GroupVersion {
    /// From its parts.
    pub fn new(group: &str, version: &str) -> Self {
        Self { group: group.into(), version: version.into() }
    }

    /// From an object's `apiVersion`, unless that has more than one slash.
    pub fn parse(api_version: &str) -> Option<Self> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        (!version.contains('/')).then(|| Self::new(group, version))
    }
}

impl fmt::Display for GroupVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() {
            out.write_str(&self.version)
        } else {
            write!(out, "{}/{}", self.group, self.version)
        }
    }
}

/// A resource in any version, such as `deployments.apps`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupResource {
    /// `apps`
    pub group: Str,
    /// `deployments`
    pub resource: Str,
}

impl GroupResource {
    /// From its parts.
    pub fn new(group: &str, resource: &str) -> Self {
        Self { group: group.into(), resource: resource.into() }
    }

    /// From the dotted form.
    pub fn parse(text: &str) -> Self {
        let (resource, group) = text.split_once('.').unwrap_or((text, ""));
        Self::new(group, resource)
    }

    /// Whether this is the resource of that group and name.
    pub fn is(&self, group: &str, resource: &str) -> bool {
        self.resource == resource && self.group == group
    }
}

impl fmt::Display for GroupResource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        dotted(&self.resource, &self.group, out)
    }
}

/// A kind in any version, such as `Deployment.apps`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupKind {
    /// `apps`
    pub group: Str,
    /// `Deployment`
    pub kind: Str,
}

impl GroupKind {
    /// From its parts.
    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        dotted(&self.kind, &self.group, out)
    }
}

fn dotted(name: &str, group: &str, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    if group.is_empty() { out.write_str(name) } else { write!(out, "{name}.{group}") }
}

/// Sorts versions as discovery lists them: stable before beta before alpha, newest first, then any other name.
pub fn compare_versions(a: &str, b: &str) -> Ordering {
    let rank = |version| Reverse(maturity(version));
    rank(a).cmp(&rank(b)).then_with(|| a.cmp(b))
}

fn maturity(version: &str) -> Option<(u8, u32, u32)> {
    let number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?;
    let version = version.strip_prefix('v')?;
    for (stage, word) in [(0, "alpha"), (1, "beta")] {
        if let Some((major, minor)) = version.split_once(word) {
            return Some((stage, number(major)?, number(minor)?));
        }
    }
    Some((2, number(version)?, 0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_sort_by_maturity_then_age() {
        let sorted = ["v10", "v2", "v1", "v11beta2", "v3beta1", "v12alpha1", "v11alpha2", "foo1", "foo10"];
        let mut versions = sorted;
        versions.sort_unstable();
        versions.sort_by(|a, b| super::compare_versions(a, b));
        assert_eq!(versions, sorted);
    }
}

//! Where a record lives, and when it was written.

use std::cmp::Ordering;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use compact_str::CompactString;

use crate::payload::{Strings, text, write_string};

/// A point in the store's one order of commits. Revisions only grow, and may skip numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(pub u64);

impl Revision {
    /// The revision of an empty store. Clients give 0 a meaning of its own.
    pub const FIRST: Self = Self(1);

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Revision {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// The address of a record. Within a resource, keys sort as etcd sorts the bytes of `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The resource with its group, such as `pods` or `deployments.apps`.
    pub resource: CompactString,
    /// Empty if the resource is cluster-scoped.
    pub namespace: CompactString,
    /// The object's name.
    pub name: CompactString,
}

impl Key {
    /// The key with these parts.
    pub fn new(resource: &str, namespace: &str, name: &str) -> Self {
        Self { resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }

    /// Appends the three parts, each behind its length.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        for part in [&self.resource, &self.namespace, &self.name] {
            write_string(part, |bytes| out.extend(bytes));
        }
    }

    pub(crate) fn read(parts: &mut Strings<'_>) -> Option<Self> {
        Some(Self::new(text(parts.next()?), text(parts.next()?), text(parts.next()?)))
    }

    pub(crate) fn place(&self) -> NamespacedName<'_> {
        NamespacedName { namespace: &self.namespace, name: &self.name }
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.resource.cmp(&other.resource).then_with(|| self.place().cmp(&other.place()))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.resource, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.resource, self.name),
        }
    }
}

/// The namespace and name of a key, which order it within its resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NamespacedName<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Ord for NamespacedName<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.namespace == other.namespace {
            return self.name.cmp(other.name);
        }
        self.namespace.bytes().chain(*b"/").cmp(other.namespace.bytes().chain(*b"/"))
    }
}

impl PartialOrd for NamespacedName<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

//! Phrases that several kinds use. Kubernetes says the same thing in more than one way, and tests match on each.

pub(crate) const ABOVE_0: &str = "must be greater than 0";
pub(crate) const ABOVE_ZERO: &str = "must be greater than zero";
pub(crate) const NOT_BELOW_ZERO: &str = "must be greater than or equal to zero";

pub(crate) const NEEDS_VERBS: &str = "verbs must contain at least one value";
pub(crate) const NEEDS_GROUPS: &str = "resource rules must supply at least one api group";
pub(crate) const NEEDS_RESOURCES: &str = "resource rules must supply at least one resource";

//! The standard roles of each release.

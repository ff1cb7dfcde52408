//! Dynamic resource allocation in later releases.

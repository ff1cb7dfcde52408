//! The round-trip fixtures of each release's `k8s.io/api`.

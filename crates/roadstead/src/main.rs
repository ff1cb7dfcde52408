//! A Kubernetes 1.34 API server in one small binary.

fn main() {}

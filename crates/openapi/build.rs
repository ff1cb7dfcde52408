//! Collects field descriptions.

fn main() {}

//! Raising and lowering a store, and replicas and members at other releases.

//! Propagation's part in the hub's own requests. It runs on whichever replica is asked.

pub(crate) mod deletion;
pub(crate) mod edit;
pub(crate) mod freshness;
pub(crate) mod standing;

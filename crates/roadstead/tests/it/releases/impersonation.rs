//! Constrained impersonation.

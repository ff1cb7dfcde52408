//! Imports of real clusters.

//! `roadstead virtual`.

//! Virtual clusters.

mod commands;
mod imports;

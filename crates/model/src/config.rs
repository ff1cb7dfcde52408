//! What flags and configuration files have in common.

use std::io::{self, Read};

use crate::{Cursor, FaultReason};

/// Reads a whole file, and refuses one that is longer than `max_bytes`, a whole number of MiB.
pub fn read_bounded(file: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(io::Error::other(format!("it is longer than {} MiB", max_bytes >> 20)));
    }
    Ok(bytes)
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct SettingsError {
    setting: String,
    problem: String,
}

impl SettingsError {
    /// A fault in the value of a flag, which is named without its dashes.
    pub fn new(flag: &'static str, problem: impl Into<String>) -> Self {
        Self::about(format!("--{flag}"), problem)
    }

    /// A fault in a setting that has no flag, such as a kind that a program adds.
    pub fn about(setting: String, problem: impl Into<String>) -> Self {
        Self { setting, problem: problem.into() }
    }

    /// What is wrong, without the name of the setting.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}

/// Refuses a field that is not named here, since dropping a misspelt one would change what the file means.
pub fn only_fields(object: Cursor<'_>, plain: &[&str], lists: &[&str]) {
    for (name, field) in object.entries().iter() {
        if !lists.contains(&name) && !plain.contains(&name) {
            object.field(name).forbidden("unknown field");
        } else if lists.contains(&name) && field.is_set() && field.as_array().is_none() {
            // The value is not shown, as it may hold a key.
            object.field(name).fault(FaultReason::Invalid, "must be a list");
        }
    }
}

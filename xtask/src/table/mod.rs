//! Writes the built-in type table from the Go modules of each Kubernetes release.
//!
//! `crates/model/src/schema/table.rs` describes the format.

mod merge;
mod modules;
mod roots;
mod types;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

pub use modules::api_modules;

/// The minor number of each release, oldest first, and the version of its modules.
const RELEASES: [(u64, &str); 4] = [(34, "v0.34.4"), (35, "v0.35.12"), (36, "v0.36.8"), (37, "v0.37.2")];

const RESOURCES: &str = "crates/model/src/schema/resources.txt";
const TABLE: &str = "crates/model/src/schema/table.txt";

/// Rewrites the table of the project at `root`.
pub fn run(root: &Path) -> Result<()> {
    let resources = fs::read_to_string(root.join(RESOURCES)).with_context(|| format!("cannot read {RESOURCES}"))?;
    let mut releases = Vec::new();
    for (minor, version) in RELEASES {
        let facts = modules::facts(root, version)?;
        let kinds = roots::kinds(&resources, &facts, minor);
        releases.push((minor, types::describe(&facts, &kinds).with_context(|| format!("in {version}"))?));
    }

    let mut lines =
        vec!["# The API types of Kubernetes. Written by `cargo xtask table`; `table.rs` describes the format.".into()];
    lines.extend(merge::lines(&releases));
    fs::write(root.join(TABLE), lines.join("\n") + "\n").with_context(|| format!("cannot write {TABLE}"))?;
    println!("wrote {} lines to {TABLE}", lines.len());
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `name=a,b` for a string or a list of strings that is not empty.
fn option(name: &str, value: &Value) -> Option<String> {
    let joined =
        value.as_str().map_or_else(|| items(value).iter().map(text).collect::<Vec<_>>().join(","), String::from);
    (!joined.is_empty()).then(|| format!("{name}={joined}"))
}

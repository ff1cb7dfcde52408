//! Writes the built-in type table from what a real kube-apiserver says about itself.
//!
//! `crates/model/src/schema/table.rs` describes the format.

mod binary;
mod go_types;
mod reference;
mod resources;
mod types;

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use self::reference::Reference;

const TABLE: &str = "crates/model/src/schema/table.txt";

/// Rewrites the table of the project at `root`, using the etcd, kube-apiserver and kubectl in `programs`.
pub fn run(root: &Path, programs: &Path) -> Result<()> {
    let apiserver = programs.join("kube-apiserver");
    let executable = std::fs::read(&apiserver).with_context(|| format!("cannot read {}", apiserver.display()))?;
    let go_types = go_types::read(&binary::Binary::load(&executable)?)?;

    let reference = Reference::start(programs)?;
    let version = reference.get("/version")?;
    let mut lines = vec![format!(
        "# Facts about the API of Kubernetes {}. Written by `cargo xtask table`; `table.rs` describes the format.",
        text(&version["gitVersion"])
    )];
    let mut schemas = Map::new();
    for group_version in resources::group_versions(&reference.get("/apis")?) {
        let path = format!("/{}/{group_version}", if group_version == "v1" { "api" } else { "apis" });
        lines.extend(resources::lines(group_version, &reference.get(&path)?));
        if let Value::Object(more) = reference.get(&format!("/openapi/v3{path}"))?["components"]["schemas"].take() {
            schemas.extend(more);
        }
    }
    lines.extend(types::lines(&schemas, &go_types)?);

    std::fs::write(root.join(TABLE), lines.join("\n") + "\n").with_context(|| format!("cannot write {TABLE}"))?;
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

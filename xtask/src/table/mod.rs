//! Writes the built-in type table and the standard roles from what a real kube-apiserver says about itself.
//!
//! `crates/model/src/schema/table.rs` describes the format.

mod binary;
mod go_types;
mod reference;
mod resources;
mod roles;
mod types;

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use self::reference::Reference;

const TABLE: &str = "crates/model/src/schema/table.txt";
const ROLES: &str = "crates/api/src/authz/rbac/standard.txt";

/// Rewrites the tables of the project at `root`, using the etcd, kube-apiserver and kubectl in `programs`.
pub fn run(root: &Path, programs: &Path) -> Result<()> {
    let apiserver = programs.join("kube-apiserver");
    let executable = std::fs::read(&apiserver).with_context(|| format!("cannot read {}", apiserver.display()))?;
    let go_types = go_types::read(&binary::Binary::load(&executable)?)?;

    let reference = Reference::start(programs)?;
    let version = reference.get("/version")?;
    let heading = |what, reader| {
        let version = text(&version["gitVersion"]);
        vec![format!(
            "# {what} of Kubernetes {version}. Written by `cargo xtask table`; `{reader}` describes the format."
        )]
    };
    let mut lines = heading("Facts about the API", "table.rs");
    let mut schemas = Map::new();
    for group_version in resources::group_versions(&reference.get("/apis")?) {
        let path = format!("/{}/{group_version}", if group_version == "v1" { "api" } else { "apis" });
        lines.extend(resources::lines(group_version, &reference.get(&path)?));
        if let Value::Object(more) = reference.get(&format!("/openapi/v3{path}"))?["components"]["schemas"].take() {
            schemas.extend(more);
        }
    }
    lines.extend(types::lines(&schemas, &go_types)?);

    write(root, TABLE, &lines)?;
    write(root, ROLES, &[heading("The standard roles", "standard.rs"), roles::lines(&reference)?].concat())
}

fn write(root: &Path, file: &str, lines: &[String]) -> Result<()> {
    std::fs::write(root.join(file), lines.join("\n") + "\n").with_context(|| format!("cannot write {file}"))?;
    println!("wrote {} lines to {file}", lines.len());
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

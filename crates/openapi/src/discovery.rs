//! The paths of discovery and of `/version`, which generated clients have methods for.

use std::collections::BTreeSet;

use roadstead_model::{Map, Value, value};

use crate::definitions::Definitions;
use crate::operation::{self, capitalize};
use crate::{Dialect, Served};

const VERSION_FIELDS: [&str; 9] =
    ["major", "minor", "gitVersion", "gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler", "platform"];
const OPTIONAL_VERSION_FIELDS: [&str; 4] =
    ["emulationMajor", "emulationMinor", "minCompatibilityMajor", "minCompatibilityMinor"];

/// The paths of discovery. A v3 document is about one group version, and has only the path of that one. As in
/// Kubernetes, custom resources have none.
pub(crate) fn paths(resources: &[Served], definitions: &mut Definitions) -> Vec<(String, Value)> {
    let builtin = resources.iter().filter(|resource| resource.schema.is_none());
    let versions: BTreeSet<_> = builtin.map(|resource| (&resource.group, &resource.version)).collect();
    let groups: BTreeSet<_> = versions.iter().map(|(group, _)| *group).filter(|group| !group.is_empty()).collect();
    let mut paths = Vec::new();
    let mut add = |path: String, identifier: String, tag: &str, kind: &str, definitions: &mut Definitions| {
        let schema = match kind {
            "Info" => definitions.define("io.k8s.apimachinery.pkg.version.Info", |_| version_info()),
            _ => definitions.meta(kind),
        };
        paths.push((path, value!({"get": operation::document(&identifier, tag, schema, definitions.dialect)})));
    };

    for (group, version) in versions {
        let (name, tag) = operation::group_names(group);
        let path = if group.is_empty() { format!("/api/{version}/") } else { format!("/apis/{group}/{version}/") };
        let identifier = format!("get{name}{}APIResources", capitalize(version));
        add(path, identifier, &format!("{tag}_{version}"), "APIResourceList", definitions);
    }
    if definitions.dialect == Dialect::V2 {
        for group in groups {
            let (name, tag) = operation::group_names(group);
            add(format!("/apis/{group}/"), format!("get{name}APIGroup"), &tag, "APIGroup", definitions);
        }
        add("/api/".into(), "getCoreAPIVersions".into(), "core", "APIVersions", definitions);
        add("/apis/".into(), "getAPIVersions".into(), "apis", "APIGroupList", definitions);
        add("/version/".into(), "getCodeVersion".into(), "version", "Info", definitions);
    }
    paths
}

fn version_info() -> Value {
    let fields = VERSION_FIELDS.into_iter().chain(OPTIONAL_VERSION_FIELDS);
    value!({
        "type": "object",
        "description": "The server's version, and how it was built.",
        "required": Value::from_iter(VERSION_FIELDS),
        "properties": fields.map(|name| (name, value!({"type": "string"}))).collect::<Map>(),
    })
}

//! The table's lines for resources, from discovery.

use serde_json::Value;

use super::{items, option, text};

/// Every group-version, by priority.
pub fn group_versions(group_list: &Value) -> impl Iterator<Item = &str> {
    let versions = items(&group_list["groups"]).iter().flat_map(|group| items(&group["versions"]));
    std::iter::once("v1").chain(versions.map(|version| text(&version["groupVersion"])))
}

/// The resources of one group-version, each followed by its subresources.
pub fn lines(group_version: &str, resource_list: &Value) -> Vec<String> {
    let mut resources: Vec<_> = items(&resource_list["resources"]).iter().collect();
    resources.sort_by(|a, b| text(&a["name"]).split('/').cmp(text(&b["name"]).split('/')));
    resources.into_iter().map(|resource| line(group_version, resource)).collect()
}

fn line(group_version: &str, resource: &Value) -> String {
    let (name, kind) = (text(&resource["name"]), text(&resource["kind"]));
    let mut words = match name.split_once('/') {
        Some((_, subresource)) => vec![format!("  {subresource} {kind}")],
        None => {
            let scope = if resource["namespaced"] == true { " namespaced" } else { "" };
            vec![format!("resource {group_version} {name} {kind} singular={}{scope}", text(&resource["singularName"]))]
        }
    };
    words.extend(
        ["group", "version", "verbs", "shortNames", "categories"].iter().filter_map(|key| option(key, &resource[key])),
    );
    words.join(" ")
}

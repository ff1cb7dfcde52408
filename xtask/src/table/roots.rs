//! The kinds that a release has of the resources in `resources.txt`. The table holds the types that they lead to.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{items, option, text};

/// The `@kind` line of each such kind and of its list, by the name of its type.
pub fn kinds<'a>(resources: &str, facts: &'a Value, minor: u64) -> BTreeMap<&'a str, String> {
    let listed = listed_kinds(resources);
    let is_wanted = |kind: &&Value| {
        let (api_version, name) = (text(&kind["apiVersion"]), text(&kind["kind"]));
        let name = name.strip_suffix("List").unwrap_or(name);
        match api_version.split_once("beta") {
            None => listed.contains(&(api_version.to_owned(), name)),
            Some((stable, _)) => {
                listed.contains(&(stable.to_owned(), name)) && kind["removed"].as_u64().is_some_and(|it| it > minor)
            }
        }
    };
    items(&facts["kinds"]).iter().filter(is_wanted).map(|kind| (text(&kind["type"]), line(kind, minor))).collect()
}

fn line(kind: &Value, minor: u64) -> String {
    let mut words = vec![format!("@kind {}", text(&kind["apiVersion"]))];
    let is_deprecated = kind["deprecated"].as_u64().is_some_and(|deprecated| (1..=minor).contains(&deprecated));
    if is_deprecated && kind["removed"] != 0 {
        words.push(format!("deprecated=1.{} removed=1.{}", kind["deprecated"], kind["removed"]));
        words.extend(option("replacement", &kind["replacement"]));
    }
    words.join(" ")
}

/// The `apiVersion` and kind of each resource and subresource. The options of `exec` and the like are never bodies.
fn listed_kinds(resources: &str) -> HashSet<(String, &str)> {
    let (mut listed, mut parent_version) = (HashSet::new(), "");
    for line in resources.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = line.split_ascii_whitespace().filter(|word| !word.starts_with('[')).collect();
        let value_of = |option: &str| words.iter().find_map(|word| word.strip_prefix(option));
        match (&words[..], value_of("group="), value_of("version=")) {
            (["resource", api_version, _, kind, ..], ..) => {
                parent_version = api_version;
                listed.insert((parent_version.to_owned(), *kind));
            }
            ([_, kind, ..], Some(group), Some(version)) => _ = listed.insert((format!("{group}/{version}"), *kind)),
            ([_, kind, ..], ..) if !kind.ends_with("Options") => _ = listed.insert((parent_version.to_owned(), *kind)),
            _ => {}
        }
    }
    listed
}

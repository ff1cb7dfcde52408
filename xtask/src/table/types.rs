//! The table's lines for types: OpenAPI's facts joined with Go's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::go_types::{GoField, GoTypes};
use super::{items, option, text};

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";

/// Types with codecs of their own, which the table only names.
const SPECIAL: [&str; 11] = [
    "Duration",
    "FieldsV1",
    "IntOrString",
    "JSON",
    "JSONSchemaPropsOrArray",
    "JSONSchemaPropsOrBool",
    "JSONSchemaPropsOrStringArray",
    "MicroTime",
    "Quantity",
    "RawExtension",
    "Time",
];

/// Served, but in no OpenAPI document of a group-version.
const UNPUBLISHED: [&str; 8] = [
    "APIGroup",
    "APIGroupList",
    "APIVersions",
    "GroupVersionForDiscovery",
    "List",
    "PartialObjectMetadata",
    "PartialObjectMetadataList",
    "ServerAddressByClientCIDR",
];

/// The length of `Field::number` in the model.
const MAX_INLINING: usize = 3;

/// Every object type, each followed by its fields.
pub fn lines(schemas: &Map<String, Value>, go_types: &GoTypes) -> Result<Vec<String>> {
    let names: BTreeSet<_> = schemas.keys().cloned().chain(UNPUBLISHED.map(|name| format!("{META}.{name}"))).collect();
    let mut lines = Vec::new();
    for name in &names {
        let (package, last) = name.rsplit_once('.').with_context(|| format!("{name} has no package"))?;
        if SPECIAL.contains(&last) || (package, last) == (META, "Patch") {
            continue;
        }
        let schema = schemas.get(name).unwrap_or(&Value::Null);
        let mut fields = BTreeMap::new();
        flatten(name, Some(&[]), go_types, &mut fields)?;
        for published in schema["properties"].as_object().into_iter().flat_map(Map::keys) {
            ensure!(fields.contains_key(published.as_str()), "the binary knows no field {published} of {name}");
        }
        lines.push(heading(name, package, schema));
        lines.extend(
            fields.into_iter().map(|(name, (field, number))| field_line(name, field, &number, package, schema)),
        );
    }
    Ok(lines)
}

fn heading(name: &str, package: &str, schema: &Value) -> String {
    let mut line = format!("type {name}");
    if schema["x-kubernetes-map-type"] == "atomic" {
        line += " atomic";
    }
    // The shared kinds belong to every group.
    for kind in items(&schema["x-kubernetes-group-version-kind"]).iter().filter(|_| package != META) {
        line += " kind=";
        line += format!("{}/{}", text(&kind["group"]), text(&kind["version"])).trim_start_matches('/');
    }
    line
}

/// Collects a type's fields by JSON name, with those of inlined types. `outer` holds the protobuf numbers that lead to
/// the type, and is none where protobuf leaves it out, as it does `TypeMeta`.
fn flatten<'a>(
    name: &str,
    outer: Option<&[u16]>,
    go_types: &'a GoTypes,
    found: &mut BTreeMap<&'a str, (&'a GoField, Vec<u16>)>,
) -> Result<()> {
    for field in go_types.get(name).with_context(|| format!("the binary has no type {name}"))? {
        let number = outer.zip(field.number).map(|(outer, number)| [outer, &[number]].concat());
        ensure!(number.iter().flatten().count() <= MAX_INLINING, "{name} is inlined too deeply");
        match field.json.split(',').next().unwrap_or_default() {
            "-" => {}
            "" => flatten(&field.type_name, number.as_deref(), go_types, found)?,
            json_name => _ = found.insert(json_name, (field, number.unwrap_or_default())),
        }
    }
    Ok(())
}

fn field_line(name: &str, field: &GoField, number: &[u16], package: &str, parent: &Value) -> String {
    let number = number.iter().map(u16::to_string).collect::<Vec<_>>().join(".");
    let written =
        if (package, name) == (META, "verbs") { "()string".into() } else { notation(&field.type_name, package) };
    let mut words = vec![format!("  {name} {written} {}", if number.is_empty() { "-" } else { &number })];
    words.extend(field.json.split(',').skip(1).filter(|flag| flag.starts_with("omit")).map(String::from));
    words.extend(items(&parent["required"]).iter().any(|required| required == name).then(|| "required".into()));

    let schema = &parent["properties"][name];
    let extensions = [
        ("list", "x-kubernetes-list-type"),
        ("keys", "x-kubernetes-list-map-keys"),
        ("map", "x-kubernetes-map-type"),
        ("patch", "x-kubernetes-patch-strategy"),
        ("mergeKey", "x-kubernetes-patch-merge-key"),
    ];
    words.extend(extensions.iter().filter_map(|(word, key)| option(word, &schema[key])));
    words.extend(schema.get("default").map(|default| format!("default={default}")));
    words.extend(
        [schema, &schema["items"], &schema["additionalProperties"]].iter().find_map(|of| option("enum", &of["enum"])),
    );
    words.join(" ")
}

/// A Go type as the table writes it. Protobuf has no lists as map values, so those are wrapped.
fn notation(go_type: &str, package: &str) -> String {
    let written = go_type.replace("[]uint8", "bytes").replace("{}[]", "{}()");
    let name = written.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    match name.rsplit_once('.') {
        Some((home, last)) if home == package || SPECIAL.contains(&last) => written.replace(name, last),
        _ => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_types_are_written_as_the_model_reads_them() {
        for (go_type, written) in [
            ("*io.k8s.a.B", "*B"),
            ("[]io.k8s.other.B", "[]io.k8s.other.B"),
            ("{}io.k8s.other.Quantity", "{}Quantity"),
            ("{}[]uint8", "{}bytes"),
            ("{}[]string", "{}()string"),
        ] {
            assert_eq!(notation(go_type, "io.k8s.a"), written);
        }
    }
}

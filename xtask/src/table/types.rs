//! The table's rows for the types of one release: OpenAPI's facts joined with Go's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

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

/// The kinds that belong to every group.
const SHARED: [&str; 9] = [
    "APIGroupList",
    "APIResourceList",
    "APIVersions",
    "DeleteOptions",
    "List",
    "PartialObjectMetadata",
    "PartialObjectMetadataList",
    "Status",
    "WatchEvent",
];

/// The length of `Field::number` in the model.
const MAX_INLINING: usize = 3;

/// One type in one release.
#[derive(Default)]
pub struct Described {
    /// Its rows by their first word.
    pub rows: BTreeMap<String, String>,
    /// The types of its fields.
    pub parts: BTreeSet<String>,
}

/// These kinds, the shared ones, and every type inside them, by OpenAPI name.
pub fn describe(facts: &Value, kinds: &BTreeMap<&str, String>) -> Result<BTreeMap<String, Described>> {
    let mut pending: Vec<_> = kinds.keys().map(|name| (*name).to_owned()).collect();
    pending.extend(SHARED.map(|name| format!("{META}.{name}")));

    let mut found = BTreeMap::new();
    while let Some(name) = pending.pop() {
        if found.contains_key(&name) {
            continue;
        }
        let mut described = describe_type(facts, &name)?;
        if let Some(row) = kinds.get(name.as_str()) {
            described.rows.insert("@kind".into(), row.clone());
        }
        pending.extend(described.parts.iter().cloned());
        found.insert(name, described);
    }
    Ok(found)
}

fn describe_type(facts: &Value, name: &str) -> Result<Described> {
    let (package, last) = name.rsplit_once('.').with_context(|| format!("{name} has no package"))?;
    let schema = &facts["schemas"][name];
    let mut fields = BTreeMap::new();
    flatten(name, Some(&[]), &facts["structs"], &mut fields)?;
    for published in schema["properties"].as_object().into_iter().flat_map(Map::keys) {
        ensure!(fields.contains_key(published.as_str()), "Go knows no field {published} of {name}");
    }

    let mut described = Described::default();
    if schema["x-kubernetes-map-type"] == "atomic" {
        described.rows.insert("@atomic".into(), "@atomic".into());
    }
    for (name, field) in fields {
        let part = text(&field.go["type"]).trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
        if part.rsplit_once('.').is_some_and(|(_, last)| !SPECIAL.contains(&last)) {
            described.parts.insert(part.into());
        }
        described.rows.insert(name.into(), field_row(name, &field, gates(last, name, &field), package, schema));
    }
    Ok(described)
}

struct FlatField<'a> {
    go: &'a Value,
    /// Its protobuf number, behind those of the inlined types that it lies in. Empty if protobuf leaves it out.
    number: Vec<u64>,
}

/// Collects a type's fields by JSON name, with those of inlined types. `outer` holds the protobuf numbers that lead to
/// the type, and is none where protobuf leaves it out, as it does `TypeMeta`.
fn flatten<'a>(
    name: &str,
    outer: Option<&[u64]>,
    structs: &'a Value,
    found: &mut BTreeMap<&'a str, FlatField<'a>>,
) -> Result<()> {
    for go in structs[name].as_array().with_context(|| format!("Go has no type {name}"))? {
        let own = go["number"].as_u64().filter(|number| *number > 0);
        let number = outer.zip(own).map(|(outer, own)| [outer, &[own]].concat());
        ensure!(number.iter().flatten().count() <= MAX_INLINING, "{name} is inlined too deeply");
        match text(&go["json"]).split(',').next().unwrap_or_default() {
            "-" => {}
            "" => flatten(text(&go["type"]), number.as_deref(), structs, found)?,
            json_name => _ = found.insert(json_name, FlatField { go, number: number.unwrap_or_default() }),
        }
    }
    Ok(())
}

/// The gates without which kube-apiserver drops a field of this type.
fn gates<'a>(type_name: &str, name: &str, field: &FlatField<'a>) -> &'a str {
    let corrected = format!("{type_name}.{name} ");
    match include_str!("gates.txt").lines().find_map(|row| row.strip_prefix(&corrected)) {
        Some("-") => "",
        Some(gate) => gate,
        None => text(&field.go["gates"]),
    }
}

fn field_row(name: &str, field: &FlatField<'_>, gates: &str, package: &str, parent: &Value) -> String {
    let number = field.number.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
    let written =
        if (package, name) == (META, "verbs") { "()string".into() } else { notation(text(&field.go["type"]), package) };
    let mut words = vec![format!("{name} {written} {}", if number.is_empty() { "-" } else { &number })];
    words.extend(text(&field.go["json"]).split(',').skip(1).filter(|flag| flag.starts_with("omit")).map(String::from));
    words.extend(items(&parent["required"]).iter().any(|required| required == name).then(|| "required".into()));
    words.extend(option("gate", &gates.into()));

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

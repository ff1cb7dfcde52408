//! The built-in types, read on first use from `table.txt`, which `cargo xtask table` writes.
//!
//! The file is a list of blocks: a line of words, then indented lines of words. Resources come first, then types.
//!
//! ```text
//! resource GROUP/VERSION PLURAL KIND singular=… [namespaced] verbs=… [shortNames=…] [categories=…]
//!   SUBRESOURCE KIND [group=…] [version=…] verbs=…
//! type OPENAPI-NAME [atomic] [kind=GROUP/VERSION]
//!   FIELD TYPE NUMBER [omitempty] [omitzero] [required] [list=…] [keys=…] [map=…] [patch=…] [mergeKey=…] [default=…] [enum=…]
//! ```
//!
//! A `TYPE` is a name behind any of `*` (a pointer), `[]` (a list), `()` (a list that protobuf wraps) and `{}` (a map).
//! Types of the same package go by their last name. `NUMBER` is `2.1` for field 1 of the type inlined as field 2.
//! `enum` runs to the end of the line, as its values may hold spaces.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::{Field, List, ListKind, MapOf, Published, Shape, Special, Struct, StructRef};
use crate::{Str, json};

pub(super) const TEXT: &str = include_str!("table.txt");

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";

static TABLE: LazyLock<TypeTable> = LazyLock::new(TypeTable::read);

#[derive(Default)]
struct TypeTable {
    structs: Vec<Struct>,
    /// By package and last name.
    positions: HashMap<(&'static str, &'static str), u16>,
    /// Sorted by group, version and kind.
    kinds: Vec<([&'static str; 3], u16)>,
    /// Types that one field merges in another way than the type itself asks. Their copies follow the other structs.
    overridden: Vec<(u16, bool)>,
}

/// The built-in object type of that OpenAPI name, such as `io.k8s.api.core.v1.PodSpec`.
pub fn builtin(openapi_name: &str) -> Option<Shape> {
    let (package, name) = openapi_name.rsplit_once('.')?;
    in_package(package, name)
}

/// The type of a built-in kind. `Status`, `DeleteOptions` and the like belong to every built-in group and to
/// `meta.k8s.io`.
pub fn of_kind(group: &str, version: &str, kind: &str) -> Option<Shape> {
    if let Ok(at) = TABLE.kinds.binary_search_by(|(key, _)| key.cmp(&[group, version, kind])) {
        return Some(shape_at(TABLE.kinds[at].1));
    }
    let is_builtin = group == "meta.k8s.io" || TABLE.kinds.iter().any(|(key, _)| key[0] == group);
    let is_shared = matches!(
        kind,
        "APIGroup"
            | "APIGroupList"
            | "APIResourceList"
            | "APIVersions"
            | "DeleteOptions"
            | "List"
            | "PartialObjectMetadata"
            | "PartialObjectMetadataList"
            | "Status"
            | "WatchEvent"
    );
    in_package(META, kind).filter(|_| is_builtin && is_shared)
}

/// Group, version and kind of every built-in kind that belongs to one group, lists included.
pub fn kinds() -> impl Iterator<Item = ([&'static str; 3], Shape)> {
    TABLE.kinds.iter().map(|(key, position)| (*key, shape_at(*position)))
}

/// The type of `metadata`.
pub fn object_meta() -> Shape {
    static SHAPE: LazyLock<Shape> = LazyLock::new(|| in_package(META, "ObjectMeta").expect("it is in the table"));
    SHAPE.clone()
}

/// The type of one level of a CRD's schema, `JSONSchemaProps`.
pub(crate) fn schema_props() -> &'static Shape {
    const PACKAGE: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1";
    static SHAPE: LazyLock<Shape> =
        LazyLock::new(|| in_package(PACKAGE, "JSONSchemaProps").expect("it is in the table"));
    &SHAPE
}

pub(crate) fn structs() -> &'static [Struct] {
    &TABLE.structs
}

fn in_package(package: &str, name: &str) -> Option<Shape> {
    let positions: &HashMap<(&str, &str), u16> = &TABLE.positions;
    positions.get(&(package, name)).copied().map(shape_at)
}

fn shape_at(position: u16) -> Shape {
    Shape::Struct(StructRef::Builtin(position))
}

/// The words of one line.
pub(super) struct Words(std::str::SplitAsciiWhitespace<'static>);

impl Words {
    pub(super) fn of(line: &'static str) -> Self {
        Self(line.split_ascii_whitespace())
    }

    pub(super) fn word(&mut self) -> &'static str {
        self.0.next().expect("the table's lines are complete")
    }

    /// The remaining words as names and values; a flag's value is empty.
    pub(super) fn options(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.map(|word| word.split_once('=').unwrap_or((word, "")))
    }
}

pub(super) fn split_group_version(text: &str) -> (&str, &str) {
    text.split_once('/').unwrap_or(("", text))
}

impl TypeTable {
    fn read() -> Self {
        let mut table = Self::default();
        let mut blocks = Vec::new();
        for line in TEXT.lines().skip_while(|line| !line.starts_with("type ")) {
            match (line.strip_prefix("type "), blocks.last_mut()) {
                (Some(heading), _) => blocks.push((table.declare(Words::of(heading)), Vec::new())),
                (None, Some((_, lines))) => lines.push(line),
                (None, None) => {}
            }
        }
        for (position, (package, lines)) in blocks.into_iter().enumerate() {
            let fields = lines.into_iter().map(|line| table.field(package, line)).collect();
            table.structs[position].fields = fields;
        }
        for &(position, atomic) in &table.overridden {
            table.structs.push(Struct { atomic, ..table.structs[usize::from(position)].clone() });
        }
        table.kinds.sort_unstable();
        table
    }

    /// Adds a type without its fields, and returns its package.
    fn declare(&mut self, mut heading: Words) -> &'static str {
        let full_name = heading.word();
        let (package, name) = full_name.rsplit_once('.').expect("a type has a package");
        let position = self.structs.len() as u16;
        let mut declared = Struct { name: Str::const_new(full_name), ..Struct::default() };
        for option in heading.options() {
            match option {
                ("atomic", _) => declared.atomic = true,
                ("kind", group_version) => {
                    let (group, version) = split_group_version(group_version);
                    self.kinds.push(([group, version, name], position));
                }
                (other, _) => unreachable!("the table has no option {other}"),
            }
        }
        self.positions.insert((package, name), position);
        self.structs.push(declared);
        package
    }

    fn field(&mut self, package: &'static str, line: &'static str) -> Field {
        let mut words = Words::of(line);
        let mut field = Field::new(Str::const_new(words.word()), Shape::Any);
        let written = words.word();
        (field.pointer, field.omit_empty) = (written.starts_with('*'), false);
        for (slot, number) in field.number.iter_mut().zip(words.word().split('.')) {
            *slot = number.parse().unwrap_or(0);
        }
        for (option, value) in words.options() {
            match option {
                "omitempty" => field.omit_empty = true,
                "omitzero" => field.omit_zero = true,
                "required" => field.published.required = true,
                "list" => field.published.list_type = value,
                "keys" => field.published.list_keys = value,
                "map" => field.published.map_type = value,
                "enum" => {
                    field.published.choices = line.split_once(" enum=").map_or(value, |(_, rest)| rest);
                    break;
                }
                "mergeKey" => field.patch.merge_key = Some(Str::const_new(value)),
                "default" => field.default = json::parse_stored(value.as_bytes()).ok(),
                "patch" => {
                    let has = |wanted| value.split(',').any(|strategy| strategy == wanted);
                    (field.patch.merge, field.patch.replace) = (has("merge"), has("replace"));
                    field.patch.retain_keys = has("retainKeys");
                }
                other => unreachable!("the table has no option {other}"),
            }
        }
        field.shape = self.shape(package, written.trim_start_matches('*'), list_kind(&field), field.published.map_type);
        field
    }

    fn shape(&mut self, package: &'static str, written: &'static str, kind: ListKind, map_type: &str) -> Shape {
        match written.split_at(2) {
            (prefix @ ("[]" | "()"), item) => {
                let item = self.shape(package, item, ListKind::Atomic, "");
                Shape::List(Arc::new(List { item, kind, wrapped: prefix == "()" }))
            }
            ("{}", value) => {
                let value = self.shape(package, value, ListKind::Atomic, "");
                Shape::Map(Arc::new(MapOf { value, atomic: map_type == "atomic" }))
            }
            _ => leaf(written).unwrap_or_else(|| {
                let position = self.positions[&written.rsplit_once('.').unwrap_or((package, written))];
                let atomic = map_type == "atomic";
                if map_type.is_empty() || atomic == self.structs[usize::from(position)].atomic {
                    return shape_at(position);
                }
                self.overridden.push((position, atomic));
                shape_at((self.structs.len() + self.overridden.len() - 1) as u16)
            }),
        }
    }
}

/// A list that declares no type is merged by server-side apply as a strategic merge patch would merge it.
fn list_kind(field: &Field) -> ListKind {
    let Published { list_type, list_keys, .. } = field.published;
    match list_type {
        "set" => ListKind::Set,
        "map" => {
            let mut keys: Vec<Str> = list_keys.split(',').map(Str::const_new).collect();
            keys.sort_unstable();
            ListKind::Keyed(keys)
        }
        "" if field.patch.merge => {
            field.patch.merge_key.clone().map_or(ListKind::Set, |key| ListKind::Keyed(vec![key]))
        }
        _ => ListKind::Atomic,
    }
}

fn leaf(name: &str) -> Option<Shape> {
    Some(match name {
        "string" => Shape::String,
        "bool" => Shape::Bool,
        "int32" => Shape::Int32,
        "int64" => Shape::Int64,
        "float64" => Shape::Float,
        "bytes" => Shape::Bytes,
        "Time" => Shape::Special(Special::Time),
        "MicroTime" => Shape::Special(Special::MicroTime),
        "Duration" => Shape::Special(Special::Duration),
        "Quantity" => Shape::Special(Special::Quantity),
        "IntOrString" => Shape::Special(Special::IntOrString),
        "RawExtension" => Shape::Special(Special::RawExtension),
        "FieldsV1" => Shape::Special(Special::FieldsV1),
        "JSON" => Shape::Special(Special::Json),
        "JSONSchemaPropsOrArray" => Shape::Special(Special::SchemaOrArray),
        "JSONSchemaPropsOrBool" => Shape::Special(Special::SchemaOrBool),
        "JSONSchemaPropsOrStringArray" => Shape::Special(Special::SchemaOrStringArray),
        _ => return None,
    })
}

//! Turns the rows of one type in the [table](super::table) into its fields.

use std::sync::Arc;

use super::table::{TABLE, Variant, Words};
use super::{Field, FieldGate, List, ListKind, MapOf, Published, Shape, Special, Struct, StructRef, Types};
use crate::release::{FixedState, Span, fixed_state};
use crate::{Gate, Release, Str, json};

pub(super) fn declared(Variant { position, types, is_overridden }: Variant) -> Struct {
    let block = TABLE.block(position);
    let reader = FieldReader { package: block.name.rsplit_once('.').map_or("", |(package, _)| package), types };
    let rows: Vec<_> = block.rows.lines().map(Span::of_row).filter(|(_, row)| !row.starts_with('@')).collect();

    let is_same_field =
        |(_, a): &(Span, &'static str), (_, b): &(Span, &'static str)| Words::of(a).word() == Words::of(b).word();
    let fields: Vec<Field> = rows.chunk_by(is_same_field).filter_map(|rows| reader.choose(rows)).collect();
    let is_gated = |field: &Field| field.gate != FieldGate::None || may_hold_gates(&field.shape);
    Struct {
        name: Str::const_new(block.name),
        gated: (0..).zip(&fields).filter(|(_, field)| is_gated(field)).map(|(position, _)| position).collect(),
        fields,
        additional: None,
        atomic: block.atomic != is_overridden,
    }
}

/// Asks the table and not the type, which may be the one that is being read.
fn may_hold_gates(shape: &Shape) -> bool {
    match shape {
        Shape::List(list) => may_hold_gates(&list.item),
        Shape::Map(map) => may_hold_gates(&map.value),
        Shape::Struct(StructRef::Builtin(number)) => TABLE.block(Variant::numbered(*number).position).varies,
        _ => false,
    }
}

struct FieldReader {
    package: &'static str,
    types: Types,
}

impl FieldReader {
    /// The field that these rows describe for different releases, if it is among the types.
    fn choose(&self, rows: &[(Span, &'static str)]) -> Option<Field> {
        let release = self.types.release();
        if let Some((_, row)) = rows.iter().find(|(releases, _)| releases.contains(release)) {
            return Some(self.field(row));
        }
        let (_, newest) = rows.last().filter(|_| self.types.is_widened())?;
        // It must never appear by itself, as the zero value of a field that Go always writes would.
        Some(Field { gate: FieldGate::OtherRelease, pointer: true, omit_empty: true, ..self.field(newest) })
    }

    fn field(&self, row: &'static str) -> Field {
        let mut words = Words::of(row);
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
                "gate" => field.gate = gate(value, self.types.release()),
                "list" => field.published.list_type = value,
                "keys" => field.published.list_keys = value,
                "map" => field.published.map_type = value,
                "enum" => {
                    field.published.choices = row.split_once(" enum=").map_or(value, |(_, rest)| rest);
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
        field.shape = self.shape(written.trim_start_matches('*'), list_kind(&field), field.published.map_type);
        field
    }

    fn shape(&self, written: &'static str, kind: ListKind, map_type: &str) -> Shape {
        match written.split_at(2) {
            (prefix @ ("[]" | "()"), item) => {
                let item = self.shape(item, ListKind::Atomic, "");
                Shape::List(Arc::new(List { item, kind, wrapped: prefix == "()" }))
            }
            ("{}", value) => {
                let value = self.shape(value, ListKind::Atomic, "");
                Shape::Map(Arc::new(MapOf { value, atomic: map_type == "atomic" }))
            }
            _ => leaf(written).unwrap_or_else(|| {
                let (package, name) = written.rsplit_once('.').unwrap_or((self.package, written));
                let position = TABLE.position(package, name).expect("the table has the type of each field");
                let is_overridden = !map_type.is_empty() && (map_type == "atomic") != TABLE.block(position).atomic;
                Variant { position, types: self.types, is_overridden }.shape()
            }),
        }
    }
}

/// The first of these gates that can keep a field out. A gate that Roadstead does not know is taken to be off.
fn gate(names: &'static str, release: Release) -> FieldGate {
    let deciding = names.split(',').find_map(|name| match (Gate::named(name), fixed_state(name, release)) {
        (Some(gate), _) => Some(FieldGate::Switchable(gate)),
        (None, Some(FixedState::On | FixedState::Any)) => None,
        (None, Some(FixedState::Off) | None) => Some(FieldGate::Off),
    });
    deciding.unwrap_or_default()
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

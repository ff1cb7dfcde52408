//! Values to protobuf, byte for byte as kube-apiserver writes them, except that embedded JSON is canonical.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use smallvec::{SmallVec, smallvec};

use super::MAGIC;
use super::encodable::Encodable;
use super::layout::{FieldContent, NumberedField, slots};
use super::wire::{write_bytes, write_double, write_header, write_int, write_nested};
use crate::json::Tape;
use crate::schema::{Shape, Special, StructRef, builtin, schema_props};
use crate::value::NULL;
use crate::{Value, time};

/// Appends a whole object in its envelope. The value must fit the shape.
pub fn encode(shape: &Shape, api_version: &str, kind: &str, value: &Value, out: &mut Vec<u8>) {
    envelop(api_version, kind, out, |out| encode_message(shape, value, out));
}

/// Appends an envelope around the message that `content` appends.
pub fn envelop(api_version: &str, kind: &str, out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    envelope_start(api_version, kind, out);
    write_nested(2, out, content);
    write_bytes(3, "", out);
    write_bytes(4, "", out);
}

/// Appends an object's fields, with neither envelope nor length.
pub(super) fn encode_message<'a>(shape: &Shape, value: impl Encodable<'a>, out: &mut Vec<u8>) {
    if let Shape::Struct(declared) = shape {
        message(declared, value, out);
    }
}

/// Appends the fields of an object in JSON that this server wrote, with neither envelope nor length. It builds no tree.
///
/// Returns `false`, and appends nothing, if the text is plainly not JSON.
pub fn transcode(shape: &Shape, json: &str, out: &mut Vec<u8>) -> bool {
    crate::effort::spend(json.len());
    let tape = Tape::of(json);
    let Some(object) = tape.root() else { return false };
    encode_message(shape, object, out);
    true
}

/// Appends one object as an item of a list. A list is its [`list_header`] followed by its items.
pub fn encode_list_item(shape: &Shape, value: &Value, out: &mut Vec<u8>) {
    field(2, shape, value, out);
}

/// Appends an item of a list, from a message that [`transcode`] made.
pub fn copy_list_item(message: &[u8], out: &mut Vec<u8>) {
    write_bytes(2, message, out);
}

/// Appends the start of a list of that kind, whose items take `items_length` bytes together.
pub fn list_header(api_version: &str, list_kind: &str, metadata: &Value, items_length: usize, out: &mut Vec<u8>) {
    static LIST_META: LazyLock<Shape> =
        LazyLock::new(|| builtin("io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta").expect("it is in the table"));
    let mut head = Vec::new();
    field(1, &LIST_META, metadata, &mut head);
    envelope_start(api_version, list_kind, out);
    write_header(2, head.len() + items_length, out);
    out.extend_from_slice(&head);
}

/// Appends one event of a watch: a length of four bytes, then a bare `WatchEvent` around what [`encode`] made.
pub fn watch_frame(event_type: &str, enveloped_object: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.reserve(enveloped_object.len() + 32);
    out.extend_from_slice(&[0; 4]);
    write_bytes(1, event_type, out);
    write_nested(2, out, |out| write_bytes(1, enveloped_object, out));
    let length = (out.len() - start - 4) as u32;
    out[start..][..4].copy_from_slice(&length.to_be_bytes());
}

fn envelope_start(api_version: &str, kind: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(MAGIC);
    write_nested(1, out, |out| {
        write_bytes(1, api_version, out);
        write_bytes(2, kind, out);
    });
}

fn message<'a, S: Encodable<'a>>(declared: &StructRef, object: S, out: &mut Vec<u8>) {
    let mut values: SmallVec<[Option<S>; 48]> = smallvec![None; declared.fields.len()];
    for (name, value) in object.entries().filter(|(_, value)| !value.is_null()) {
        if let Some(position) = declared.position(&name) {
            values[position] = Some(value);
        }
    }
    fill(slots(declared), &values, out);
}

/// `values` are in the order of the type's fields.
fn fill<'a, S: Encodable<'a>>(slots: &[NumberedField], values: &[Option<S>], out: &mut Vec<u8>) {
    for slot in slots {
        match slot.member {
            FieldContent::Inlined(ref inner) => write_nested(slot.number, out, |out| fill(inner, values, out)),
            FieldContent::Field(declared, position) => match values[position] {
                Some(value) => field(slot.number, &declared.shape, value, out),
                None if declared.pointer || matches!(declared.shape, Shape::Bytes) => {}
                None => field(slot.number, &declared.shape, &NULL, out),
            },
        }
    }
}

fn field<'a>(number: u32, shape: &Shape, value: impl Encodable<'a>, out: &mut Vec<u8>) {
    match shape {
        Shape::Any => {}
        Shape::Bool => write_int(number, value.tree().is_true().into(), out),
        Shape::Int32 | Shape::Int64 => write_int(number, value.tree().int(), out),
        Shape::Float => write_double(number, value.tree().as_float().unwrap_or_default(), out),
        Shape::String => write_bytes(number, &*value.text(), out),
        Shape::Bytes => write_nested(number, out, |out| {
            let start = out.len();
            if STANDARD.decode_vec(&*value.text(), out).is_err() {
                out.truncate(start);
            }
        }),
        // The StatefulSet and DaemonSet controllers compare a revision's data with what Go writes, byte by byte.
        Shape::Special(Special::RawExtension) if !value.is_null() => {
            let mut text = Vec::new();
            value.write_json(&mut text);
            write_nested(number, out, |out| write_bytes(1, &*crate::json::escape_like_go(&text), out));
        }
        Shape::Special(Special::FieldsV1 | Special::Json) if !value.is_null() => {
            write_nested(number, out, |out| write_nested(1, out, |out| value.write_json(out)));
        }
        Shape::Special(kind) => write_nested(number, out, |out| special(*kind, &value.tree(), out)),
        Shape::Struct(declared) => write_nested(number, out, |out| message(declared, value, out)),
        Shape::List(list) if list.wrapped => write_nested(number, out, |out| repeated(1, &list.item, value, out)),
        Shape::List(list) => repeated(number, &list.item, value, out),
        Shape::Map(map) => {
            for (key, entry) in value.entries() {
                write_nested(number, out, |out| {
                    write_bytes(1, &*key, out);
                    field(2, &map.value, entry, out);
                });
            }
        }
    }
}

fn repeated<'a>(number: u32, item: &Shape, list: impl Encodable<'a>, out: &mut Vec<u8>) {
    list.items().for_each(|value| field(number, item, value, out));
}

fn special(kind: Special, value: &Value, out: &mut Vec<u8>) {
    match (kind, value) {
        (Special::Time | Special::MicroTime, _) => {
            if let Some(time) = time::Moment::parse(value.str()) {
                // Before 1970 the seconds round down, so that the fraction stays positive.
                let micros = time.since_1970().as_nanos().div_euclid(1000) as i64;
                write_int(1, micros.div_euclid(1_000_000), out);
                write_int(2, if kind == Special::Time { 0 } else { micros.rem_euclid(1_000_000) * 1_000 }, out);
            }
        }
        (Special::Duration, _) => {
            write_int(1, time::parse_duration(value.str()).map_or(0, |duration| duration.as_nanos() as i64), out);
        }
        (Special::Quantity, Value::Int(_) | Value::Float(_)) => write_bytes(1, value.to_string(), out),
        (Special::Quantity, _) => write_bytes(1, value.as_str().unwrap_or("0"), out),
        (Special::IntOrString, _) => {
            write_int(1, value.as_str().is_some().into(), out);
            write_int(2, value.int(), out);
            write_bytes(3, value.str(), out);
        }
        (_, Value::Null) | (Special::RawExtension | Special::FieldsV1 | Special::Json, _) => {}
        (Special::SchemaOrBool, Value::Bool(allows)) => write_int(1, (*allows).into(), out),
        (Special::SchemaOrBool, _) => {
            write_int(1, 1, out);
            field(2, schema_props(), value, out);
        }
        (Special::SchemaOrArray, Value::Array(_)) => repeated(2, schema_props(), value, out),
        (Special::SchemaOrStringArray, Value::Array(_)) => repeated(2, &Shape::String, value, out),
        (Special::SchemaOrArray | Special::SchemaOrStringArray, _) => field(1, schema_props(), value, out),
    }
}

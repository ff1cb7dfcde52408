use std::io::Write;

use serde::ser::{Serialize, Serializer};

use crate::Value;

/// The canonical encoding: compact, with sorted keys.
pub fn to_vec(value: &Value) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    write(value, &mut out);
    out
}

/// Appends the canonical encoding.
pub fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(true) => out.extend_from_slice(b"true"),
        Value::Bool(false) => out.extend_from_slice(b"false"),
        Value::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes()),
        Value::Float(number) => write_float(*number, out),
        Value::String(text) => write_string(text, out),
        Value::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write(item, out);
            }
            out.push(b']');
        }
        Value::Object(fields) => {
            out.push(b'{');
            for (index, (name, field)) in fields.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_entry(name, field, out);
            }
            out.push(b'}');
        }
    }
}

/// Appends `"name":value`.
pub fn write_entry(name: &str, value: &Value, out: &mut Vec<u8>) {
    write_string(name, out);
    out.push(b':');
    write(value, out);
}

/// Appends a quoted string.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // No early exit, so that the scan is vectorized: nearly all text needs no escape.
    if text.bytes().fold(false, |found, byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\')) {
        serde_json::to_writer(out, text).expect("a vector accepts every write");
    } else {
        out.reserve(text.len() + 2);
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}

/// Whole numbers have no fraction, as in Go, whose clients would refuse `3.0` for an integer field.
fn write_float(number: f64, out: &mut Vec<u8>) {
    let plain = number == 0.0 || (1e-6..1e21).contains(&number.abs());
    if plain { write!(out, "{number}") } else { write!(out, "{number:e}") }.expect("a vector accepts every write");
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => out.serialize_unit(),
            Value::Bool(value) => out.serialize_bool(*value),
            Value::Int(number) => out.serialize_i64(*number),
            Value::Float(number) => out.serialize_f64(*number),
            Value::String(text) => out.serialize_str(text),
            Value::Array(items) => out.collect_seq(items),
            Value::Object(fields) => out.collect_map(fields.iter()),
        }
    }
}

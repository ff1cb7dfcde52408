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
    if needs_escape(text.as_bytes()) {
        serde_json::to_writer(out, text).expect("a vector accepts every write");
    } else {
        out.reserve(text.len() + 2);
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}

/// Looks at eight bytes at a time. Nearly all text is short and needs none.
fn needs_escape(text: &[u8]) -> bool {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let has_below = |word: u64, limit| word.wrapping_sub(each(limit)) & !word & each(0x80) != 0;
    let in_word = |bytes: &[u8; 8]| {
        let word = u64::from_ne_bytes(*bytes);
        has_below(word, b' ') | has_below(word ^ each(b'"'), 1) | has_below(word ^ each(b'\\'), 1)
    };
    match text.last_chunk() {
        Some(last) => in_word(last) || text.as_chunks().0.iter().any(in_word),
        None => text.iter().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')),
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

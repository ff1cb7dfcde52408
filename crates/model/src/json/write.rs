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
#[inline(always)]
pub fn write_entry(name: &str, value: &Value, out: &mut Vec<u8>) {
    quote(name, out);
    match value {
        // A fast path: every leaf of `managedFields` is an empty object, and that field is half of a typical object.
        Value::Object(fields) if fields.is_empty() => out.extend_from_slice(b":{}"),
        _ => {
            out.push(b':');
            write(value, out);
        }
    }
}

/// Appends a quoted string.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    quote(text, out);
}

/// Appends a JSON string. Nearly all are a word or two, which costs less to check and copy as two halves that may
/// overlap.
#[inline(always)]
fn quote(text: &str, out: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    let is_done = match bytes.len() {
        4..8 => quote_halves::<4>(bytes, out),
        8..=16 => quote_halves::<8>(bytes, out),
        _ => false,
    };
    if !is_done {
        quote_any(text, out);
    }
}

/// Appends text of `N` to `2 * N` bytes, unless it needs an escape.
#[inline(always)]
fn quote_halves<const N: usize>(text: &[u8], out: &mut Vec<u8>) -> bool {
    let (Some(first), Some(last)) = (text.first_chunk::<N>(), text.last_chunk::<N>()) else { return false };
    let mut both = [b'-'; 16];
    both[..N].copy_from_slice(first);
    both[N..2 * N].copy_from_slice(last);
    if both.as_chunks().0[..N / 4].iter().any(needs_escape) {
        return false;
    }
    let start = out.len();
    out.extend_from_slice(&[b'"'; 18]);
    let room = &mut out[start + 1..][..text.len()];
    room[..N].copy_from_slice(first);
    room[text.len() - N..].copy_from_slice(last);
    out.truncate(start + text.len() + 2);
    true
}

#[inline(never)]
fn quote_any(text: &str, out: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    let is_plain = match bytes.last_chunk() {
        Some(last) => !needs_escape(last) && !bytes.as_chunks().0.iter().any(needs_escape),
        None => !bytes.iter().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')),
    };
    if is_plain {
        out.reserve(bytes.len() + 2);
        out.push(b'"');
        out.extend_from_slice(bytes);
        out.push(b'"');
    } else {
        serde_json::to_writer(out, text).expect("a vector accepts every write");
    }
}

#[inline(always)]
fn needs_escape(bytes: &[u8; 8]) -> bool {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let below = |word: u64, limit| word.wrapping_sub(each(limit)) & !word;
    let word = u64::from_ne_bytes(*bytes);
    (below(word, b' ') | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1)) & each(0x80) != 0
}

/// Whole numbers have no fraction, as in Go, whose clients would refuse `3.0` for an integer field.
fn write_float(number: f64, out: &mut Vec<u8>) {
    // `-0` would be read back as a float.
    if number == 0.0 {
        return out.push(b'0');
    }
    let plain = (1e-6..1e21).contains(&number.abs());
    if plain { write!(out, "{number}") } else { write!(out, "{number:e}") }.expect("a vector accepts every write");
}

/// Escapes the characters of JSON text that Go escapes and we do not. It shows wherever JSON is compared as bytes.
pub fn escape_like_go(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut rest = text;
    loop {
        let written: &[u8];
        (written, rest) = match rest {
            [] => return out,
            [b'<', after @ ..] => (&br"\u003c"[..], after),
            [b'>', after @ ..] => (&br"\u003e"[..], after),
            [b'&', after @ ..] => (&br"\u0026"[..], after),
            [0xe2, 0x80, 0xa8, after @ ..] => (&br"\u2028"[..], after),
            [0xe2, 0x80, 0xa9, after @ ..] => (&br"\u2029"[..], after),
            _ => rest.split_at(1),
        };
        out.extend_from_slice(written);
    }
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

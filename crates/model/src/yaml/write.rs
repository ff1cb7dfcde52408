use std::io::Write;

use super::scalar;
use crate::{Value, json};

/// Parsers look only 1024 characters ahead for a key's colon, so a longer key needs a `?` before it.
const MAX_SIMPLE_KEY: usize = 1000;

/// One document in block style with sorted keys, as kubectl prints it.
pub fn to_vec(value: &Value) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    node(value, 0, &mut out);
    out
}

/// Writes a value and its line's end, from a position in column `indent`.
fn node(value: &Value, indent: usize, out: &mut Vec<u8>) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(if index == 0 { 0 } else { indent }, out);
                out.extend_from_slice(b"- ");
                node(item, indent + 2, out);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (name, value)) in entries.iter().enumerate() {
                pad(if index == 0 { 0 } else { indent }, out);
                entry(name, value, indent, out);
            }
        }
        Value::String(text) if indent > 0 && suits_block(text) => block(text, indent, out),
        Value::String(text) => {
            string(text, out);
            out.push(b'\n');
        }
        _ => {
            json::write(value, out);
            out.push(b'\n');
        }
    }
}

fn entry(name: &str, value: &Value, indent: usize, out: &mut Vec<u8>) {
    let start = out.len();
    string(name, out);
    if out.len() - start > MAX_SIMPLE_KEY {
        out.splice(start..start, *b"? ");
        out.push(b'\n');
        pad(indent, out);
    }
    out.push(b':');
    let inner = if matches!(value, Value::Array(_)) { indent } else { indent + 2 };
    if matches!(value, Value::Array(_) | Value::Object(_)) && !value.is_zero() {
        out.push(b'\n');
        pad(inner, out);
    } else {
        out.push(b' ');
    }
    node(value, inner, out);
}

fn pad(columns: usize, out: &mut Vec<u8>) {
    out.resize(out.len() + columns, b' ');
}

/// Control characters, and those that YAML 1.1 takes for line breaks or does not allow.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.split('\n').any(|line| line.ends_with(' ') || line.contains(needs_escape))
}

fn block(text: &str, indent: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(if text.ends_with('\n') { b"|\n" } else { b"|-\n" });
    for line in text.lines() {
        pad(if line.is_empty() { 0 } else { indent }, out);
        out.extend_from_slice(line.as_bytes());
        out.push(b'\n');
    }
}

fn suits_plain(text: &str) -> bool {
    // Other readers of YAML 1.1 also know dates, numbers in base 60, and numbers of any size.
    let is_numeric = |c: char| c.is_ascii_hexdigit() || "+-.:_ oxTtZ".contains(c);
    let looks_numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == '+') && text.chars().all(is_numeric);
    !looks_numeric
        && !text.starts_with(|c| " -?:,[]{}#&*!|>'\"%@`=<".contains(c))
        && !text.starts_with("...")
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && matches!(scalar::resolve(text), Value::String(_))
}

fn string(text: &str, out: &mut Vec<u8>) {
    if suits_plain(text) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend_from_slice(&[b'\\', c as u8]),
            '\n' => out.extend_from_slice(b"\\n"),
            '\t' => out.extend_from_slice(b"\\t"),
            _ if needs_escape(c) => write!(out, "\\u{:04X}", u32::from(c)).expect("a vector accepts every write"),
            _ => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    out.push(b'"');
}

//! The steps of a field path as `fieldsV1` spells them: `f:name`, `k:{"port":80}`, `v:"item"` and `i:3`.

use std::fmt::Write;

use crate::schema::{List, ListKind, Shape};
use crate::{Str, Value, json};

/// Room for most steps to an item.
const USUAL_BYTES: usize = 64;

/// The step to a field.
pub(super) fn to_field(name: &str) -> Str {
    let mut step = Str::const_new("f:");
    step.push_str(name);
    step
}

/// The step to an item of a set or keyed list. A key that the item leaves out is its default, or else no part of the step.
pub(super) fn to_item(list: &List, item: &Value) -> Str {
    let ListKind::Keyed(keys) = &list.kind else { return with_json("v:", item) };
    let mut step = String::with_capacity(USUAL_BYTES);
    step.push_str("k:{");
    for (name, value) in keys.iter().filter_map(|name| Some((name, key_of(list, item, name)?))) {
        if !step.ends_with('{') {
            step.push(',');
        }
        push_text(&mut step, name);
        step.push(':');
        push_json(&mut step, value);
    }
    step.push('}');
    step.into()
}

/// One key of an item, or its default.
pub(super) fn key_of<'a>(list: &'a List, item: &'a Value, name: &str) -> Option<&'a Value> {
    item.get(name).or_else(|| match &list.item {
        Shape::Struct(object) => object.field(name)?.default.as_ref(),
        _ => None,
    })
}

/// Whether this is the step to an item that Kubernetes cannot name: one without any key, or no scalar in a set.
pub(super) fn is_nameless(step: &str) -> bool {
    matches!(step.as_bytes(), b"k:{}" | b"v:null" | [b'v', b':', b'{' | b'[', ..])
}

/// A client's step in our own spelling. `Ok(None)` is a kind of step that Kubernetes skips.
pub(super) fn normalize(step: &str) -> Result<Option<Str>, Unreadable> {
    let parse = |text: &str| json::parse(text.as_bytes()).map(|parsed| parsed.value).map_err(|_| Unreadable);
    match step.split_at_checked(2).ok_or(Unreadable)? {
        ("f:", _) => Ok(Some(step.into())),
        ("v:", item) => Ok(Some(with_json("v:", &parse(item)?))),
        ("k:", keys) => match parse(keys)? {
            keys @ Value::Object(_) => Ok(Some(with_json("k:", &keys))),
            _ => Err(Unreadable),
        },
        ("i:", index) => Ok(Some(with_json("i:", &Value::Int(index.parse().map_err(|_| Unreadable)?)))),
        (kind, _) if kind.ends_with(':') => Ok(None),
        _ => Err(Unreadable),
    }
}

/// A `fieldsV1` that is not a set of paths.
#[derive(Debug, PartialEq)]
pub(super) struct Unreadable;

/// A step as messages show it: `.name`, `[port=80]`, `[="item"]` or `[3]`.
pub(super) fn display(step: &str) -> String {
    match step.split_at_checked(2).unwrap_or_default() {
        ("f:", name) => format!(".{name}"),
        ("k:", _) => {
            let keys: Vec<_> = content(step).entries().iter().map(|(name, value)| format!("{name}={value}")).collect();
            format!("[{}]", keys.join(","))
        }
        ("v:", _) => format!("[={}]", content(step)),
        (_, index) => format!("[{index}]"),
    }
}

/// Sorts steps as messages list them: by the values of their keys, so that port 80 comes before port 443.
pub(super) fn rank(step: &str) -> Vec<(Str, i64, Str)> {
    let rank = |name: &str, value: &Value| (name.into(), value.int(), value.str().into());
    match step.get(..2) {
        Some("k:") => content(step).entries().iter().map(|(name, value)| rank(name, value)).collect(),
        Some("v:" | "i:") => vec![rank("", &content(step))],
        _ => Vec::new(),
    }
}

fn content(step: &str) -> Value {
    step.get(2..).and_then(|text| json::parse_stored(text.as_bytes()).ok()).unwrap_or_default()
}

fn with_json(prefix: &str, value: &Value) -> Str {
    let mut step = String::from(prefix);
    push_json(&mut step, value);
    step.into()
}

fn push_json(out: &mut String, value: &Value) {
    match value {
        Value::String(text) => push_text(out, text),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        other => out.push_str(&go_json(other)),
    }
}

fn push_text(out: &mut String, text: &str) {
    out.push('"');
    if text.bytes().all(|byte| (0x20..0x80).contains(&byte) && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&')) {
        out.push_str(text);
    } else {
        for letter in text.chars() {
            match letter {
                '"' | '\\' => out.extend(['\\', letter]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                _ => push_letter(out, letter),
            }
        }
    }
    out.push('"');
}

/// JSON as Go writes it. Where JSON is held in a string, its spelling shows.
pub(super) fn go_json(value: &Value) -> Str {
    Str::from_utf8_lossy(&json::escape_like_go(&json::to_vec(value)))
}

fn push_letter(out: &mut String, letter: char) {
    match letter {
        '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
            write!(out, "\\u{:04x}", u32::from(letter)).expect("a string accepts every write");
        }
        _ => out.push(letter),
    }
}

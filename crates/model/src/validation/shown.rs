//! The value at fault, as Kubernetes prints it in a message.
//!
//! Text is quoted as Go quotes it, and all else is JSON. An object of a built-in type is printed as the Go struct that
//! kube-apiserver validates: with all its fields, under their Go names.

use std::fmt::{self, Display, Write};

use crate::schema::{self, Field, Shape, Struct};
use crate::{Path, Value};

/// How many bytes of a value are shown.
const MAX_BYTES: usize = 1024;

/// The words that Go writes in capitals at the start of a field's name.
const INITIALISMS: [&str; 12] = ["api", "cel", "cidr", "csi", "dns", "fs", "http", "ip", "tcp", "tls", "uid", "url"];

/// Displays text in double quotes, as Go's `%q` does.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_char('"')?;
        for letter in self.0.chars() {
            let code = u32::from(letter);
            match letter {
                '"' | '\\' => write!(out, "\\{letter}")?,
                '\x07'..='\r' => write!(out, "\\{}", char::from(b"abtnvfr"[code as usize - 7]))?,
                _ if letter.is_ascii_control() => write!(out, "\\x{code:02x}")?,
                _ if is_printable(letter) => out.write_char(letter)?,
                ..='\u{ffff}' => write!(out, "\\u{code:04x}")?,
                _ => write!(out, "\\U{code:08x}")?,
            }
        }
        out.write_char('"')
    }
}

/// Whether Go prints the character as it is. Rust escapes the same characters, and also a combining mark that comes
/// first.
fn is_printable(letter: char) -> bool {
    letter.is_ascii() || String::from_iter(['a', letter]).escape_debug().count() == 2
}

/// The type of whatever is at `path` in an object of the type `root`.
pub(super) fn shape_at<'a>(root: &'a Shape, path: &Path<'_>) -> Option<&'a Shape> {
    match path {
        Path::Root => Some(root),
        Path::Field(..) => field_at(root, path).map(|field| &field.shape),
        Path::Index(parent, _) | Path::Key(parent, _) => match shape_at(root, parent)? {
            Shape::List(list) => Some(&list.item),
            Shape::Map(map) => Some(&map.value),
            _ => None,
        },
    }
}

/// The declared field at `path`. The path may lack a list's index, as it does in some of Kubernetes' errors.
pub(super) fn field_at<'a>(root: &'a Shape, path: &Path<'_>) -> Option<&'a Field> {
    let Path::Field(parent, names) = path else { return None };
    let mut shape = shape_at(root, parent)?;
    let mut found = None;
    for name in names.split('.') {
        let field = struct_of(shape)?.field(name)?;
        (shape, found) = (&field.shape, Some(field));
    }
    found
}

/// The type of an object, or of the objects in a list.
fn struct_of(shape: &Shape) -> Option<&Struct> {
    match shape {
        Shape::Struct(declared) => Some(declared),
        Shape::List(list) => struct_of(&list.item),
        _ => None,
    }
}

/// Prints a value, whose type may be known.
pub(super) fn print(value: &Value, shape: Option<&Shape>) -> String {
    let mut out = TruncatedText::default();
    let printed = match value {
        Value::String(text) => write!(out, "{}", Quoted(text)),
        Value::Float(number) => out.write_str(&crate::go::float(*number)),
        _ => json(value, shape, &mut out),
    };
    if printed.is_err() {
        out.0.push('…');
    }
    out.0
}

/// Text that takes no more once it is full, so that a large value costs no more than a small one.
#[derive(Default)]
struct TruncatedText(String);

impl Write for TruncatedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(MAX_BYTES - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

fn json(value: &Value, shape: Option<&Shape>, out: &mut TruncatedText) -> fmt::Result {
    match value {
        Value::String(text) => json_string(text, out),
        Value::Array(items) => {
            let shape = if let Some(Shape::List(list)) = shape { Some(&list.item) } else { shape };
            out.write_char('[')?;
            for (index, item) in items.iter().enumerate() {
                out.write_str(if index == 0 { "" } else { "," })?;
                json(item, shape, out)?;
            }
            out.write_char(']')
        }
        Value::Object(entries) => {
            out.write_char('{')?;
            match shape.and_then(struct_of).filter(|declared| describes(declared, value)) {
                Some(declared) => go_fields(value, declared, out)?,
                None => entries.iter().try_for_each(|(key, entry)| member(key, entry, None, out))?,
            }
            out.write_char('}')
        }
        _ => write!(out, "{value}"),
    }
}

/// Whether this is a built-in type, and the object's. A fault may show a value from elsewhere than its path.
fn describes(declared: &Struct, object: &Value) -> bool {
    !declared.name.is_empty() && object.entries().keys().all(|name| declared.field(name).is_some())
}

/// Protobuf's numbers give the order of the fields, but for those that were later put between others.
fn go_fields(object: &Value, declared: &Struct, out: &mut TruncatedText) -> fmt::Result {
    // The types that all groups share, such as `LabelSelector`, are validated as they are sent.
    let is_shared = declared.name.starts_with("io.k8s.apimachinery.");
    let mut fields: Vec<_> = declared.fields.iter().collect();
    fields.sort_by_key(|field| (!(is_shared && field.name == "apiVersion"), field.number));
    for field in fields {
        let value = &object[field.name.as_str()];
        let shape = Some(&field.shape);
        if is_shared {
            if value.is_set() {
                member(&field.name, value, shape, out)?;
            }
        } else if let ("metadata", Some(embedded)) = (field.name.as_str(), struct_of(&field.shape)) {
            go_fields(value, embedded, out)?;
        } else if value.is_null() && !field.pointer {
            member(&go_name(&field.name), &schema::zero(&field.shape), shape, out)?;
        } else {
            member(&go_name(&field.name), value, shape, out)?;
        }
    }
    Ok(())
}

fn go_name(name: &str) -> String {
    let first_word = name.split(|letter: char| letter.is_ascii_uppercase()).next().unwrap_or_default();
    let singular = first_word.strip_suffix('s').unwrap_or(first_word);
    let initialism = [first_word, singular].into_iter().find(|word| INITIALISMS.contains(word));
    let (capitals, rest) = name.split_at_checked(initialism.map_or(1, str::len)).unwrap_or(("", name));
    capitals.to_ascii_uppercase() + rest
}

fn member(name: &str, value: &Value, shape: Option<&Shape>, out: &mut TruncatedText) -> fmt::Result {
    if !out.0.ends_with('{') {
        out.write_char(',')?;
    }
    json_string(name, out)?;
    out.write_char(':')?;
    json(value, shape, out)
}

/// Go's JSON escapes what is unsafe in HTML too.
fn json_string(text: &str, out: &mut TruncatedText) -> fmt::Result {
    let start = Value::from(&text[..text.floor_char_boundary(MAX_BYTES)]);
    for letter in start.to_string().chars() {
        match letter {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => write!(out, "\\u{:04x}", u32::from(letter))?,
            _ => out.write_char(letter)?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value;

    #[test]
    fn plain_values_are_printed_as_go_prints_them() {
        for (value, printed) in [
            (value!("\"é\t\x01\x7f\u{a0}\u{200b}<\\😀\x07"), r#""\"é\t\x01\x7f\u00a0\u200b<\\😀\a""#),
            (value!(["<a>"]), r#"["\u003ca\u003e"]"#),
            (value!({"b": 1, "a": [true]}), r#"{"a":[true],"b":1}"#),
            (Value::Float(1.5), "1.5"),
            (Value::Float(1e21), "1e+21"),
            (Value::Float(0.000_015), "1.5e-05"),
            (Value::Null, "null"),
        ] {
            assert_eq!(print(&value, None), printed);
        }
    }

    #[test]
    fn objects_of_built_in_types_are_printed_as_go_structs() {
        let selector = value!({"matchExpressions": [{"key": "a", "operator": "Exists"}], "matchLabels": {"a": "b"}});
        for (name, value, printed) in [
            ("io.k8s.api.rbac.v1.RoleRef", value!({"kind": "Role"}), r#"{"APIGroup":"","Kind":"Role","Name":""}"#),
            (
                "io.k8s.apimachinery.pkg.apis.meta.v1.LabelSelector",
                selector,
                r#"{"matchLabels":{"a":"b"},"matchExpressions":[{"key":"a","operator":"Exists"}]}"#,
            ),
        ] {
            assert_eq!(print(&value, schema::builtin(name).as_ref()), printed);
        }
    }

    #[test]
    fn a_long_value_is_cut_short() {
        for value in [Value::from("é".repeat(5000)), value!(["é".repeat(5000)])] {
            let printed = print(&value, None);
            assert!(printed.ends_with("é…") && printed.len() <= MAX_BYTES + '…'.len_utf8());
        }
    }
}

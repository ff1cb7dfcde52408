use std::cell::RefCell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::{Map, Path, Str, Value};

/// How deeply a client may nest lists and objects. The deepest public CRDs reach about a quarter of this.
pub const MAX_DEPTH: usize = 200;

/// How many repeated or unknown fields of one body are reported.
pub const MAX_REPORTED: usize = 100;

/// What is stored may be a little deeper than what was sent: `managedFields` repeats the object's shape inside its metadata.
const MAX_STORED_DEPTH: usize = MAX_DEPTH + 16;

/// Text that is not JSON, or is nested too deeply.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct JsonError(#[from] serde_json::Error);

/// A client's document.
#[derive(Debug, Default)]
pub struct Parsed {
    /// The content. Of a field given twice it has the last value.
    pub value: Value,
    /// The paths of the fields that were given twice.
    pub duplicates: Vec<String>,
}

impl From<Value> for Parsed {
    fn from(value: Value) -> Self {
        Self { value, duplicates: Vec::new() }
    }
}

/// Reads what a client sent. As in Kubernetes, bytes that are not UTF-8 become U+FFFD.
pub fn parse(text: &[u8]) -> Result<Parsed, JsonError> {
    // Twice the effort of stored text, as a client's document has yet to be checked.
    crate::effort::spend(2 * text.len());
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    match std::str::from_utf8(text) {
        Ok(text) => read(text, MAX_DEPTH),
        Err(_) => read(&String::from_utf8_lossy(text), MAX_DEPTH),
    }
}

/// Reads what this server encoded.
pub fn parse_stored(text: &[u8]) -> Result<Value, JsonError> {
    crate::effort::spend(text.len());
    let text = std::str::from_utf8(text).map_err(<serde_json::Error as de::Error>::custom)?;
    Ok(read(text, MAX_STORED_DEPTH)?.value)
}

/// Reads a document from any self-describing format, within [`MAX_DEPTH`].
pub fn from_deserializer<'de, D: Deserializer<'de>>(source: D) -> Result<Parsed, D::Error> {
    build(source, MAX_DEPTH)
}

fn read(text: &str, limit: usize) -> Result<Parsed, JsonError> {
    let mut source = serde_json::Deserializer::from_str(text);
    source.disable_recursion_limit();
    let parsed = build(&mut source, limit)?;
    source.end()?;
    Ok(parsed)
}

fn build<'de, D: Deserializer<'de>>(source: D, limit: usize) -> Result<Parsed, D::Error> {
    let duplicates = RefCell::default();
    let value = ValueSeed { path: &Path::Root, levels_left: limit, duplicates: &duplicates }.deserialize(source)?;
    Ok(Parsed { value, duplicates: duplicates.into_inner() })
}

#[derive(Clone, Copy)]
struct ValueSeed<'a> {
    path: &'a Path<'a>,
    levels_left: usize,
    duplicates: &'a RefCell<Vec<String>>,
}

impl ValueSeed<'_> {
    fn descend<E: de::Error>(self) -> Result<Self, E> {
        match self.levels_left.checked_sub(1) {
            Some(levels_left) => Ok(Self { levels_left, ..self }),
            None => Err(E::custom(format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for ValueSeed<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueSeed<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.is_finite() { Ok(Value::Float(value)) } else { Err(E::custom("a number must be finite")) }
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(ValueSeed { path: &self.path.index(items.len()), ..inner })? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut entries = Vec::new();
        while let Some(name) = source.next_key_seed(Name)? {
            let value = source.next_value_seed(ValueSeed { path: &self.path.field(&name), ..inner })?;
            entries.push((name, value));
        }
        Ok(Value::Object(Map::from_entries(entries, |name| {
            let mut duplicates = self.duplicates.borrow_mut();
            if duplicates.len() < MAX_REPORTED {
                duplicates.push(self.path.field(name).to_string());
            }
        })))
    }
}

struct Name;

impl<'de> DeserializeSeed<'de> for Name {
    type Value = Str;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Str, D::Error> {
        source.deserialize_str(self)
    }
}

impl Visitor<'_> for Name {
    type Value = Str;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a field name")
    }

    fn visit_str<E>(self, text: &str) -> Result<Str, E> {
        Ok(text.into())
    }
}

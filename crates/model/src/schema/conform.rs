//! Decoding: checks a client's JSON against its type, and normalizes it as reading it into a Go struct would.

use super::canonical::FieldWalk;
use super::mismatch::Mismatch;
use super::{Field, Shape, Special, Struct, StructRef, schema_props, spelling, zero};
use crate::json::MAX_REPORTED;
use crate::{Map, Path, Value};

/// How many values an object may leave for the server to fill in. Three bytes, `{},`, can stand for a dozen of them.
pub const MAX_IMPLIED_VALUES: usize = 250_000;

/// How many bytes of paths of empty lists and maps are remembered. The official Java client sends every list and map
/// that is not set as an empty one, so this is room for over a thousand.
const MAX_EMPTY_PATH_BYTES: usize = 64 << 10;

const STEPS_PER_IMPLIED_VALUE: usize = 8;

/// A value that its type cannot hold.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", if path.is_empty() { "the object" } else { path })]
pub struct ConformError {
    /// Where the value lies, such as `spec.replicas`.
    pub path: String,
    /// What is wrong with it.
    pub problem: String,
}

/// The ways in which Kubernetes makes a typed object of a document. They differ over `1.0`, and in their messages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Decoder {
    /// From the client's JSON, in which `1.0` is no integer.
    #[default]
    Json,
    /// From JSON that the server has written again, and so with `1` for `1.0`: the metadata of a custom resource.
    Rewritten,
    /// From a tree, where `1.0` will do: the result of a strategic merge patch or of an apply.
    Converter,
}

/// The paths of what a document had and its object will not have.
#[derive(Debug, Default)]
pub struct Dropped {
    /// The first [`MAX_REPORTED`] fields that are not declared.
    pub unknown: Vec<String>,
    /// The empty lists and maps, which canonical form does not tell from absent ones: the first 64 KiB of their paths.
    pub empty: Vec<String>,
}

/// Checks every type, removes undeclared fields and returns the paths of the first [`MAX_REPORTED`] of them.
///
/// Afterwards a field that is null, or a zero scalar that no pointer holds, is absent; an object that no pointer holds
/// is present; and times, durations, quantities and bytes have their canonical spelling. Empty lists and maps stay,
/// since some defaults apply only to absent ones.
pub fn conform(shape: &Shape, value: &mut Value) -> Result<Vec<String>, ConformError> {
    Decoder::Json.conform(shape, value).map(|dropped| dropped.unknown)
}

impl Decoder {
    /// Checks and normalizes a value as [`conform`] describes, with this decoder's rules and messages.
    pub fn conform(self, shape: &Shape, value: &mut Value) -> Result<Dropped, ConformError> {
        if let (Shape::Struct(StructRef::Custom(schema)), Value::Object(_)) = (shape, &*value) {
            return Ok(Dropped { unknown: schema.get().prune(value)?, empty: Vec::new() });
        }

        let mut reader = Conformer { decoder: self, ..Conformer::default() };
        reader.value(shape, value, &Path::Root).map_err(|mismatch| mismatch.into_error())?;
        Ok(reader.dropped)
    }
}

#[derive(Default)]
struct Conformer {
    decoder: Decoder,
    dropped: Dropped,
    /// Kubernetes does not report unknown fields inside a value that may be a schema or something else.
    quiet: bool,
    implied: usize,
    empty_path_bytes: usize,
}

type ConformResult = Result<(), Box<Mismatch>>;

impl Conformer {
    fn value(&mut self, shape: &Shape, value: &mut Value, path: &Path<'_>) -> ConformResult {
        if value.is_null() {
            *value = if matches!(shape, Shape::Struct(_)) { Value::object() } else { zero(shape) };
        }
        let fits = match (shape, &mut *value) {
            (Shape::String, Value::String(_)) | (Shape::Bool, Value::Bool(_)) | (Shape::Any, _) | (_, Value::Null) => {
                true
            }
            (Shape::Int64 | Shape::Float, Value::Int(_)) | (Shape::Float, Value::Float(_)) => true,
            (Shape::Int32, Value::Int(number)) => i32::try_from(*number).is_ok(),
            (Shape::Int32 | Shape::Int64 | Shape::Special(Special::IntOrString), number @ Value::Float(_)) => {
                let Some(whole) = number.as_whole_float().filter(|_| self.decoder != Decoder::Json) else {
                    return Err(Mismatch::of(self.decoder, shape, number, path));
                };
                *number = Value::Int(whole);
                return self.value(shape, number, path);
            }
            (Shape::Bytes, Value::String(text)) => spelling::respell_bytes(text),
            (Shape::Bytes, list @ Value::Array(_)) => spelling::respell_listed_bytes(list),
            (Shape::Struct(declared), Value::Object(entries)) => return self.object(declared, entries, path),
            (Shape::List(list), Value::Array(items)) => return self.list(&list.item, items, path),
            (Shape::Map(map), Value::Object(entries)) => {
                return entries.iter_mut().try_for_each(|(key, entry)| self.value(&map.value, entry, &path.field(key)));
            }
            (Shape::Special(special), _) => self.special(*special, value, path)?,
            _ => false,
        };
        if fits { Ok(()) } else { Err(Mismatch::of(self.decoder, shape, value, path)) }
    }

    fn list(&mut self, item: &Shape, items: &mut [Value], path: &Path<'_>) -> ConformResult {
        items.iter_mut().enumerate().try_for_each(|(index, value)| self.value(item, value, &path.index(index)))
    }

    fn special(&mut self, special: Special, value: &mut Value, path: &Path<'_>) -> Result<bool, Box<Mismatch>> {
        let quiet = self.quiet;
        match (special, &mut *value) {
            (Special::RawExtension | Special::FieldsV1 | Special::Json, _)
            | (Special::IntOrString, Value::String(_))
            | (Special::SchemaOrBool, Value::Bool(_)) => {}
            (Special::IntOrString, Value::Int(number)) => return Ok(i32::try_from(*number).is_ok()),
            (Special::MicroTime, Value::String(text)) if !spelling::has_microseconds(text) => return Ok(false),
            (Special::SchemaOrArray | Special::SchemaOrBool | Special::SchemaOrStringArray, Value::Object(_)) => {
                self.quiet = true;
                self.value(schema_props(), value, path)?;
            }
            (Special::SchemaOrArray, Value::Array(items)) => {
                self.quiet = true;
                self.list(schema_props(), items, path)?;
            }
            (Special::SchemaOrStringArray, Value::Array(items)) => self.list(&Shape::String, items, path)?,
            _ => return Ok(spelling::respell(special, value)),
        }
        self.quiet = quiet;
        Ok(true)
    }

    fn object(&mut self, declared: &Struct, entries: &mut Map, path: &Path<'_>) -> ConformResult {
        let mut walk = FieldWalk::new(declared);
        let mut outcome = Ok(());
        entries.retain(|name, value| {
            if outcome.is_err() {
                return true;
            }
            let path = path.field(name);
            let Some(field) = walk.seek(name) else {
                match &declared.additional {
                    Some(shape) => outcome = self.value(shape, value, &path),
                    None if self.quiet || self.dropped.unknown.len() == MAX_REPORTED => {}
                    None => self.dropped.unknown.push(path.to_string()),
                }
                return declared.additional.is_some();
            };
            if value.is_set() {
                outcome = self.value(&field.shape, value, &path).map_err(|mismatch| mismatch.within(declared, name));
                let is_empty = matches!(field.shape, Shape::List(_) | Shape::Map(_)) && value.is_zero();
                if is_empty && self.empty_path_bytes < MAX_EMPTY_PATH_BYTES {
                    let path = path.to_string();
                    self.empty_path_bytes += path.len();
                    self.dropped.empty.push(path);
                }
            }
            let keep = outcome.is_err() || !says_nothing(field, value);
            if !keep {
                walk.miss(field);
            }
            keep
        });
        outcome?;
        let implied_before = self.implied;
        for field in walk.missing() {
            self.implied += 1;
            if !field.pointer && matches!(field.shape, Shape::Struct(_)) {
                self.value(&field.shape, entries.entry(&field.name), &path.field(&field.name))?;
            }
        }
        crate::effort::spend(STEPS_PER_IMPLIED_VALUE * (self.implied - implied_before));
        if self.implied > MAX_IMPLIED_VALUES {
            let problem = format!("too many empty items: over {MAX_IMPLIED_VALUES} values would have to be filled in");
            return Err(Mismatch::saying(path, problem));
        }
        Ok(())
    }
}

fn says_nothing(field: &Field, value: &Value) -> bool {
    match field.shape {
        _ if value.is_null() => true,
        _ if field.pointer => false,
        Shape::Bool | Shape::Int32 | Shape::Int64 | Shape::Float | Shape::String | Shape::Bytes => value.is_zero(),
        Shape::Special(_) => *value == zero(&field.shape),
        Shape::Any | Shape::List(_) | Shape::Map(_) | Shape::Struct(_) => false,
    }
}

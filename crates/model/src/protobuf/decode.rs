//! Protobuf to values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::MAGIC;
use super::layout::{FieldContent, NumberedField, slots};
use super::wire::{Fields, Malformed, Payload};
use crate::json::{self, MAX_DEPTH};
use crate::schema::{Shape, Special, schema_props};
use crate::time::{self, Moment, SignedDuration};
use crate::{Map, Str, Value};

/// How many values one message may hold. An empty item takes two bytes on the wire and sixteen times that in memory.
pub const MAX_VALUES: usize = 1_000_000;

/// Bytes that are not a Kubernetes object in protobuf.
#[derive(Debug, thiserror::Error)]
pub enum ProtobufError {
    /// The envelope's first bytes are missing.
    #[error("the body is not Kubernetes protobuf, which starts with the bytes `k8s\\0`")]
    NoEnvelope,
    /// The envelope names a kind that is not expected.
    #[error("kind {kind:?} of {api_version:?} cannot be read from protobuf here")]
    UnknownKind {
        /// The envelope's `apiVersion`.
        api_version: Str,
        /// The envelope's `kind`.
        kind: Str,
    },
    /// A field is broken.
    #[error("invalid protobuf{}{path}: {problem}", if path.is_empty() { "" } else { " in " })]
    Malformed {
        /// The names of the fields that lead to it.
        path: String,
        /// What is wrong.
        problem: &'static str,
    },
    /// Messages lie too deeply inside one another.
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    /// There are more than [`MAX_VALUES`] values.
    #[error("more values than the limit of {MAX_VALUES}")]
    TooLarge,
}

impl From<Malformed> for ProtobufError {
    fn from(problem: Malformed) -> Self {
        Self::Malformed { path: String::new(), problem }
    }
}

impl ProtobufError {
    fn inside(mut self, name: &str) -> Self {
        if let Self::Malformed { path, .. } = &mut self {
            *path = if path.is_empty() { name.into() } else { format!("{name}.{path}") };
        }
        self
    }
}

type Result<T> = std::result::Result<T, ProtobufError>;

/// Reads a whole object in its envelope, as the type that `shape_for` gives for the envelope's `apiVersion` and `kind`
/// (which may be empty). The result has those two fields and is ready for [`conform`](crate::schema::conform).
///
/// Fields of unknown numbers are skipped. Of a single field that comes twice the last one counts.
pub fn decode(body: &[u8], shape_for: impl FnOnce(&str, &str) -> Option<Shape>) -> Result<Value> {
    // A byte of protobuf says as much as several of JSON.
    crate::effort::spend(4 * body.len());
    let envelope = body.strip_prefix(MAGIC).ok_or(ProtobufError::NoEnvelope)?;
    let [type_meta, content] = Payload::Bytes(envelope).first_fields()?;
    let [api_version, kind] = type_meta.unwrap_or(EMPTY).first_fields()?;
    let api_version = text(api_version)?;
    let kind = text(kind)?;
    let Some(shape) = shape_for(&api_version, &kind) else {
        return Err(ProtobufError::UnknownKind { api_version, kind });
    };
    let mut object = MessageDecoder { values_left: MAX_VALUES }.value(&shape, content.unwrap_or(EMPTY), MAX_DEPTH)?;
    for (name, given) in [("apiVersion", api_version), ("kind", kind)] {
        if !given.is_empty() {
            object.set(name, given);
        }
    }
    Ok(object)
}

const EMPTY: Payload<'static> = Payload::Bytes(&[]);

fn text(payload: Option<Payload<'_>>) -> Result<Str> {
    let bytes = payload.unwrap_or(EMPTY).bytes()?;
    Ok(std::str::from_utf8(bytes).map_or_else(|_| Str::from_utf8_lossy(bytes), Str::new))
}

fn int(payload: Option<Payload<'_>>) -> Result<i64> {
    Ok(payload.map_or(Ok(0), Payload::int)?)
}

/// Uses up one of the levels that the JSON form may still nest.
fn descend(levels: usize) -> Result<usize> {
    levels.checked_sub(1).ok_or(ProtobufError::TooDeep)
}

/// The fields of one object so far. A map is sorted once, when all of its entries are in.
#[derive(Default)]
struct Partial {
    entries: Vec<(Str, Value)>,
    maps: Vec<(Str, Vec<(Str, Value)>)>,
}

/// The entry of that name, which is added if need be. A scan from the end is fast: there are no more names than a type
/// has fields, and the last is the likeliest.
fn place<'a, T: Default>(places: &'a mut Vec<(Str, T)>, name: &Str) -> &'a mut T {
    let at = places.iter().rposition(|(known, _)| known == name).unwrap_or_else(|| {
        places.push((name.clone(), T::default()));
        places.len() - 1
    });
    &mut places[at].1
}

struct MessageDecoder {
    values_left: usize,
}

impl MessageDecoder {
    fn spend(&mut self) -> Result<()> {
        self.values_left = self.values_left.checked_sub(1).ok_or(ProtobufError::TooLarge)?;
        Ok(())
    }

    fn value(&mut self, shape: &Shape, payload: Payload<'_>, levels: usize) -> Result<Value> {
        self.spend()?;
        Ok(match shape {
            Shape::Bool => Value::Bool(payload.int()? != 0),
            Shape::Int32 => Value::Int((payload.int()? as i32).into()),
            Shape::Int64 => Value::Int(payload.int()?),
            Shape::Float => Value::Float(Some(payload.double()?).filter(|n| n.is_finite()).ok_or("it is not finite")?),
            Shape::String => Value::String(text(Some(payload))?),
            Shape::Bytes => STANDARD.encode(payload.bytes()?).into(),
            Shape::Special(kind) => self.special(*kind, payload, levels)?,
            Shape::List(wrapped) => Value::Array(self.repeated(1, &wrapped.item, payload, levels)?),
            Shape::Struct(declared) => {
                let mut partial = Partial::default();
                self.message(slots(declared), payload, descend(levels)?, &mut partial)?;
                let object = |entries| Value::Object(Map::from_entries(entries, |_| ()));
                partial.entries.extend(partial.maps.into_iter().map(|(name, entries)| (name, object(entries))));
                object(partial.entries)
            }
            Shape::Any | Shape::Map(_) => return Err("its type has no protobuf form".into()),
        })
    }

    fn message(
        &mut self,
        slots: &[NumberedField],
        payload: Payload<'_>,
        levels: usize,
        into: &mut Partial,
    ) -> Result<()> {
        let mut fields = Fields(payload.bytes()?);
        while let Some((number, payload)) = fields.read()? {
            let Ok(at) = slots.binary_search_by_key(&number, |slot| slot.number) else { continue };
            match &slots[at].member {
                FieldContent::Inlined(inner) => self.message(inner, payload, levels, into)?,
                FieldContent::Field(field, _) => self
                    .field(&field.name, &field.shape, payload, levels, into)
                    .map_err(|error| error.inside(&field.name))?,
            }
        }
        Ok(())
    }

    fn field(
        &mut self,
        name: &Str,
        shape: &Shape,
        payload: Payload<'_>,
        levels: usize,
        into: &mut Partial,
    ) -> Result<()> {
        match shape {
            Shape::List(list) if !list.wrapped => {
                self.item(&list.item, payload, descend(levels)?, place(&mut into.entries, name).make_array())?;
            }
            Shape::Map(map) => {
                self.spend()?;
                let [key, entry] = payload.first_fields()?;
                let entry = self.value(&map.value, entry.unwrap_or(EMPTY), descend(levels)?)?;
                place(&mut into.maps, name).push((text(key)?, entry));
            }
            _ => *place(&mut into.entries, name) = self.value(shape, payload, levels)?,
        }
        Ok(())
    }

    fn item(&mut self, shape: &Shape, payload: Payload<'_>, levels: usize, items: &mut Vec<Value>) -> Result<()> {
        if let (Shape::Int32 | Shape::Int64, Payload::Bytes(packed)) = (shape, payload) {
            let mut packed = Fields(packed);
            while !packed.0.is_empty() {
                items.push(self.value(shape, Payload::Varint(packed.varint()?), levels)?);
            }
        } else {
            items.push(self.value(shape, payload, levels)?);
        }
        Ok(())
    }

    /// The items of one repeated field of a message.
    fn repeated(&mut self, wanted: u32, shape: &Shape, message: Payload<'_>, levels: usize) -> Result<Vec<Value>> {
        let mut fields = Fields(message.bytes()?);
        let mut items = Vec::new();
        while let Some((number, payload)) = fields.read()? {
            if number == wanted {
                self.item(shape, payload, descend(levels)?, &mut items)?;
            }
        }
        Ok(items)
    }

    fn special(&mut self, kind: Special, payload: Payload<'_>, levels: usize) -> Result<Value> {
        let [first, second, third] = payload.first_fields()?;
        let schema = schema_props;
        Ok(match kind {
            Special::Time | Special::MicroTime if first.or(second).is_none() => Value::Null,
            Special::Time => instant(int(first)?, 0)?.format(0).into(),
            Special::MicroTime => instant(int(first)?, int(second)? as i32)?.format(6).into(),
            Special::Duration => time::format_duration(SignedDuration::from_nanos(int(first)?)).into(),
            Special::Quantity if first.is_none() => "0".into(),
            Special::Quantity => text(first)?.into(),
            Special::IntOrString if int(first)? == 0 => Value::Int((int(second)? as i32).into()),
            Special::IntOrString => text(third)?.into(),
            Special::RawExtension | Special::FieldsV1 | Special::Json => embedded_json(first.unwrap_or(EMPTY), levels)?,
            Special::SchemaOrBool => match second {
                Some(inner) => self.value(schema(), inner, levels)?,
                None => Value::Bool(int(first)? != 0),
            },
            Special::SchemaOrArray | Special::SchemaOrStringArray => match (first, second) {
                (None, None) => Value::Null,
                (Some(inner), None) => self.value(schema(), inner, levels)?,
                _ if kind == Special::SchemaOrArray => Value::Array(self.repeated(2, schema(), payload, levels)?),
                _ => Value::Array(self.repeated(2, &Shape::String, payload, levels)?),
            },
        })
    }
}

fn instant(seconds: i64, nanos: i32) -> Result<Moment> {
    let since_1970 = SignedDuration::from_secs(seconds).checked_add(SignedDuration::from_nanos(nanos.into()));
    Ok(since_1970.and_then(Moment::after_1970).ok_or("the time is out of range")?)
}

fn embedded_json(payload: Payload<'_>, levels: usize) -> Result<Value> {
    let value = match payload.bytes()? {
        [] => Value::Null,
        raw => json::parse(raw).map_err(|_| "it does not hold JSON")?.value,
    };
    if value.depth() > levels { Err(ProtobufError::TooDeep) } else { Ok(value) }
}

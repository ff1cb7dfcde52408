//! The JSON that kube-apiserver returns for an object that it has stored.

use smallvec::SmallVec;

use super::{Field, Shape, Special, Struct, StructRef, object_meta, schema_props, spelling};
use crate::value::compare;
use crate::{Map, Value};

/// Drops the empty fields that Kubernetes omits and adds the ones that it always writes. Undeclared fields are dropped
/// too; a value of the wrong type is left alone.
///
/// An empty list or map that is not omitted becomes null, because storage does not tell the two apart.
pub fn canonicalize(shape: &Shape, value: &mut Value) {
    tidy::<false>(shape, value);
}

/// Makes an object from a client canonical, except that an empty list or map that is not omitted stays empty, so that
/// its writer comes to own it. See [`canonicalize`].
pub fn canonicalize_sent(shape: &Shape, value: &mut Value) {
    tidy::<true>(shape, value);
}

fn tidy<const SENT: bool>(shape: &Shape, value: &mut Value) {
    match (shape, &mut *value) {
        (_, Value::Null) => *value = zero(shape),
        (Shape::Struct(StructRef::Custom(_)), _) => canonicalize(&object_meta(), value.entry("metadata")),
        (Shape::Struct(declared), Value::Object(entries)) => object::<SENT>(declared, entries),
        (Shape::List(list), Value::Array(items)) => items.iter_mut().for_each(|item| tidy::<SENT>(&list.item, item)),
        (Shape::Map(map), Value::Object(entries)) => {
            entries.iter_mut().for_each(|(_, entry)| tidy::<SENT>(&map.value, entry));
        }
        (Shape::Float, Value::Float(number)) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => {
            *value = Value::Int(*number as i64);
        }
        (Shape::Special(special), _) => canonicalize_special(*special, value),
        _ => {}
    }
}

/// The canonical form of a value that is absent.
pub fn zero(shape: &Shape) -> Value {
    match shape {
        Shape::Bool => false.into(),
        Shape::Int32 | Shape::Int64 | Shape::Float | Shape::Special(Special::IntOrString) => Value::Int(0),
        Shape::String | Shape::Bytes => "".into(),
        Shape::Special(Special::Quantity) => "0".into(),
        Shape::Special(Special::Duration) => "0s".into(),
        Shape::List(list) if list.wrapped => Value::Array(Vec::new()),
        Shape::Any | Shape::Special(_) | Shape::List(_) | Shape::Map(_) => Value::Null,
        Shape::Struct(declared) => {
            let written = declared.fields.iter().filter(|field| field.is_always_written());
            Value::Object(written.map(|field| (field.name.clone(), absent(field))).collect())
        }
    }
}

fn absent(field: &Field) -> Value {
    if field.pointer || matches!(field.shape, Shape::Bytes) { Value::Null } else { zero(&field.shape) }
}

fn canonicalize_special(special: Special, value: &mut Value) {
    let schema = schema_props;
    match (special, &mut *value) {
        (Special::Time | Special::MicroTime, Value::String(text)) if spelling::is_canonical_time(special, text) => {}
        (Special::SchemaOrArray | Special::SchemaOrBool | Special::SchemaOrStringArray, Value::Object(_)) => {
            canonicalize(schema(), value);
        }
        (Special::SchemaOrArray | Special::SchemaOrStringArray, Value::Array(items)) if items.is_empty() => {
            *value = Value::Null;
        }
        (Special::SchemaOrArray, Value::Array(items)) => items.iter_mut().for_each(|item| canonicalize(schema(), item)),
        _ => _ = spelling::respell(special, value),
    }
}

fn object<const SENT: bool>(declared: &Struct, entries: &mut Map) {
    let mut walk = FieldWalk::new(declared);
    entries.retain(|name, value| match (walk.seek(name), &declared.additional) {
        (Some(field), _) => keep::<SENT>(field, value),
        (None, Some(shape)) => {
            canonicalize(shape, value);
            true
        }
        (None, None) => false,
    });
    for field in walk.missing() {
        entries.insert(&field.name, absent(field));
    }
}

fn keep<const SENT: bool>(field: &Field, value: &mut Value) -> bool {
    if value.is_set() {
        tidy::<SENT>(&field.shape, value);
    }
    let is_empty = match field.shape {
        Shape::Struct(_) | Shape::Special(_) | Shape::Any => value.is_null(),
        _ if field.pointer => value.is_null(),
        _ => value.is_zero(),
    };
    if is_empty && field.is_always_written() {
        if !(SENT && matches!(value, Value::Array(_) | Value::Object(_))) {
            *value = absent(field);
        }
        return true;
    }
    !is_empty
}

/// Steps through a type's fields beside an object's entries, both in the order of their names.
pub(super) struct FieldWalk<'a> {
    ahead: &'a [Field],
    missing: SmallVec<[&'a Field; 16]>,
}

impl<'a> FieldWalk<'a> {
    pub(super) fn new(declared: &'a Struct) -> Self {
        Self { ahead: &declared.fields, missing: SmallVec::new() }
    }

    /// The field of that name, which must sort after the last one sought.
    pub(super) fn seek(&mut self, name: &str) -> Option<&'a Field> {
        while let [field, rest @ ..] = self.ahead {
            let order = compare(&field.name, name);
            if order.is_gt() {
                break;
            }
            self.ahead = rest;
            if order.is_eq() {
                return Some(field);
            }
            self.miss(field);
        }
        None
    }

    /// Notes that the object lacks a field.
    pub(super) fn miss(&mut self, field: &'a Field) {
        if field.is_always_written() {
            self.missing.push(field);
        }
    }

    /// The fields that are always written and that the object lacks.
    pub(super) fn missing(self) -> impl Iterator<Item = &'a Field> {
        self.missing.into_iter().chain(self.ahead.iter().filter(|field| field.is_always_written()))
    }
}

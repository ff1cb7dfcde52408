//! The tree that an object is while a request works on it.

mod literal;
mod map;

use std::fmt;
use std::ops::Index;

pub use map::Map;
pub(crate) use map::compare;

/// A string that holds up to 24 bytes inline, which covers nearly every key and most values.
pub type Str = compact_str::CompactString;

/// A JSON value. Objects keep their keys sorted, so equal values encode to equal bytes.
///
/// Reading never fails: what is absent or of another type reads as null, `""`, `0`, `false` or empty, which is also what
/// Kubernetes makes of an omitted field. The `as_*` methods tell the two apart.
#[derive(Clone, Default, PartialEq)]
pub enum Value {
    /// `null`, and any field that is absent.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number written without fraction or exponent that fits 64 bits.
    Int(i64),
    /// Any other number; always finite.
    Float(f64),
    /// Text.
    String(Str),
    /// A list.
    Array(Vec<Value>),
    /// Named values.
    Object(Map),
}

pub(crate) static NULL: Value = Value::Null;
static NO_ENTRIES: Map = Map::new();

impl Value {
    /// An object with no fields.
    pub const fn object() -> Self {
        Self::Object(Map::new())
    }

    /// The value at a dotted path of field names, such as `spec.template.metadata`.
    pub fn at(&self, path: &str) -> &Value {
        segments(path).fold(self, |value, name| &value[name])
    }

    /// The value at a dotted path, if it is there and not null.
    pub fn at_mut(&mut self, path: &str) -> Option<&mut Value> {
        segments(path).try_fold(self, Self::get_mut).filter(|value| value.is_set())
    }

    /// One field, whose name may hold dots.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.as_object()?.get(name)
    }

    /// One field, whose name may hold dots.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.as_object_mut()?.get_mut(name)
    }

    /// Whether a dotted path leads to anything but null.
    pub fn has(&self, path: &str) -> bool {
        self.at(path).is_set()
    }

    /// The place at a dotted path, making objects on the way. It holds null if it is new.
    pub fn entry(&mut self, path: &str) -> &mut Value {
        segments(path).fold(self, |value, name| value.make_object().entry(name))
    }

    /// Writes a value at a dotted path, making objects on the way. Writing null removes the field.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        match value.into() {
            Self::Null => drop(self.take(path)),
            value => *self.entry(path) = value,
        }
    }

    /// Writes a value at a dotted path unless one is there already.
    pub fn set_default(&mut self, path: &str, value: impl Into<Value>) {
        if !self.has(path) {
            self.set(path, value);
        }
    }

    /// Removes the field at a dotted path and returns it, or null.
    pub fn take(&mut self, path: &str) -> Value {
        let (parent, name) = match path.rsplit_once('.') {
            Some((parent, name)) => (self.at_mut(parent), name),
            None => (Some(self), path),
        };
        parent.and_then(Self::as_object_mut).and_then(|fields| fields.remove(name)).unwrap_or_default()
    }

    /// Makes the field at a dotted path what it is in `source`, absent included.
    pub fn copy_from(&mut self, source: &Value, path: &str) {
        self.set(path, source.at(path).clone());
    }

    /// The items of the list at a dotted path, for changing in place.
    pub fn each_mut(&mut self, path: &str) -> &mut [Value] {
        match self.at_mut(path) {
            Some(Self::Array(items)) => items,
            _ => &mut [],
        }
    }

    /// Appends to the list at a dotted path, making it if need be.
    pub fn push(&mut self, path: &str, item: impl Into<Value>) {
        self.entry(path).make_array().push(item.into());
    }

    /// This value's fields, after replacing it with an empty object if it is anything else.
    pub fn make_object(&mut self) -> &mut Map {
        match self {
            Self::Object(fields) => fields,
            other => {
                *other = Self::object();
                other.make_object()
            }
        }
    }

    /// This value's items, after replacing it with an empty list if it is anything else.
    pub fn make_array(&mut self) -> &mut Vec<Value> {
        match self {
            Self::Array(items) => items,
            other => {
                *other = Self::Array(Vec::new());
                other.make_array()
            }
        }
    }

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether this is anything but null.
    pub fn is_set(&self) -> bool {
        !self.is_null()
    }

    /// Whether this is null, `false`, `0`, `""`, `[]` or `{}`.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(value) => !value,
            Self::Int(value) => *value == 0,
            Self::Float(value) => *value == 0.0,
            Self::String(text) => text.is_empty(),
            Self::Array(items) => items.is_empty(),
            Self::Object(fields) => fields.is_empty(),
        }
    }

    /// The text, or `""`.
    pub fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The integer, or 0.
    pub fn int(&self) -> i64 {
        self.as_int().unwrap_or_default()
    }

    /// Whether this is `true`.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// The list's items, or none.
    pub fn items(&self) -> &[Value] {
        self.as_array().unwrap_or_default()
    }

    /// The texts in a list of strings.
    pub fn strs(&self) -> impl Iterator<Item = &str> + Clone {
        self.items().iter().map(Self::str)
    }

    /// The object's fields, or none.
    pub fn entries(&self) -> &Map {
        self.as_object().unwrap_or(&NO_ENTRIES)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The integer, if this is one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The number, if this is one of either kind.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The items, if this is a list.
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The items, if this is a list.
    pub fn as_array_mut(&mut self) -> Option<&mut Vec<Value>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The fields, if this is an object.
    pub fn as_object(&self) -> Option<&Map> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// The fields, if this is an object.
    pub fn as_object_mut(&mut self) -> Option<&mut Map> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// The JSON name of this value's type, for messages.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Float(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// The integer that a float such as `1.0` stands for.
    pub fn as_whole_float(&self) -> Option<i64> {
        match self {
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(63) => Some(*number as i64),
            _ => None,
        }
    }

    /// Turns each float such as `1.0` into an integer, as writing the value as JSON and reading it again would.
    pub fn round_whole_floats(&mut self) {
        if let Some(whole) = self.as_whole_float() {
            *self = Self::Int(whole);
        }
        match self {
            Self::Array(items) => items.iter_mut().for_each(Self::round_whole_floats),
            Self::Object(fields) => fields.iter_mut().for_each(|(_, field)| field.round_whole_floats()),
            _ => {}
        }
    }

    /// How many lists and objects lie inside one another at the deepest point.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Object(fields) => 1 + fields.values().map(Self::depth).max().unwrap_or(0),
            _ => 0,
        }
    }
}

/// Splits at dots. Paths are a few bytes long, where a plain scan beats the searcher behind `str::split`.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(path);
    std::iter::from_fn(move || {
        let path = rest?;
        let dot = path.bytes().position(|byte| byte == b'.');
        rest = dot.map(|dot| &path[dot + 1..]);
        Some(&path[..dot.unwrap_or(path.len())])
    })
}

impl Index<&str> for Value {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.get(name).unwrap_or(&NULL)
    }
}

impl Index<usize> for Value {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        self.items().get(index).unwrap_or(&NULL)
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&crate::json::to_vec(self)))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

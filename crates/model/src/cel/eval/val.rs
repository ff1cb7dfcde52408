//! Values at run time. Those that come from an object stay in it, and are read through their declared types.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use ipnet::IpNet;

use super::built::BuiltObject;
use super::{Amount, Zoned};
use crate::cel::access::{Decision, PendingCheck};
use crate::cel::budget::Meter;
use crate::cel::error::{EvalError, EvalResult, fail};
use crate::cel::types::{DYN, ListIdentity, full_name};
use crate::cel::{Pattern, Type};
use crate::{Map, Value};

/// How deeply the lists, maps and optionals that an expression builds may nest.
const MAX_NESTING: u8 = 32;

#[derive(Clone)]
pub(in crate::cel) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    Timestamp(Zoned),
    /// In nanoseconds.
    Duration(i64),
    Type(&'static str),
    /// A list in an object, with its own type.
    Items(&'a [Value], &'a Type),
    /// A map or an object in an object, with its own type.
    Entries(&'a Map, &'a Type),
    List(Rc<Nested<BuiltList<'a>>>),
    Map(Rc<Nested<BTreeMap<Key<'a>, Val<'a>>>>),
    Object(Rc<Nested<BuiltObject<'a>>>),
    Optional(Option<Rc<Nested<Val<'a>>>>),
    Pattern(&'a Pattern),
    Opaque(Rc<Opaque<'a>>),
}

/// A list that an expression has built.
pub(in crate::cel) struct BuiltList<'a> {
    pub items: Vec<Val<'a>>,
    kind: &'a ListIdentity,
}

/// Something built of other values, which knows how deep they go.
pub(in crate::cel) struct Nested<T> {
    pub inner: T,
    depth: u8,
}

/// The values of the libraries' own types.
pub(in crate::cel) enum Opaque<'a> {
    Quantity(Amount),
    Url(Box<str>),
    Ip(IpAddr),
    Cidr(IpNet),
    Semver(semver::Version),
    Format(&'static str),
    /// An authorization check, with the name of its type, which tells how far it has been built.
    Check(&'static str, Box<PendingCheck<'a>>),
    Decision(Decision),
}

#[derive(Clone)]
pub(in crate::cel) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

/// A map's key: null, a boolean, a number or a string.
#[derive(Clone)]
pub(in crate::cel) struct Key<'a>(pub Val<'a>);

impl<'a> Key<'a> {
    pub fn new(key: Val<'a>, meter: &mut Meter) -> EvalResult<Self> {
        match &key {
            Val::Null | Val::Bool(_) | Val::Int(_) | Val::Uint(_) => {}
            Val::Double(number) if !number.is_nan() => {}
            Val::String(text) => meter.read(text.len())?,
            _ => return fail(format_args!("unsupported key type: {}", key.type_name())),
        }
        Ok(Self(key))
    }
}

fn nest<T>(inner: T, below: Option<u8>) -> EvalResult<Rc<Nested<T>>> {
    let depth = below.unwrap_or(0) + 1;
    if depth > MAX_NESTING { fail("the value is nested too deeply") } else { Ok(Rc::new(Nested { inner, depth })) }
}

impl<'a> Val<'a> {
    pub fn text(text: &str) -> Self {
        Self::String(Text::Shared(text.into()))
    }

    pub fn list(items: Vec<Self>) -> EvalResult<Self> {
        Self::list_of_kind(items, &ListIdentity::Ordered)
    }

    pub fn list_of_kind(items: Vec<Self>, kind: &'a ListIdentity) -> EvalResult<Self> {
        let below = items.iter().map(Self::depth).max();
        nest(BuiltList { items, kind }, below).map(Self::List)
    }

    pub fn map(entries: BTreeMap<Key<'a>, Self>) -> EvalResult<Self> {
        let below = entries.values().map(Self::depth).max();
        nest(entries, below).map(Self::Map)
    }

    pub fn object(object: BuiltObject<'a>) -> EvalResult<Self> {
        let below = object.fields.values().map(Self::depth).max();
        nest(object, below).map(Self::Object)
    }

    pub fn optional(value: Option<Self>) -> EvalResult<Self> {
        let below = value.as_ref().map(Self::depth);
        value.map(|value| nest(value, below)).transpose().map(Self::Optional)
    }

    fn depth(&self) -> u8 {
        match self {
            Self::List(list) => list.depth,
            Self::Map(map) => map.depth,
            Self::Object(object) => object.depth,
            Self::Optional(Some(value)) => value.depth,
            _ => 0,
        }
    }

    pub fn bool(&self) -> EvalResult<bool> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(EvalError::NoSuchOverload) }
    }

    pub fn int(&self) -> EvalResult<i64> {
        if let Self::Int(number) = self { Ok(*number) } else { Err(EvalError::NoSuchOverload) }
    }

    pub fn str(&self) -> EvalResult<&str> {
        if let Self::String(text) = self { Ok(text) } else { Err(EvalError::NoSuchOverload) }
    }

    pub fn opaque(&self) -> EvalResult<&Opaque<'a>> {
        if let Self::Opaque(opaque) = self { Ok(opaque) } else { Err(EvalError::NoSuchOverload) }
    }

    pub fn option(&self) -> EvalResult<Option<Self>> {
        let Self::Optional(value) = self else { return Err(EvalError::NoSuchOverload) };
        Ok(value.as_ref().map(|value| value.inner.clone()))
    }

    pub fn list_kind(&self) -> Option<&'a ListIdentity> {
        match self {
            Self::Items(_, declared) => Some(declared.list_kind()),
            Self::List(list) => Some(list.inner.kind),
            _ => None,
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Entries(..) | Self::Map(_))
    }

    /// How many bytes, items or entries it has; 1 if it is not made of any.
    pub fn size(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Items(items, _) => items.len(),
            Self::Entries(entries, _) => entries.len(),
            Self::List(list) => list.inner.items.len(),
            Self::Map(map) => map.inner.len(),
            Self::Pattern(pattern) => pattern.source().len(),
            Self::Opaque(opaque) => match &**opaque {
                Opaque::Url(url) => url.len(),
                Opaque::Quantity(amount) => 1 + amount.quantity.digits() / 4,
                Opaque::Semver(version) => 1 + version.pre.len() + version.build.len(),
                _ => 1,
            },
            _ => 1,
        }
    }

    /// The length, if it is a list.
    pub fn length(&self) -> EvalResult<usize> {
        self.list_kind().map(|_| self.size()).ok_or(EvalError::NoSuchOverload)
    }

    /// The item of a list at an index below its length.
    pub fn item(&self, index: usize, meter: &mut Meter) -> EvalResult<Self> {
        match self {
            Self::Items(items, declared) => Self::read(&items[index], declared.element().unwrap_or(&DYN), meter),
            Self::List(list) => Ok(list.inner.items[index].clone()),
            _ => Err(EvalError::NoSuchOverload),
        }
    }

    /// A copy of a list's items.
    pub fn items(&self, meter: &mut Meter) -> EvalResult<Vec<Self>> {
        meter.step(4 * self.length()?)?;
        (0..self.size()).map(|index| self.item(index, meter)).collect()
    }

    /// Shows `visit` each index of a list or key of a map, with its value, for as long as it answers true.
    pub fn each(
        &self,
        meter: &mut Meter,
        mut visit: impl FnMut(Self, Self, &mut Meter) -> EvalResult<bool>,
    ) -> EvalResult<bool> {
        let mut built = if let Self::Map(map) = self { Some(map.inner.iter()) } else { None };
        for index in 0..if self.is_map() { self.size() } else { self.length()? } {
            let (key, value) = if let Self::Entries(entries, declared) = self {
                let (key, value) = &entries.as_slice()[index];
                (key.as_str().into(), Self::read(value, member_type(declared, key), meter)?)
            } else if let Some((key, value)) = built.as_mut().and_then(Iterator::next) {
                (key.0.clone(), value.clone())
            } else {
                (Self::Int(index as i64), self.item(index, meter)?)
            };
            if !visit(key, value, meter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What a map has under a key, be it a field of its type or not.
    pub fn entry(&self, key: &Self, meter: &mut Meter) -> EvalResult<Option<Self>> {
        match (self, key) {
            (Self::Entries(entries, declared), Self::String(key)) => {
                meter.read(key.len())?;
                entries.get(key).map(|value| Self::read(value, member_type(declared, key), meter)).transpose()
            }
            (Self::Entries(..), _) if self.has_schema() => Err(EvalError::NoSuchOverload),
            (Self::Entries(..), _) => Ok(None),
            (Self::Map(map), _) => match Key::new(key.clone(), meter) {
                Err(EvalError::Failed(_)) => Ok(None),
                key => Ok(map.inner.get(&key?).cloned()),
            },
            _ => Err(EvalError::NoSuchOverload),
        }
    }

    /// What `self[key]` or `self.key` is, if it is there.
    pub fn member(&self, key: &Self, meter: &mut Meter) -> EvalResult<Option<Self>> {
        if let (Self::Entries(entries, declared), Self::String(name)) = (self, key)
            && let Type::Object(object) = declared.bare()
            && object.is_of_schema
        {
            meter.step(name.len() / 8)?;
            let Some((name, field)) = object.read(name) else { return Ok(None) };
            let value = entries.get(name).filter(|value| !value.is_null());
            return value.map(|value| Self::read(value, field, meter)).transpose();
        }
        if let (Self::Object(object), Self::String(name)) = (self, key) {
            meter.read(name.len())?;
            return Ok(object.inner.fields.get(&**name).cloned());
        }
        key.check_as_key()?;
        if self.is_map() {
            return self.entry(key, meter);
        }
        let index = match *key {
            _ if self.list_kind().is_none() => return Ok(None),
            Self::Int(index) => i128::from(index),
            Self::Uint(index) => i128::from(index),
            Self::Double(index) if index.fract() == 0.0 => index as i128,
            Self::Double(_) => return fail(format_args!("unsupported index value {} in list", key.spell()?)),
            _ => return fail(format_args!("unsupported index type '{}' in list", key.type_name())),
        };
        let length = self.length()?;
        usize::try_from(index).ok().filter(|index| *index < length).map(|index| self.item(index, meter)).transpose()
    }

    /// Whether it can stand in the brackets of `a[b]`.
    pub fn check_as_key(&self) -> EvalResult<()> {
        match self {
            Self::String(_) | Self::Int(_) | Self::Uint(_) | Self::Double(_) | Self::Bool(_) => Ok(()),
            other => fail(format_args!("invalid qualifier type: {}", other.go_type())),
        }
    }

    /// Its type in Kubernetes' program, which some messages show.
    pub fn go_type(&self) -> &'static str {
        match self {
            Self::Null => "types.Null",
            Self::Bool(_) => "types.Bool",
            Self::Int(_) => "types.Int",
            Self::Uint(_) => "types.Uint",
            Self::Double(_) => "types.Double",
            Self::String(_) => "types.String",
            Self::Bytes(_) => "types.Bytes",
            Self::Timestamp(_) => "types.Timestamp",
            Self::Duration(_) => "types.Duration",
            Self::Type(_) => "*types.Type",
            Self::Optional(_) => "*types.Optional",
            Self::Items(..) | Self::List(_) => "*types.baseList",
            Self::Entries(..) | Self::Map(_) => "*types.baseMap",
            other => other.type_name(),
        }
    }

    /// What `type()` calls it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Type(_) => "type",
            Self::Items(..) | Self::List(_) => "list",
            Self::Entries(..) | Self::Map(_) => "map",
            Self::Object(object) => object.inner.family(),
            Self::Optional(_) => "optional_type",
            Self::Opaque(opaque) => full_name(opaque.name()),
        }
    }

    /// Whether it may be passed where a signature has this type. Of a list only the first item is looked at.
    pub fn is_a(&self, expected: &Type, meter: &mut Meter) -> EvalResult<bool> {
        Ok(match (self, expected) {
            (Self::Items(..) | Self::List(_), Type::List(item)) => {
                let takes_any = matches!(**item, Type::Dyn | Type::Parameter(_));
                takes_any || self.size() == 0 || self.item(0, meter)?.is_a(item, meter)?
            }
            (Self::Opaque(opaque), Type::Opaque(name)) => opaque.name() == *name,
            (_, Type::Dyn | Type::Parameter(_))
            | (Self::Bool(_), Type::Bool)
            | (Self::Int(_), Type::Int)
            | (Self::Uint(_), Type::Uint)
            | (Self::Double(_), Type::Double)
            | (Self::String(_) | Self::Pattern(_), Type::String)
            | (Self::Bytes(_), Type::Bytes)
            | (Self::Timestamp(_), Type::Timestamp)
            | (Self::Duration(_), Type::Duration)
            | (Self::Entries(..) | Self::Map(_), Type::Map(_))
            | (Self::Optional(_), Type::Optional(_)) => true,
            _ => false,
        })
    }
}

impl Opaque<'_> {
    /// The name of its type in signatures.
    fn name(&self) -> &'static str {
        match self {
            Self::Quantity(_) => "Quantity",
            Self::Url(_) => "URL",
            Self::Ip(_) => "IP",
            Self::Cidr(_) => "CIDR",
            Self::Semver(_) => "Semver",
            Self::Format(_) => "Format",
            Self::Check(name, _) => name,
            Self::Decision(_) => "Decision",
        }
    }
}

fn member_type<'a>(declared: &'a Type, name: &str) -> &'a Type {
    declared.element().or_else(|| declared.field(name)).unwrap_or(&DYN)
}

impl<'a> From<&'a str> for Val<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl From<bool> for Val<'_> {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl<'a> From<Opaque<'a>> for Val<'a> {
    fn from(opaque: Opaque<'a>) -> Self {
        Self::Opaque(Rc::new(opaque))
    }
}

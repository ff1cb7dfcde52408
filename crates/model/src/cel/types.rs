//! The static types of expressions.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::escape::{escape, is_keyword, unescape};
use crate::Str;

pub(super) type ObjectFields = BTreeMap<Str, Type>;

/// The type of an apply configuration. Those of its parts have their paths appended, as in `Object.spec`.
pub(super) const OBJECT: &str = "Object";
/// The type of one operation of a JSON patch.
pub(super) const JSON_PATCH: &str = "JSONPatch";
/// The fields of a `JSONPatch` that hold strings. Its only other field is `value`.
pub(super) const JSON_PATCH_TEXTS: [&str; 3] = ["from", "op", "path"];

pub(super) static DYN: Type = Type::Dyn;

/// The type of a variable or an expression. It is cheap to clone.
#[derive(Clone, Debug)]
pub enum Type {
    /// Known only at run time.
    Dyn,
    /// The type of `null`.
    Null,
    /// `bool`.
    Bool,
    /// `int`.
    Int,
    /// `uint`.
    Uint,
    /// `double`.
    Double,
    /// `string`.
    String,
    /// `bytes`, held as base64.
    Bytes,
    /// An instant, held as RFC 3339 or as a date.
    Timestamp,
    /// A length of time, held as in `1h30m`.
    Duration,
    /// The type of a type, with that type.
    Type(Arc<Type>),
    /// A list, with the type of its items.
    List(Arc<Type>),
    /// A map, with the types of its keys and values.
    Map(Arc<MapType>),
    /// A value that may be absent.
    Optional(Arc<Type>),
    /// Named fields.
    Object(Arc<ObjectType>),
    /// What a mutation builds, by its name: `Object`, `Object.spec` or `JSONPatch`.
    Built(Arc<str>),
    /// A library's own type, such as `Quantity`.
    Opaque(&'static str),
    /// Another type, with what a schema says about its values.
    Bounded(Arc<Bounded>),
    /// Whichever type fits, such as that of the items of `[]`.
    Open,
    /// The type of a subexpression that has an error. It fits anywhere, so that one error is reported once.
    Mistaken,
    /// A parameter in a function's signature.
    Parameter(usize),
}

/// The types of a map's keys and values.
#[derive(Debug, PartialEq)]
pub struct MapType {
    /// The type of its keys.
    pub key: Type,
    /// The type of its values.
    pub value: Type,
}

/// The fields of an object. Two objects have the same type if they have the same name, or place in a schema.
#[derive(Debug)]
pub struct ObjectType {
    pub(super) name: &'static str,
    pub(super) identity: u64,
    /// Sorted, under their names in JSON.
    pub(super) fields: Box<[(Str, Type)]>,
    /// In a custom resource names are escaped, and a field that is null counts as absent.
    pub(super) is_of_schema: bool,
}

/// A type with the limits of its values.
#[derive(Debug)]
pub struct Bounded {
    pub(super) bare: Type,
    /// The most bytes, items or entries.
    pub(super) max_size: u64,
    /// The fewest bytes that a value takes in JSON.
    pub(super) min_bytes: u64,
    pub(super) list: ListIdentity,
    /// Whether a value of another JSON type is an error, as `2.0` is for an integer.
    pub(super) is_strict: bool,
}

/// What identifies the items of a list.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ListIdentity {
    Ordered,
    Set,
    Keyed(Box<[Str]>),
}

pub(super) fn identity(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

impl Type {
    /// `list(item)`.
    pub fn list(item: Self) -> Self {
        Self::List(Arc::new(item))
    }

    /// `map(key, value)`.
    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(MapType { key, value }))
    }

    /// `optional_type(inner)`.
    pub fn optional(inner: Self) -> Self {
        Self::Optional(Arc::new(inner))
    }

    /// `Object`, which an apply configuration yields.
    pub fn apply_configuration() -> Self {
        Self::Built(OBJECT.into())
    }

    /// `list(JSONPatch)`, which a JSON patch yields.
    pub fn json_patch() -> Self {
        Self::list(Self::Built(JSON_PATCH.into()))
    }

    pub(super) fn of_type(inner: Self) -> Self {
        Self::Type(Arc::new(inner))
    }

    /// The type that a name in an expression stands for.
    pub(super) fn named(name: &str) -> Option<(&'static str, Self)> {
        Some(match name {
            "bool" => ("bool", Self::Bool),
            "bytes" => ("bytes", Self::Bytes),
            "double" => ("double", Self::Double),
            "google.protobuf.Duration" => ("google.protobuf.Duration", Self::Duration),
            "google.protobuf.Timestamp" => ("google.protobuf.Timestamp", Self::Timestamp),
            "int" => ("int", Self::Int),
            "list" => ("list", Self::list(Self::Dyn)),
            "map" => ("map", Self::map(Self::Dyn, Self::Dyn)),
            "net.CIDR" => ("net.CIDR", Self::Opaque("CIDR")),
            "net.IP" => ("net.IP", Self::Opaque("IP")),
            "null_type" => ("null_type", Self::Null),
            "optional_type" => ("optional_type", Self::optional(Self::Dyn)),
            "string" => ("string", Self::String),
            "type" => ("type", Self::Opaque("type")),
            "uint" => ("uint", Self::Uint),
            _ => return None,
        })
    }

    /// An object type with these fields.
    pub fn object<'a>(name: &'static str, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields: ObjectFields = fields.into_iter().map(|(name, field)| (name.into(), field)).collect();
        let fields = fields.into_iter().collect();
        Self::Object(Arc::new(ObjectType { name, identity: identity(name), fields, is_of_schema: false }))
    }

    /// This type, limited to values of at most `max_size` bytes, items or entries.
    pub fn at_most(self, max_size: u64) -> Self {
        let bare = self.bare().clone();
        Self::Bounded(Arc::new(Bounded { bare, max_size, min_bytes: 1, list: ListIdentity::Ordered, is_strict: false }))
    }

    /// The type without its bounds.
    pub fn bare(&self) -> &Self {
        match self {
            Self::Bounded(bounded) => &bounded.bare,
            _ => self,
        }
    }

    /// The type of an object's field, by its name in JSON.
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self.bare() {
            Self::Object(object) => object.find(name).map(|(_, field)| field),
            _ => None,
        }
    }

    /// The type of a list's items or a map's values.
    pub fn element(&self) -> Option<&Self> {
        match self.bare() {
            Self::List(item) => Some(item),
            Self::Map(entry) => Some(&entry.value),
            _ => None,
        }
    }

    pub(super) fn max_size(&self) -> Option<u64> {
        match self {
            Self::Bounded(bounded) => Some(bounded.max_size),
            _ => None,
        }
    }

    pub(super) fn list_kind(&self) -> &ListIdentity {
        match self {
            Self::Bounded(bounded) => &bounded.list,
            _ => &ListIdentity::Ordered,
        }
    }

    pub(super) fn is_strict(&self) -> bool {
        matches!(self, Self::Bounded(bounded) if bounded.is_strict)
    }

    pub(super) fn is_unsettled(&self) -> bool {
        matches!(self, Self::Open) || matches!(self, Self::List(item) if matches!(**item, Self::Open))
    }

    pub(super) fn is_dynamic(&self) -> bool {
        matches!(self.bare(), Self::Dyn | Self::Open | Self::Mistaken)
    }

    /// The type that covers both, if one may stand where the other is expected.
    pub(super) fn unify(&self, other: &Self) -> Option<Self> {
        Some(match (self.bare(), other.bare()) {
            (Self::Open, known) | (known, Self::Open) => known.clone(),
            (Self::Dyn, _) | (_, Self::Dyn) => Self::Dyn,
            (first @ Self::Mistaken, _) | (first, Self::Mistaken) | (first @ Self::Type(_), Self::Type(_)) => {
                first.clone()
            }
            (Self::Null, nullable) | (nullable, Self::Null) if nullable.is_nullable() => self.bare().clone(),
            (Self::List(left), Self::List(right)) => Self::list(left.unify(right)?),
            (Self::Optional(left), Self::Optional(right)) => Self::optional(left.unify(right)?),
            (Self::Map(left), Self::Map(right)) => {
                Self::map(left.key.unify(&right.key)?, left.value.unify(&right.value)?)
            }
            (left, right) => (left == right).then(|| left.clone())?,
        })
    }

    fn is_nullable(&self) -> bool {
        matches!(
            self,
            Self::Object(_) | Self::Built(_) | Self::Opaque(_) | Self::Optional(_) | Self::Timestamp | Self::Duration
        )
    }

    /// The type with each of its innermost types replaced, where `replace` has a replacement.
    pub(super) fn substitute(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Self {
        match self {
            Self::List(item) => Self::list(item.substitute(replace)),
            Self::Optional(inner) => Self::optional(inner.substitute(replace)),
            Self::Type(inner) => Self::of_type(inner.substitute(replace)),
            Self::Map(entry) => Self::map(entry.key.substitute(replace), entry.value.substitute(replace)),
            _ => replace(self).unwrap_or_else(|| self.clone()),
        }
    }

    /// How many types it takes to write this one.
    pub(super) fn weight(&self) -> usize {
        match self.bare() {
            Self::List(inner) | Self::Optional(inner) | Self::Type(inner) => 1 + inner.weight(),
            Self::Map(entry) => 1 + entry.key.weight() + entry.value.weight(),
            _ => 1,
        }
    }
}

impl ObjectType {
    fn find(&self, name: &str) -> Option<&(Str, Type)> {
        self.fields.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok().map(|at| &self.fields[at])
    }

    /// The field that an expression calls `name`. A keyword such as `namespace` need not be escaped.
    pub(super) fn select(&self, name: &str) -> Option<&(Str, Type)> {
        self.read(name).filter(|(property, _)| !self.is_of_schema || is_keyword(name) || escape(property) == name)
    }

    /// The type of the field whose name is exactly this, once it is escaped.
    pub(super) fn select_strictly(&self, name: &str) -> Option<&Type> {
        self.select(name).filter(|_| !is_keyword(name)).map(|(_, field)| field)
    }

    /// The field that a run finds under `name`.
    pub(super) fn read(&self, name: &str) -> Option<&(Str, Type)> {
        if self.is_of_schema { self.find(&unescape(name)?) } else { self.find(name) }
    }
}

/// What expressions and messages call a library's type.
pub(super) fn full_name(opaque: &'static str) -> &'static str {
    match opaque {
        "IP" => "net.IP",
        "CIDR" => "net.CIDR",
        "URL" => "kubernetes.URL",
        "Quantity" => "kubernetes.Quantity",
        "Semver" => "kubernetes.Semver",
        "Format" => "kubernetes.NamedFormat",
        "Authorizer" => "kubernetes.authorization.Authorizer",
        "PathCheck" => "kubernetes.authorization.PathCheck",
        "GroupCheck" => "kubernetes.authorization.GroupCheck",
        "ResourceCheck" => "kubernetes.authorization.ResourceCheck",
        "Decision" => "kubernetes.authorization.Decision",
        other => other,
    }
}

/// Bounds make no difference.
impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        match (self.bare(), other.bare()) {
            (Self::List(left), Self::List(right)) | (Self::Optional(left), Self::Optional(right)) => left == right,
            (Self::Type(left), Self::Type(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Object(left), Self::Object(right)) => left.identity == right.identity,
            (Self::Built(left), Self::Built(right)) => left == right,
            (Self::Opaque(left), Self::Opaque(right)) => left == right,
            (left, right) => std::mem::discriminant(left) == std::mem::discriminant(right),
        }
    }
}

/// The alternate form has the names that types have at run time, such as `null_type`.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, parameters): (&str, &[&Self]) = match self {
            Self::Bounded(bounded) => return bounded.bare.fmt(out),
            Self::Built(name) => (&**name, &[]),
            Self::List(item) => ("list", &[item]),
            Self::Map(entry) => ("map", &[&entry.key, &entry.value]),
            Self::Optional(inner) => ("optional_type", &[inner]),
            Self::Type(inner) => ("type", &[inner]),
            scalar => (scalar.plain_name(out.alternate()), &[]),
        };
        out.write_str(name)?;
        for (position, parameter) in parameters.iter().enumerate() {
            out.write_str(if position == 0 { "(" } else { ", " })?;
            parameter.fmt(out)?;
        }
        out.write_str(if parameters.is_empty() { "" } else { ")" })
    }
}

impl Type {
    /// The name without any parameters, as it is `at_run_time` or in the checker's messages.
    pub(super) fn plain_name(&self, at_run_time: bool) -> &'static str {
        match self {
            Self::Null if at_run_time => "null_type",
            Self::Timestamp if at_run_time => "google.protobuf.Timestamp",
            Self::Duration if at_run_time => "google.protobuf.Duration",
            Self::Bounded(bounded) => bounded.bare.plain_name(at_run_time),
            Self::Dyn | Self::Open | Self::Parameter(_) => "dyn",
            Self::Mistaken => "!error!",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Timestamp => "timestamp",
            Self::Duration => "duration",
            Self::Type(_) => "type",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Object(object) => object.name,
            Self::Built(_) => OBJECT,
            Self::Opaque(name) => full_name(name),
        }
    }
}

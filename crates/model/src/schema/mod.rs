//! What values a kind holds, as data. Built-in kinds and custom resources share these types.

mod arbitrary;
mod canonical;
mod conform;
mod former;
mod gated;
mod mismatch;
mod openapi;
mod read;
mod resources;
mod spelling;
pub(crate) mod table;
#[cfg(test)]
mod tests;
mod types;

use std::sync::Arc;

pub use arbitrary::arbitrary;
pub use canonical::{canonicalize, canonicalize_sent, zero};
pub use conform::{ConformError, Decoder, Dropped, MAX_IMPLIED_VALUES, conform};
pub use former::is_former_version;
pub use gated::{drop_disabled, gates_in_use};
pub use openapi::from_openapi;
pub(crate) use openapi::{list_kind, resource_fields};
pub use resources::{ResourceFacts, SubresourceFacts, resources};
pub(crate) use types::schema_props;
pub use types::{Types, builtin, kinds, object_meta, of_kind};

use crate::structural::LazySchema;
use crate::{Gate, Str, Value};

/// The type of a value.
#[derive(Clone, Debug)]
pub enum Shape {
    /// Anything, kept as it is. For field ownership its objects merge by key and its lists are atomic.
    Any,
    /// A boolean.
    Bool,
    /// An integer of 32 bits.
    Int32,
    /// An integer of 64 bits.
    Int64,
    /// Any number.
    Float,
    /// Text.
    String,
    /// Bytes, as base64 text.
    Bytes,
    /// A type with an encoding of its own.
    Special(Special),
    /// A list.
    List(Arc<List>),
    /// An object whose keys are the user's.
    Map(Arc<MapOf>),
    /// An object with declared fields.
    Struct(StructRef),
}

/// The Kubernetes types whose JSON and protobuf forms do not follow from their fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// RFC 3339 in UTC, in whole seconds.
    Time,
    /// RFC 3339 in UTC, with six decimals.
    MicroTime,
    /// A Go duration such as `1h30m`.
    Duration,
    /// A quantity such as `100m` or `1Gi`.
    Quantity,
    /// A 32-bit integer or text.
    IntOrString,
    /// Any JSON, usually a whole object.
    RawExtension,
    /// A set of field paths.
    FieldsV1,
    /// Any JSON inside a CRD's schema.
    Json,
    /// A schema or a list of schemas.
    SchemaOrArray,
    /// A schema or a boolean.
    SchemaOrBool,
    /// A schema or a list of strings.
    SchemaOrStringArray,
}

/// A list type.
#[derive(Debug)]
pub struct List {
    /// The type of each item.
    pub item: Shape,
    /// How server-side apply tells items apart.
    pub kind: ListKind,
    /// Whether protobuf wraps the list in a message of its own, as it does `ExtraValue` and `Verbs`.
    pub wrapped: bool,
}

/// `x-kubernetes-list-type`.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum ListKind {
    /// Owned and replaced as a whole.
    #[default]
    Atomic,
    /// Items are distinct values.
    Set,
    /// Items are objects, identified by these fields (sorted by name).
    Keyed(Vec<Str>),
}

/// A map type.
#[derive(Debug)]
pub struct MapOf {
    /// The type of each entry.
    pub value: Shape,
    /// Whether it is owned and replaced as a whole.
    pub atomic: bool,
}

/// An object type.
#[derive(Clone, Debug, Default)]
pub struct Struct {
    /// The OpenAPI name, such as `io.k8s.api.core.v1.Pod`; empty inside a custom resource.
    pub name: Str,
    /// The fields as JSON has them, those of inlined types included, sorted by name.
    pub fields: Vec<Field>,
    /// The type of undeclared fields, if they are allowed.
    pub additional: Option<Shape>,
    /// Whether it is owned and replaced as a whole.
    pub atomic: bool,
    /// The positions of the fields that have a gate, or may hold a field with one at any depth.
    pub gated: Vec<u16>,
}

impl Struct {
    /// The declared field of that name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|at| &self.fields[at])
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.fields.binary_search_by(|field| crate::value::compare(&field.name, name)).ok()
    }
}

/// One field of an object type.
#[derive(Clone, Debug)]
pub struct Field {
    /// The JSON name.
    pub name: Str,
    /// The type.
    pub shape: Shape,
    /// The default that the schema declares. It stands in for a list key that an applied item leaves out.
    pub default: Option<Value>,
    /// Whether zero and absent differ.
    pub pointer: bool,
    /// Whether JSON leaves it out when it is empty.
    pub omit_empty: bool,
    /// How a strategic merge patch treats it.
    pub patch: PatchStrategy,
    /// Whether JSON leaves it out when it is zero, even though it is an object or a time.
    pub omit_zero: bool,
    /// Its protobuf number, behind those of the inlined types that it lies in, padded with zeros.
    pub number: [u16; 3],
    /// What OpenAPI says about a built-in field beyond its type.
    pub published: Published,
    /// What decides whether a write may set it.
    pub gate: FieldGate,
}

/// Why a built-in field may be [dropped](drop_disabled) from a write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldGate {
    /// It is always kept.
    #[default]
    None,
    /// It is kept while this gate is on.
    Switchable(Gate),
    /// Its gate is off, and Roadstead lacks the feature.
    Off,
    /// Only another release has it.
    OtherRelease,
}

impl Field {
    /// An optional field whose zero value differs from its absence, as those of custom resources do.
    pub fn new(name: impl Into<Str>, shape: Shape) -> Self {
        Self {
            name: name.into(),
            shape,
            default: None,
            pointer: true,
            omit_empty: true,
            patch: PatchStrategy::default(),
            omit_zero: false,
            number: [0; 3],
            published: Published::default(),
            gate: FieldGate::None,
        }
    }

    /// Whether JSON has this field even when it holds nothing. `omitempty` has no effect on a Go struct.
    fn is_always_written(&self) -> bool {
        let is_go_struct = !self.pointer && matches!(self.shape, Shape::Struct(_) | Shape::Special(_));
        !self.omit_zero && (!self.omit_empty || is_go_struct)
    }
}

/// What OpenAPI says about a built-in field. The server enforces none of it: each kind has its own validation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Published {
    /// Whether it is listed as required.
    pub required: bool,
    /// The allowed values of the field or of its items, joined by commas; empty if any will do.
    pub choices: &'static str,
    /// `x-kubernetes-list-type`, or empty.
    pub list_type: &'static str,
    /// `x-kubernetes-list-map-keys`, joined by commas.
    pub list_keys: &'static str,
    /// `x-kubernetes-map-type`, or empty.
    pub map_type: &'static str,
}

/// `x-kubernetes-patch-strategy` and `x-kubernetes-patch-merge-key`.
#[derive(Clone, Debug, Default)]
pub struct PatchStrategy {
    /// A list is merged rather than replaced.
    pub merge: bool,
    /// An object is replaced rather than merged.
    pub replace: bool,
    /// Clients send `$retainKeys` for it.
    pub retain_keys: bool,
    /// The field that identifies the items of a merged list of objects.
    pub merge_key: Option<Str>,
}

/// An object type: one of the built-in table, where types refer to each other in cycles, or one made at run time.
#[derive(Clone, Debug)]
pub enum StructRef {
    /// A type of the built-in table, as one release has it.
    Builtin(u16),
    /// Part of a custom resource's schema.
    Owned(Arc<Struct>),
    /// A whole custom resource. It has no Go type, so [`conform`] only prunes it, and [`canonicalize`] only touches its
    /// metadata.
    Custom(Arc<LazySchema>),
}

impl std::ops::Deref for StructRef {
    type Target = Struct;

    #[inline]
    fn deref(&self) -> &Struct {
        match self {
            Self::Builtin(number) => &table::entry(*number).declared,
            Self::Owned(owned) => owned,
            Self::Custom(schema) => schema.fields(),
        }
    }
}

//! What the cost estimate knows about the size of a value.
//!
//! Whether a CRD is accepted depends on it, so it knows neither more nor less than Kubernetes' estimate does.

use super::schema_path::SchemaPath;
use crate::cel::Type;

/// How many characters, bytes, items or entries a value may have.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub least: u64,
    pub most: u64,
}

impl Size {
    pub const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub const fn up_to(most: u64) -> Self {
        Self { least: 0, most }
    }

    pub const fn exactly(size: usize) -> Self {
        Self { least: size as u64, most: size as u64 }
    }

    /// The range that covers both sizes.
    pub fn or(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// The size of both together.
    pub fn plus(self, other: Self) -> Self {
        Self { least: self.least.saturating_add(other.least), most: self.most.saturating_add(other.most) }
    }
}

/// The sizes inside a list or a map that the expression itself builds.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub is_list: bool,
    pub keys: Size,
    pub values: Size,
}

impl Contents {
    pub fn of_list(items: Size) -> Self {
        Self { is_list: true, keys: Size::exactly(1), values: items }
    }

    /// The sizes that cover both, if both are known.
    pub fn either(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        let (left, right) = left.zip(right)?;
        Some(Self { is_list: left.is_list, keys: left.keys.or(right.keys), values: left.values.or(right.values) })
    }
}

#[derive(Clone, Default)]
pub(super) struct Extent {
    pub place: SchemaPath,
    /// The size, if it is known. Otherwise the schema path or the type may tell it.
    pub size: Option<Size>,
    pub contents: Option<Contents>,
}

impl Extent {
    pub fn at(place: SchemaPath) -> Self {
        Self { place, ..Self::default() }
    }

    pub fn sized(size: Size, contents: Option<Contents>) -> Self {
        Self { place: SchemaPath::default(), size: Some(size), contents }
    }

    /// These sizes without their schema path, for a value that has passed through a call.
    pub fn displaced(&self) -> Self {
        Self { place: SchemaPath::default(), ..*self }
    }

    /// Fills in the size, if it follows from the schema path or from the value's type.
    pub fn settled(self, of: &Type) -> Self {
        Self { size: self.size.or_else(|| self.place.size()).or_else(|| size_of_scalar(of)), ..self }
    }

    /// The sizes of a local variable bound to this value: what its schema path or its type says comes first.
    pub fn bound(self, of: &Type) -> Self {
        Self { size: self.place.size().or_else(|| size_of_scalar(of)).or(self.size), ..self }
    }
}

fn size_of_scalar(of: &Type) -> Option<Size> {
    match of.bare() {
        Type::Bool | Type::Int | Type::Uint | Type::Double | Type::Timestamp | Type::Duration => Some(Size::exactly(1)),
        Type::Optional(inner) => size_of_scalar(inner),
        _ => None,
    }
}

//! What the estimate of cost knows about the size of a value.
//!
//! Whether a definition is accepted depends on it, so it knows neither more nor less than Kubernetes' estimate does.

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

    /// The size of one or the other.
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

    /// What is in one or the other, if both are known.
    pub fn either(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        let (left, right) = left.zip(right)?;
        Some(Self { is_list: left.is_list, keys: left.keys.or(right.keys), values: left.values.or(right.values) })
    }
}

/// Which part of the schema a value is taken to be.
#[derive(Clone, Default)]
pub(super) enum Place {
    /// It is computed.
    #[default]
    Nowhere,
    At(Type),
    /// It is reached by a step that the schema does not have, such as `labels.app` for `labels['app']`.
    Lost,
}

/// A step from a value to one inside it.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Field(&'a str),
    Element,
    Key,
    Index,
}

impl Place {
    /// Kubernetes takes the first step of every path to be `self`, whatever it is. So any part of a computed value, such
    /// as a piece of a split text, is at the `origin`.
    pub fn after(&self, step: Step<'_>, origin: &Self) -> Self {
        let holder = match self {
            Self::Nowhere => return origin.clone(),
            Self::Lost => return Self::Lost,
            Self::At(holder) => holder,
        };
        let found = match (step, holder.bare()) {
            (Step::Field(name), Type::Object(object)) => object.select_strictly(name),
            (Step::Element, _) => holder.element(),
            (Step::Key, Type::Map(entry)) => Some(&entry.0),
            _ => None,
        };
        found.cloned().map_or(Self::Lost, Self::At)
    }

    pub fn size(&self) -> Option<Size> {
        match self {
            Self::At(declared) => Some(Size::up_to(declared.max_size().unwrap_or(0))),
            Self::Nowhere | Self::Lost => None,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Extent {
    pub place: Place,
    /// Where this is absent, the place or the type may tell.
    pub size: Option<Size>,
    pub contents: Option<Contents>,
}

impl Extent {
    pub fn at(place: Place) -> Self {
        Self { place, ..Self::default() }
    }

    pub fn sized(size: Size, contents: Option<Contents>) -> Self {
        Self { place: Place::Nowhere, size: Some(size), contents }
    }

    /// The same sizes, for a value that has passed through a call.
    pub fn displaced(&self) -> Self {
        Self { place: Place::Nowhere, ..*self }
    }

    /// With the size filled in, if that follows from the place or from the value's type.
    pub fn settled(self, of: &Type) -> Self {
        Self { size: self.size.or_else(|| self.place.size()).or_else(|| size_of_scalar(of)), ..self }
    }

    /// As a local variable has it: what its place or its type says comes first.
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

//! Which records a scan or a watch is about.

use std::hash::{DefaultHasher, Hash, Hasher};

use compact_str::CompactString;

use crate::Record;

/// The records of one resource that meet every condition given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// The resource, as in [`Key`](crate::Key).
    pub resource: CompactString,
    /// Only this namespace.
    pub namespace: Option<CompactString>,
    /// Only this name, in whichever namespace.
    pub name: Option<CompactString>,
    /// Only records with this label or field.
    pub index: Option<Index>,
}

/// An equality that a record must meet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// The label is there, with this value.
    Label(CompactString, CompactString),
    /// The field has this value. As in field selectors, one that is missing counts as empty.
    Field(CompactString, CompactString),
}

impl Scope {
    /// All records of a resource.
    pub fn resource(resource: &str) -> Self {
        Self { resource: resource.into(), namespace: None, name: None, index: None }
    }

    /// Narrows the scope to a namespace.
    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Narrows the scope to a name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Narrows the scope to a label's value, in place of any earlier label or field.
    #[must_use]
    pub fn with_label(self, key: &str, value: &str) -> Self {
        Self { index: Some(Index::Label(key.into(), value.into())), ..self }
    }

    /// Narrows the scope to a field's value, in place of any earlier label or field.
    #[must_use]
    pub fn with_field(self, key: &str, value: &str) -> Self {
        Self { index: Some(Index::Field(key.into(), value.into())), ..self }
    }

    /// Whether the record is in the scope.
    pub fn matches(&self, record: &Record) -> bool {
        let key = record.key();
        key.resource == self.resource
            && self.namespace.as_ref().is_none_or(|namespace| key.namespace == *namespace)
            && self.name.as_ref().is_none_or(|name| key.name == *name)
            && self.index.as_ref().is_none_or(|index| match index {
                Index::Label(key, value) => record.label(key) == Some(value.as_str()),
                Index::Field(key, value) => record.field(key).unwrap_or_default() == value.as_str(),
            })
    }

    /// The term for the scope's field, if records are filed under that.
    pub(crate) fn field_term(&self, indexed_fields: &[String]) -> Option<IndexTerm<'_>> {
        let Some(Index::Field(key, value)) = &self.index else { return None };
        let indexed = !value.is_empty() && indexed_fields.iter().any(|field| field == key.as_str());
        indexed.then(|| IndexTerm::Field(key, value))
    }
}

/// A value by which records or watchers are indexed.
///
/// Indexes keep only its hash, so whoever reads one checks each candidate.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum IndexTerm<'a> {
    Any,
    Namespace(&'a str),
    Name(&'a str),
    Label(&'a str, &'a str),
    Field(&'a str, &'a str),
    Owner(&'a str),
}

impl<'a> IndexTerm<'a> {
    pub fn digest(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    /// The terms for those indexed fields that are not empty in the record.
    pub fn fields(record: &'a Record, indexed_fields: &'a [String]) -> impl Iterator<Item = Self> {
        indexed_fields.iter().filter_map(|key| {
            let value = record.field(key).filter(|value| !value.is_empty())?;
            Some(IndexTerm::Field(key, value))
        })
    }
}

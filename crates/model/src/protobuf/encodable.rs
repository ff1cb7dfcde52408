//! What the encoder reads: a tree, or stored JSON as it lies.

use std::borrow::Cow;

use crate::Value;
use crate::json::{self, TapeValue};

/// A value that can be encoded. As with a [`Value`], what is of another type reads as empty.
pub(super) trait Encodable<'a>: Copy {
    fn is_null(self) -> bool;
    fn text(self) -> Cow<'a, str>;
    fn items(self) -> impl Iterator<Item = Self>;
    fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)>;
    fn tree(self) -> Cow<'a, Value>;
    fn write_json(self, out: &mut Vec<u8>);
}

impl<'a> Encodable<'a> for &'a Value {
    fn is_null(self) -> bool {
        Value::is_null(self)
    }

    fn text(self) -> Cow<'a, str> {
        self.str().into()
    }

    fn items(self) -> impl Iterator<Item = Self> {
        Value::items(self).iter()
    }

    fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        Value::entries(self).iter().map(|(name, value)| (name.into(), value))
    }

    fn tree(self) -> Cow<'a, Value> {
        Cow::Borrowed(self)
    }

    fn write_json(self, out: &mut Vec<u8>) {
        json::write(self, out);
    }
}

impl<'a> Encodable<'a> for TapeValue<'a> {
    fn is_null(self) -> bool {
        self.json() == "null"
    }

    fn text(self) -> Cow<'a, str> {
        TapeValue::text(self)
    }

    fn items(self) -> impl Iterator<Item = Self> {
        TapeValue::items(self)
    }

    fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        TapeValue::entries(self)
    }

    fn tree(self) -> Cow<'a, Value> {
        Cow::Owned(self.parse())
    }

    fn write_json(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.json().as_bytes());
    }
}

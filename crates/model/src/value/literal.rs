//! Values from Rust data: conversions, comparisons and the [`value!`](crate::value!) macro.

use super::{Map, Str, Value};

/// Builds a [`Value`] from JSON syntax. Keys are literals or parenthesized expressions; values may be any expression that
/// converts. A field whose expression is null or `None` is left out, while a literal `null` is kept.
#[macro_export]
macro_rules! value {
    (@items $items:ident) => {};
    (@items $items:ident null $(, $($rest:tt)*)?) => {
        $items.extend([$crate::Value::Null]);
        $crate::value!(@items $items $($($rest)*)?);
    };
    (@items $items:ident [$($inner:tt)*] $(, $($rest:tt)*)?) => {
        $items.extend([$crate::value!([$($inner)*])]);
        $crate::value!(@items $items $($($rest)*)?);
    };
    (@items $items:ident {$($inner:tt)*} $(, $($rest:tt)*)?) => {
        $items.extend([$crate::value!({$($inner)*})]);
        $crate::value!(@items $items $($($rest)*)?);
    };
    (@items $items:ident $item:expr $(, $($rest:tt)*)?) => {
        $items.extend([$crate::Value::from($item)]);
        $crate::value!(@items $items $($($rest)*)?);
    };
    (@fields $map:ident) => {};
    (@fields $map:ident $key:tt : null $(, $($rest:tt)*)?) => {
        $map.insert($key, $crate::Value::Null);
        $crate::value!(@fields $map $($($rest)*)?);
    };
    (@fields $map:ident $key:tt : [$($inner:tt)*] $(, $($rest:tt)*)?) => {
        $map.insert($key, $crate::value!([$($inner)*]));
        $crate::value!(@fields $map $($($rest)*)?);
    };
    (@fields $map:ident $key:tt : {$($inner:tt)*} $(, $($rest:tt)*)?) => {
        $map.insert($key, $crate::value!({$($inner)*}));
        $crate::value!(@fields $map $($($rest)*)?);
    };
    (@fields $map:ident $key:tt : $field:expr $(, $($rest:tt)*)?) => {
        $map.insert_unless_null($key, $field);
        $crate::value!(@fields $map $($($rest)*)?);
    };
    (null) => { $crate::Value::Null };
    ([]) => { $crate::Value::Array(Vec::new()) };
    ({}) => { $crate::Value::object() };
    ([$($inner:tt)+]) => {{
        let mut items = Vec::new();
        $crate::value!(@items items $($inner)+);
        $crate::Value::Array(items)
    }};
    ({$($inner:tt)+}) => {{
        let mut map = $crate::Map::new();
        #[allow(unused_parens)]
        {
            $crate::value!(@fields map $($inner)+);
        }
        $crate::Value::Object(map)
    }};
    ($other:expr) => { $crate::Value::from($other) };
}

macro_rules! conversions {
    ($($source:ty => |$it:ident| $value:expr,)*) => {$(
        impl From<$source> for Value {
            fn from($it: $source) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    bool => |it| Value::Bool(it),
    i64 => |it| Value::Int(it),
    i32 => |it| Value::Int(it.into()),
    u32 => |it| Value::Int(it.into()),
    u16 => |it| Value::Int(it.into()),
    u64 => |it| i64::try_from(it).map_or(Value::Float(it as f64), Value::Int),
    usize => |it| Value::from(it as u64),
    f64 => |it| if it.is_finite() { Value::Float(it) } else { Value::Null },
    &str => |it| Value::String(it.into()),
    String => |it| Value::String(it.into()),
    &String => |it| Value::String(it.into()),
    Str => |it| Value::String(it),
    &Str => |it| Value::String(it.clone()),
    Map => |it| Value::Object(it),
    &Value => |it| it.clone(),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl PartialEq<str> for Value {
    fn eq(&self, text: &str) -> bool {
        self.as_str() == Some(text)
    }
}

impl PartialEq<&str> for Value {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == Some(text)
    }
}

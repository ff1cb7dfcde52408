//! Random values of a type, for property tests.

use super::{Field, List, ListKind, Shape, Special, Struct, canonicalize, schema_props};
use crate::{Map, Value, value};

/// Below this many levels only the fields that identify list items are set, which ends recursive types.
const MAX_LEVELS: u64 = 9;

/// Ordinary names, and text that some codec has to quote or escape.
const TEXTS: [&str; 14] = [
    "a",
    "b",
    "web",
    "db-1",
    "example.com/x",
    "",
    "yes",
    "0644",
    "1e3",
    "é ✓",
    "two\nlines\n",
    " a: #b",
    "\"\\\t",
    "null",
];

/// A canonical value of that type, the same for the same seed. It has the right types but need not be valid.
///
/// The items of sets and keyed lists are distinct. A built-in kind's own `apiVersion` and `kind` are left out.
pub fn arbitrary(shape: &Shape, seed: u64) -> Value {
    let mut value = Random(seed).value(shape, 0);
    canonicalize(shape, &mut value);
    value
}

struct Random(u64);

impl Random {
    /// SplitMix64.
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % bound
    }

    fn pick<T: Clone + Into<Value>>(&mut self, choices: &[T]) -> Value {
        choices[self.below(choices.len() as u64) as usize].clone().into()
    }

    fn value(&mut self, shape: &Shape, level: u64) -> Value {
        match shape {
            Shape::Any => self.pick(&[value!({"a": [1, null, 0.5]}), value!({"b": {"c": true}})]),
            Shape::Bool => self.pick(&[true, false]),
            Shape::Int32 => self.pick(&[0, 1, 2, 8080, -1, i64::from(i32::MAX), i64::from(i32::MIN)]),
            Shape::Int64 => self.pick(&[0, 1, 300, -1, i64::MAX, i64::MIN]),
            Shape::Float => self.pick(&[0.0, 0.5, -3.0, 1e-9, 1e300]),
            Shape::String => self.pick(&TEXTS),
            Shape::Bytes => self.pick(&["", "aGk=", "AP8A/w=="]),
            Shape::Special(special) => self.special(*special, level),
            Shape::List(list) => self.list(list, level),
            Shape::Map(map) => {
                let entry = |_| (TEXTS[self.below(5) as usize], self.value(&map.value, level + 1));
                Value::Object((0..2).map(entry).collect())
            }
            Shape::Struct(declared) => self.object(declared, &[], level),
        }
    }

    fn list(&mut self, list: &List, level: u64) -> Value {
        let mut items: Vec<Value> = Vec::new();
        for _ in 0..self.below(3) {
            let mut item = match (&list.kind, &list.item) {
                (ListKind::Keyed(keys), Shape::Struct(declared)) => self.object(declared, keys, level + 1),
                _ => self.value(&list.item, level + 1),
            };
            canonicalize(&list.item, &mut item);
            let repeats = |other: &Value| match &list.kind {
                ListKind::Atomic => false,
                ListKind::Set => *other == item,
                ListKind::Keyed(keys) => keys.iter().all(|key| other.get(key) == item.get(key)),
            };
            if !items.iter().any(repeats) {
                items.push(item);
            }
        }
        Value::Array(items)
    }

    fn object(&mut self, declared: &Struct, keys: &[crate::Str], level: u64) -> Value {
        let is_type_meta = |field: &Field| !declared.name.is_empty() && field.number[0] == 0;
        // Types with many fields get fewer of them, so that objects stay small.
        let odds = 1 + level * declared.fields.len().max(8) as u64 / 24;
        let mut entries = Map::new();
        for field in declared.fields.iter().filter(|field| !is_type_meta(field)) {
            if keys.contains(&field.name) {
                let key =
                    std::iter::repeat_with(|| self.value(&field.shape, level + 1)).take(16).find(|key| !key.is_zero());
                entries.insert(&field.name, key);
            } else if level < MAX_LEVELS && self.below(odds) == 0 && (level == 0 || self.below(4) > 0) {
                entries.insert(&field.name, self.value(&field.shape, level + 1));
            }
        }
        Value::Object(entries)
    }

    fn special(&mut self, special: Special, level: u64) -> Value {
        let schema = schema_props;
        match (special, self.below(2) == 0) {
            (Special::Time, _) => self.pick(&["2025-01-02T03:04:05Z", "1970-01-01T00:00:00Z", "1901-12-31T23:59:59Z"]),
            (Special::MicroTime, _) => self.pick(&["2025-01-02T03:04:05.000006Z", "1969-12-31T23:59:59.250000Z"]),
            (Special::Duration, _) => self.pick(&["0s", "1h30m0s", "-250ms"]),
            (Special::Quantity, _) => self.pick(&["0", "100m", "2", "1Gi", "5k"]),
            (Special::IntOrString, true) => self.value(&Shape::Int32, level),
            (Special::IntOrString, false) => self.value(&Shape::String, level),
            (Special::FieldsV1, _) => value!({"f:metadata": {"f:labels": {".": {}, "f:a": {}}}}),
            (Special::RawExtension | Special::Json, _) => self.value(&Shape::Any, level),
            (Special::SchemaOrBool, true) => self.value(&Shape::Bool, level),
            (Special::SchemaOrArray, true) => value!([self.value(schema(), level + 1)]),
            (Special::SchemaOrStringArray, true) => value!([self.value(&Shape::String, level)]),
            (Special::SchemaOrArray | Special::SchemaOrBool | Special::SchemaOrStringArray, false) => {
                self.value(schema(), level)
            }
        }
    }
}

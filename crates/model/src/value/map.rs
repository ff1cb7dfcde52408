//! The fields of an object.

use std::cmp::Ordering;
use std::fmt;

use super::{Str, Value};

/// Up to this many entries a scan, which mostly compares lengths, is faster than a binary search.
const SCAN_LIMIT: usize = 16;

/// Named values, sorted by name.
///
/// Inserting moves the entries behind the new one, so build a map of unbounded size with `collect` or `extend`.
#[derive(Clone, Default, PartialEq)]
pub struct Map(Vec<(Str, Value)>);

impl Map {
    /// An empty map.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Sorts `entries`. Of those with the same name the last one stays, and `repeated` is told the name.
    pub fn from_entries(mut entries: Vec<(Str, Value)>, mut repeated: impl FnMut(&str)) -> Self {
        if !entries.is_sorted_by(|a, b| compare(&a.0, &b.0).is_lt()) {
            entries.sort_by(|a, b| compare(&a.0, &b.0));
            entries.dedup_by(|later, kept| {
                let same = later.0 == kept.0;
                if same {
                    repeated(&kept.0);
                    std::mem::swap(&mut later.1, &mut kept.1);
                }
                same
            });
        }
        Self(entries)
    }

    fn search(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(key, _)| compare(key, name))
    }

    fn position(&self, name: &str) -> Option<usize> {
        if self.0.len() <= SCAN_LIMIT { self.0.iter().position(|(key, _)| key == name) } else { self.search(name).ok() }
    }

    /// The value of that name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.position(name).map(|at| &self.0[at].1)
    }

    /// The value of that name.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.position(name).map(|at| &mut self.0[at].1)
    }

    /// Whether there is an entry of that name, even a null one.
    pub fn contains_key(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The value of that name, which is null if it is new.
    pub fn entry(&mut self, name: &str) -> &mut Value {
        let at = self.search(name).unwrap_or_else(|at| {
            self.0.insert(at, (name.into(), Value::Null));
            at
        });
        &mut self.0[at].1
    }

    /// Adds or replaces an entry.
    pub fn insert(&mut self, name: impl AsRef<str>, value: impl Into<Value>) {
        *self.entry(name.as_ref()) = value.into();
    }

    /// Adds or replaces an entry, unless `value` is null.
    pub fn insert_unless_null(&mut self, name: impl AsRef<str>, value: impl Into<Value>) {
        let value = value.into();
        if value.is_set() {
            self.insert(name, value);
        }
    }

    /// Removes an entry and returns its value.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.position(name).map(|at| self.0.remove(at).1)
    }

    /// Keeps the entries for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Value) -> bool) {
        self.0.retain_mut(|(name, value)| keep(name, value));
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries, by name.
    pub fn as_slice(&self) -> &[(Str, Value)] {
        &self.0
    }

    /// The entries, by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> + DoubleEndedIterator + Clone {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The entries, by name.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Value)> {
        self.0.iter_mut().map(|(name, value)| (name.as_str(), value))
    }

    /// The names, in order.
    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.iter().map(|(name, _)| name)
    }

    /// The values, by name.
    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.iter().map(|(_, value)| value)
    }
}

/// Compares names by their bytes. They mostly differ in the first, which saves the call to `memcmp`.
#[inline]
pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    a.as_bytes().first().cmp(&b.as_bytes().first()).then_with(|| a.cmp(b))
}

impl<K: Into<Str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<K: Into<Str>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.0.extend(entries.into_iter().map(|(name, value)| (name.into(), value.into())));
        *self = Self::from_entries(std::mem::take(&mut self.0), |_| ());
    }
}

impl IntoIterator for Map {
    type Item = (Str, Value);
    type IntoIter = std::vec::IntoIter<(Str, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

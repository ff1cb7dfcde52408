//! A map of bounded size that keeps what is in use.

use std::collections::HashMap;
use std::hash::Hash;

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use parking_lot::Mutex;

/// Entries in each of the two generations.
const GENERATION: usize = 4096;

/// A digest that stands for a long key. A token is looked up by it, so that the time a comparison takes says nothing
/// about the token.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint([u8; SHA256_OUTPUT_LEN]);

impl Fingerprint {
    pub fn of(bytes: &[u8]) -> Self {
        Self(digest(&SHA256, bytes).as_ref().try_into().expect("SHA-256 has a fixed length"))
    }
}

/// A cache with two generations. When the young one is full it becomes the old one, and what was not used meanwhile is
/// dropped.
pub(crate) struct Cache<K, V>(Mutex<Generations<K, V>>);

struct Generations<K, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Generations { young: HashMap::new(), old: HashMap::new() }))
    }
}

impl<K: Copy + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        let mut generations = self.0.lock();
        if let Some(value) = generations.young.get(key) {
            return Some(value.clone());
        }
        let value = generations.old.remove(key)?;
        generations.insert(*key, value.clone());
        Some(value)
    }

    pub fn insert(&self, key: K, value: V) {
        self.0.lock().insert(key, value);
    }
}

impl<K: Eq + Hash, V> Generations<K, V> {
    fn insert(&mut self, key: K, value: V) {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_used_outlives_what_is_not() {
        let cache = Cache::default();
        for key in 0..=2 * GENERATION {
            cache.insert(key, ());
            assert!(cache.get(&0).is_some());
        }
        assert!(cache.get(&1).is_none() && cache.get(&(2 * GENERATION)).is_some());
    }
}

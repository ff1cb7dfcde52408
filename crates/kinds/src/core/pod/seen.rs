//! Finding repeats in lists that are nearly always short.

use std::collections::HashSet;
use std::hash::Hash;

/// Up to this many items are kept without allocating or hashing.
const INLINE: usize = 12;

/// A set that is free while it is small, and still linear in a list of any length.
pub(super) struct Seen<T> {
    first: [Option<T>; INLINE],
    rest: Option<HashSet<T>>,
}

impl<T: Copy> Default for Seen<T> {
    fn default() -> Self {
        Self { first: [None; INLINE], rest: None }
    }
}

impl<T: Copy + Eq + Hash> Seen<T> {
    pub(super) fn contains(&self, item: T) -> bool {
        self.first.iter().map_while(Option::as_ref).any(|seen| *seen == item)
            || self.rest.as_ref().is_some_and(|rest| rest.contains(&item))
    }

    /// Returns whether the item is new.
    pub(super) fn insert(&mut self, item: T) -> bool {
        match self.first.iter_mut().find(|slot| slot.is_none_or(|seen| seen == item)) {
            Some(slot) => slot.replace(item).is_none(),
            None => self.rest.get_or_insert_default().insert(item),
        }
    }
}

impl<T: Copy + Eq + Hash> FromIterator<T> for Seen<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut seen = Self::default();
        for item in items {
            seen.insert(item);
        }
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_repeats_on_both_sides_of_the_inline_limit() {
        let mut seen = Seen::default();
        assert!((0..2 * INLINE).all(|item| !seen.contains(item) && seen.insert(item)));
        assert!((0..2 * INLINE).all(|item| seen.contains(item) && !seen.insert(item)));
    }
}

//! The state that features keep with an API, found by its type.

use std::any::Any;

/// The features' state, one value for each type. There are a dozen at most, so a search is quicker than a hash.
#[derive(Default)]
pub(super) struct Extensions {
    entries: Vec<Box<dyn Any + Send + Sync>>,
}

impl Extensions {
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.entries.iter().find_map(|entry| entry.downcast_ref())
    }

    /// Replaces any earlier value of the same type.
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.entries.retain(|entry| !entry.is::<T>());
        self.entries.push(Box::new(value));
    }

    pub fn get_or_default<T: Any + Send + Sync + Default>(&mut self) -> &mut T {
        if self.get::<T>().is_none() {
            self.insert(T::default());
        }
        self.entries.iter_mut().find_map(|entry| entry.downcast_mut()).expect("it has just been found or inserted")
    }
}

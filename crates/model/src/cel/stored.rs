//! The expressions that an object has before an update.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{Features, Release, Str, Value};

/// The fields that hold CEL, in CRDs, policies and match conditions.
const FIELDS: [&str; 4] = ["expression", "messageExpression", "rule", "valueExpression"];

/// Expressions that an update may keep. A store that has been lowered to 1.34 can hold ones that it would not take anew.
#[derive(Clone, Debug, Default)]
pub struct StoredExpressions(Option<Arc<HashSet<Str>>>);

impl StoredExpressions {
    /// Those anywhere in `old`, which is the stored object or a part of it.
    pub fn of(old: Option<&Value>, features: Features) -> Self {
        // From 1.35 on, a new expression may use every function that a stored one can have.
        let Some(old) = old.filter(|_| !features.since(Release::V1_35)) else { return Self::default() };
        let mut found = HashSet::new();
        collect(old, &mut found);
        Self(Some(Arc::new(found)))
    }

    pub(super) fn has(&self, source: &str) -> bool {
        self.0.as_ref().is_some_and(|stored| stored.contains(source.trim()))
    }
}

fn collect(value: &Value, found: &mut HashSet<Str>) {
    for (name, field) in value.entries().iter() {
        match field.as_str() {
            Some(source) if FIELDS.contains(&name) => _ = found.insert(source.trim().into()),
            _ => collect(field, found),
        }
    }
    for item in value.items() {
        collect(item, found);
    }
}

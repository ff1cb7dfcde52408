//! What the configuration files have in common.

use roadstead_model::{Cursor, FaultReason};

/// Refuses a field that is not named here, since dropping a misspelt one would change what the file means.
pub(crate) fn only_fields(object: Cursor<'_>, plain: &[&str], lists: &[&str]) {
    for (name, field) in object.entries().iter() {
        if !lists.contains(&name) && !plain.contains(&name) {
            object.field(name).forbidden("unknown field");
        } else if lists.contains(&name) && field.is_set() && field.as_array().is_none() {
            // The value is not shown, as it may hold a key.
            object.field(name).fault(FaultReason::Invalid, "must be a list");
        }
    }
}

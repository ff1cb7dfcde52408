//! The maps of text that pass to and from a storage driver.

use roadstead_model::Cursor;

const MAX_ENTRIES: usize = 512;

/// How many bytes the keys and values may have together.
const MAX_BYTES: usize = 256 * 1024;

/// A class's `parameters`.
pub(super) fn validate(parameters: Cursor<'_>) {
    if parameters.entries().len() > MAX_ENTRIES {
        return parameters.too_long(MAX_ENTRIES);
    }
    if parameters.entries().contains_key("") {
        parameters.invalid_showing("", "field can not be empty.");
    }
    validate_size(parameters);
}

pub(super) fn validate_size(map: Cursor<'_>) {
    if map.entries().iter().map(|(key, value)| key.len() + value.str().len()).sum::<usize>() > MAX_BYTES {
        map.too_long(MAX_BYTES);
    }
}

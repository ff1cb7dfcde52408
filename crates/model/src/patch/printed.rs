//! Values as Go prints them, for the messages about patches that quote one.

use crate::{Value, go};

/// How many characters of a value a message quotes.
const MAX_PRINTED: usize = 1024;

/// A value in the manner of Go's `%v`, such as `map[name:a ports:[80]]`.
pub(crate) fn printed(value: &Value) -> String {
    go::plain(value).chars().take(MAX_PRINTED).collect()
}

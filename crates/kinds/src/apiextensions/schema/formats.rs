//! The warning about a `format` that checks nothing.

use std::collections::BTreeSet;

use roadstead_model::structural::is_known_format;
use roadstead_model::{Cursor, Str, Value};

/// Warns about unknown formats, except those that a `stored` schema has already.
pub(super) fn warn<'a>(root: Cursor<'_>, stored: impl Iterator<Item = &'a Value>) {
    let mut formats = unknown(&root);
    if !formats.is_empty() {
        for known in stored.flat_map(unknown) {
            formats.remove(&known);
        }
    }
    formats.iter().for_each(|format| root.report().warn(format_args!("unrecognized format {format:?}")));
}

fn unknown(root: &Value) -> BTreeSet<Str> {
    let mut found = BTreeSet::new();
    super::any(root, &mut |schema| {
        if let Some(format) = schema["format"].as_str().filter(|_| schema["type"] == "string") {
            found.extend((!is_known_format(format)).then(|| format.into()));
        }
        false
    });
    found
}

//! The warning about a `format` that checks nothing.

use std::collections::BTreeSet;

use roadstead_model::{Cursor, Str, Value};

/// Without their dashes, which make no difference.
const KNOWN: &str = "bsonobjectid byte cidr creditcard date datetime duration email hexcolor hostname ipv4 ipv6 isbn \
                     isbn10 isbn13 mac password rgbcolor ssn uri uuid uuid3 uuid4 uuid5";

/// Warns about the formats that no `stored` schema has drawn the warning for.
pub(super) fn warn<'a>(root: Cursor<'_>, stored: impl Iterator<Item = &'a Value>) {
    let mut formats = unknown(&root);
    if !formats.is_empty() {
        stored.flat_map(unknown).for_each(|known| _ = formats.remove(&known));
    }
    formats.iter().for_each(|format| root.report().warn(format_args!("unrecognized format {format:?}")));
}

fn unknown(root: &Value) -> BTreeSet<Str> {
    let mut found = BTreeSet::new();
    super::any(root, &mut |schema| {
        if let Some(format) = schema["format"].as_str().filter(|_| schema["type"] == "string") {
            let plain = format.replace('-', "");
            found.extend(KNOWN.split(' ').all(|known| known != plain).then(|| format.into()));
        }
        false
    });
    found
}

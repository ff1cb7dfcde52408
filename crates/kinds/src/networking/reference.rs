//! References to objects of any kind.

use roadstead_model::Cursor;
use roadstead_model::validation::format::{DNS_SUBDOMAIN, PATH_SEGMENT};

/// A reference by `apiGroup`, `kind` and `name`.
pub(super) fn typed(reference: Cursor<'_>) {
    reference.field("apiGroup").present().map(|group| group.is(DNS_SUBDOMAIN));
    segments(reference, ["kind", "name"]);
}

/// Fields that are required, and must fit in a URL's path.
pub(super) fn segments(reference: Cursor<'_>, names: [&str; 2]) {
    for part in names.map(|name| reference.field(name)) {
        if part.required() {
            part.is(PATH_SEGMENT);
        }
    }
}

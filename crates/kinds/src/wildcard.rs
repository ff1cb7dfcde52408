//! Lists in which `*` stands for everything.

use roadstead_model::Cursor;

pub(crate) const ANY: &str = "*";

/// The list is not empty, and a wildcard is alone in it. Returns whether it has the wildcard.
pub(crate) fn required_list(list: Cursor<'_>) -> bool {
    let has_wildcard = list.required() && list.strs().any(|item| item == ANY);
    list.check(!has_wildcard || list.items().len() == 1, "'*' covers everything, so it must be the only item");
    has_wildcard
}

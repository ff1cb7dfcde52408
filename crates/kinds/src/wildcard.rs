//! Lists in which `*` stands for everything.

use roadstead_model::Cursor;

pub(crate) const ANY: &str = "*";

/// Validates a list of `what`: it is not empty, and a wildcard stands alone. `missing` is the message for an empty
/// list. Returns whether it has the wildcard.
pub(crate) fn required_list(list: Cursor<'_>, what: &str, missing: &str) -> bool {
    let has_wildcard = list.needed(missing) && list.strs().any(|item| item == ANY);
    let rule = format_args!("if '*' is present, must not specify other {what}");
    list.check(!has_wildcard || list.items().len() == 1, rule);
    has_wildcard
}

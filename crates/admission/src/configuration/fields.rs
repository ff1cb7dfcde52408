//! Reading the fields of a configuration, which has no schema to check their types.

use std::path::PathBuf;

use roadstead_model::config::only_fields;
use roadstead_model::{Cursor, FaultReason};

/// The version of most configurations.
pub const API_VERSION: &str = "apiserver.config.k8s.io/v1";

/// Requires a document to be of this kind, in one of these versions.
pub fn typed(file: Cursor<'_>, kind: &str, versions: &[&str]) {
    file.field("apiVersion").one_of(versions);
    file.field("kind").one_of(&[kind]);
}

/// Requires an object with no other fields than these, or nothing.
pub fn object(object: Cursor<'_>, plain: &[&str], lists: &[&str]) {
    if object.is_set() && object.as_object().is_none() {
        object.fault(FaultReason::Invalid, "must be an object");
    }
    only_fields(object, plain, lists);
}

/// A string, which is empty if it is absent.
pub fn text<'a>(field: Cursor<'a>) -> &'a str {
    field.check(field.is_null() || field.as_str().is_some(), "must be a string");
    field.str()
}

/// The strings of a list.
pub fn texts(list: Cursor<'_>) -> Vec<String> {
    list.each().map(|item| text(item).to_owned()).collect()
}

/// A path, if one is given and it is absolute.
pub fn absolute_path(field: Cursor<'_>) -> Option<PathBuf> {
    let path = PathBuf::from(text(field));
    let is_usable = !field.str().is_empty() && field.check(path.is_absolute(), "must be an absolute file path");
    is_usable.then_some(path)
}

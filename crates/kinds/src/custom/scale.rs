//! Where a custom resource keeps what `/scale` shows.

use std::fmt::Display;

use roadstead_model::{Cursor, Fault, FaultReason, Str, Value, go};

use crate::{Scale, ScaleSelector};

/// Dotted paths, without their first dot.
pub(super) struct ScalePaths {
    replicas: Str,
    status_replicas: Str,
    selector: Str,
}

impl ScalePaths {
    pub fn new(scale: &Value) -> Self {
        let [replicas, status_replicas, selector] = ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"]
            .map(|name| scale[name].str().trim_start_matches('.').into());
        Self { replicas, status_replicas, selector }
    }

    pub fn borrow(&self) -> Scale<'_> {
        let selector = ScaleSelector::Text(&self.selector);
        Scale { replicas: &self.replicas, status_replicas: &self.status_replicas, selector }
    }

    pub fn validate_spec(&self, object: Cursor<'_>) {
        count(object, &self.replicas);
    }

    pub fn validate_status(&self, object: Cursor<'_>) {
        count(object, &self.status_replicas);
        if !self.selector.is_empty() {
            read(object, &self.selector, "".into());
        }
    }
}

fn count(object: Cursor<'_>, path: &str) {
    let count = read(object, path, Value::Int(0));
    if count.int() < 0 {
        refuse(object, path, &count, "should be a non-negative integer");
    } else if count.int() > i32::MAX.into() {
        refuse(object, path, &count, format_args!("should be less than or equal to {}", i32::MAX));
    }
}

/// The value at a path, which must have the type of `zero`; or else that zero.
fn read(object: Cursor<'_>, path: &str, zero: Value) -> Value {
    let mismatch = |reached: &str, found: &Value, expected: &str| {
        let shown = go::plain(found);
        let kind = go::type_name(found);
        let why = format_args!(".{reached} accessor error: {shown} is of the type {kind}, expected {expected}");
        refuse(object, path, &zero, why);
    };
    let mut found = object.value();
    let mut end = 0;
    for name in path.split('.') {
        end += name.len() + 1;
        if found.is_set() && found.as_object().is_none() {
            mismatch(&path[..end - 1], found, "map[string]interface{}");
        }
        let Some(field) = found.get(name) else { return zero };
        found = field;
    }
    if go::type_name(found) != go::type_name(&zero) {
        mismatch(path, found, go::type_name(&zero));
        return zero;
    }
    found.clone()
}

/// Reports an error at the path as the CRD spells it, with its first dot.
fn refuse(object: Cursor<'_>, path: &str, shown: &Value, rule: impl Display) {
    object.report().add(|| Fault::new(FaultReason::Invalid, format_args!(".{path}"), rule).showing(shown));
}

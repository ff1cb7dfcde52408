//! Where a custom resource keeps what `/scale` shows.

use roadstead_model::{Cursor, Fault, FaultReason, Str, Value};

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
            check(object, &self.selector, |selector| selector.as_str().is_some(), "should be a string");
        }
    }
}

fn count(object: Cursor<'_>, path: &str) {
    let fits = |count: &Value| count.as_int().is_some_and(|count| (0..=i32::MAX.into()).contains(&count));
    check(object, path, fits, "should be a non-negative integer of 32 bits");
}

/// Kubernetes blames the path as the definition spells it, with its first dot.
fn check(object: Cursor<'_>, path: &str, holds: impl Fn(&Value) -> bool, rule: &str) {
    let value = object.at(path);
    if value.is_set() && !holds(value) {
        object.report().add(|| Fault::new(FaultReason::Invalid, format_args!(".{path}"), rule).showing(value));
    }
}

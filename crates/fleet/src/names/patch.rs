//! Undoes the fleet's additions in a JSON patch, by putting each value where it would go in an object.

use roadstead_api::Result;
use roadstead_model::{Map, Value, value};

use super::{CLUSTER_LABEL, Unqualifier};

/// No name or label that the fleet changes lies deeper.
const MAX_DEPTH: usize = 6;

impl Unqualifier<'_> {
    /// Undoes the fleet's additions in a JSON patch. Operations that are only about the cluster label are left out.
    pub fn json_patch(&self, patch: &mut Value) -> Result<()> {
        let Some(operations) = patch.as_array_mut() else { return Ok(()) };
        for mut operation in std::mem::take(operations) {
            let path = operation["path"].str().split('/').skip(1).take(MAX_DEPTH + 1);
            let steps: Vec<_> = path.map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
            let is_label = steps.last().is_some_and(|last| last == CLUSTER_LABEL);
            if steps.len() <= MAX_DEPTH && (operation.has("value") || (is_label && operation["op"] == "remove")) {
                let mut skeleton = steps.iter().rev().fold(operation.take("value"), |inner, step| wrap(step, inner));
                self.object(&mut skeleton)?;
                let Some(undone) = steps.iter().try_fold(&skeleton, |outer, step| unwrap(step, outer)) else {
                    continue;
                };
                operation.set("value", undone);
            }
            operations.push(operation);
        }
        Ok(())
    }
}

fn is_index(step: &str) -> bool {
    step == "-" || step.parse::<usize>().is_ok()
}

fn wrap(step: &str, inner: Value) -> Value {
    if is_index(step) { value!([inner]) } else { Map::from_iter([(step, inner)]).into() }
}

fn unwrap<'a>(step: &str, outer: &'a Value) -> Option<&'a Value> {
    if is_index(step) { outer.items().first() } else { outer.get(step) }
}

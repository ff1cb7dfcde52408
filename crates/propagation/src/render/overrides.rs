//! A policy's patches. All of a copy's apply, or there is no copy to write.

use roadstead_api::MAX_OBJECT_BYTES;
use roadstead_model::schema::Shape;
use roadstead_model::{Value, json, patch};

use super::expressions::fill;
use crate::policy::ParsedPolicy;

/// What an override may not change: it would make the copy another object, or write what is the member's to say.
const FIXED: [&str; 8] = [
    "apiVersion",
    "kind",
    "metadata.managedFields",
    "metadata.name",
    "metadata.namespace",
    "metadata.resourceVersion",
    "metadata.uid",
    "status",
];

/// How many operations one copy may undergo. Each can take as long as reading the whole object.
const MAX_OPERATIONS: usize = 1024;

/// Applies the policy's overrides at these positions. `values` are those of their expressions, in order.
pub(super) fn apply(
    policy: &ParsedPolicy,
    chosen: &[usize],
    values: &[Value],
    shape: &Shape,
    mut object: Value,
) -> Result<Value, String> {
    let count: usize = chosen.iter().map(|at| policy.overrides[*at].patch.len()).sum();
    if count > MAX_OPERATIONS {
        return Err(format!("the overrides of one copy may have {MAX_OPERATIONS} operations in all, not {count}"));
    }
    let fixed = FIXED.map(|path| object.at(path).clone());
    // A patch that fails halfway may have changed the kind.
    let is_secret = object["kind"] == "Secret";
    let mut unused = values.iter();
    for &at in chosen {
        let mut strategic = policy.overrides[at].strategic.clone();
        fill(&mut strategic, &mut unused);
        patch::strategic(shape, &mut object, strategic).map_err(|error| {
            format!("spec.overrides[{at}].strategicMergePatch does not apply: {}", hide(is_secret, &error.message))
        })?;
        for (step, operation) in policy.overrides[at].patch.iter().enumerate() {
            let op = operation["op"].str();
            let path = operation["path"].str();
            let blame =
                |why: String| format!("spec.overrides[{at}].patch[{step}] ({op} {path:?}) does not apply: {why}");
            let mut operation = operation.clone();
            if operation.take("expression").is_set() {
                let value = unused.next().cloned().unwrap_or_default();
                if value.is_null() && op != "test" {
                    continue;
                }
                operation.make_object().insert("value", value);
            }
            run(&operation, &mut object).map_err(blame)?;
        }
        if let Some((path, _)) = FIXED.iter().zip(&fixed).find(|(path, was)| object.at(path) != *was) {
            return Err(format!("spec.overrides[{at}] may not change {path}"));
        }
    }
    if !values.is_empty() && json::to_vec(&object).len() > MAX_OBJECT_BYTES {
        return Err(format!("its overrides would take the copy past the limit of {MAX_OBJECT_BYTES} bytes"));
    }
    Ok(object)
}

/// An error of a strategic merge patch quotes the patch, in which an expression may have put a Secret's values.
fn hide(is_secret: bool, message: &str) -> &str {
    if is_secret { "it does not fit this Secret" } else { message }
}

fn run(operation: &Value, object: &mut Value) -> Result<(), String> {
    let run = |object: &mut Value, operation: Value| {
        let refusal = patch::json(object, vec![operation].into()).err()?;
        Some(refusal.message.split_once(" failed: ").map_or(&*refusal.message, |(_, why)| why).to_owned())
    };
    // Kubernetes lets `replace` add a field, which here would hide a typo.
    if operation["op"] == "replace" && !exists(object, operation["path"].str()) {
        return Err("there is nothing to replace".into());
    }
    if let Some(why) = run(object, operation.clone()) {
        return Err(why);
    }
    if operation["op"] == "copy" && json::to_vec(object).len() > MAX_OBJECT_BYTES {
        return Err(format!("the copy would pass the limit of {MAX_OBJECT_BYTES} bytes"));
    }
    Ok(())
}

fn exists(object: &Value, pointer: &str) -> bool {
    let found = pointer.split('/').skip(1).try_fold(object, |value, token| match value {
        Value::Array(items) => match token.strip_prefix('-') {
            Some(back) => items.get(items.len().checked_sub(back.parse().ok()?)?),
            None => items.get(token.parse::<usize>().ok()?),
        },
        _ => value.get(&token.replace("~1", "/").replace("~0", "~")),
    });
    found.is_some()
}

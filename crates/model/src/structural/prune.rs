//! Removing what a schema does not declare.

use super::node::SchemaNode;
use crate::json::MAX_REPORTED;
use crate::schema::{self, ConformError, Shape};
use crate::{Fault, FaultReason, Path, Value};

pub(super) fn prune(root: &SchemaNode, value: &mut Value) -> Result<Vec<String>, ConformError> {
    let mut pruner = Pruner::default();
    pruner.value(Some(root), false, value, &Path::Root);
    match pruner.error {
        Some(error) => Err(error),
        None => Ok(pruner.unknown),
    }
}

#[derive(Default)]
struct Pruner {
    unknown: Vec<String>,
    error: Option<ConformError>,
}

impl Pruner {
    /// `open` says that the list or object around this value keeps unknown fields in it.
    fn value(&mut self, node: Option<&SchemaNode>, open: bool, value: &mut Value, path: &Path<'_>) {
        let open = open || node.is_some_and(|node| node.keeps_unknown);
        match value {
            Value::Object(fields) => {
                fields.retain(|name, field| self.keeps(node, open, name, field, &path.field(name)))
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(node.and_then(|node| node.items.as_deref()), open, item, &path.index(index));
                }
            }
            _ => {}
        }
    }

    fn keeps(
        &mut self,
        parent: Option<&SchemaNode>,
        open: bool,
        name: &str,
        field: &mut Value,
        path: &Path<'_>,
    ) -> bool {
        if parent.is_some_and(|parent| parent.is_resource) && matches!(name, "apiVersion" | "kind" | "metadata") {
            let shape = if name == "metadata" { schema::object_meta() } else { Shape::String };
            self.conform(&shape, field, path);
            return true;
        }
        match parent.and_then(|parent| parent.member(name)) {
            Some(node) if field.is_null() => return node.nullable || node.default.is_some(),
            Some(node) => self.value(Some(node), false, field, path),
            None if open => self.value(None, true, field, path),
            None => {
                self.note(|| path.to_string());
                return false;
            }
        }
        true
    }

    fn conform(&mut self, shape: &Shape, field: &mut Value, path: &Path<'_>) {
        let below = |inner: &str| if inner.is_empty() { path.to_string() } else { format!("{path}.{inner}") };
        let is_embedded = !matches!(path, Path::Field(Path::Root, _));
        if is_embedded && matches!(shape, Shape::String) && field.as_str().is_none() {
            return self.refuse_embedded(path, field, "must be a string");
        }
        match schema::Decoder::Rewritten.conform(shape, field) {
            Ok(dropped) => dropped.unknown.iter().for_each(|inner| self.note(|| below(inner))),
            Err(error) if is_embedded => self.refuse_embedded(path, field, &error.problem),
            Err(error) => _ = self.error.get_or_insert(ConformError { path: below(&error.path), ..error }),
        }
        // The verbs make an object's own metadata canonical, once they have seen whether its owners are to be cleared.
        if is_embedded {
            schema::canonicalize(shape, field);
        }
    }

    fn refuse_embedded(&mut self, path: &Path<'_>, field: &Value, why: &str) {
        self.error.get_or_insert_with(|| {
            let fault = Fault::new(FaultReason::Invalid, path, why).showing(field);
            ConformError { problem: fault.to_string(), path: fault.field }
        });
    }

    fn note(&mut self, path: impl FnOnce() -> String) {
        if self.unknown.len() < MAX_REPORTED {
            self.unknown.push(path());
        }
    }
}

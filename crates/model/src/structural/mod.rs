//! What a CRD's structural schema does to its custom resources: pruning, defaults, validation and CEL rules.

mod defaults;
mod email;
mod embedded;
pub(crate) mod formats;
mod keywords;
mod lists;
mod node;
mod numbers;
mod prune;
mod ratchet;
mod rules;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::LazyLock;

pub use self::embedded::validate_kind;
pub use self::formats::is_checked as is_checked_format;
use self::node::{SchemaNode, ValidationSubject};
use crate::schema::{self, ConformError, Struct};
use crate::{Cursor, FaultReason, Path, Value};

/// How Kubernetes spells the path of a fault that names no field.
const NO_FIELD: &str = "<nil>";

/// A compiled schema. Its patterns and rules are compiled further when a value first reaches them.
pub struct Schema {
    root: SchemaNode,
}

impl Schema {
    /// From a structural schema, or any part of one. A resource has `apiVersion`, `kind` and `metadata` besides.
    pub fn new(schema: &Value, is_resource: bool) -> Self {
        Self { root: SchemaNode::compile(schema, is_resource, ValidationSubject::Object) }
    }

    /// Compiles a schema in order to validate its own `default`.
    pub fn for_default(schema: &Value, is_resource: bool) -> Self {
        Self { root: SchemaNode::compile(schema, is_resource, ValidationSubject::Default) }
    }

    /// Removes undeclared fields and the nulls that are not allowed, and returns the paths of the first undeclared ones.
    /// Only the `apiVersion`, `kind` and `metadata` of a resource can fail: other types are for [`Self::validate`].
    pub fn prune(&self, value: &mut Value) -> Result<Vec<String>, ConformError> {
        prune::prune(&self.root, value)
    }

    /// Fills in the defaults.
    pub fn apply_defaults(&self, value: &mut Value) {
        defaults::apply(&self.root, value);
    }

    /// Validates the keywords, list types and embedded resources. Whatever is unchanged from `old` is spared
    /// (ratcheting), so that a stricter schema does not lock stored objects.
    pub fn validate(&self, value: Cursor<'_>, old: Option<&Value>) {
        keywords::validate(&self.root, value, old);
        embedded::validate(&self.root, value);
        lists::validate(&self.root, value, old);
    }

    /// Validates a write to `/status`: the keywords and list types, with ratcheting, but not embedded resources.
    pub fn validate_status(&self, object: Cursor<'_>, old: &Value) {
        if let (Some(node), Some(_)) = (self.root.property("status"), object.get("status")) {
            keywords::validate(node, object.field("status"), old.get("status"));
        }
        lists::validate(&self.root, object, Some(old));
    }

    /// Validates a schema's `default`, which unlike an object may repeat an item of a set.
    pub fn validate_default(&self, default: Cursor<'_>) {
        let before = default.report().count();
        embedded::validate(&self.root, default);
        if default.report().count() == before {
            keywords::validate(&self.root, default, None);
        }
    }

    /// Reports what breaks a CEL rule. Rules may count on types and sizes, so they do not run after faults in those.
    pub fn check_rules(&self, value: Cursor<'_>, old: Option<&Value>) {
        use FaultReason::{NotSupported, Required, TooLong, TooMany, TypeInvalid};
        if !self.root.holds.rules {
            return;
        }
        if value.report().has_any(&[NotSupported, Required, TooLong, TooMany, TypeInvalid]) {
            let why = "some validation rules were not checked because the object was invalid; correct the existing \
                       errors to complete validation";
            value.report().add(|| crate::Fault::new(FaultReason::Invalid, NO_FIELD, why).showing(&Value::Null));
        } else {
            rules::check(&self.root, value, old);
        }
    }

    /// Whether pruning and defaults would leave a stored object as it is.
    pub fn is_settled(&self, object: &Value) -> bool {
        let mut settled = object.clone();
        self.settle(&mut settled);
        settled == *object
    }

    /// Prunes an object and fills in its defaults, ignoring errors. This is for an object that can no longer be
    /// refused, such as a stored one.
    pub fn settle(&self, object: &mut Value) {
        // Pruning carries on after an error, and what it could not read stays as it is.
        let _ = self.prune(object);
        self.apply_defaults(object);
    }
}

fn blame(path: &Path<'_>) -> String {
    if matches!(path, Path::Root) { NO_FIELD.to_owned() } else { path.to_string() }
}

type Compiled = (Schema, Struct);

/// The schema of one version of a custom resource. It is not even parsed until it is used, as most never are.
pub struct LazySchema(LazyLock<Compiled, Box<dyn FnOnce() -> Compiled + Send>>);

impl LazySchema {
    /// `source` yields the `openAPIV3Schema`.
    pub fn new(source: impl FnOnce() -> Value + Send + 'static) -> Self {
        Self(LazyLock::new(Box::new(|| {
            let source = source();
            (Schema::new(&source, true), schema::resource_fields(&source))
        })))
    }

    /// The compiled schema.
    pub fn get(&self) -> &Schema {
        &self.0.0
    }

    /// Whether it has been used, and so has let go of its source.
    pub fn is_compiled(&self) -> bool {
        LazyLock::get(&self.0).is_some()
    }

    pub(crate) fn fields(&self) -> &Struct {
        &self.0.1
    }
}

impl fmt::Debug for LazySchema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("LazySchema").finish_non_exhaustive()
    }
}

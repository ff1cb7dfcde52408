//! Custom resources: the objects that a CRD defines.

mod columns;
mod scale;

use std::sync::{Arc, OnceLock};

use roadstead_model::structural::LazySchema;
use roadstead_model::{Cursor, Str, Value};

pub use self::columns::all as printer_columns;
use self::scale::ScalePaths;
use crate::table::Column;
use crate::{Context, Scale, Strategy, Traits};

/// The strategy of one version of a custom resource.
pub struct CustomResource {
    kind: Str,
    schema: Arc<LazySchema>,
    scale: Option<ScalePaths>,
    declared_columns: Value,
    columns: OnceLock<Vec<Column>>,
}

impl CustomResource {
    /// The strategy for an entry of a CRD's `spec.versions`, with its schema.
    pub fn new(kind: &str, version: &Value, schema: Arc<LazySchema>) -> Self {
        Self {
            kind: kind.into(),
            schema,
            scale: version["subresources"].get("scale").map(ScalePaths::new),
            declared_columns: version["additionalPrinterColumns"].clone(),
            columns: OnceLock::new(),
        }
    }
}

impl Strategy for CustomResource {
    fn traits(&self) -> Traits {
        Traits { generation: true, unconditional_update: false, strict_finalizers: false, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, object: &mut Value) {
        self.schema.get().apply_defaults(object);
    }

    fn prepare_status(&self, object: &mut Value, old: &Value, _: &Context<'_>) {
        let owners = object.take("metadata.managedFields");
        object.copy_from(old, "metadata");
        object.set("metadata.managedFields", owners);
    }

    fn validate(&self, object: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        if !object.field("kind").check(object["kind"] == self.kind.as_str(), format_args!("must be {}", self.kind)) {
            return;
        }
        self.schema.get().validate(object, old);
        if let Some(scale) = &self.scale {
            scale.validate_spec(object);
            scale.validate_status(object);
        }
        self.schema.get().check_rules(object, old);
    }

    fn validate_status(&self, object: Cursor<'_>, old: &Value, _: &Context<'_>) {
        self.schema.get().validate_status(object, old);
        if let Some(scale) = &self.scale {
            scale.validate_status(object);
        }
        self.schema.get().check_rules(object, Some(old));
    }

    fn is_new_generation(&self, object: &Value, old: &Value) -> bool {
        let counts = |(name, _): &(&str, &Value)| *name != "metadata";
        object.entries().iter().filter(counts).ne(old.entries().iter().filter(counts))
    }

    fn scale(&self) -> Option<Scale<'_>> {
        self.scale.as_ref().map(ScalePaths::borrow)
    }

    fn columns(&self) -> &[Column] {
        self.columns.get_or_init(|| columns::all(self.declared_columns.items()))
    }
}

//! The template of a pod, as workloads hold it, and the kind PodTemplate.

use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Features, Value};

use super::{gated, rules, warnings};
use crate::table::{self, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

/// Fills in the defaults of a `PodTemplateSpec`.
pub fn apply_defaults(template: &mut Value) {
    super::defaults::template(template);
}

/// Fills in the defaults of a `PodTemplateSpec` that depend on a feature gate.
pub fn apply_gated_defaults(template: &mut Value, features: Features) {
    super::defaults::gated(template, features);
}

/// Drops what a gate that is off takes out of a template, besides the fields that the type table marks.
pub fn prepare(template: &mut Value, old: Option<&Value>, features: Features) {
    if let Some(spec) = template.at_mut("spec") {
        gated::drop_disabled(spec, &old.unwrap_or(&Value::Null)["spec"], features);
    }
}

/// The rules and warnings for a `PodTemplateSpec`. An update passes the stored template.
pub fn validate(template: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
    // Kubernetes leaves `metadata` out of these two paths.
    let labels = template.field("labels");
    let annotations = template.field("annotations");
    let annotations = annotations.holding(template.at("metadata.annotations"));
    let spec = template.field("spec");
    meta::labels(labels.holding(template.labels()));
    meta::annotations(annotations);
    rules::annotations::validate(annotations, &spec);
    rules::spec(spec, None, old, context);
    rules::annotations::agree_with_fields(spec, &annotations);
    spec.field("ephemeralContainers").absent("ephemeral containers not allowed in pod template");
    if old != Some(&template) {
        warnings::warn(template, false);
    }
}

/// The names of the template's containers, for a table.
pub fn containers_column(template: &Value) -> Value {
    of_each_container(template, "name")
}

/// The images of the template's containers, for a table.
pub fn images_column(template: &Value) -> Value {
    of_each_container(template, "image")
}

fn of_each_container(template: &Value, field: &str) -> Value {
    table::join(template.at("spec.containers").items().iter().map(|container| container[field].str())).into()
}

pub(in crate::core) struct PodTemplate;

impl Strategy for PodTemplate {
    fn traits(&self) -> Traits {
        Traits { generation: true, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, object: &mut Value) {
        apply_defaults(object.entry("template"));
    }

    fn apply_gated_defaults(&self, object: &mut Value, features: Features) {
        apply_gated_defaults(object.entry("template"), features);
    }

    fn prepare_create(&self, object: &mut Value, context: &Context<'_>) {
        prepare(object.entry("template"), None, context.features);
    }

    fn prepare_update(&self, object: &mut Value, old: &Value, context: &Context<'_>) {
        prepare(object.entry("template"), Some(&old["template"]), context.features);
    }

    fn validate(&self, object: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        validate(object.field("template"), old.map(|old| &old["template"]), context);
    }

    fn is_new_generation(&self, object: &Value, old: &Value) -> bool {
        object["template"] != old["template"]
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text(
                "Containers",
                "The names of its containers.",
                Cell::Of(|it| containers_column(&it["template"])),
            ),
            Column::text("Images", "The images of its containers.", Cell::Of(|it| images_column(&it["template"]))),
            Column::text(
                "Pod Labels",
                "The labels of its pods.",
                Cell::Of(|it| table::labels(it["template"].labels())),
            ),
        ];
        COLUMNS
    }
}

//! Which objects a list or watch is about, decided without parsing them.

use roadstead_kinds::Selectable;
use roadstead_model::{FieldSelector, Selector, Status};
use roadstead_store::{Record, Scope};

use crate::{Result, Target};

/// Selectors that have been checked against a resource.
pub struct Filter {
    scope: Scope,
    labels: Selector,
    /// By the names under which the fields are stored.
    fields: FieldSelector,
}

impl Filter {
    /// Refuses a field that the resource does not offer.
    pub fn new(target: &Target, labels: &Selector, fields: &FieldSelector) -> Result<Self> {
        let mut fields = fields.clone();
        for requirement in fields.requirements.iter_mut().filter(|it| !is_universal(&it.field)) {
            let stored_name = target.resource.form.strategy.selectable().iter().find_map(|field| match *field {
                Selectable::Text(name) | Selectable::Computed(name, _) => (name == requirement.field).then_some(name),
                Selectable::Alias(name, stored_name) => (name == requirement.field).then_some(stored_name),
            });
            let refusal = || Status::bad_request(format_args!("field label not supported: {}", requirement.field));
            requirement.field = stored_name.ok_or_else(refusal)?.into();
        }

        let mut scope = Scope::resource(&target.resource.stored_as);
        let namespace = Some(target.namespace.as_str()).filter(|name| !name.is_empty() || !target.resource.namespaced);
        if let Some(namespace) = namespace.or(fields.required("metadata.namespace")) {
            scope = scope.in_namespace(namespace);
        }
        if let Some(name) =
            Some(target.name.as_str()).filter(|name| !name.is_empty()).or(fields.required("metadata.name"))
        {
            scope = scope.named(name);
        } else if let Some(node) = fields.required("spec.nodeName").filter(|node| !node.is_empty()) {
            scope = scope.with_field("spec.nodeName", node);
        } else if let Some((key, value)) = labels.equalities().next() {
            scope = scope.with_label(key, value);
        }
        Ok(Self { scope, labels: labels.clone(), fields })
    }

    /// The part of the store that holds every match.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Whether every record in the scope matches.
    pub fn is_everything(&self) -> bool {
        self.labels.is_everything() && self.fields.is_everything()
    }

    /// Whether the selectors choose this record.
    pub fn matches(&self, record: &Record) -> bool {
        self.labels.matches_by(|key| record.label(key))
            && self.fields.matches_by(|field| match field {
                "metadata.name" => &record.key().name,
                "metadata.namespace" => &record.key().namespace,
                _ => record.field(field).unwrap_or_default(),
            })
    }
}

fn is_universal(field: &str) -> bool {
    field == "metadata.name" || field == "metadata.namespace"
}

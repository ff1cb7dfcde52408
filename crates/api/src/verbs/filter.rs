//! Which objects a list or watch is about, decided without parsing them.

use std::collections::BTreeSet;
use std::sync::Arc;

use roadstead_kinds::Selectable;
use roadstead_model::{FieldSelector, Selector, Status, Str, effort};
use roadstead_store::{Record, Scope, stored};

use super::ListOptions;
use crate::query::ObjectQuery;
use crate::{Resource, Result, Target};

/// The effort of finding a record, and of looking up one of its labels or fields.
const STEPS_PER_LOOK: usize = 8;

/// How many objects are held parsed at a time, to find their selectable fields.
pub(super) const DECODED_AT_ONCE: usize = 64;

/// Selectors that have been checked against a resource.
pub struct Filter {
    scope: Scope,
    labels: Selector,
    /// The field selector, with the names under which the fields are stored.
    fields: FieldSelector,
    /// The paths of the kind's selectable fields that records do not have beside the object.
    unstored: Vec<&'static str>,
    /// The requirements on the selectable fields of a custom resource, which only [`select_by_fields`](Self::select_by_fields) applies.
    custom: Option<Box<(Arc<Resource>, FieldSelector)>>,
    namespaces: Option<Arc<BTreeSet<Str>>>,
    /// The request's query, which only [`select`](Self::select) applies.
    query: Option<Arc<ObjectQuery>>,
}

impl Filter {
    /// All that the options of a list or a watch choose by.
    pub(super) fn of(target: &Target, options: &ListOptions) -> Result<Self> {
        let selectors = Self::new(target, &options.labels, &options.fields)?;
        Ok(Self { namespaces: options.namespaces.clone(), query: options.query.clone(), ..selectors })
    }

    /// Refuses a field that the resource does not offer.
    pub fn new(target: &Target, labels: &Selector, fields: &FieldSelector) -> Result<Self> {
        let mut fields = fields.clone();
        let version = target.resource.custom.as_ref();
        let is_declared = |field: &str| version.is_some_and(|it| it.selectable().any(|path| path == field));
        let requirements: Vec<_> = fields.requirements.extract_if(.., |it| is_declared(&it.field)).collect();
        let custom =
            (!requirements.is_empty()).then(|| Box::new((target.resource.clone(), FieldSelector { requirements })));
        let has_namespaces = target.resource.namespaced || version.is_none();
        let is_universal = |field: &str| field == "metadata.name" || (field == "metadata.namespace" && has_namespaces);
        for requirement in fields.requirements.iter_mut().filter(|it| !is_universal(&it.field)) {
            let stored_name = target.resource.form.strategy.selectable().iter().find_map(|field| match *field {
                Selectable::Text(name) | Selectable::Computed(name, _) => (name == requirement.field).then_some(name),
                Selectable::Alias(name, stored_name) => (name == requirement.field).then_some(stored_name),
                Selectable::Since(first, name) => {
                    (name == requirement.field && target.resource.release >= first).then_some(name)
                }
            });
            requirement.field = stored_name.ok_or_else(|| unknown_field(&target.resource, &requirement.field))?.into();
        }

        if let Some(own) = &target.only {
            fields.requirements.extend(FieldSelector::equals(own.field, &own.user).requirements);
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
        let unstored = target.resource.form.strategy.selectable().iter().filter_map(|field| match *field {
            Selectable::Since(_, path) => Some(path),
            _ => None,
        });
        Ok(Self {
            scope,
            labels: labels.clone(),
            fields,
            unstored: unstored.collect(),
            custom,
            namespaces: None,
            query: None,
        })
    }

    /// The part of the store that holds every match.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Whether every record in the scope matches.
    pub fn is_everything(&self) -> bool {
        self.labels.is_everything() && self.fields.is_everything() && !self.needs_objects() && self.namespaces.is_none()
    }

    /// Whether records that [match](Self::matches) must also pass [`select`](Self::select), which may parse them.
    pub(crate) fn needs_objects(&self) -> bool {
        self.custom.is_some() || self.query.is_some()
    }

    /// Keeps the records that meet the requirements on their objects.
    pub(crate) async fn select(&self, records: Vec<Record>) -> Result<Vec<Record>> {
        let records = self.select_by_fields(records).await?;
        match &self.query {
            Some(query) => Box::pin(query.select(records)).await,
            None => Ok(records),
        }
    }

    /// A text that is equal for two filters whose selectors choose the same records.
    pub(super) fn identity(&self) -> String {
        let custom = self.custom.as_deref().map(|(_, fields)| fields);
        format!("{:?} {:?} {custom:?} {:?}", self.labels, self.fields, self.namespaces)
    }

    /// Keeps the records that meet the requirements on a custom resource's selectable fields.
    pub(crate) async fn select_by_fields(&self, records: Vec<Record>) -> Result<Vec<Record>> {
        let custom = self.custom.as_deref().and_then(|(resource, fields)| Some((resource.custom.as_ref()?, fields)));
        let Some((custom, fields)) = custom else { return Ok(records) };
        let mut chosen = Vec::new();
        for batch in records.chunks(DECODED_AT_ONCE) {
            chosen.extend(Box::pin(custom.select_by_fields(batch.to_vec(), fields)).await?);
        }
        Ok(chosen)
    }

    /// Whether the selectors choose this record, leaving aside the query and a custom resource's selectable fields.
    pub fn matches(&self, record: &Record) -> bool {
        effort::spend(STEPS_PER_LOOK * (1 + self.fields.requirements.len()));
        let label = |key: &str| {
            effort::spend(STEPS_PER_LOOK);
            record.label(key)
        };
        self.namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(&record.key().namespace))
            && self.labels.matches_by(label)
            && self.fields.matches_by(|field| match field {
                "metadata.name" => &record.key().name,
                "metadata.namespace" => &record.key().namespace,
                _ => record.field(field).or_else(|| self.unstored_field(record, field)).unwrap_or_default(),
            })
    }

    fn unstored_field<'a>(&self, record: &'a Record, field: &str) -> Option<&'a str> {
        let position = self.unstored.iter().position(|path| *path == field)?;
        let UnstoredFields(texts) = record.digest(|record| {
            let object = stored::decode_lean(record).unwrap_or_default();
            UnstoredFields(self.unstored.iter().map(|path| object.at(path).str().into()).collect())
        });
        texts.get(position).map(Str::as_str)
    }
}

/// The [digest](Record::digest) of an object's [`Selectable::Since`] fields, in the order of its strategy.
struct UnstoredFields(Vec<Str>);

/// The refusal of an unknown field selector. Kubernetes words it in one way for kinds without selectable fields of
/// their own, in another for the rest, and has two exceptions.
fn unknown_field(resource: &Resource, field: &str) -> Status {
    let form = &resource.form;
    Status::bad_request(match form.kind.as_str() {
        _ if !form.is_builtin() => format!("field label not supported: {field}"),
        "Job" => format!("field label {field:?} not supported for Job"),
        "ResourceSlice" => format!("field label not supported for {}, Kind=ResourceSlice: {field}", form.api_version),
        _ if form.strategy.selectable().is_empty() => {
            format!(r#"{field:?} is not a known field selector: only "metadata.name", "metadata.namespace""#)
        }
        _ => format!("field label not supported: {field}"),
    })
}

//! One resource in one version: a schema, a strategy and names.

use std::ops::Deref;
use std::sync::Arc;

use roadstead_kinds::{Strategy, View};
use roadstead_model::ownership::Unconvertible;
use roadstead_model::schema::{self, Shape};
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, GroupKind, GroupResource, GroupVersion, Release, Str, Value, ownership};
use roadstead_store::stored::{self, TypeMeta};
use roadstead_store::{Payload, Record};

use super::Catalog;
use crate::Result;
use crate::crd::CustomVersion;
use crate::encode::encode;

/// A kind in one version: what a route takes and returns.
#[derive(Clone)]
pub struct Form {
    /// The group and version.
    pub version: GroupVersion,
    /// The group and version as an object's `apiVersion` spells them.
    pub api_version: Str,
    /// The kind's name.
    pub kind: Str,
    /// The schema of the kind's fields.
    pub shape: Shape,
    /// The kind's defaults, validation and table columns.
    pub strategy: StrategyRef,
    /// The features by which a built-in kind gets its defaults.
    pub features: Features,
}

impl Form {
    /// The kind, for messages.
    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.version.group, &self.kind)
    }

    /// Marks an object as being of this kind and version.
    pub fn stamp(&self, object: &mut Value) {
        object.set("apiVersion", &self.api_version);
        object.set("kind", &self.kind);
    }

    /// The `apiVersion` and `kind` that are written in front of a record's body when it is sent.
    pub fn type_meta(&self) -> TypeMeta<'_> {
        TypeMeta { api_version: &self.api_version, kind: &self.kind }
    }

    /// What is stored for a canonical object of a kind that is compiled in, if this is its stored version.
    /// [`Resource::encode`] takes any kind and version.
    pub fn encode(&self, object: &Value) -> Payload {
        encode(&self.api_version, self.strategy.selectable(), &[], object)
    }

    /// Fills in the defaults of an object that fits its schema, and makes it canonical. Empty lists that the client
    /// sent are kept.
    pub fn complete(&self, object: &mut Value) {
        self.apply_defaults(object);
        schema::canonicalize_sent(&self.shape, object);
    }

    /// Fills in the defaults of an object that fits its schema.
    pub fn apply_defaults(&self, object: &mut Value) {
        self.strategy.apply_defaults(object);
        self.strategy.apply_gated_defaults(object, self.features);
    }
}

/// A strategy that is compiled in, or made at run time.
#[derive(Clone)]
pub enum StrategyRef {
    /// Compiled in.
    Static(&'static dyn Strategy),
    /// Made at run time.
    Shared(Arc<dyn Strategy>),
}

impl Deref for StrategyRef {
    type Target = dyn Strategy;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Static(strategy) => *strategy,
            Self::Shared(strategy) => &**strategy,
        }
    }
}

/// A collection of objects, in one version.
pub struct Resource {
    /// The group and the plural.
    pub name: GroupResource,
    /// The singular.
    pub singular: Str,
    /// Its objects' kind and version.
    pub form: Form,
    /// The kind of its lists.
    pub list_kind: Str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// The verbs that discovery lists for the resource.
    pub verbs: Vec<Str>,
    /// Abbreviations for kubectl.
    pub short_names: Vec<Str>,
    /// Groupings for kubectl, such as `all`.
    pub categories: Vec<Str>,
    /// The subresources of each object, such as `status` and `scale`.
    pub subresources: Vec<Arc<Subresource>>,
    /// The `resource` of its keys in the store, which all versions share.
    pub stored_as: Str,
    /// Whether clients can reach it. The objects of one that is switched off are kept.
    pub served: bool,
    /// The warning that every request for it gets.
    pub deprecation: Option<Str>,
    /// The OpenAPI schema of a kind that is compiled in but is not in the type table.
    pub schema: Option<Arc<Value>>,
    /// For one of Kubernetes' own resources, the release that the cluster has it in. For any other, the newest.
    pub(crate) release: Release,
    /// For a custom resource: its CRD.
    pub(crate) custom: Option<CustomVersion>,
    pub(crate) handler: Handler,
    /// For a compiled-in version other than the stored one: its conversion, and the form of the stored version.
    pub(crate) view: Option<(&'static View, Form)>,
    /// For a kind that a program compiles in: the conversions of all its versions. An earlier build may have stored
    /// objects in any of them.
    pub(crate) other_views: Vec<(Str, &'static View)>,
}

/// A subresource, such as `pods/status`.
pub struct Subresource {
    /// The last segment of its path.
    pub name: Str,
    /// The kind that the subresource takes and returns.
    pub form: Form,
    /// The verbs that discovery lists for the subresource.
    pub verbs: Vec<Str>,
    pub(crate) handler: Handler,
}

/// What the verbs do with a route.
#[derive(Clone, Copy)]
pub(crate) enum Handler {
    /// Store the whole object.
    Whole,
    /// Store its status.
    Status,
    /// Store one part of the object, such as `pods/resize`. The number is the part's position in the strategy's list.
    Part(usize),
    /// Show and store its number of replicas.
    Scale,
    /// Store nothing, and run the action that a feature has registered for the route.
    Action,
    /// Store nothing: another server answers the route, or this one makes its objects up.
    Objectless,
}

impl Resource {
    /// The subresource of that name.
    pub fn subresource(&self, name: &str) -> Option<&Arc<Subresource>> {
        self.subresources.iter().find(|subresource| subresource.name == name)
    }

    /// Whether discovery lists this verb for it.
    pub fn allows(&self, verb: &str) -> bool {
        self.verbs.iter().any(|allowed| allowed == verb)
    }

    /// Whether a record's bytes are already the object in this version.
    pub fn is_verbatim(&self, record: &Record) -> bool {
        self.custom.as_ref().map_or_else(|| record.version() == self.form.api_version, |it| it.is_verbatim(record))
    }

    /// The OpenAPI schema of a kind that is not in the type table. That of a custom resource is parsed by each call.
    pub fn openapi_schema(&self) -> Option<Value> {
        self.custom.as_ref().map(CustomVersion::openapi_schema).or_else(|| self.schema.as_deref().cloned())
    }

    /// For a custom resource, a short text that changes whenever its schema does.
    pub fn edition(&self) -> Option<String> {
        self.custom.as_ref().map(CustomVersion::edition)
    }

    /// For a custom resource, the name of its CRD.
    pub fn crd_name(&self) -> Option<&str> {
        self.custom.as_ref().map(|it| it.crd.record.key().name.as_str())
    }

    /// For a custom resource, the uid of its CRD.
    pub fn crd_uid(&self) -> Option<&str> {
        self.custom.as_ref().map(|it| it.crd.record.uid())
    }

    /// Whether a record has a field manager that uses a version which its CRD is giving up, and that has not written
    /// since `moment`.
    pub fn has_retiring_owner(&self, record: &Record, moment: Timestamp) -> bool {
        let Some(custom) = &self.custom else { return false };
        let object = stored::decode(record).unwrap_or_default();
        let is_idle = |entry: &Value| entry["time"].time().is_none_or(|written| written <= moment);
        custom.crd.retiring_owners(&object).any(is_idle)
    }

    /// Whether this is a custom resource without a Conversion, whose field ownership has all the limits of Kubernetes'.
    pub(crate) fn lacks_conversion(&self) -> bool {
        self.custom.as_ref().is_some_and(|custom| custom.crd.conversion.is_none())
    }

    /// A record's object, in this version.
    pub async fn read(&self, record: &Record) -> Result<Value> {
        if let Some(custom) = &self.custom {
            return Ok(Box::pin(custom.read(std::slice::from_ref(record))).await?.pop().unwrap_or_default());
        }
        let mut object = stored::decode(record)?;
        self.upgrade(&mut object);
        self.leave_stored_form(&mut object);
        Ok(object)
    }

    /// Converts a decoded record to today's stored version, if an earlier build of the program stored its kind in another.
    pub fn upgrade(&self, object: &mut Value) {
        if let Some((_, view)) = self.other_views.iter().find(|(version, _)| object["apiVersion"] == version.as_str()) {
            (view.to_stored)(object);
            self.stored_form().stamp(object);
            schema::canonicalize(&self.stored_form().shape, object);
        }
    }

    /// The objects of several records, in this version.
    pub async fn read_all(&self, records: &[Record]) -> Result<Vec<Value>> {
        if let Some(custom) = &self.custom {
            return Box::pin(custom.read(records)).await;
        }
        let mut objects = Vec::with_capacity(records.len());
        for record in records {
            objects.push(self.read(record).await?);
        }
        Ok(objects)
    }

    /// What is stored for a canonical object of this version.
    pub async fn encode(&self, object: &Value) -> Result<Payload> {
        self.encode_over(object, None).await
    }

    /// Encodes an update. The fields of a custom object that this version cannot hold are carried over from `old`.
    pub async fn encode_over(&self, object: &Value, old: Option<&Record>) -> Result<Payload> {
        if let Some(custom) = &self.custom {
            return Box::pin(custom.crd.encode(object, old)).await;
        }
        Ok(match &self.view {
            None => self.form.encode(object),
            Some((_, form)) => form.encode(&self.in_stored_form(object.clone())),
        })
    }

    /// Converts a canonical object of this version to another version of the same resource. `old` is the record that
    /// the object is to replace.
    pub async fn convert(&self, object: Value, old: Option<&Record>, to: &Resource) -> Result<Value> {
        if let Some(custom) = &to.custom {
            return Box::pin(custom.convert(object, old)).await;
        }
        let mut object = self.in_stored_form(object);
        to.leave_stored_form(&mut object);
        Ok(object)
    }

    /// For a custom resource with a Conversion: carries the edits of `edited`, a copy in another version, back to
    /// `original`. Simply converting the copy would lose the fields that its version lacks. `old` is the record that is
    /// to be replaced.
    pub fn convert_back(&self, edited: &Value, original: &Value, old: Option<&Record>) -> Option<Result<Value>> {
        self.custom.as_ref()?.crd.convert_back(edited, original, old)
    }

    /// The form whose strategy prepares and validates this resource's objects.
    pub(crate) fn stored_form(&self) -> &Form {
        self.view.as_ref().map_or(&self.form, |(_, form)| form)
    }

    /// Converts a canonical object of a kind that is compiled in from this version to the stored one.
    pub fn in_stored_form(&self, mut object: Value) -> Value {
        if let Some((view, form)) = &self.view {
            (view.to_stored)(&mut object);
            form.stamp(&mut object);
            schema::canonicalize(&form.shape, &mut object);
        }
        object
    }

    pub(crate) fn leave_stored_form(&self, object: &mut Value) {
        if let Some((view, _)) = &self.view {
            (view.from_stored)(object);
            schema::canonicalize(&self.form.shape, object);
        }
        self.form.stamp(object);
    }
}

/// Converts between the versions of one resource, for field managers that wrote through another version.
pub(crate) struct Siblings<'a> {
    /// The resources that are compiled in.
    pub compiled: &'a Catalog,
    pub resource: &'a Resource,
    /// For a custom resource: the record that is being replaced. Its hidden section may hold fields that have owners.
    pub old: Option<&'a Record>,
}

impl ownership::Versions for Siblings<'_> {
    fn convert(&self, object: &Value, from: &str, to: &str) -> Result<(Value, Shape), Unconvertible> {
        if let Some(custom) = &self.resource.custom {
            return custom.crd.convert_now(object, self.old, to);
        }
        let sibling = |api_version| {
            self.compiled
                .of_kind(api_version, &self.resource.form.kind)
                .filter(|it| it.stored_as == self.resource.stored_as)
        };
        let (from, to) = sibling(from).zip(sibling(to)).ok_or(Unconvertible::Gone)?;
        let mut object = from.in_stored_form(object.clone());
        to.leave_stored_form(&mut object);
        Ok((object, to.form.shape.clone()))
    }

    fn share_unowned_paths(&self) -> bool {
        !self.resource.lacks_conversion()
    }

    fn convert_back(&self, edited: &Value, from: &str, original: &Value, to: &str) -> Result<Value, Unconvertible> {
        match self.resource.convert_back(edited, original, self.old) {
            Some(restored) => restored.map_err(|_| Unconvertible::Gone),
            None => Ok(self.convert(edited, from, to)?.0),
        }
    }
}

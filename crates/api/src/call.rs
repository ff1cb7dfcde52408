//! What every verb is given and what it gives back.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roadstead_model::{Status, Str, User, Value, value};
use roadstead_store::{Key, Record};

use crate::audit::Trail;
use crate::catalog::{Form, Subresource};
use crate::metrics::WebhookTime;
use crate::operations::Rider;
use crate::{Resource, Result, in_process};

/// How many warnings one reply carries.
const MAX_WARNINGS: usize = 128;

/// Who asks, and how. It also gathers what the reply and the audit log will say besides the answer.
#[derive(Debug)]
pub struct Call {
    /// Whose rights count.
    pub user: Arc<User>,
    /// The name under which written fields are owned.
    pub manager: Str,
    /// Whether to do everything but store.
    pub dry_run: bool,
    /// What to do about unknown and repeated fields.
    pub field_validation: FieldValidation,
    /// Its record in the audit log, if it gets one.
    pub trail: Option<Box<Trail>>,
    /// The options as the client gave them, which webhooks and policies are shown.
    pub options: Value,
    /// Whether it deletes a collection. Webhooks and policies are then shown no name, as in Kubernetes.
    pub deletes_collection: bool,
    /// How long it has waited for admission webhooks.
    pub webhook_time: WebhookTime,
    /// Who really calls, if they impersonate `user`.
    pub(crate) impersonator: Option<Arc<User>>,
    /// The name of the operation whose step this is.
    pub(crate) step_of: Option<Str>,
    pub(crate) rider: Option<Arc<Rider>>,
    /// The paths of the lists and maps that the written object came with empty. Kubernetes tells a few from absent ones.
    pub(crate) sent_empty: Mutex<Vec<String>>,
    warnings: Mutex<Vec<String>>,
    annotations: Mutex<BTreeMap<String, String>>,
}

/// `?fieldValidation=`
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FieldValidation {
    /// Drop them in silence.
    Ignore,
    /// Drop them with a warning.
    #[default]
    Warn,
    /// Refuse the request.
    Strict,
}

impl Call {
    /// An ordinary call.
    pub fn new(user: Arc<User>, manager: &str) -> Self {
        Self {
            user,
            manager: manager.into(),
            dry_run: false,
            field_validation: FieldValidation::default(),
            trail: None,
            options: Value::Null,
            deletes_collection: false,
            webhook_time: WebhookTime::default(),
            impersonator: None,
            step_of: None,
            rider: None,
            sent_empty: Mutex::default(),
            warnings: Mutex::default(),
            annotations: Mutex::default(),
        }
    }

    /// A call that the API server makes for itself.
    pub fn by_server() -> Self {
        Self::new(in_process::server(), "kube-apiserver")
    }

    /// Gives the call the rights of its caller, or of whom they impersonate.
    pub fn act_as(&mut self, caller: &Arc<User>, impersonated: Option<Arc<User>>) {
        if let (Some(trail), Some(user)) = (&mut self.trail, &impersonated) {
            trail.impersonates(user);
        }
        self.impersonator = impersonated.is_some().then(|| caller.clone());
        self.user = impersonated.unwrap_or_else(|| caller.clone());
    }

    /// Adds a warning for the client, once.
    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), self.warnings.lock());
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Adds an annotation to the request's audit event.
    pub fn annotate(&self, key: impl Into<String>, value: impl Into<String>) {
        if self.trail.is_some() {
            self.annotations.lock().insert(key.into(), value.into());
        }
    }

    /// Removes and returns the warnings.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    /// Notes the outcome for the audit log, and gives up the trail, which writes its last event when it is dropped.
    pub fn conclude(&mut self, outcome: Result<u16, &Status>) -> Option<Box<Trail>> {
        let mut trail = self.trail.take()?;
        trail.answered(outcome, std::mem::take(self.annotations.get_mut()));
        Some(trail)
    }
}

/// What a request's path names: a collection, an object or one of its subresources.
#[derive(Clone)]
pub struct Target {
    /// The resource, in the version asked for.
    pub resource: Arc<Resource>,
    /// Empty for a cluster-scoped resource, or for a collection across namespaces.
    pub namespace: Str,
    /// Empty for a collection.
    pub name: Str,
    /// The subresource, if any.
    pub subresource: Option<Arc<Subresource>>,
    /// For operations: the user whose own are the only ones that the request can find.
    pub creator: Option<Str>,
}

impl Target {
    /// An object, or with an empty name a collection.
    pub fn new(resource: Arc<Resource>, namespace: &str, name: &str) -> Self {
        Self { resource, namespace: namespace.into(), name: name.into(), subresource: None, creator: None }
    }

    /// A subresource of this object, if it has one of that name.
    pub fn subresource(self, name: &str) -> Option<Self> {
        Some(Self { subresource: Some(self.resource.subresource(name)?.clone()), ..self })
    }

    /// The subresource's name, or `""`.
    pub fn subresource_name(&self) -> &str {
        self.subresource.as_ref().map_or("", |subresource| &subresource.name)
    }

    /// The kind that this path takes and returns.
    pub fn form(&self) -> &Form {
        self.subresource.as_ref().map_or(&self.resource.form, |subresource| &subresource.form)
    }

    /// Where the object is stored.
    pub fn key(&self) -> Key {
        Key::new(&self.resource.stored_as, &self.namespace, &self.name)
    }
}

/// An object on its way to a caller.
#[derive(Clone, Debug)]
pub enum Object {
    /// As the store has it, so that it may be sent without being parsed.
    Stored(Record),
    /// Made for this answer, with its `apiVersion` and `kind`.
    Made(Value),
}

impl Object {
    /// The object as a tree, in the version of `resource`.
    pub async fn into_value(self, resource: &Resource) -> Result<Value> {
        match self {
            Self::Stored(record) => resource.read(&record).await,
            Self::Made(value) => Ok(value),
        }
    }
}

/// A request's success.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The HTTP status code.
    pub code: u16,
    /// The body.
    pub object: Object,
}

impl Answer {
    pub(crate) fn ok(object: Object) -> Self {
        Self { code: 200, object }
    }

    pub(crate) fn created(object: Object) -> Self {
        Self { code: 201, object }
    }

    /// A `Status` of `Success` with these further fields.
    pub(crate) fn success(code: u16, fields: Value) -> Self {
        let mut status = value!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"});
        status.make_object().extend(fields.entries().iter());
        Self { code, object: Object::Made(status) }
    }
}

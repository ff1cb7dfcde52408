//! The admission chain: plugins that complete a write, and plugins that may refuse it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use roadstead_model::time::Timestamp;
use roadstead_model::{Status, Value};
use roadstead_store::{Record, Scan, Scope, Snapshot, stored};

use super::{Api, Call};
use crate::Result;
use crate::target::Target;

/// How long a write waits for a missing object that a plugin [expects](Plugin::expects).
const PATIENCE: Duration = Duration::from_secs(1);

/// An admission plugin that decides from the request and the store alone.
///
/// A write may start over, so each method can be asked more than once, and must change nothing but its object. To store
/// something together with the object, use a [`WriteHook`](super::WriteHook).
pub trait Plugin: Send + Sync {
    /// Whether the plugin has anything to say about this request.
    fn applies(&self, request: &Request<'_>) -> bool;

    /// An object that [`mutate`](Self::mutate) will need, if it is missing and a controller is about to create it. The
    /// write then waits a moment for it.
    fn expects(&self, _request: &Request<'_>, _object: &Value) -> Option<Scope> {
        None
    }

    /// Completes the object before its strategy sees it. For a delete the object is null.
    fn mutate(&self, _request: &Request<'_>, _object: &mut Value) -> Result<()> {
        Ok(())
    }

    /// Checks the object once all mutation is over, but before it is known to be valid. Kubernetes checks the escalation
    /// of RBAC rights there, so that refusal comes ahead of a 422.
    fn check_mutated(&self, _request: &Request<'_>, _object: &Value) -> Result<()> {
        Ok(())
    }

    /// Checks the final object. For a delete the object is null.
    fn validate(&self, _request: &Request<'_>, _object: &Value) -> Result<()> {
        Ok(())
    }
}

/// One of the two times that mutating admission may run for a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Round {
    /// Every plugin runs.
    First,
    /// The [`Plugin`]s run again, and then the policies and webhooks with `reinvocationPolicy: IfNeeded`.
    Reinvocation,
}

/// A dynamic plugin's part in the mutation of one write. It remembers what the first round did.
pub trait Mutation: Send {
    /// Completes the object before its strategy sees it, and tells whether that calls for a reinvocation. For a delete
    /// the object is null.
    fn run<'a>(&'a mut self, round: Round, object: &'a mut Value) -> BoxFuture<'a, Result<bool>>;
}

/// An admission plugin that stored objects configure, and that may wait for another server.
pub trait DynamicPlugin: Send + Sync {
    /// Whether any stored configuration could apply to the request. A write to which no dynamic plugin applies
    /// allocates nothing.
    fn applies(&self, request: &Request<'_>) -> bool;

    /// Begins the plugin's mutation of a write, if it mutates.
    fn mutation<'a>(&'a self, _request: &'a Request<'a>) -> Result<Option<Box<dyn Mutation + 'a>>> {
        Ok(None)
    }

    /// Checks the final object. For a delete the object is null.
    fn validate<'a>(&'a self, _request: &'a Request<'a>, _object: &'a Value) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// What kind of write it is. A patch is an update, or a create if it makes the object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// A new object, or a POST to a subresource such as `pods/eviction`.
    Create,
    /// A change to an object or to its subresource.
    Update,
    /// A delete of one object. Each object of a collection has its own request.
    Delete,
    /// A stream or a proxied request, whose object is its options. Only dynamic plugins see it.
    Connect,
}

impl Operation {
    /// Its name in an AdmissionReview, such as `CREATE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

/// A write as admission sees it, apart from its new object.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The API that is asked.
    pub api: &'a Api,
    /// Who asks, and how. Plugins add their warnings to it.
    pub call: &'a Call,
    /// What the request's path names.
    pub target: &'a Target,
    /// What kind of write it is.
    pub operation: Operation,
    /// Whether the write came as a PATCH, for a plugin that asks for further rights under the verb of the request.
    pub is_patch: bool,
    /// The object that is stored now. `None` for a create.
    pub old: Option<&'a Value>,
    /// The state that the write is based on.
    pub snapshot: &'a Snapshot,
    /// The time of the write.
    pub now: Timestamp,
}

impl Request<'_> {
    /// The write's snapshot without any [staged](Api::stage) writes. What is cached by revision must be read from this
    /// one, since the revisions of staged writes are made up.
    pub fn committed_snapshot(&self) -> &Snapshot {
        self.api.staging.as_ref().map_or(self.snapshot, |staging| &staging.committed)
    }

    /// Whether this is a write to the resource itself, and not to a subresource.
    pub fn is(&self, group: &str, resource: &str) -> bool {
        self.target.resource.name.is(group, resource) && self.target.subresource.is_none()
    }

    /// Whether this creates an object of the resource.
    pub fn creates(&self, group: &str, resource: &str) -> bool {
        self.operation == Operation::Create && self.is(group, resource)
    }

    /// A cluster-scoped object that configures writes, such as a class.
    pub fn class(&self, resource: &str, name: &str) -> Result<Option<&Value>> {
        self.snapshot.find(resource, "", name).map(stored::cached).transpose()
    }

    /// Every record of a resource.
    pub fn all(&self, resource: &str) -> Vec<Record> {
        self.snapshot.scan(&Scope::resource(resource), None).collect()
    }

    /// The records of a resource in the request's namespace.
    pub fn in_namespace(&self, resource: &str) -> Scan {
        self.snapshot.scan(&Scope::resource(resource).in_namespace(&self.target.namespace), None)
    }

    /// The 403 that refuses the request.
    pub fn forbid(&self, object: &Value, why: impl Display) -> Status {
        let names = [self.target.name.as_str(), object.name(), object.at("metadata.generateName").str()];
        Status::forbidden(
            &self.target.resource.name,
            names.into_iter().find(|name| !name.is_empty()).unwrap_or("Unknown"),
            why,
        )
    }
}

/// The plugins that are switched on.
#[derive(Default)]
pub struct Chain {
    pub(super) plugins: Vec<Arc<dyn Plugin>>,
    pub(super) dynamic: Vec<Arc<dyn DynamicPlugin>>,
}

impl Chain {
    /// Runs mutating admission.
    pub async fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        for plugin in self.plugins_for(request) {
            if let Some(expected) = plugin.expects(request, object) {
                await_object(request, expected).await;
            }
            plugin.mutate(request, object)?;
        }

        let mut mutations = Vec::new();
        let mut needs_reinvocation = false;
        for plugin in &self.dynamic {
            if plugin.applies(request)
                && let Some(mut mutation) = plugin.mutation(request)?
            {
                needs_reinvocation |= mutation.run(Round::First, object).await?;
                mutations.push(mutation);
            }
        }

        if needs_reinvocation {
            self.plugins_for(request).try_for_each(|plugin| plugin.mutate(request, object))?;
            for mutation in &mut mutations {
                mutation.run(Round::Reinvocation, object).await?;
            }
        }

        self.plugins_for(request).try_for_each(|plugin| plugin.check_mutated(request, object))
    }

    /// Runs validating admission.
    pub async fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        for plugin in self.plugins_for(request) {
            plugin.validate(request, object)?;
        }
        for plugin in &self.dynamic {
            if plugin.applies(request) {
                plugin.validate(request, object).await?;
            }
        }
        Ok(())
    }

    fn plugins_for<'a>(&'a self, request: &'a Request<'a>) -> impl Iterator<Item = &'a dyn Plugin> + Send {
        let plugins = if request.operation == Operation::Connect { &[] } else { &self.plugins[..] };
        plugins.iter().map(Arc::as_ref).filter(|plugin| plugin.applies(request))
    }
}

/// Waits a moment for a change within the scope. A staged write does not wait, since nobody else writes to its state.
async fn await_object(request: &Request<'_>, expected: Scope) {
    if !request.api.is_staging()
        && let Ok(mut watch) = request.api.store().watch(expected, request.snapshot.revision())
    {
        drop(tokio::time::timeout(PATIENCE, watch.next()).await);
    }
}

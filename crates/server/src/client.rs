//! Requests from inside the process. They are authorized, admitted and audited like any client's.

use std::sync::Arc;

use roadstead_api::in_process::{WriteVerb, attributes};
use roadstead_api::{Api, Call, DeleteOptions, FieldValidation, ListOptions, Patch, Result, Target, WatchEvent};
use roadstead_model::{Selector, Status, User, Value};
use roadstead_store::stored;

/// A client of a [`Cluster`](crate::Cluster) or a [`Server`](crate::Server) in the same process. Cheap to clone.
///
/// It reaches what the cluster stores, and not the fleet or an aggregated API server. A field that the kind does not have is
/// refused, as with `kubectl --validate=strict`.
#[derive(Clone)]
pub struct Client {
    api: Api,
    user: Arc<User>,
    manager: String,
}

impl Client {
    pub(crate) fn administrator(api: &Api) -> Self {
        let user = Arc::new(User::new("admin", &[User::MASTERS, User::AUTHENTICATED]));
        Self { api: api.clone(), user, manager: "embedded".into() }
    }

    /// A client with no more rights than RBAC gives this user and these groups. Any client can call this, so it is
    /// no boundary against the code that holds one.
    #[must_use]
    pub fn as_user(&self, name: &str, groups: &[&str]) -> Self {
        Self { user: roadstead_access::authn::authenticated(Arc::new(User::new(name, groups))), ..self.clone() }
    }

    /// A client whose writes belong to this field manager. The default is `embedded`.
    #[must_use]
    pub fn with_field_manager(&self, manager: &str) -> Self {
        Self { manager: manager.into(), ..self.clone() }
    }

    /// The objects of a kind in a namespace. The namespace is empty for a kind that has none, and to list or watch all.
    ///
    /// The kind is looked up for each request, so its CRD may come later.
    pub fn objects(&self, api_version: &str, kind: &str, namespace: &str) -> Objects {
        Objects {
            client: self.clone(),
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
        }
    }
}

/// The objects of one kind in one namespace. Each failure is the `Status` that an HTTP client would get.
#[derive(Clone)]
pub struct Objects {
    client: Client,
    api_version: String,
    kind: String,
    namespace: String,
}

impl Objects {
    /// Reads an object.
    pub async fn get(&self, name: &str) -> Result<Value> {
        let target = self.target("get", name)?;
        let read = async { self.client.api.get(&target, None).await?.into_value(&target.resource).await };
        self.audited("get", &target, read).await
    }

    /// Reads the objects that a label selector chooses, such as `app=web`. An empty one chooses all.
    pub async fn list(&self, label_selector: &str) -> Result<Vec<Value>> {
        let (target, options) = (self.target("list", "")?, selecting(label_selector)?);
        let read = async { target.resource.read_all(&self.client.api.list(&target, &options).await?.records).await };
        self.audited("list", &target, read).await
    }

    /// Watches the objects that a label selector chooses. Those that exist come first, as `Added`.
    pub async fn watch(&self, label_selector: &str) -> Result<Watch> {
        let (target, options) = (self.target("watch", "")?, selecting(label_selector)?);
        let watcher = self.audited("watch", &target, self.client.api.watch(&target, &options)).await?;
        Ok(Watch { watcher, target, waiting: Vec::new().into_iter() })
    }

    /// Creates an object. Here and in the other writes it need not say its `apiVersion`, `kind` and namespace.
    pub async fn create(&self, object: Value) -> Result<Value> {
        self.write(self.target("create", "")?, WriteVerb::Create(self.with_type(object))).await
    }

    /// Replaces an object. It is a 409 if its `resourceVersion` is no longer the stored one.
    pub async fn update(&self, object: Value) -> Result<Value> {
        self.write(self.target("update", object.name())?, WriteVerb::Update(self.with_type(object))).await
    }

    /// Replaces an object's status.
    pub async fn update_status(&self, object: Value) -> Result<Value> {
        let target = self.target("update", object.name())?.subresource("status").ok_or_else(Status::no_route)?;
        self.write(target, WriteVerb::Update(self.with_type(object))).await
    }

    /// Changes an object by a JSON merge patch.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<Value> {
        self.write(self.target("patch", name)?, WriteVerb::Patch(Patch::Merge, patch)).await
    }

    /// Creates or changes an object by server-side apply, and takes over any field that another manager owns.
    pub async fn apply(&self, object: Value) -> Result<Value> {
        let target = self.target("patch", object.name())?;
        self.write(target, WriteVerb::Patch(Patch::Apply { force: true }, self.with_type(object))).await
    }

    /// Deletes an object, or marks it as being deleted if it has finalizers.
    pub async fn delete(&self, name: &str) -> Result<()> {
        self.write(self.target("delete", name)?, WriteVerb::Delete(DeleteOptions::default())).await.map(drop)
    }

    fn target(&self, verb: &str, name: &str) -> Result<Target> {
        let Self { client, api_version, kind, namespace } = self;
        if client.api.is_shut_down() {
            return Err(Status::unavailable("the cluster has stopped"));
        }
        let catalog = client.api.catalog();
        let Some(resource) = catalog.of_kind(api_version, kind).filter(|resource| resource.served) else {
            return Err(Status::new(404, "NotFound", format_args!("no kind {kind:?} is served in {api_version:?}")));
        };
        if !resource.allows(verb) {
            return Err(Status::method_not_allowed(format_args!("{} cannot take the verb {verb}", resource.name)));
        }

        let is_collection = matches!(verb, "list" | "watch");
        let fault = match (resource.namespaced, namespace.is_empty()) {
            (true, true) if !is_collection => Some("needs a namespace"),
            (false, false) => Some("has no namespace"),
            _ if name.is_empty() && !is_collection && verb != "create" => Some("needs a name"),
            _ => None,
        };
        if let Some(fault) = fault {
            return Err(Status::bad_request(format_args!("the kind {kind} {fault}")));
        }

        let mut target = Target::new(resource.clone(), namespace, name);
        target.only = client.api.authorizer().confinement(&client.user, &attributes(verb, &target));
        Ok(target)
    }

    fn with_type(&self, mut object: Value) -> Value {
        object.set_default("apiVersion", &self.api_version);
        object.set_default("kind", &self.kind);
        object
    }

    fn call(&self) -> Call {
        let mut call = Call::new(self.client.user.clone(), &self.client.manager);
        call.field_validation = FieldValidation::Strict;
        call
    }

    async fn write(&self, target: Target, verb: WriteVerb) -> Result<Value> {
        let answer = Box::pin(self.client.api.submit(self.call(), &target, verb)).await?;
        answer.object.into_value(&target.resource).await
    }

    async fn audited<T>(&self, verb: &str, target: &Target, read: impl Future<Output = Result<T>>) -> Result<T> {
        let mut call = self.call();
        self.client.api.receive(&mut call, &attributes(verb, target), None).await?;
        let outcome = read.await;
        call.conclude(outcome.as_ref().map(|_| 200));
        outcome
    }
}

fn selecting(label_selector: &str) -> Result<ListOptions> {
    let labels = Selector::parse(label_selector).map_err(Status::bad_request)?;
    Ok(ListOptions { labels, ..ListOptions::default() })
}

/// An open watch of a [`Client`].
pub struct Watch {
    watcher: roadstead_api::ResourceWatcher,
    target: Target,
    waiting: std::vec::IntoIter<WatchEvent>,
}

impl Watch {
    /// The next change and its object. `None` once the watch has ended, as it does after half an hour or more, when its
    /// CRD changes, when it falls too far behind, and when the cluster stops. Watch again then.
    pub async fn next(&mut self) -> Result<Option<(roadstead_api::EventType, Value)>> {
        loop {
            match self.waiting.next() {
                Some(WatchEvent::Object { kind, record, revision, .. }) => {
                    let mut object = self.target.resource.read(&record).await?;
                    stored::set_revision(&mut object, revision);
                    return Ok(Some((kind, object)));
                }
                Some(WatchEvent::Error(failure)) => return Err(failure),
                Some(WatchEvent::Bookmark { .. }) => {}
                None => match self.watcher.next().await {
                    Some(events) => self.waiting = events.into_iter(),
                    None => return Ok(None),
                },
            }
        }
    }
}

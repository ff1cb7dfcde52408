//! A controller's way into the API.

use std::sync::Arc;

use roadstead_access::authz::Attributes;
use roadstead_access::identities;
use roadstead_api::{Api, Call, FieldValidation, Object, Target};
use roadstead_model::{Status, Str, User};
use tokio::sync::Semaphore;

use super::{Write, WriteVerb};

/// Tools that compare managers, such as Argo CD, know the controllers' fields by this name.
pub(crate) const MANAGER: &str = "kube-controller-manager";

/// Limits how many writes of a cluster's controllers may start before the threads that serve requests look for new
/// ones. Without it, a request would queue behind hundreds.
pub(crate) struct StartingWrites {
    turns: Semaphore,
}

impl Default for StartingWrites {
    fn default() -> Self {
        Self { turns: Semaphore::new(8) }
    }
}

/// Makes writes under one identity. They are authorized, admitted and audited like any client's.
#[derive(Clone)]
pub(crate) struct ControllerClient {
    api: Api,
    user: Arc<User>,
}

impl ControllerClient {
    pub fn new(api: &Api, user: Arc<User>) -> Self {
        Self { api: api.clone(), user }
    }

    /// The identity that writes a controller's Events. The server stands in for a controller that may not, so that the
    /// loss of a role can be reported.
    pub(super) fn for_events(api: &Api, own: Arc<User>) -> Self {
        let may = |verb| api.allows(&own, &Attributes { verb, resource: "events", ..Attributes::default() });
        let user = if may("create") && may("update") { own } else { identities::server() };

        Self { api: api.clone(), user }
    }

    /// An identity that may do anything.
    #[cfg(any(test, feature = "testing"))]
    pub(crate) fn administrator(api: &Api) -> Self {
        Self { api: api.clone(), user: Arc::new(User::new("admin", &[User::MASTERS, User::AUTHENTICATED])) }
    }

    /// The API behind it.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Lets the threads that serve requests look for new ones, before a write starts.
    pub(super) async fn await_turn(&self) {
        if let Some(starting) = self.api.extension::<StartingWrites>() {
            let _turn = starting.turns.acquire().await;
            tokio::task::yield_now().await;
        }
    }

    /// A call under this identity.
    pub(crate) fn call(&self) -> Call {
        let mut call = Call::new(self.user.clone(), MANAGER);
        call.field_validation = FieldValidation::Ignore;
        call
    }

    /// Makes a write, and returns the name of its object; or `None` for a delete or a rewrite that found nothing.
    pub async fn perform(&self, write: Write) -> Result<Option<Str>, Status> {
        let Write { key, subresource, mut verb, manager, caller, .. } = write;
        let catalog = self.api.catalog();
        // What a user wrote may be in any version.
        let own_version = match (&verb, &caller) {
            (WriteVerb::Create(object), Some(_)) => catalog.of_kind(object["apiVersion"].str(), object["kind"].str()),
            _ => None,
        };
        let resource =
            own_version.or_else(|| catalog.stored_as(&key.resource)).cloned().ok_or_else(Status::no_route)?;
        let is_collection = matches!(verb, WriteVerb::Create(_)) && subresource.is_empty();
        let mut target = Target::new(resource, &key.namespace, if is_collection { "" } else { &key.name });
        if !subresource.is_empty() {
            target = target.subresource(&subresource).ok_or_else(Status::no_route)?;
        }

        let may_be_gone = matches!(verb, WriteVerb::Delete(_) | WriteVerb::Rewrite(_));
        let mut call = match caller {
            Some(caller) => caller.call(&verb),
            None => self.call(),
        };
        if let (Some(manager), WriteVerb::Patch(_, fields)) = (manager, &mut verb) {
            call.manager = manager.into();
            target.form().stamp(fields);
        }
        match self.api.submit(call, &target, verb).await.map(|answer| answer.object) {
            Ok(Object::Stored(record)) => Ok(Some(record.key().name.clone())),
            Ok(Object::Made(_)) => Ok(Some(key.name)),
            Err(error) if may_be_gone && error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

//! A controller's way into the API.

use std::sync::Arc;

use roadstead_api::authz::Attributes;
use roadstead_api::{Api, Call, FieldValidation, Object, Target, in_process};
use roadstead_model::{Status, Str, User};

use super::{Verb, Write};
use crate::accounts;

/// Tools that compare managers, such as Argo CD, know the controllers' fields by this name.
pub(crate) const MANAGER: &str = "kube-controller-manager";

/// Makes writes under one identity. They are authorized, admitted and audited like any client's.
#[derive(Clone)]
pub struct Client {
    api: Api,
    user: Arc<User>,
}

impl Client {
    /// The identity of the controller with this name.
    pub fn for_controller(api: &Api, name: &str) -> Self {
        Self { api: api.clone(), user: accounts::user_of(name) }
    }

    /// The identity that writes a controller's Events. The server stands in for a controller that may not, so that the
    /// loss of a role can be reported.
    pub(super) fn for_events(api: &Api, controller: &str) -> Self {
        let own = accounts::user_of(controller);
        let may = |verb| api.allows(&own, &Attributes { verb, resource: "events", ..Attributes::default() });
        let user = if may("create") && may("update") { own } else { in_process::server() };

        Self { api: api.clone(), user }
    }

    /// An identity that may do anything.
    #[cfg(test)]
    pub(crate) fn administrator(api: &Api) -> Self {
        Self { api: api.clone(), user: Arc::new(User::new("admin", &[User::MASTERS, User::AUTHENTICATED])) }
    }

    /// The API behind it.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// A call under this identity.
    pub(crate) fn call(&self) -> Call {
        let mut call = Call::new(self.user.clone(), MANAGER);
        call.field_validation = FieldValidation::Ignore;
        call
    }

    /// Makes a write, and returns the name of its object; or `None` for a delete or a rewrite that found nothing.
    pub async fn perform(&self, write: Write) -> Result<Option<Str>, Status> {
        let Write { key, subresource, mut verb, manager, mandate, .. } = write;
        let catalog = self.api.catalog();
        // What a user wrote may be in any version.
        let own_version = match (&verb, &mandate) {
            (Verb::Create(object), Some(_)) => catalog.of_kind(object["apiVersion"].str(), object["kind"].str()),
            _ => None,
        };
        let resource =
            own_version.or_else(|| catalog.stored_as(&key.resource)).cloned().ok_or_else(Status::no_route)?;
        let is_collection = matches!(verb, Verb::Create(_)) && subresource.is_empty();
        let mut target = Target::new(resource, &key.namespace, if is_collection { "" } else { &key.name });
        if !subresource.is_empty() {
            target = target.subresource(&subresource).ok_or_else(Status::no_route)?;
        }

        let may_be_gone = matches!(verb, Verb::Delete(_) | Verb::Rewrite);
        let mut call = match mandate {
            Some(mandate) => mandate.call(&verb),
            None => self.call(),
        };
        if let (Some(manager), Verb::Patch(_, fields)) = (manager, &mut verb) {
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

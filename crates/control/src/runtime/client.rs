//! A controller's way into the API.

use std::sync::Arc;

use roadstead_api::authz::Attributes;
use roadstead_api::operations::Mandate;
use roadstead_api::{Answer, Api, Call, FieldValidation, Object, Target};
use roadstead_model::{Status, Str, User};

use super::{Verb, Write};

/// Makes writes under one identity. They are defaulted, admitted and validated like any client's.
#[derive(Clone)]
pub struct Client {
    api: Api,
    user: Arc<User>,
}

impl Client {
    /// The identity of the controller with this name.
    pub fn for_controller(api: &Api, name: &str) -> Self {
        let user = User::new(&format!("system:roadstead:{name}"), &[User::MASTERS, User::AUTHENTICATED]);
        Self { api: api.clone(), user: Arc::new(user) }
    }

    /// The API behind it.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Makes a write, and returns the name of its object; or `None` for a delete or a rewrite that found nothing.
    pub async fn perform(&self, write: Write) -> Result<Option<Str>, Status> {
        let Write { key, subresource, verb, mandate, .. } = write;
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
        let outcome = match mandate {
            Some(mandate) => Box::pin(self.send_under(&mandate, &target, verb)).await,
            None => {
                // Tools that compare managers, such as Argo CD, know the controllers' fields by this name.
                let mut call = Call::new(self.user.clone(), "kube-controller-manager");
                call.field_validation = FieldValidation::Ignore;
                self.send(&call, &target, verb).await
            }
        };
        match outcome.map(|answer| answer.object) {
            Ok(Object::Stored(record)) => Ok(Some(record.key().name.clone())),
            Ok(Object::Made(_)) => Ok(Some(key.name)),
            Err(error) if may_be_gone && error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn send(&self, call: &Call, target: &Target, verb: Verb) -> Result<Answer, Status> {
        match verb {
            Verb::Create(object) => self.api.create(call, target, object.into()).await,
            Verb::Update(object) => self.api.update(call, target, object.into()).await,
            Verb::Patch(kind, patch) => self.api.patch(call, target, kind, patch.into()).await,
            Verb::Delete(options) => self.api.delete(call, target, &options).await,
            Verb::Rewrite => self.api.rewrite(call, target).await,
            Verb::Recount { seen, status } => self.api.recount_quota(call, seen, status).await,
        }
    }

    /// Authorizes and audits the write as if the operation's creator had sent it.
    async fn send_under(&self, mandate: &Mandate, target: &Target, verb: Verb) -> Result<Answer, Status> {
        let (word, body) = match &verb {
            Verb::Create(object) => ("create", Some(object)),
            Verb::Update(object) => ("update", Some(object)),
            Verb::Patch(_, patch) => ("patch", Some(patch)),
            Verb::Delete(_) => ("delete", None),
            Verb::Rewrite | Verb::Recount { .. } => ("update", None),
        };
        let asked = Attributes::of(word, target);
        let mut call = mandate.call(&self.api, &asked)?;
        if let (Some(trail), Some(body)) = (&mut call.trail, body) {
            trail.requested(body);
        }
        let outcome = match self.api.authorize_call(&call, &asked) {
            Ok(()) => self.send(&call, target, verb).await,
            Err(refusal) => Err(refusal),
        };
        call.conclude(outcome.as_ref().map(|answer| answer.code));
        outcome
    }
}

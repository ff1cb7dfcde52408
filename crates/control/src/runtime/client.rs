//! A controller's way into the API.

use std::sync::Arc;

use roadstead_api::{Api, Call, FieldValidation, Object, Target};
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

    /// Makes a write, and returns the name of its object; or `None` for a delete that found nothing.
    pub async fn perform(&self, write: Write) -> Result<Option<Str>, Status> {
        let Write { key, subresource, verb, .. } = write;
        let resource = self.api.catalog().stored_as(&key.resource).cloned().ok_or_else(Status::no_route)?;
        let is_collection = matches!(verb, Verb::Create(_)) && subresource.is_empty();
        let mut target = Target::new(resource, &key.namespace, if is_collection { "" } else { &key.name });
        if !subresource.is_empty() {
            target = target.subresource(&subresource).ok_or_else(Status::no_route)?;
        }
        // Tools that compare managers, such as Argo CD, know the controllers' fields by this name.
        let mut call = Call::new(self.user.clone(), "kube-controller-manager");
        call.field_validation = FieldValidation::Ignore;
        let answer = match verb {
            Verb::Create(object) => self.api.create(&call, &target, object.into()).await?,
            Verb::Update(object) => self.api.update(&call, &target, object.into()).await?,
            Verb::Patch(kind, patch) => self.api.patch(&call, &target, kind, patch.into()).await?,
            Verb::Delete(options) => match self.api.delete(&call, &target, &options).await {
                Err(error) if error.is_not_found() => return Ok(None),
                other => other?,
            },
        };
        Ok(Some(match answer.object {
            Object::Stored(record) => record.key().name.clone(),
            Object::Made(_) => key.name,
        }))
    }
}

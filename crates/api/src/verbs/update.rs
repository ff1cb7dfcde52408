//! PUT, and the part of PATCH that follows once the new object is known.

use roadstead_model::json::Parsed;
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Value, ownership};
use roadstead_store::{Record, Revision, Txn, stored};

use super::decode::decode_body;
use super::{Attempted, Patch, metadata, scale};
use crate::catalog::Handler;
use crate::{Answer, Api, Attempt, Call, Deletion, Object, Result, Target};

/// The request from which an update derives its new object.
pub(super) enum UpdateSource {
    Replace(Value),
    Patch(Patch, Parsed),
}

impl Api {
    /// Replaces an object, or the part of it that the subresource covers.
    pub async fn update(&self, call: &Call, target: &Target, document: Parsed) -> Result<Answer> {
        let object = decode_body(call, target, document)?;
        metadata::check_name(target, &object)?;
        self.edit(call, target, &UpdateSource::Replace(object)).await
    }

    pub(super) async fn edit(&self, call: &Call, target: &Target, edit: &UpdateSource) -> Result<Answer> {
        target.require_objects()?;
        loop {
            let snapshot = self.latest().await?;
            let target = self.under_current_crd(target)?;
            let is_patch = matches!(edit, UpdateSource::Patch(..));
            let attempt = Attempt { is_patch, ..Attempt::new(self, call, &target, &snapshot) };
            let answer = match target.find(&snapshot) {
                Some(record) => attempt.update_existing(record, edit).await?,
                None => Box::pin(attempt.create_by(edit)).await?,
            };
            if let Attempted::Done(answer) = answer {
                return Ok(answer);
            }
        }
    }
}

impl Attempt<'_> {
    /// The object that the edit asks for, in the form of the route, with its fields' owners.
    async fn propose(&self, live: Option<&Value>, edit: &UpdateSource) -> Result<Value> {
        match edit {
            UpdateSource::Patch(patch, document) => self.patched(live, *patch, document).await,
            UpdateSource::Replace(object) => {
                let stored_uid = live.map_or("", Value::uid);
                if !["", stored_uid].contains(&object.uid()) {
                    return Err(self.failed_precondition("UID", object.uid(), stored_uid));
                }
                let mut object = object.clone();
                self.record_update(live, &mut object).await;
                Ok(object)
            }
        }
    }

    /// Handles an update of an object that does not exist: an apply creates it, and so does a PUT for a few kinds.
    async fn create_by(&self, edit: &UpdateSource) -> Result<Attempted<Answer>> {
        let (target, resource) = (self.target, &self.target.resource);
        let creates = match edit {
            UpdateSource::Replace(_) => resource.stored_form().strategy.traits().create_on_update,
            UpdateSource::Patch(patch, _) => matches!(patch, Patch::Apply { .. }),
        };
        if !creates || target.subresource.is_some() {
            return Err(target.absence());
        }
        self.api.authorize(&self.call.user, &target.attributes("create"))?;
        let mut object = self.propose(None, edit).await?;
        if !object.uid().is_empty() {
            let uid = object.uid();
            let why =
                format!("uid mismatch: the provided object specified uid {uid}, and no existing object was found");
            return Err(Status::conflict(&resource.name, &target.name, why));
        }
        self.mutate(&self.creating(), &mut object).await?;
        metadata::check_name(target, &object)?;
        let came_unlabelled = matches!(edit, UpdateSource::Patch(_, document) if document.value.labels().is_zero());
        let inserted = Attempt { came_unlabelled, ..*self }.insert(object).await?;
        Ok(inserted.map(|record| Answer::created(Object::Stored(record))))
    }

    async fn update_existing(&self, record: &Record, edit: &UpdateSource) -> Result<Attempted<Answer>> {
        let target = self.target;
        let old = target.resource.read(record).await?;
        let old_scale =
            matches!(target.handler(), Handler::Scale).then(|| scale::owned_view(target, &old)).transpose()?;
        let live = old_scale.as_ref().unwrap_or(&old);

        let mut object = self.propose(Some(live), edit).await?;
        if let (Some(_), UpdateSource::Patch(_, document)) = (&old_scale, edit) {
            scale::require_patched(target, &old, &object, &document.value)?;
        }
        self.mutate(&self.updating(live), &mut object).await?;
        let (handler, new_scale) = match old_scale {
            Some(_) => (Handler::Whole, Some(scale::swap_for_parent(target, &mut object, &old)?)),
            None => (target.handler(), None),
        };
        self.check_version(&mut object, record.revision())?;

        // Admission sees the Scale of a write to `/scale`, and hooks see the object that is stored.
        let (request, mut txn) = (self.updating(&old), Txn::new());
        if matches!(handler, Handler::Whole) {
            self.before_validation(&request, &mut object, &mut txn)?;
        }
        self.prepare_and_validate(handler, &mut object, Some(&old))?;
        ownership::keep_times_if_unchanged(&old, &mut object);
        self.after_validation(&request, &mut object, &mut txn).await?;
        self.api.admission().validate(&self.updating(live), new_scale.as_ref().unwrap_or(&object)).await?;
        self.after_admission(&request, &mut object, &mut txn)?;

        if self.is_released(&object, &old) {
            // What hooks have added to `txn` belongs to an object that will never be stored.
            let last_step = Deletion { dependents: None, is_final: true };
            let removed = Box::pin(self.remove(record, last_step, Txn::new())).await?;
            return Ok(removed.map(|_| Answer::ok(Object::Made(object))));
        }

        let payload = self.encode_to_fit(&mut object, Some(record)).await?;
        let scaled = new_scale.and(Some(object));
        drop(old);
        let Attempted::Done(written) = self.put(record.key().clone(), Some(record), payload, txn).await? else {
            return Ok(Attempted::StartOver);
        };
        Ok(Attempted::Done(Answer::ok(match scaled {
            None => Object::Stored(written),
            Some(mut object) => {
                stored::set_revision(&mut object, written.revision());
                Object::Made(scale::view(target, &object)?)
            }
        })))
    }

    /// Requires the object's `resourceVersion` to be the stored one, or absent where the kind allows that.
    fn check_version(&self, object: &mut Value, current: Revision) -> Result<()> {
        let (resource, name) = (&self.target.resource, &self.target.name);
        let given = match object.resource_version() {
            "" => Revision(0),
            text => text
                .parse()
                .map_err(|_| Status::new(500, "", format!("strconv.ParseUint: parsing {text:?}: invalid syntax")))?,
        };
        if given == Revision(0) && !resource.stored_form().strategy.traits().unconditional_update {
            let fault = Fault::new(FaultReason::Invalid, "metadata.resourceVersion", "must be specified for an update");
            let kind = GroupKind::new(&resource.name.group, &resource.name.resource);
            return Err(Status::invalid(&kind, name, &[fault.showing(&0.into())]));
        }
        if given != Revision(0) && given != current {
            let why = "the object has been modified; please apply your changes to the latest version and try again";
            return Err(Status::conflict(&resource.name, name, why));
        }
        stored::set_revision(object, current);
        Ok(())
    }

    /// Whether this update removes the last thing that held an object being deleted.
    fn is_released(&self, object: &Value, old: &Value) -> bool {
        old.is_deleting()
            && old.at("metadata.deletionGracePeriodSeconds").int() == 0
            && object.finalizers().next().is_none()
            && !self.target.resource.stored_form().strategy.holds_deletion(object)
    }

    /// The conflict for a failed precondition, worded as by Kubernetes' storage layer. Controllers tell it from a stale
    /// version by those words.
    pub(super) fn failed_precondition(&self, what: &str, wanted: &str, found: &str) -> Status {
        let Target { resource, namespace, name, .. } = self.target;
        let group = if resource.custom.is_some() { resource.name.group.as_str() } else { "" };
        let key = [group, resource.name.resource.as_str(), namespace.as_str(), name.as_str()];
        let key: Vec<_> = key.into_iter().filter(|part| !part.is_empty()).collect();

        let why = format!(
            "StorageError: invalid object, Code: 4, Key: /registry/{}, ResourceVersion: 0, AdditionalErrorMsg: {}",
            key.join("/"),
            precondition_failed(what, wanted, found)
        );
        Status::conflict(&resource.name, name, why)
    }
}

pub(super) fn precondition_failed(what: &str, wanted: &str, found: &str) -> String {
    format!("Precondition failed: {what} in precondition: {wanted}, {what} in object meta: {found}")
}

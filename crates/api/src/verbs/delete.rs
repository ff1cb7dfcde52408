//! DELETE: at once, after a grace period, or when the finalizers are done.

use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_model::{GroupResource, Status, Value, schema, value};
use roadstead_store::{Record, Txn};

use super::update::precondition_failed;
use super::{Attempted, ListOptions, Page};
use crate::crd::CRDS;
use crate::deletion::{self, DeletionCourse};
use crate::{Answer, Api, Attempt, Call, DeleteOptions, Deletion, Object, Resource, Result, Target};

/// How many objects of a collection are deleted at a time, so that they share their commits.
const COLLECTION_CONCURRENCY: usize = 128;

impl Api {
    /// Deletes an object, or marks it as being deleted if something holds it.
    pub async fn delete(&self, call: &Call, target: &Target, options: &DeleteOptions) -> Result<Answer> {
        target.require_objects()?;
        loop {
            let snapshot = self.latest().await?;
            let target = self.under_current_crd(target)?;
            if let Attempted::Done(answer) = Attempt::new(self, call, &target, &snapshot).delete(options).await? {
                return Ok(answer);
            }
        }
    }

    /// Deletes what a list would return, and returns that list.
    pub async fn delete_collection(
        &self,
        call: &Call,
        target: &Target,
        selection: &ListOptions,
        options: &DeleteOptions,
    ) -> Result<Page> {
        let page = self.select(target, selection).await?;
        let delete_one = |index: usize| {
            let key = page.records[index].key();
            let target = Target { namespace: key.namespace.clone(), name: key.name.clone(), ..target.clone() };
            async move {
                match self.delete(call, &target, options).await {
                    Err(error) if !error.is_not_found() => Err(error),
                    _ => Ok(()),
                }
            }
        };
        stream::iter(0..page.records.len())
            .map(delete_one)
            .buffer_unordered(COLLECTION_CONCURRENCY)
            .try_collect::<()>()
            .await?;
        Ok(page)
    }
}

impl Attempt<'_> {
    async fn delete(&self, options: &DeleteOptions) -> Result<Attempted<Answer>> {
        let resource = &self.target.resource;
        let record = self.target.stored(self.snapshot)?;
        let old = resource.read(record).await?;
        if let Some(why) = resource.form.strategy.forbids_deletion(&old) {
            return Err(Status::forbidden(&resource.name, old.name(), why));
        }

        let (request, mut txn) = (self.deleting(&old), Txn::new());
        self.api.admission().mutate(&request, &mut Value::Null).await?;
        self.check_deletable(options, &old)?;
        self.after_validation(&request, &mut Value::Null, &mut txn).await?;
        self.api.admission().validate(&request, &Value::Null).await?;

        if let Some(warning) = options.warning(&resource.name.group, &*resource.stored_form().strategy) {
            self.call.warn(warning);
        }
        self.delete_admitted(record, &old, options, txn).await
    }

    /// Requires the stored object to meet the preconditions of a delete.
    pub fn check_deletable(&self, options: &DeleteOptions, old: &Value) -> Result<()> {
        for (what, wanted, found, cause) in [
            ("UID", &options.uid, old.uid(), "deleted and then recreated"),
            ("ResourceVersion", &options.resource_version, old.resource_version(), "modified"),
        ] {
            if let Some(wanted) = wanted.as_deref().filter(|wanted| *wanted != found) {
                let Resource { name, form, stored_as, .. } = &*self.target.resource;
                // In Kubernetes, Namespaces and CRDs check their preconditions before the generic store does.
                if name.is("", "namespaces") || stored_as == CRDS {
                    return Err(Status::conflict(name, old.name(), precondition_failed(what, wanted, found)));
                }

                let why = format!(
                    "the {what} in the precondition ({wanted}) does not match the {what} in record ({found}). The \
                     object might have been {cause}"
                );
                // Kubernetes names the kind here, where other conflicts name the resource.
                return Err(Status::conflict(&GroupResource::new(&form.version.group, &form.kind), old.name(), why));
            }
        }
        Ok(())
    }

    /// Requires the stored object to have the uid and the version that the caller names, if any.
    pub fn check_preconditions(&self, uid: Option<&str>, version: Option<&str>, old: &Value) -> Result<()> {
        for (what, wanted, found) in [("UID", uid, old.uid()), ("ResourceVersion", version, old.resource_version())] {
            if let Some(wanted) = wanted.filter(|wanted| *wanted != found) {
                return Err(self.failed_precondition(what, wanted, found));
            }
        }
        Ok(())
    }

    /// Deletes `record`, whose object is `old`, together with `txn`. Admission has no further say.
    pub async fn delete_admitted(
        &self,
        record: &Record,
        old: &Value,
        options: &DeleteOptions,
        mut txn: Txn,
    ) -> Result<Attempted<Answer>> {
        let resource = &self.target.resource;
        let strategy = &*resource.stored_form().strategy;
        // kube-apiserver's `--enable-garbage-collector` does not apply to namespaces.
        let is_collected = self.api.settings().enable_garbage_collector || resource.name.is("", "namespaces");
        let mut object = old.clone();
        let mut removal = deletion::mark(strategy, &mut object, options, is_collected, self.now);
        // A full etcd takes the removal, but not the mark that only watchers would see.
        if removal == DeletionCourse::AfterMark && self.api.store().etcd_status().is_some_and(|etcd| etcd.lacks_space) {
            removal = DeletionCourse::AtOnce;
        }
        let dependents = Some(options.for_dependents(&object, is_collected));

        let mut record = record.clone();
        if removal != DeletionCourse::AtOnce {
            schema::canonicalize(&resource.form.shape, &mut object);
            let payload = resource.encode_over(&object, Some(&record)).await?;
            let step = Deletion { dependents, is_final: false };
            match self.put_marked(&record, payload, step, std::mem::take(&mut txn)).await? {
                Attempted::Done(marked) => record = marked,
                Attempted::StartOver => return Ok(Attempted::StartOver),
            }
        }
        if removal == DeletionCourse::Later {
            let code = if self.call.options["orphanDependents"].as_bool() == Some(false) { 202 } else { 200 };
            return Ok(Attempted::Done(Answer { code, object: Object::Stored(record) }));
        }

        let revision = match self.remove(&record, Deletion { dependents, is_final: true }, txn).await? {
            Attempted::Done(revision) => revision,
            // Whoever saw the mark may finish first; the caller's deletion has then happened all the same.
            Attempted::StartOver if removal == DeletionCourse::AfterMark && self.is_gone(&record) => record.revision(),
            Attempted::StartOver => return Ok(Attempted::StartOver),
        };
        Ok(Attempted::Done(if strategy.traits().returns_deleted {
            Answer::ok(Object::Stored(Record::new(record.key().clone(), revision, record.payload().clone())))
        } else {
            let group = (!resource.name.group.is_empty()).then_some(&resource.name.group);
            let details =
                value!({"name": old.name(), "group": group, "kind": &resource.name.resource, "uid": old.uid()});
            Answer::success(200, value!({"details": details}))
        }))
    }

    fn is_gone(&self, record: &Record) -> bool {
        self.target.find(&self.api.snapshot()).is_none_or(|now| now.uid() != record.uid())
    }
}

//! `managedFields`: which manager owns which field.

use roadstead_model::ownership::{Unconvertible, Versions, Writer};
use roadstead_model::schema::Shape;
use roadstead_model::{Features, Release, Value};

use crate::catalog::{Handler, Siblings};
use crate::crd::ServedCrd;
use crate::{Attempt, Result};

impl Attempt<'_> {
    /// Records the caller as the field manager of the fields in which `object` differs from `live`.
    pub async fn record_update(&self, live: Option<&Value>, object: &mut Value) {
        self.edit_managers(object, |writer, object| writer.record_update(live, object)).await;
    }

    /// Runs `edit`, which may change the `managedFields` of `object`.
    pub(super) async fn edit_managers(&self, object: &mut Value, edit: impl Fn(&Writer<'_>, &mut Value)) {
        let Some(crd) = self.crd_with_webhook() else {
            return self.with_writer(|writer| edit(writer, object));
        };
        let edit_copy = |writer: &Writer<'_>| {
            let mut copy = object.clone();
            edit(writer, &mut copy);
            copy
        };
        *object = Box::pin(self.with_writer_asking(crd, edit_copy)).await;
    }

    /// Server-side apply.
    pub(super) async fn apply(&self, live: Option<&Value>, applied: &Value, force: bool) -> Result<Value> {
        let apply = |writer: &Writer<'_>| writer.apply(live, applied.clone(), force);
        match self.crd_with_webhook() {
            Some(crd) => Box::pin(self.with_writer_asking(crd, apply)).await,
            None => self.with_writer(apply),
        }
    }

    fn crd_with_webhook(&self) -> Option<&ServedCrd> {
        let crd = &*self.target.resource.custom.as_ref()?.crd;
        crd.has_conversion_webhook().then_some(crd)
    }

    async fn with_writer_asking<T>(&self, crd: &ServedCrd, work: impl Fn(&Writer<'_>) -> T) -> T {
        let work = |versions: &dyn Versions| {
            let versions = &self.in_release(versions);
            self.with_writer(|writer| work(&Writer { versions, ..*writer }))
        };
        crd.asking_webhook(work).await
    }

    /// Runs `work` with the field manager of this write. It converts by any means but a webhook.
    pub fn with_writer<T>(&self, work: impl FnOnce(&Writer<'_>) -> T) -> T {
        let (resource, form) = (&*self.target.resource, self.target.form());
        let strategy = &resource.stored_form().strategy;
        let unowned = match self.target.handler() {
            Handler::Whole if resource.subresource("status").is_some() => strategy.traits().unowned,
            Handler::Status if resource.custom.is_some() && self.api.features().since(Release::V1_36) => {
                &["spec", "metadata"]
            }
            Handler::Status => strategy.traits().status_ignores,
            Handler::Part(position) => strategy.parts()[position].unowned,
            _ => &[],
        };
        let old = resource.custom.as_ref().and_then(|_| self.target.find(self.snapshot));
        work(&Writer {
            manager: &self.call.manager,
            api_version: &form.api_version,
            subresource: self.target.subresource_name(),
            shape: &form.shape,
            now: self.now,
            unowned,
            versions: &self.in_release(&Siblings { compiled: self.api.compiled_catalog(), resource, old }),
        })
    }

    fn in_release<'v>(&self, versions: &'v dyn Versions) -> VersionsInRelease<'v> {
        let is_status = matches!(self.target.handler(), Handler::Status);
        VersionsInRelease { versions, features: self.api.features(), is_status }
    }
}

/// A resource's versions, as the cluster's release treats the owners in them.
struct VersionsInRelease<'a> {
    versions: &'a dyn Versions,
    features: Features,
    is_status: bool,
}

impl Versions for VersionsInRelease<'_> {
    fn convert(&self, object: &Value, from: &str, to: &str) -> Result<(Value, Shape), Unconvertible> {
        self.versions.convert(object, from, to)
    }

    fn convert_back(&self, edited: &Value, from: &str, original: &Value, to: &str) -> Result<Value, Unconvertible> {
        self.versions.convert_back(edited, from, original, to)
    }

    fn share_unowned_paths(&self) -> bool {
        self.versions.share_unowned_paths() || (self.is_status && self.features.since(Release::V1_35))
    }

    fn keep_entries_on_failure(&self) -> bool {
        self.features.since(Release::V1_37)
    }
}

//! The ControllerRevisions of a StatefulSet or DaemonSet, which `kubectl rollout history` and `undo` read.

use std::collections::HashSet;

use roadstead_model::{Value, schema, value};
use roadstead_store::Record;

use super::workload::{Workload, delete_unchanged};
use crate::pods::{claim, owner_reference};
use crate::{Plan, Write};

pub(super) const REVISIONS: &str = "controllerrevisions.apps";

/// The label by which a pod names its revision.
pub(super) const REVISION_LABEL: &str = "controller-revision-hash";

/// One template that a workload has had.
pub(super) struct TemplateRevision {
    record: Record,
    object: Value,
}

impl TemplateRevision {
    pub fn name(&self) -> &str {
        self.object.name()
    }

    pub fn label(&self, key: &str) -> &str {
        self.object.label(key).unwrap_or_default()
    }

    /// The template, with the `$patch` directive among its fields.
    pub fn template(&self) -> &Value {
        self.object.at("data.spec.template")
    }

    /// Whether this is the workload's present template as another release wrote it. An import brings the workload's
    /// fields and defaults up to date, but a revision's data is opaque. Taking it for another would replace every pod.
    fn was_imported_for(&self, workload: &Workload) -> bool {
        if !workload.world.is_imported() {
            return false;
        }
        let api = workload.world.api();
        let (form, mut object) = (&api.builtin(&workload.record.key().resource).form, workload.object.clone());
        object.set("spec.template", self.template());
        if schema::conform(&form.shape, &mut object).is_err() {
            return false;
        }
        form.apply_defaults(&mut object);
        schema::drop_disabled(&form.shape, &mut object, None, api.features());
        schema::canonicalize(&form.shape, &mut object);
        object.at("spec.template") == workload.template()
    }

    fn number(&self) -> i64 {
        self.object["revision"].int()
    }
}

pub(super) struct RevisionHistory {
    /// The revision of the present template.
    pub latest: TemplateRevision,
    /// The earlier revisions, oldest first.
    earlier: Vec<TemplateRevision>,
}

impl RevisionHistory {
    /// The workload's revisions, which carry their hash in `hash_label`.
    ///
    /// # Errors
    ///
    /// The plan that makes the present template the latest revision, if it is not.
    pub fn of(workload: &Workload, hash_label: &str) -> Result<Self, Plan> {
        let records = claim(workload.world, &workload.record, REVISIONS)?;
        let read = |record| TemplateRevision { object: workload.world.read(&record), record };
        let mut earlier: Vec<_> = records.into_iter().map(read).collect();
        earlier.sort_by_key(TemplateRevision::number);
        let highest = earlier.last().map_or(0, TemplateRevision::number);

        // kubectl undoes a rollout by sending `data` as a strategic merge patch.
        let mut template = workload.template().clone();
        template.set("$patch", "replace");
        let found = earlier.iter().rposition(|revision| *revision.template() == template);
        let found = found.or_else(|| earlier.iter().rposition(|revision| revision.was_imported_for(workload)));
        let write = match found.map(|index| earlier.remove(index)) {
            Some(latest) if latest.number() == highest => return Ok(Self { latest, earlier }),
            _ if workload.is_leaving() => return Err(Plan::default()),
            Some(TemplateRevision { mut object, .. }) => {
                object.set("revision", highest.saturating_add(1));
                Write::update(REVISIONS, object)
            }
            None => {
                let (hash, name) = workload.name_template(REVISIONS)?;
                let owner = &workload.object;
                let mut object = value!({
                    "metadata": {"name": name, "namespace": owner.namespace()},
                    "revision": highest.saturating_add(1),
                });
                object.push("metadata.ownerReferences", owner_reference(owner));
                object.copy_from(owner, "metadata.annotations");
                object.copy_from(&template, "metadata.labels");
                object.set_label(hash_label, &hash);
                object.set("data.spec.template", template);
                Write::create(REVISIONS, object)
            }
        };
        Err(Plan::from_iter([write]))
    }

    /// The revision of this name, or else the latest.
    pub fn named(&self, name: &str) -> &TemplateRevision {
        self.earlier.iter().find(|revision| revision.name() == name).unwrap_or(&self.latest)
    }

    /// Deletes the oldest revisions beyond the workload's limit. Those whose `identity` is `in_use` stay, and do not count.
    pub fn prune<'a>(
        &self,
        workload: &Workload,
        in_use: impl Iterator<Item = &'a str>,
        identity: impl Fn(&TemplateRevision) -> &str,
    ) -> Vec<Write> {
        if self.earlier.len() <= workload.history_limit() {
            return Vec::new();
        }
        let in_use: HashSet<_> = in_use.collect();
        let unused = self.earlier.iter().rev().filter(|revision| !in_use.contains(identity(revision)));
        let surplus = unused.skip(workload.history_limit()).filter(|revision| !revision.record.is_deleting());
        surplus.map(|revision| delete_unchanged(&revision.record)).collect()
    }
}

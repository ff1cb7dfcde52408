//! The steps of a migration: rewrite every object of a resource, then drop the old versions from its CRD's status.
//!
//! Whatever was written after the migration began is as new as a rewrite would make it. So the work that is left can be read
//! from the records, and clients that write meanwhile only shorten it.

use roadstead_api::in_process::RewriteVerb;
use roadstead_api::{Patch, Resource};
use roadstead_control::{World, Write};
use roadstead_model::time::Timestamp;
use roadstead_model::value;
use roadstead_store::{Record, Revision, Scope};

/// One step rewrites this many objects, or as many as first pass this many bytes. Progress is stored between steps.
const STEP_OBJECTS: usize = 500;
const STEP_BYTES: usize = 8 * 1024 * 1024;

/// A migration that is under way.
pub(crate) struct Migration<'a> {
    /// The resource, in its storage version.
    pub resource: &'a Resource,
    /// The one namespace to migrate, or `""` for all.
    pub namespace: &'a str,
    /// The CRD to trim at the end, if any.
    pub crd: Option<&'a Record>,
    /// The revision after which a record needs no rewriting.
    pub began: Revision,
    /// When the migration was asked for.
    pub created: Timestamp,
    /// The right that the rewrites go by.
    pub verb: RewriteVerb,
}

/// What a migration does next.
pub(crate) enum Step {
    /// Rewrite some objects. `left` counts these and all the others that are due.
    Rewrite {
        writes: Vec<Write>,
        left: usize,
    },
    /// Every object is done, and the CRD still lists old versions.
    Trim(Write),
    Done,
}

impl Migration<'_> {
    pub fn next_step(&self, world: &World) -> Step {
        // The storage version may change on the way.
        let storage = &self.resource.form.api_version;
        let is_due = |record: &Record| record.revision() <= self.began || record.version() != storage.as_str();
        // A client's write leaves the other field managers in their versions.
        let has_retiring_owner = |record: &Record| self.resource.has_retiring_owner(record, self.created);

        self.rewrite(world, is_due)
            .or_else(|| self.rewrite(world, has_retiring_owner))
            .or_else(|| self.trim(world))
            .unwrap_or(Step::Done)
    }

    /// What to say when it is done.
    pub fn outcome(&self) -> String {
        format!("{} are stored anew, in {}", self.resource.name, self.resource.form.version.version)
    }

    fn rewrite(&self, world: &World, is_due: impl Fn(&Record) -> bool) -> Option<Step> {
        let mut scope = Scope::resource(&self.resource.stored_as);
        if !self.namespace.is_empty() {
            scope = scope.in_namespace(self.namespace);
        }
        let mut due = world.snapshot.scan(&scope, None).filter(is_due);

        let (mut writes, mut bytes) = (Vec::new(), 0);
        while writes.len() < STEP_OBJECTS
            && bytes < STEP_BYTES
            && let Some(record) = due.next()
        {
            bytes += record.as_bytes().len();
            writes.push(Write::rewrite(&record, self.verb));
        }
        let left = writes.len() + due.count();
        (left > 0).then_some(Step::Rewrite { writes, left })
    }

    /// An object is only stored if its CRD has not changed meanwhile. So while the CRD is at the revision that this write
    /// requires, none can appear in another version.
    fn trim(&self, world: &World) -> Option<Step> {
        let crd = self.crd?;
        let only = value!([&self.resource.form.version.version]);
        if *world.read(crd).at("status.storedVersions") == only {
            return None;
        }

        let version = crd.revision().to_string();
        let patch = value!({"metadata": {"resourceVersion": version}, "status": {"storedVersions": only}});
        Some(Step::Trim(Write::patch(crd.key().clone(), Patch::Merge, patch).through("status")))
    }
}

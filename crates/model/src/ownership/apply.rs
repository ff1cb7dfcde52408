//! Server-side apply.

use super::changes::claimed;
use super::conflicts::Conflicts;
use super::entries::{self, ManagedEntries, Operation};
use super::merge::merge;
use super::update::disown_identity;
use super::{Writer, check, last_applied};
use crate::patch::{malformed, same};
use crate::{GroupVersion, Status, Value};

/// The manager that is given the existing fields when an object without `managedFields` is first applied.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

const UNTRACKED: &str = "failed to create manager for existing fields";

impl Writer<'_> {
    /// Merges `applied`, as the client sent it, into the canonical `live`; `None` creates. Fields that the manager applied
    /// before and now leaves out are removed unless they have another owner. Changing another owner's field is a conflict,
    /// unless `force` takes it over.
    ///
    /// The result has its `metadata.managedFields`, and is yet to be conformed and defaulted.
    pub fn apply(&self, live: Option<&Value>, mut applied: Value, force: bool) -> Result<Value, Status> {
        self.check_applied(&applied)?;
        let by_kubectl = self.manager == last_applied::MANAGER;
        let annotation = (by_kubectl && (last_applied::is_on(&applied) || live.is_some_and(last_applied::is_on)))
            .then(|| last_applied::text_of(&applied));
        applied.take(entries::PATH);

        let mut old = live.cloned().unwrap_or_else(|| self.blank());
        let mut entries = ManagedEntries::from_stored(old.take(entries::PATH));
        let is_untracked = live.is_some() && entries.is_empty();
        if let Err(faults) = check::check_live(self.shape, &old) {
            let identity = identity_in_messages(&old);
            return Err(malformed(if is_untracked {
                format!("{UNTRACKED}: failed to convert new object ({identity}) to smd typed: {faults}")
            } else {
                format!("failed to create typed live object ({identity}): {faults}")
            }));
        }
        if is_untracked {
            self.track(&self.blank(), &old, &mut entries, BEFORE_FIRST_APPLY).map_err(malformed)?;
        }
        let views = self.reconcile(&old, &mut entries).map_err(malformed)?;

        let mut own = self.entry(self.manager, Operation::Apply);
        own.fields = claimed(self.shape, &applied);
        self.limit_to_scope(&mut own.fields);
        let last = entries.take(&own);

        let mut new = old.clone();
        merge(self.shape, &mut new, applied);
        if let Some(last) = &last {
            let pruned = self.prune(new, last, entries.iter().chain([&own]));
            new = pruned.map_err(|why| malformed(format_args!("failed to prune fields: {why}")))?;
        }

        let effects = self.effects(&old, &views, &new, &mut entries).map_err(malformed)?;
        if !force {
            let mut conflicts = Conflicts::find(&entries, &effects);
            if by_kubectl {
                conflicts.excuse(|| last_applied::unchanged_fields(self, &old));
            }
            conflicts.into_result()?;
        }
        effects.dispossess(&mut entries);
        if same(&old, &new) {
            own.time = last.and_then(|last| last.time);
        }
        disown_identity(&mut own.fields);
        if !own.fields.is_empty() {
            entries.push(own);
        }
        new.set(entries::PATH, entries.into_value());
        if let Some(text) = annotation {
            last_applied::refresh(&mut new, &text);
        }
        Ok(new)
    }

    fn check_applied(&self, applied: &Value) -> Result<(), Status> {
        if applied["apiVersion"] != self.api_version {
            return Err(invalid_object_type(applied));
        }
        if applied.has(entries::PATH) {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        check::check_mergeable(self.shape, applied).map_err(|faults| {
            malformed(format_args!("failed to create typed patch object ({}): {faults}", identity_in_messages(applied)))
        })
    }
}

/// The refusal of an applied object that is not of the route's kind and version.
pub fn invalid_object_type(applied: &Value) -> Status {
    Status::bad_request(format_args!("invalid object type: {}", type_in_messages(applied)))
}

/// How the messages of an apply name an object: `default/web; apps/v1, Kind=Deployment`.
pub fn identity_in_messages(object: &Value) -> String {
    format!("{}/{}; {}", object.namespace(), object.name(), type_in_messages(object))
}

fn type_in_messages(object: &Value) -> String {
    let GroupVersion { group, version } = GroupVersion::parse(object["apiVersion"].str()).unwrap_or_default();
    format!("{group}/{version}, Kind={}", object["kind"].str())
}

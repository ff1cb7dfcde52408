//! DELETE: at once, after a grace period, or when the finalizers are done.

use futures_util::{StreamExt, TryStreamExt, stream};
use roadstead_kinds::Strategy;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Cursor, GroupKind, GroupResource, Report, Status, Str, Value, schema, value};
use roadstead_store::{Priority, Record, Txn};

use super::update::precondition_failed;
use super::{Attempt, ListOptions, Page};
use crate::admission::Operation;
use crate::copies::Deletion;
use crate::definitions::DEFINITIONS;
use crate::{Answer, Api, Call, Object, Resource, Result, Target};

/// How many objects of a collection are deleted at a time, so that they share their commits.
const COLLECTION_CONCURRENCY: usize = 128;

const GRACE: &str = "metadata.deletionGracePeriodSeconds";
const DEADLINE: &str = "metadata.deletionTimestamp";

/// How to delete.
#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    /// How many seconds a pod has to shut down, instead of its own number.
    pub grace_period: Option<i64>,
    /// Only if the object has this uid.
    pub uid: Option<Str>,
    /// Only if the object has this version.
    pub resource_version: Option<Str>,
    /// What becomes of its dependents.
    pub propagation: Option<Propagation>,
}

/// What becomes of an object's dependents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Propagation {
    /// They stay, without this owner.
    Orphan,
    /// They go after it.
    Background,
    /// They go before it.
    Foreground,
}

impl DeleteOptions {
    /// From a `DeleteOptions` object. Its `dryRun` belongs to the [`Call`].
    pub fn from_value(options: &Value) -> Result<Self> {
        let report = Report::default();
        let root = Cursor::new(options, &report);
        let policy = root.field("propagationPolicy");
        let is_alone = policy.is_null() || !root.has("orphanDependents");
        policy.check(is_alone, "orphanDependents and deletionPropagation cannot be both set");
        if policy.is_set() && !["Foreground", "Background", "Orphan"].contains(&policy.str()) {
            policy.unsupported(&["Foreground", "Background", "Orphan", "nil"]);
        }
        let faults = report.take_faults();
        if !faults.is_empty() {
            return Err(Status::invalid(&GroupKind::new("meta.k8s.io", "DeleteOptions"), "", &faults));
        }
        Ok(Self {
            grace_period: options["gracePeriodSeconds"].as_int(),
            uid: options.at("preconditions.uid").as_str().map(Str::from),
            resource_version: options.at("preconditions.resourceVersion").as_str().map(Str::from),
            propagation: match (policy.str(), options["orphanDependents"].as_bool()) {
                ("Orphan", _) | (_, Some(true)) => Some(Propagation::Orphan),
                ("Background", _) | (_, Some(false)) => Some(Propagation::Background),
                ("Foreground", _) => Some(Propagation::Foreground),
                _ => None,
            },
        })
    }
}

impl Api {
    /// Deletes an object, or marks it as being deleted if something holds it.
    pub async fn delete(&self, call: &Call, target: &Target, options: &DeleteOptions) -> Result<Answer> {
        target.require_objects()?;
        loop {
            let snapshot = self.latest().await?;
            let target = self.renew(target)?;
            if let Some(answer) = Attempt::new(self, call, &target, &snapshot).delete(options).await? {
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
    async fn delete(&self, options: &DeleteOptions) -> Result<Option<Answer>> {
        let (resource, mut txn) = (&self.target.resource, Txn::new());
        let record = self.target.stored(self.snapshot)?;
        let old = resource.read(record).await?;
        if let Some(why) = resource.form.strategy.forbids_deletion(&old) {
            return Err(Status::forbidden(&resource.name, old.name(), why));
        }
        let request = self.admission(Operation::Delete, Some(&old));
        self.api.0.admission.mutate(&request, &mut Value::Null).await?;
        self.check_deletable(options, &old)?;
        self.api.0.admission.validate(&request, &Value::Null, &mut txn).await?;
        // A ReplicationController leaves its pods behind too, but Kubernetes warns only of a Job.
        let orphans = options.propagation.is_none() && resource.stored_form().strategy.traits().orphans_by_default;
        if orphans && resource.name.group == "batch" {
            self.call.warn(
                "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to \
                 remove them or set propagationPolicy=Orphan to suppress this warning",
            );
        }
        self.delete_admitted(record, &old, old.clone(), options, txn).await
    }

    /// Requires the stored object to meet the preconditions of a delete.
    pub(crate) fn check_deletable(&self, options: &DeleteOptions, old: &Value) -> Result<()> {
        for (what, wanted, found, cause) in [
            ("UID", &options.uid, old.uid(), "deleted and then recreated"),
            ("ResourceVersion", &options.resource_version, old.resource_version(), "modified"),
        ] {
            if let Some(wanted) = wanted.as_deref().filter(|wanted| *wanted != found) {
                let Resource { name, form, stored_as, .. } = &*self.target.resource;
                // These two check for themselves, before Kubernetes' generic store does.
                if name.is("", "namespaces") || stored_as == DEFINITIONS {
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
    pub(crate) fn check_preconditions(&self, uid: Option<&str>, version: Option<&str>, old: &Value) -> Result<()> {
        for (what, wanted, found) in [("UID", uid, old.uid()), ("ResourceVersion", version, old.resource_version())] {
            if let Some(wanted) = wanted.filter(|wanted| *wanted != found) {
                return Err(self.failed_precondition(what, wanted, found));
            }
        }
        Ok(())
    }

    /// Deletes `record`, whose object is `old`, together with `txn`. If it has to stay for now, it stays as `object`.
    pub(crate) async fn delete_admitted(
        &self,
        record: &Record,
        old: &Value,
        mut object: Value,
        options: &DeleteOptions,
        mut txn: Txn,
    ) -> Result<Option<Answer>> {
        let resource = &self.target.resource;
        let strategy = &*resource.stored_form().strategy;
        // kube-apiserver's flag does not reach namespaces.
        let is_collected = self.api.settings().enable_garbage_collector || resource.name.is("", "namespaces");
        let mut fate = mark(strategy, &mut object, options, is_collected, self.now);
        // A full etcd takes the removal, but not the mark that only watchers would see.
        if fate == Fate::GoesMarked && self.api.store().etcd_status().is_some_and(|etcd| etcd.lacks_space) {
            fate = Fate::Goes;
        }
        let unrecorded = options.propagation.filter(|_| !is_collected);
        let propagation = Some(unrecorded.or(instructed(&object)).unwrap_or(Propagation::Background));
        let mut record = record.clone();
        if fate != Fate::Goes {
            self.stage_deletion(&record, Deletion { propagation, is_final: false }, &mut txn);
            txn.set_priority(Priority::Deletion);
            schema::canonicalize(&resource.form.shape, &mut object);
            let payload = resource.encode_over(&object, Some(&record)).await?;
            let marked = self.put(record.key().clone(), Some(&record), payload, std::mem::take(&mut txn)).await?;
            let Some(marked) = marked else { return Ok(None) };
            record = marked;
        }
        if fate == Fate::Stays {
            let code = if self.call.options["orphanDependents"].as_bool() == Some(false) { 202 } else { 200 };
            return Ok(Some(Answer { code, object: Object::Stored(record) }));
        }
        self.stage_deletion(&record, Deletion { propagation, is_final: true }, &mut txn);
        let revision = match self.remove(&record, old, txn).await? {
            Some(revision) => revision,
            // Whoever saw the mark may finish first; the caller's deletion has then happened all the same.
            None if fate == Fate::GoesMarked && self.is_gone(&record) => record.revision(),
            None => return Ok(None),
        };
        Ok(Some(if strategy.traits().returns_deleted {
            Answer::ok(Object::Stored(Record::new(record.key().clone(), revision, record.payload().clone())))
        } else {
            let group = (!resource.name.group.is_empty()).then_some(&resource.name.group);
            let details =
                value!({"name": old.name(), "group": group, "kind": &resource.name.resource, "uid": old.uid()});
            Answer::success(200, value!({"details": details}))
        }))
    }

    fn is_gone(&self, record: &Record) -> bool {
        self.target.find(&self.api.store().snapshot()).is_none_or(|now| now.uid() != record.uid())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    /// It is removed as it is.
    Goes,
    /// Watchers see it marked, and then removed.
    GoesMarked,
    /// It is marked, and something else will remove it.
    Stays,
}

/// Marks the object as a delete does, and says what becomes of it.
fn mark(
    strategy: &dyn Strategy,
    object: &mut Value,
    options: &DeleteOptions,
    is_collected: bool,
    now: Timestamp,
) -> Fate {
    let requested = options.grace_period.map(|seconds| if seconds < 0 { 1 } else { seconds });
    let (was_deleting, running_grace) = (object.is_deleting(), object.at(GRACE).int());
    if running_grace > 0 && requested.is_none_or(|seconds| seconds >= running_grace) {
        return Fate::Stays;
    }
    if is_collected {
        set_propagation(object, options.propagation, strategy.traits().orphans_by_default);
    }

    let finalizers = object.finalizers().count();
    if !was_deleting {
        strategy.begin_deletion(object, now);
    }
    if strategy.holds_deletion(object) || object.finalizers().count() > finalizers {
        object.set_default(DEADLINE, now);
        return Fate::Stays;
    }

    let after =
        |start: Timestamp, seconds| start.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX);
    let grace = match (was_deleting, requested) {
        (false, _) => strategy.grace_period(object, requested).map(|seconds| (seconds, after(now, seconds))),
        (true, Some(seconds)) if running_grace > 0 => {
            let deadline = after(object.at(DEADLINE).time().unwrap_or(now), seconds - running_grace);
            // A period that has already run out still leaves the last step to the kubelet.
            Some(if deadline < now { (seconds.min(1), now) } else { (seconds, deadline) })
        }
        (true, _) => None,
    };
    if grace.is_none() && finalizers == 0 {
        return Fate::Goes;
    }
    let (seconds, deadline) =
        grace.unwrap_or_else(|| (0, object.at(DEADLINE).time().map_or(now, |then| then.min(now))));
    object.set(GRACE, seconds);
    object.set(DEADLINE, deadline);
    if !was_deleting && object.generation() > 0 {
        object.set("metadata.generation", object.generation().saturating_add(1));
    }
    if seconds > 0 || finalizers > 0 { Fate::Stays } else { Fate::GoesMarked }
}

/// Leaves the garbage collector its instructions. Unless the caller says, a finalizer that is there already decides.
fn set_propagation(object: &mut Value, asked: Option<Propagation>, orphans_by_default: bool) {
    let policy = asked.or(instructed(object)).or(orphans_by_default.then_some(Propagation::Orphan));
    object.set_finalizer("orphan", policy == Some(Propagation::Orphan));
    object.set_finalizer("foregroundDeletion", policy == Some(Propagation::Foreground));
}

/// What an object's finalizers tell the garbage collector.
fn instructed(object: &Value) -> Option<Propagation> {
    object.finalizers().find_map(|name| match name {
        "orphan" => Some(Propagation::Orphan),
        "foregroundDeletion" => Some(Propagation::Foreground),
        _ => None,
    })
}

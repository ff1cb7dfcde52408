//! What a delete asks for, and what that does to an object's metadata: its grace period and its finalizers.

use roadstead_kinds::Strategy;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{Cursor, Features, Gate, GroupKind, Release, Report, Status, Str, Value};

use crate::Result;

const GRACE: &str = "metadata.deletionGracePeriodSeconds";
const DEADLINE: &str = "metadata.deletionTimestamp";

/// How to delete.
#[derive(Clone, Debug, Default)]
pub struct DeleteOptions {
    /// How many seconds a pod has to shut down, instead of its own number.
    pub grace_period: Option<i64>,
    /// The precondition that the object has this uid.
    pub uid: Option<Str>,
    /// The precondition that the object has this `resourceVersion`.
    pub resource_version: Option<Str>,
    /// `propagationPolicy`: what becomes of the object's dependents.
    pub propagation: Option<DeletionPropagation>,
}

/// What becomes of an object's dependents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeletionPropagation {
    /// The dependents stay, without this owner.
    Orphan,
    /// The dependents are deleted after their owner.
    Background,
    /// The dependents are deleted before their owner.
    Foreground,
}

impl DeleteOptions {
    /// From a `DeleteOptions` object. Its `dryRun` belongs to the [`Call`](crate::Call).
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
                ("Orphan", _) | (_, Some(true)) => Some(DeletionPropagation::Orphan),
                ("Background", _) | (_, Some(false)) => Some(DeletionPropagation::Background),
                ("Foreground", _) => Some(DeletionPropagation::Foreground),
                _ => None,
            },
        })
    }

    /// The warning for a delete of a Job that leaves its pods behind only by default. A ReplicationController does that
    /// too, but Kubernetes does not warn of it.
    pub(crate) fn warning(&self, group: &str, strategy: &dyn Strategy) -> Option<&'static str> {
        let orphans = self.propagation.is_none() && strategy.traits().orphans_by_default;
        (orphans && group == "batch").then_some(
            "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove \
             them or set propagationPolicy=Orphan to suppress this warning",
        )
    }

    /// What becomes of the dependents of an object that has been [marked](mark).
    pub(crate) fn for_dependents(&self, marked: &Value, is_collected: bool) -> DeletionPropagation {
        // Without a garbage collector no finalizer records what the caller asked for.
        let unrecorded = self.propagation.filter(|_| !is_collected);
        unrecorded.or(policy_in_finalizers(marked)).unwrap_or(DeletionPropagation::Background)
    }
}

/// The request to delete an object only if it cannot be read, whatever holds it.
pub struct UnsafeDelete;

impl UnsafeDelete {
    /// The field of `DeleteOptions` that asks for it.
    pub const OPTION: &str = "ignoreStoreReadErrorWithClusterBreakingPotential";

    /// Whether these `DeleteOptions` ask for it. Without its gate, the option is ignored.
    pub fn is_asked_for(options: &Value, features: Features) -> bool {
        features.is_on(Gate::AllowUnsafeMalformedObjectDeletion) && options[Self::OPTION].is_true()
    }

    /// Refuses what cannot be asked for together with it.
    pub fn validate(options: Cursor<'_>, features: Features, is_collection: bool) {
        if !Self::is_asked_for(&options, features) {
            return;
        }
        let option = options.field(Self::OPTION);
        if !options["dryRun"].is_zero() && !features.since(Release::V1_37) {
            option.invalid("cannot be set together with .dryRun");
        }
        for other in ["propagationPolicy", "orphanDependents", "gracePeriodSeconds", "preconditions"] {
            option.check(options[other].is_null(), format_args!("cannot be set together with .{other}"));
        }
        if is_collection && options.report().count() == 0 {
            option.invalid("is not allowed with DELETECOLLECTION, try again after removing the option");
        }
    }
}

/// One step of an object's deletion, as a [`WriteHook`](crate::WriteHook) sees it.
#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    /// What is to become of its dependents. `None` for the update that removes its last finalizer.
    pub dependents: Option<DeletionPropagation>,
    /// Whether this step removes the object. Otherwise it marks the object as being deleted.
    pub is_final: bool,
}

/// When a delete removes its object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DeletionCourse {
    /// The object is removed at once, without a `deletionTimestamp`.
    AtOnce,
    /// Watchers see the object get its `deletionTimestamp`, and then see it removed.
    AfterMark,
    /// The object gets a `deletionTimestamp`, and a later write will remove it.
    Later,
}

/// Marks the object as being deleted, and says when it is to be removed.
pub(crate) fn mark(
    strategy: &dyn Strategy,
    object: &mut Value,
    options: &DeleteOptions,
    is_collected: bool,
    now: Timestamp,
) -> DeletionCourse {
    let requested = options.grace_period.map(|seconds| if seconds < 0 { 1 } else { seconds });
    let (was_deleting, running_grace) = (object.is_deleting(), object.at(GRACE).int());
    if running_grace > 0 && requested.is_none_or(|seconds| seconds >= running_grace) {
        return DeletionCourse::Later;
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
        return DeletionCourse::Later;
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
        return DeletionCourse::AtOnce;
    }
    let (seconds, deadline) =
        grace.unwrap_or_else(|| (0, object.at(DEADLINE).time().map_or(now, |then| then.min(now))));
    object.set(GRACE, seconds);
    object.set(DEADLINE, deadline);
    if !was_deleting && object.generation() > 0 {
        object.set("metadata.generation", object.generation().saturating_add(1));
    }
    if seconds > 0 || finalizers > 0 { DeletionCourse::Later } else { DeletionCourse::AfterMark }
}

/// Sets the finalizer that tells the garbage collector the propagation policy. If the caller names none, a finalizer
/// that is there already decides.
fn set_propagation(object: &mut Value, asked: Option<DeletionPropagation>, orphans_by_default: bool) {
    let policy = asked.or(policy_in_finalizers(object)).or(orphans_by_default.then_some(DeletionPropagation::Orphan));
    object.set_finalizer("orphan", policy == Some(DeletionPropagation::Orphan));
    object.set_finalizer("foregroundDeletion", policy == Some(DeletionPropagation::Foreground));
}

/// What an object's finalizers tell the garbage collector.
fn policy_in_finalizers(object: &Value) -> Option<DeletionPropagation> {
    object.finalizers().find_map(|name| match name {
        "orphan" => Some(DeletionPropagation::Orphan),
        "foregroundDeletion" => Some(DeletionPropagation::Foreground),
        _ => None,
    })
}

//! What a kind adds to the generic verbs.

use roadstead_model::schema::{self, Types};
use roadstead_model::time::Timestamp;
use roadstead_model::validation::Format;
use roadstead_model::validation::format::DNS_SUBDOMAIN;
use roadstead_model::{Cursor, Features, GroupVersion, Release, Str, User, Value};

use crate::table::{self, Column};

/// The behaviour of one kind. Every method has a default, so a strategy says only what is special.
///
/// A write calls, in this order:
///
/// 1. [`apply_defaults`](Self::apply_defaults) and [`apply_gated_defaults`](Self::apply_gated_defaults), on the client's
///    object with zero values removed, so that `set_default` fills what Kubernetes would. Empty lists and maps are still
///    there.
/// 2. One `prepare_*`, on the canonical object, after field ownership and mutating admission. By then the server has set
///    the metadata that it owns, and has undone what the route may not write: `status` on the object's own route, and all
///    but `status` and `metadata` on `/status`. Afterwards it drops the fields whose gate in the type table is off.
/// 3. [`validate`](Self::validate) and, for an update, [`validate_update`](Self::validate_update); or, on `/status`, only
///    [`validate_status`](Self::validate_status). The object is canonical again, and `metadata` is checked by the server.
///
/// Canonical means as a client would read it back: a field that Go always prints is there even when zero.
pub trait Strategy: Send + Sync {
    /// The fixed facts about the kind.
    fn traits(&self) -> Traits {
        Traits::DEFAULT
    }

    /// The strategy that takes this one's place in a cluster with these features, if the kind's traits or columns differ
    /// there. The catalog asks once.
    fn variant(&self, _features: Features) -> Option<&'static dyn Strategy> {
        None
    }

    /// Fills in what the client left out. It may run more than once.
    fn apply_defaults(&self, _object: &mut Value) {}

    /// Fills in the defaults that depend on a feature gate, after the others.
    fn apply_gated_defaults(&self, _object: &mut Value, _features: Features) {}

    /// The warnings about a new object for which [`prepare_create`](Self::prepare_create) would leave no evidence. They
    /// are sent even if the object is refused.
    fn warn_before_create(&self, _object: Cursor<'_>) {}

    /// Sets what the server decides about a new object.
    fn prepare_create(&self, _object: &mut Value, _context: &Context<'_>) {}

    /// Carries over what an update may not set.
    fn prepare_update(&self, _object: &mut Value, _old: &Value, _context: &Context<'_>) {}

    /// Prepares a write to `/status`: carries over what it may not set.
    fn prepare_status(&self, _object: &mut Value, _old: &Value, _context: &Context<'_>) {}

    /// Validates the object and adds warnings, on a create or an update. An update passes `old`, for rules that spare
    /// what is already stored.
    fn validate(&self, _object: Cursor<'_>, _old: Option<&Value>, _context: &Context<'_>) {}

    /// Validates what depends on the object's Namespace, on any route. `namespace` reads it, and gives null if it
    /// cannot.
    fn validate_in_namespace(&self, _object: Cursor<'_>, _old: Option<&Value>, _namespace: &dyn Fn() -> Value) {}

    /// Validates an object that another server has stored. Rules grow stricter while objects stay, so it may keep whatever
    /// an update may.
    fn validate_inherited(&self, object: Cursor<'_>, context: &Context<'_>) {
        self.validate(object, Some(&object), context);
    }

    /// Validates what an update may change.
    fn validate_update(&self, _object: Cursor<'_>, _old: &Value, _context: &Context<'_>) {}

    /// The rules for `/status`.
    fn validate_status(&self, _object: Cursor<'_>, _old: &Value, _context: &Context<'_>) {}

    /// Last changes to a valid object, such as sorting what has no order.
    fn finish(&self, _object: &mut Value) {}

    /// Whether an update starts a new generation, for a kind that [counts them](Traits::generation).
    fn is_new_generation(&self, object: &Value, old: &Value) -> bool {
        object["spec"] != old["spec"]
    }

    /// Subresources, other than `status` and `scale`, that write one part of the stored object.
    fn parts(&self) -> &[Part] {
        &[]
    }

    /// Where `/scale` finds its numbers.
    fn scale(&self) -> Option<Scale<'_>> {
        None
    }

    /// How many seconds the object has to shut down, given what the caller asked for. `None` if its kind needs no time.
    fn grace_period(&self, _object: &Value, _requested: Option<i64>) -> Option<i64> {
        None
    }

    /// Why the object may never be deleted, if that is so.
    fn forbids_deletion(&self, _object: &Value) -> Option<&'static str> {
        None
    }

    /// Marks an object whose deletion is beginning.
    fn begin_deletion(&self, _object: &mut Value, _now: Timestamp) {}

    /// Whether something other than `metadata.finalizers` keeps the object from going.
    fn holds_deletion(&self, _object: &Value) -> bool {
        false
    }

    /// The columns of `kubectl get`.
    fn columns(&self) -> &[Column] {
        table::DEFAULT_COLUMNS
    }

    /// The `conditions` of the object's table row, or null.
    fn row_conditions(&self, _object: &Value) -> Value {
        Value::Null
    }

    /// What field selectors may name besides `metadata.name` and `metadata.namespace`.
    fn selectable(&self) -> &[Selectable] {
        &[]
    }

    /// For a version that is another view of objects stored elsewhere: how to convert. Such a strategy supplies only
    /// defaults, columns and selectable fields; the stored version's strategy prepares and validates.
    fn view(&self) -> Option<&View> {
        None
    }
}

/// The fixed facts about a kind.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// The format of `metadata.name`.
    pub names: Format,
    /// Whether `metadata.generation` is counted.
    pub generation: bool,
    /// Whether an update that has an empty list or map starts a generation, as Kubernetes finds none in what is stored.
    pub counts_empty: bool,
    /// Whether a PUT creates an object that does not exist.
    pub create_on_update: bool,
    /// Whether a PUT may leave out `resourceVersion`.
    pub unconditional_update: bool,
    /// Whether a delete answers with the object rather than a Status.
    pub returns_deleted: bool,
    /// Whether a delete that does not say leaves the object's dependents behind.
    pub orphans_by_default: bool,
    /// Whether a create keeps the client's `status`, although the kind has a `/status`.
    pub status_on_create: bool,
    /// Whether a finalizer without a domain is refused. If not, a custom resource draws a warning.
    pub strict_finalizers: bool,
    /// The paths that a write to the object itself never owns in `managedFields`, if the kind has a `/status`.
    pub unowned: &'static [&'static str],
    /// The paths that a write to `/status` never owns in `managedFields`. The fields of `metadata` among these are left
    /// as they were, as is whatever lies outside `status` and `metadata`.
    pub status_ignores: &'static [&'static str],
}

impl Traits {
    /// What holds for most kinds.
    pub const DEFAULT: Self = Self {
        names: DNS_SUBDOMAIN,
        generation: false,
        counts_empty: false,
        create_on_update: false,
        unconditional_update: true,
        returns_deleted: false,
        orphans_by_default: false,
        status_on_create: false,
        strict_finalizers: true,
        unowned: &["status"],
        status_ignores: &["spec"],
    };

    /// The [`status_ignores`](Self::status_ignores) of a kind whose `/status` changes no metadata either.
    pub const SPEC_AND_METADATA: &[&str] = &[
        "spec",
        "metadata",
        "metadata.annotations",
        "metadata.finalizers",
        "metadata.labels",
        "metadata.ownerReferences",
    ];
}

/// The circumstances of a write.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// When the request arrived.
    pub now: Timestamp,
    /// Who sent it.
    pub user: &'a User,
    /// The version in its path, which for a [`View`] is not the object's.
    pub version: &'a GroupVersion,
    /// The cluster's release and gates. A [`Cursor`] has them too.
    pub features: Features,
    /// `--allow-privileged`
    pub allow_privileged: bool,
    /// Whether a new object came without labels, so that any it has now are defaults or admission's.
    pub came_unlabelled: bool,
}

/// A subresource that reads the whole object and writes one part of it, such as a pod's `resize`.
#[derive(Debug)]
pub struct Part {
    /// Its name in the path.
    pub name: &'static str,
    /// The paths that a write to it never owns in `managedFields`.
    pub unowned: &'static [&'static str],
    /// Undoes whatever the subresource may not change.
    pub prepare: fn(object: &mut Value, old: &Value, &Context<'_>),
    /// All its rules.
    pub validate: fn(object: Cursor<'_>, old: &Value, &Context<'_>),
}

/// Dotted paths into an object that can be scaled.
#[derive(Clone, Copy, Debug)]
pub struct Scale<'a> {
    /// The number wanted.
    pub replicas: &'a str,
    /// The number observed.
    pub status_replicas: &'a str,
    /// The selector of what is counted.
    pub selector: ScaleSelector<'a>,
}

/// Where an object's selector is, and in what form.
#[derive(Clone, Copy, Debug)]
pub enum ScaleSelector<'a> {
    /// A `LabelSelector`.
    Structured(&'a str),
    /// A map of labels.
    Labels(&'a str),
    /// Text in the syntax of `?labelSelector=`.
    Text(&'a str),
}

/// A field that selectors may name. Its value is worked out at the write, and stored beside the object.
#[derive(Clone, Copy, Debug)]
pub enum Selectable {
    /// The text at this dotted path.
    Text(&'static str),
    /// A name, and how to work out its value.
    Computed(&'static str, fn(&Value) -> Str),
    /// Another name for a selectable field of the stored version.
    Alias(&'static str, &'static str),
    /// The text at this dotted path, which selectors may name from this release on. Objects that were stored before then
    /// would lack it, so it is not stored but read from the object when a selector first asks.
    Since(Release, &'static str),
}

/// How a version relates to the one in which its objects are stored. `apiVersion` is set by the caller.
#[derive(Debug)]
pub struct View {
    /// The stored version's group.
    pub group: &'static str,
    /// The stored version.
    pub version: &'static str,
    /// Turns an object of this version into the stored one.
    pub to_stored: fn(&mut Value),
    /// Turns a stored object into this version.
    pub from_stored: fn(&mut Value),
}

/// Undoes a write's changes to the metadata that clients set. Unlike with [`Traits::status_ignores`], the writer still
/// comes to own them, as it does in Kubernetes for some subresources.
pub(crate) fn keep_metadata(object: &mut Value, old: &Value) {
    for field in ["annotations", "deletionTimestamp", "finalizers", "labels", "ownerReferences"] {
        object.entry("metadata").copy_from(&old["metadata"], field);
    }
}

/// Starts a new generation if the update is one as it stands now, whatever is dropped from it later.
pub(crate) fn count_generation(strategy: &dyn Strategy, object: &mut Value, old: &Value) {
    if strategy.is_new_generation(object, old) {
        object.set("metadata.generation", old.generation().saturating_add(1));
    }
}

/// A copy of a value of this built-in type without the fields that the server is going to drop from it. It is for a
/// `prepare_*` that must know whether an update changes anything.
pub(crate) fn without_disabled(type_name: &str, value: &Value, old: &Value, features: Features) -> Value {
    let shape = Types::of(features.release()).widened().named(type_name).expect("the type table has the type");
    let mut kept = value.clone();
    schema::drop_disabled(&shape, &mut kept, Some(old), features);
    schema::canonicalize(&shape, &mut kept);
    kept
}

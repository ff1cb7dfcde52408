//! The rules for what all kinds share: metadata, labels, selectors and conditions.

use std::collections::{BTreeSet, HashSet};

use super::format::{DNS_LABEL, LABEL_VALUE, PATH_SEGMENT, QUALIFIED_NAME};
use super::{Cursor, Format, Quoted};
use crate::{GroupVersion, Value};

/// How many bytes the keys and values of an object's annotations may have together.
pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

/// The finalizers that need no domain.
const STANDARD_FINALIZERS: [&str; 3] = ["kubernetes", "orphan", "foregroundDeletion"];

/// The `metadata` of a whole object, whose name must have the format `names`.
pub fn object_meta(meta: Cursor<'_>, namespaced: bool, names: Format) {
    let prefix = meta.field("generateName");
    if !prefix.is_zero() {
        prefix.object_to(prefix.str(), names.objections_to_prefix(prefix.str()));
    }
    let name = meta.field("name");
    if name.is_zero() {
        name.missing("name or generateName is required");
    } else if name.is(names) {
        name.is(PATH_SEGMENT);
    }
    let namespace = meta.field("namespace");
    if namespaced {
        if namespace.required() {
            namespace.is(DNS_LABEL);
        }
    } else if !namespace.is_zero() {
        namespace.forbidden("not allowed on this type");
    }
    meta.field("generation").at_least(0);
    labels(meta.field("labels"));
    annotations(meta.field("annotations"));
    owner_references(meta.field("ownerReferences"));
    finalizers(meta.field("finalizers"));
}

/// What an update may not do to `metadata`.
pub fn object_meta_update(meta: Cursor<'_>, old: &Value) {
    if old.has("deletionTimestamp") {
        let held: HashSet<_> = old["finalizers"].strs().collect();
        let added: BTreeSet<_> = meta["finalizers"].strs().filter(|name| !held.contains(name)).collect();
        if !added.is_empty() {
            const RULE: &str = "no new finalizers can be added if the object is being deleted";
            let added = added.into_iter().map(|name| Quoted(name).to_string()).collect::<Vec<_>>().join(", ");
            meta.field("finalizers").forbidden(format_args!("{RULE}, found new finalizers []string{{{added}}}"));
        }
    }
    let fixed = ["name", "namespace", "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"];
    meta.immutable(old, &fixed);
}

/// A map of labels, or a selector written as one.
pub fn labels(labels: Cursor<'_>) {
    for (key, value) in labels.entries().iter() {
        labels.text_is(key, QUALIFIED_NAME);
        labels.text_is(value.str(), LABEL_VALUE);
    }
}

/// A map of annotations. Unlike a label's, an annotation's prefix may have capitals.
pub fn annotations(annotations: Cursor<'_>) {
    let mut bytes = 0;
    for (key, value) in annotations.entries().iter() {
        if !QUALIFIED_NAME.accepts(key) {
            annotations.object_to(key, QUALIFIED_NAME.objections(&key.to_lowercase()));
        }
        bytes += key.len() + value.str().len();
    }
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.too_long(MAX_ANNOTATION_BYTES);
    }
}

/// A list of finalizers.
pub fn finalizers(finalizers: Cursor<'_>) {
    for name in finalizers.strs() {
        finalizers.text_is(name, QUALIFIED_NAME);
    }
    let has = |wanted| finalizers.strs().any(|name| name == wanted);
    finalizers.check(
        !(has("orphan") && has("foregroundDeletion")),
        "finalizer orphan and foregroundDeletion cannot be both set",
    );
}

/// The finalizers in a list that have no domain, although they are not Kubernetes' own.
pub fn bare_finalizers<'a>(finalizers: &'a Cursor<'_>) -> impl Iterator<Item = Cursor<'a>> {
    finalizers.each().filter(|it| !it.str().contains('/') && !STANDARD_FINALIZERS.contains(&it.str()))
}

/// A list of finalizers, for the kinds that refuse [bare ones](bare_finalizers).
pub fn strict_finalizers(finalizers: Cursor<'_>) {
    for finalizer in bare_finalizers(&finalizers) {
        finalizer.invalid("name is neither a standard finalizer name nor is it fully qualified");
    }
}

/// Validates a list of owners. Before 1.37, Kubernetes reports errors in their fields without an index, and an empty
/// field as invalid rather than required.
pub fn owner_references(owners: Cursor<'_>) {
    const EMPTY: &str = "must not be empty";
    let is_indexed = owners.features().since(crate::Release::V1_37);
    for owner in owners.each() {
        let owner = if is_indexed { owner } else { owners.holding(owner.value()) };
        let api_version = owner.field("apiVersion");
        let versioned = GroupVersion::parse(api_version.str()).is_some_and(|parsed| !parsed.version.is_empty());
        if !is_indexed {
            api_version.check(versioned, "version must not be empty");
        } else if api_version.needed(EMPTY) {
            api_version.check(versioned, "must be <group>/<version> or <version>");
        }
        for name in ["kind", "name", "uid"] {
            let field = owner.field(name);
            if is_indexed {
                field.needed(EMPTY);
            } else {
                field.check(!field.is_zero(), EMPTY);
            }
        }
        owner.check(
            !(owner["apiVersion"] == "v1" && owner["kind"] == "Event"),
            "/v1, Kind=Event is disallowed from being an owner",
        );
    }
    let mut controllers = owners.items().iter().filter(|owner| owner["controller"].is_true());
    if let (Some(first), Some(second)) = (controllers.next(), controllers.next()) {
        const RULE: &str = "Only one reference can have Controller set to true";
        let [first, second] = [first, second].map(|owner| format!("{}/{}", owner["kind"].str(), owner["name"].str()));
        owners.invalid(format_args!("{RULE}. Found \"true\" in references for {first} and {second}"));
    }
}

/// The message for a selector's requirement that lacks values.
pub const NEEDS_VALUES: &str = "must be specified when `operator` is 'In' or 'NotIn'";

/// The message for a selector's requirement that has values although its operator takes none.
pub const TAKES_NO_VALUES: &str = "may not be specified when `operator` is 'Exists' or 'DoesNotExist'";

/// A `LabelSelector`, if there is one.
pub fn label_selector(selector: Cursor<'_>) {
    labels(selector.field("matchLabels"));
    for requirement in selector.field("matchExpressions").each() {
        let values = requirement.field("values");
        match requirement["operator"].str() {
            "In" | "NotIn" if values.is_zero() => values.missing(NEEDS_VALUES),
            "Exists" | "DoesNotExist" if !values.is_zero() => values.forbidden(TAKES_NO_VALUES),
            "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
            _ => requirement.field("operator").invalid("not a valid selector operator"),
        }
        requirement.field("key").is(QUALIFIED_NAME);
        for value in values.each() {
            value.is(LABEL_VALUE);
        }
    }
}

const CONDITION_REASON: Format = Format::new(
    |text| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte))
            && !text.ends_with([',', ':'])
    },
    "a condition reason must start with alphabetic character, optionally followed by a string of alphanumeric \
     characters or '_,:', and must end with an alphanumeric character or '_'",
);

/// A list of standard conditions.
pub fn conditions(conditions: Cursor<'_>) {
    let mut seen = HashSet::new();
    for condition in conditions.each() {
        let kind = condition.field("type");
        kind.unique(&mut seen);
        kind.is(QUALIFIED_NAME);
        condition.field("status").one_of(&["False", "True", "Unknown"]);
        condition.field("observedGeneration").not_negative("must be greater than or equal to zero");
        condition.field("lastTransitionTime").required();
        let reason = condition.field("reason");
        if reason.required() {
            reason.is(CONDITION_REASON);
            reason.max_bytes(1024);
        }
        condition.field("message").max_bytes(32 * 1024);
    }
}

/// Where a template's metadata may have only labels and annotations, even an empty list is refused.
pub fn no_empty_lists(metadata: Cursor<'_>) {
    for list in ["ownerReferences", "finalizers"].map(|name| metadata.field(name)) {
        if list.was_sent_empty() {
            list.forbidden("cannot be set");
        }
    }
}

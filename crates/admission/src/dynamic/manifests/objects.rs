//! The objects in static manifests. They pass the API's own defaults and validation, and may refer to nothing stored.

use std::collections::BTreeMap;
use std::path::Path;

use roadstead_kinds::Context;
use roadstead_kinds::admissionregistration::STATIC_SUFFIX;
use roadstead_model::schema::{self, Types};
use roadstead_model::time::Timestamp;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Features, Gate, GroupVersion, Report, User, Value, yaml};

use super::files::Files;
use crate::configuration::fields::object;
use crate::configuration::outcome;
use crate::dynamic::{GROUP, Sort};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

/// The objects of all files, by name. One mistake refuses them all.
pub(super) fn parse(sort: &Sort, files: &Files, features: Features, now: Timestamp) -> Result<Vec<Value>, String> {
    let mut found = BTreeMap::<(String, String), (&Path, Value)>::new();
    for (path, text) in &files.contents {
        for mut object in documents(sort, text).map_err(|why| format!("{path:?}: {why}"))? {
            let (name, kind) = (object.name().to_owned(), object["kind"].str().to_owned());
            let what = format!("{path:?}: {kind} {name:?}");
            admit(sort, &mut object, features, now).map_err(|why| format!("{what}: {why}"))?;
            if let Some((first, _)) = found.insert((name, kind), (path.as_path(), object)) {
                return Err(format!("{what}: duplicate name, which is in {first:?} too"));
            }
        }
    }

    for ((name, kind), (path, object)) in &found {
        if let Some(policy) = object.at("spec.policyName").as_str()
            && !found.contains_key(&(policy.to_owned(), sort.kinds[0].name.to_owned()))
        {
            return Err(format!("{path:?}: {kind} {name:?}: its policy {policy:?} is not among the manifests"));
        }
    }
    Ok(found.into_values().map(|(_, object)| object).collect())
}

/// The documents of a file, with the items of each list in its place.
fn documents(sort: &Sort, text: &[u8]) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for document in yaml::parse_all(text).map_err(|error| error.to_string())? {
        if let Some(path) = document.duplicates.first() {
            return Err(format!("duplicate field {path:?}"));
        }
        let document = document.value;
        match document["kind"].str().strip_suffix("List") {
            Some(kind) if kind.is_empty() || sort.kinds.iter().any(|known| known.name == kind) => {
                objects.extend(items(&document, kind)?);
            }
            _ => objects.push(document),
        }
    }
    Ok(objects)
}

/// The items of a list of one `kind`, which they need not repeat; or of a `List`, if that is empty.
fn items(list: &Value, kind: &str) -> Result<Vec<Value>, String> {
    let report = Report::default();
    let root = Cursor::new(list, &report);
    root.field("apiVersion").one_of(&[if kind.is_empty() { "v1" } else { API_VERSION }]);
    object(root, &["apiVersion", "kind", "metadata"], &["items"]);
    outcome(&report)?;

    let mut items = list["items"].items().to_vec();
    if !kind.is_empty() {
        for item in &mut items {
            item.set_default("apiVersion", API_VERSION);
            item.set_default("kind", kind);
        }
    }
    Ok(items)
}

/// Decodes an object strictly, gives it its defaults, and validates it.
fn admit(sort: &Sort, object: &mut Value, features: Features, now: Timestamp) -> Result<(), String> {
    let kind = sort.kinds.iter().find(|kind| object["kind"] == kind.name && object["apiVersion"] == API_VERSION);
    let form = kind.and_then(|kind| {
        let shape = Types::of(features.release()).of_kind(GROUP, "v1", kind.name)?;
        Some((kind.name, shape, roadstead_kinds::strategy(GROUP, "v1", kind.name)?))
    });
    let Some((kind, shape, strategy)) = form else {
        let kinds = Vec::from_iter(sort.kinds.iter().map(|kind| kind.name)).join(" and ");
        return Err(format!("this folder takes only {kinds}, of {API_VERSION}"));
    };

    let unknown = schema::conform(&shape, object).map_err(|error| error.to_string())?;
    if let Some(path) = unknown.first() {
        return Err(format!("unknown field {path:?}"));
    }
    strategy.apply_defaults(object);
    schema::canonicalize(&shape, object);
    object.set("kind", kind);

    // With the gate on, the strategy would refuse the very names that manifests must have.
    let features = features.with(Gate::ManifestBasedAdmissionControlConfig, false);
    let (user, version) = (User::new("system:apiserver", &[]), GroupVersion::new(GROUP, "v1"));
    let context =
        Context { now, user: &user, version: &version, features, allow_privileged: false, came_unlabelled: false };
    let report = Report::about(&shape).under(features);
    let root = Cursor::new(object, &report);
    meta::object_meta(root.field("metadata"), false, strategy.traits().names);
    strategy.validate(root, None, &context);
    validate_isolation(root);
    outcome(&report)
}

/// A manifest must work while the store is empty, and be beyond the reach of those who can write to it.
fn validate_isolation(object: Cursor<'_>) {
    const RULE: &str = "is not supported in static manifests";
    let name = object.field("metadata.name");
    name.check(name.str().ends_with(STATIC_SUFFIX), format_args!("must end with {STATIC_SUFFIX:?}"));

    let refuse = |field: Cursor<'_>| {
        if field.is_set() {
            field.forbidden(RULE);
        }
    };
    refuse(object.field("spec.paramKind"));
    refuse(object.field("spec.paramRef"));
    for webhook in object.field("webhooks").each() {
        refuse(webhook.field("clientConfig.service"));
    }
}

//! Reading a ChangeRequest.
//!
//! An unknown field is refused whatever `?fieldValidation=` says. Dropping a misspelt one would change what is written.

use std::collections::HashMap;

use roadstead_api::{Call, FieldValidation, Result};
use roadstead_model::config::only_fields;
use roadstead_model::json::Parsed;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, FaultReason, GroupKind, Report, Status, Str, Value};

use crate::apply_set::ApplySet;
use crate::item::{Intent, Item};
use crate::reference::Reference;
use crate::revert::Reversal;
use crate::{KIND, MAX_OBJECTS};

const DELETE_FIELDS: [&str; 7] =
    ["apiVersion", "kind", "namespace", "name", "uid", "resourceVersion", "propagationPolicy"];

/// The wish for an Operation that follows a change set until it has settled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Following {
    /// When the Operation gives up.
    pub timeout_seconds: Option<i64>,
}

/// What a request asks for besides its objects.
#[derive(Default)]
pub(crate) struct Options {
    /// The namespace of the objects that need one and name none. It may be empty.
    pub namespace: Str,
    pub set: Option<ApplySet>,
    /// Whether to take over the fields of other managers, and the members of other sets.
    pub force: bool,
    pub prunes_data: bool,
    pub includes_objects: bool,
    /// Whether it is refused if its revert would be.
    pub is_revertible: bool,
    pub following: Option<Following>,
}

pub(crate) fn read(call: &Call, document: Parsed) -> Result<(Options, Vec<Item>)> {
    let Parsed { value: mut request, duplicates } = document;
    check_size(&request["spec"])?;
    check_duplicates(call, &duplicates)?;
    let report = Report::default();
    validate(Cursor::new(&request, &report));
    let faults = report.take_faults();
    if !faults.is_empty() {
        return Err(Status::invalid(&GroupKind::new("roadstead.dev", KIND.kind), "", &faults));
    }

    let mut spec = request.take("spec");
    let first_of =
        |paths: [&Value; 2]| paths.into_iter().map(Value::str).find(|it| !it.is_empty()).unwrap_or("").to_owned();
    let (own, of_set) = (&spec["namespace"], spec.at("set.namespace"));
    let options = Options {
        namespace: first_of([own, of_set]).into(),
        set: spec.has("set").then(|| ApplySet::new(&first_of([of_set, own]), spec.at("set.name").str())),
        force: call.options["force"].is_true(),
        prunes_data: spec["pruneData"].is_true() || spec.at("set.pruneData").is_true(),
        includes_objects: spec["includeObjects"].is_true() || spec["revertible"].is_true(),
        is_revertible: spec["revertible"].is_true(),
        following: spec.has("follow").then(|| Following { timeout_seconds: spec.at("follow.timeoutSeconds").as_int() }),
    };
    let items = items(call, &mut spec, options.set.as_ref());
    Ok((options, items))
}

fn check_size(spec: &Value) -> Result<()> {
    // To take a set back takes one more, for its parent.
    let count =
        spec["apply"].items().len() + spec["delete"].items().len() + spec["revert"].items().len().saturating_sub(1);
    if count > MAX_OBJECTS {
        return Err(Status::too_large(format_args!(
            "a change set may have {MAX_OBJECTS} objects, and this has {count}"
        )));
    }
    Ok(())
}

/// A repeated field of an object is treated as in any apply. One of the request itself would drop objects in silence.
fn check_duplicates(call: &Call, paths: &[String]) -> Result<()> {
    for path in paths {
        let why = format!("duplicate field {path:?}");
        match call.field_validation {
            FieldValidation::Ignore if path.starts_with("spec.apply[") => {}
            FieldValidation::Warn if path.starts_with("spec.apply[") => call.warn(why),
            _ => return Err(Status::bad_request(format_args!("strict decoding error: {why}"))),
        }
    }
    Ok(())
}

fn validate(request: Cursor<'_>) {
    only_fields(request, &["apiVersion", "kind", "metadata", "spec", "status"], &[]);
    request.field("apiVersion").absent_or_one_of(&[KIND.api_version]);
    request.field("kind").absent_or_one_of(&[KIND.kind]);

    let spec = request.field("spec");
    only_fields(
        spec,
        &["namespace", "set", "pruneData", "includeObjects", "revertible", "follow"],
        &["apply", "delete", "revert"],
    );
    have_type(spec, "string", &["namespace"]);
    have_type(spec, "boolean", &["pruneData", "includeObjects", "revertible"]);
    have_type(spec, "object", &["set", "follow"]);
    spec.field("namespace").is_empty_or(DNS_LABEL);

    let follow = spec.field("follow");
    only_fields(follow, &["timeoutSeconds"], &[]);
    let timeout = follow.field("timeoutSeconds");
    timeout.check(timeout.is_null() || timeout.int() > 0, "must be a positive whole number");

    for object in spec.field("apply").each() {
        have_type(object.field("metadata"), "string", &["name", "namespace", "resourceVersion"]);
    }
    spec.field("delete").each().for_each(validate_deletion);
    if spec.has("revert") {
        spec.field("revert").each().for_each(Reversal::validate);
        for other in ["apply", "delete", "set"].into_iter().filter(|other| !spec[*other].is_zero()) {
            spec.field(other).forbidden("cannot be given together with spec.revert");
        }
    } else if spec.has("set") {
        validate_set(spec);
    } else if spec["apply"].is_zero() && spec["delete"].is_zero() {
        spec.field("apply").missing("there is nothing to apply, delete or revert");
    }
}

fn validate_deletion(entry: Cursor<'_>) {
    only_fields(entry, &DELETE_FIELDS, &[]);
    have_type(entry, "string", &DELETE_FIELDS);
    entry.field("propagationPolicy").absent_or_one_of(&["Background", "Foreground", "Orphan"]);
}

fn validate_set(spec: Cursor<'_>) {
    let set = spec.field("set");
    only_fields(set, &["namespace", "name", "pruneData"], &[]);
    have_type(set, "string", &["namespace", "name"]);
    have_type(set, "boolean", &["pruneData"]);
    if set.field("name").required() {
        set.field("name").is(DNS_SUBDOMAIN);
    }
    set.field("namespace").is_empty_or(DNS_LABEL);
    if spec["namespace"].is_zero() {
        set.field("namespace").required();
    }
    if spec["apply"].is_zero() {
        spec.field("apply").missing("an empty list would prune the whole set; name its objects in spec.delete");
    }
}

/// Requires each of these fields to be absent, or of this type of JSON.
fn have_type(object: Cursor<'_>, wanted: &str, fields: &[&str]) {
    for name in fields {
        let field = object.field(name);
        if field.is_set() && field.type_name() != wanted {
            field.fault(FaultReason::TypeInvalid, format_args!("must be of type {wanted}"));
        }
    }
}

fn items(call: &Call, spec: &mut Value, set: Option<&ApplySet>) -> Vec<Item> {
    let mut entries = |list: &'static str| {
        let entries = std::mem::take(spec.take(list).make_array());
        entries.into_iter().enumerate().map(move |(at, entry)| (format!("spec.{list}[{at}]"), entry))
    };
    let mut items = Vec::<Item>::new();
    let mut first_places = HashMap::new();

    for (field, mut object) in entries("apply") {
        let reference = Reference::of_object(&object);
        let version =
            object.take("metadata.resourceVersion").as_str().filter(|it| !["", "0"].contains(it)).map(Str::from);
        if let Some(set) = set {
            set.label(&mut object);
        }
        // Files often repeat their Namespace. Two objects of one name that differ are refused once they are located.
        let (first, intent) = (*first_places.entry(reference.clone()).or_insert(items.len()), Intent::Apply(object));
        if items.get(first).is_none_or(|first| first.intent != intent || first.version != version) {
            items.push(Item::new(call, field, reference, intent).at_version(version));
        }
    }
    for (field, entry) in entries("delete") {
        let text = |name: &str| entry[name].as_str().filter(|text| !text.is_empty()).map(Str::from);
        let intent = Intent::Delete { uid: text("uid"), policy: text("propagationPolicy") };
        items.push(Item::new(call, field, Reference::of_fields(&entry), intent).at_version(text("resourceVersion")));
    }
    for (field, change) in entries("revert") {
        let reference = Reference::of_fields(&change["target"]);
        items.extend(Reversal::of(change).map(|reversal| Item::new(call, field, reference, Intent::Revert(reversal))));
    }
    items
}

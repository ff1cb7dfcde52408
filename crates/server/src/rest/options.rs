//! A URL's parameters, as the options of each verb.

use std::sync::LazyLock;
use std::time::Duration;

use http::HeaderMap;
use http::header::USER_AGENT;
use roadstead_api::catalog::Form;
use roadstead_api::{Call, DeleteOptions, FieldValidation, ListOptions, Patch, Result, UnsafeDelete, VersionMatch};
use roadstead_model::{
    Cursor, Features, FieldSelector, Gate, GroupKind, Release, Report, Selector, Status, Value, ownership, schema,
    value,
};
use roadstead_store::Revision;

use super::body;
use crate::media;
use crate::route::{Query, Route, Verb};

/// The `resourceVersion` of a get or watch. Kubernetes has no proper refusal for one that is not a number.
pub(super) fn revision(query: &Query<'_>) -> Result<Option<Revision>> {
    let read = |text: &str| {
        let why = format_args!(
            "resourceVersion: Invalid value: {text:?}: strconv.ParseUint: parsing {text:?}: invalid syntax"
        );
        text.parse().map_err(|_| Status::new(500, "", why))
    };
    query.get("resourceVersion").map(read).transpose()
}

fn revision_to_list(query: &Query<'_>) -> Result<Option<Revision>> {
    revision(query).map_err(|refusal| match query.flag("watch") {
        Some(true) => refusal,
        _ => Status::bad_request(format_args!("invalid resource version: {refusal}")),
    })
}

pub(super) fn integer(query: &Query<'_>, name: &str) -> Result<Option<i64>> {
    let read = |text: &str| {
        let why = format_args!("strconv.ParseInt: parsing {text:?}: invalid syntax (in the parameter {name})");
        text.parse().map_err(|_| Status::bad_request(why))
    };
    query.get(name).map(read).transpose()
}

/// Runs rules over options, and refuses them as an invalid object of that kind.
fn validate(kind: &str, options: &Value, rules: impl FnOnce(Cursor<'_>)) -> Result<()> {
    let report = Report::default();
    rules(Cursor::new(options, &report));
    let faults = report.take_faults();
    if faults.is_empty() { Ok(()) } else { Err(Status::invalid(&GroupKind::new("meta.k8s.io", kind), "", &faults)) }
}

pub(super) fn list(query: &Query<'_>) -> Result<ListOptions> {
    Ok(ListOptions {
        labels: Selector::parse(query.get("labelSelector").unwrap_or("")).map_err(Status::bad_request)?,
        fields: FieldSelector::parse(query.get("fieldSelector").unwrap_or("")).map_err(Status::bad_request)?,
        ..unselected(query)?
    })
}

/// The options of a list or watch, but for its selectors.
pub(super) fn unselected(query: &Query<'_>) -> Result<ListOptions> {
    let positive = |name| Ok::<_, Status>(integer(query, name)?.filter(|number| *number > 0).map(i64::unsigned_abs));
    let matching = query.get("resourceVersionMatch");
    validate("ListOptions", &value!({"resourceVersionMatch": matching}), |options| {
        options.field("resourceVersionMatch").absent_or_one_of(&["Exact", "NotOlderThan", ""]);
    })?;
    Ok(ListOptions {
        labels: Selector::default(),
        fields: FieldSelector::default(),
        query: None,
        namespaces: None,
        revision: revision_to_list(query)?,
        version_match: matching
            .map(|how| if how == "Exact" { VersionMatch::Exact } else { VersionMatch::NotOlderThan }),
        limit: positive("limit")?.and_then(|limit| limit.try_into().ok()),
        token: query.get("continue").map(str::to_owned),
        send_initial_events: query.flag("sendInitialEvents"),
        bookmarks: query.flag("allowWatchBookmarks") == Some(true),
        timeout: positive("timeoutSeconds")?.map(Duration::from_secs),
    })
}

/// Copies the options of a create, update or patch into its call.
pub(super) fn write(call: &mut Call, headers: &HeaderMap, route: &Route<'_>, patch: Option<Patch>) -> Result<()> {
    let query = &route.query;
    let options = value!({
        "dryRun": Value::from_iter(query.all("dryRun")),
        "fieldManager": query.get("fieldManager"),
        "fieldValidation": query.get("fieldValidation"),
        "force": query.flag("force"),
    });
    let kind = match route.verb {
        Verb::Create => "CreateOptions",
        Verb::Update => "UpdateOptions",
        _ => "PatchOptions",
    };
    validate(kind, &options, |options| {
        let manager = options.field("fieldManager");
        match patch {
            Some(Patch::Apply { .. }) if manager.is_null() => manager.missing("is required for apply patch"),
            Some(Patch::Apply { .. }) | None => {}
            Some(_) => drop(options.field("force").absent("may not be specified for non-apply patch")),
        }
        ownership::validate_manager(manager);
        options.field("fieldValidation").absent_or_one_of(&["", "Ignore", "Strict", "Warn"]);
        check_dry_run(options);
    })?;

    call.dry_run = !options["dryRun"].is_zero();
    call.field_validation = match options["fieldValidation"].str() {
        "Ignore" => FieldValidation::Ignore,
        "Strict" => FieldValidation::Strict,
        _ => FieldValidation::Warn,
    };
    call.manager = match options["fieldManager"].as_str() {
        Some(manager) => manager.into(),
        None => ownership::manager_from_user_agent(media::text(headers.get(USER_AGENT))),
    };
    call.options = options;
    Ok(())
}

fn check_dry_run(options: Cursor<'_>) {
    let modes = options.field("dryRun");
    if modes.strs().any(|mode| mode != "All") {
        modes.unsupported(&["All"]);
    }
}

/// The options of a delete come from its body, or else from its URL.
pub(super) fn delete(
    call: &mut Call,
    headers: &HeaderMap,
    route: &Route<'_>,
    bytes: &[u8],
    features: Features,
) -> Result<DeleteOptions> {
    static FORM: LazyLock<Form> = LazyLock::new(|| Form::meta("v1", "DeleteOptions"));
    let query = &route.query;
    // Before 1.35, Kubernetes has no proper refusal for a body that cannot be read.
    let unreadable =
        |why: String| if features.since(Release::V1_35) { Status::bad_request(why) } else { Status::new(500, "", why) };
    let mut options = match bytes {
        [] => value!({
            "gracePeriodSeconds": integer(query, "gracePeriodSeconds")?,
            "orphanDependents": query.flag("orphanDependents"),
            "propagationPolicy": query.all("propagationPolicy").next(),
            "preconditions": {"uid": query.get("uid"), "resourceVersion": query.get("resourceVersion")},
        }),
        _ => body::parse(body::encoding(headers)?, bytes, &FORM).map_err(unreadable)?.value,
    };
    schema::conform(&FORM.shape, &mut options).map_err(|error| unreadable(error.problem))?;
    if !["", "DeleteOptions"].contains(&options["kind"].str()) {
        let version = options["apiVersion"].as_str().unwrap_or("meta.k8s.io/v1");
        return Err(unreadable(format!("no kind {} is registered for version {version:?}", options["kind"])));
    }
    // Kubernetes reads no parameter when there is a body, and so deletes what the caller meant only to try.
    query.all("dryRun").for_each(|mode| options.push("dryRun", mode));
    if bytes.is_empty() && features.is_on(Gate::AllowUnsafeMalformedObjectDeletion) {
        options.set(UnsafeDelete::OPTION, query.flag(UnsafeDelete::OPTION));
    }
    if bytes.is_empty() && UnsafeDelete::is_asked_for(&options, features) && options["preconditions"].is_zero() {
        options.take("preconditions");
    }
    validate("DeleteOptions", &options, |options| {
        check_dry_run(options);
        UnsafeDelete::validate(options, features, route.verb == Verb::DeleteCollection);
    })?;
    call.dry_run = !options["dryRun"].is_zero();
    if !bytes.is_empty() {
        crate::audit::body(call, &options);
    }
    call.options = options;
    DeleteOptions::from_value(&call.options)
}

//! Event, as it is stored. Writes through `events.k8s.io` are validated more strictly, with errors at the stored names.

use std::fmt::Display;

use roadstead_model::time::Timestamp;
use roadstead_model::validation::format::{DNS_SUBDOMAIN, PATH_SEGMENT, QUALIFIED_NAME};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::table::{self, Cell, Column};
use crate::{Context, Selectable, Strategy, Traits};

const MAX_WORD_BYTES: usize = 128;
const MAX_MESSAGE_BYTES: usize = 1024;

pub(super) struct Event;

pub(crate) const TRAITS: Traits =
    Traits { names: PATH_SEGMENT, create_on_update: true, strict_finalizers: false, ..Traits::DEFAULT };

impl Strategy for Event {
    fn traits(&self) -> Traits {
        TRAITS
    }

    fn validate(&self, event: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let strict = is_strict(context);
        let about = event.field("involvedObject.namespace");
        let may_be_here = match (about.str(), event.has("eventTime")) {
            ("", timed) => event.namespace() == "default" || (timed && event.namespace() == "kube-system"),
            (namespace, timed) => timed || namespace == event.namespace(),
        };
        about.check(may_be_here, "does not match event.namespace");
        if event.has("eventTime") {
            let reporter = event.field(if strict { "reportingController" } else { "reportingComponent" });
            let reporter = reporter.holding(&event["reportingComponent"]);
            reporter.required();
            reporter.is(QUALIFIED_NAME);
            for word in ["reportingInstance", "action", "reason"].map(|name| event.field(name)) {
                word.required();
                at_most(word, MAX_WORD_BYTES);
            }
            at_most(event.field("message"), MAX_MESSAGE_BYTES);
        }
        if strict && old.is_none_or(|old| old["series"] != event["series"]) && event.has("series") {
            holds(event.field("series.count"), event.at("series.count").int() >= 2, "should be at least 2");
            event.field("series.lastObservedTime").required();
        }
        if strict {
            meta::strict_finalizers(event.field("metadata.finalizers"));
        }
        if strict && old.is_none() {
            meta::object_meta(event.field("metadata"), true, DNS_SUBDOMAIN);
            event.field("eventTime").required();
            let kind = event["type"].str();
            let rule = format_args!("has invalid value: {kind}; must be Normal or Warning");
            holds(event.field("type"), matches!(kind, "Normal" | "Warning"), rule);
            for retired in ["firstTimestamp", "lastTimestamp", "count", "source"].map(|name| event.field(name)) {
                holds(retired, retired.is_zero(), "needs to be unset");
            }
        }
    }

    fn validate_update(&self, event: Cursor<'_>, old: &Value, context: &Context<'_>) {
        if is_strict(context) {
            event.immutable(old, &["involvedObject", "reason", "message", "source", "firstTimestamp", "lastTimestamp"]);
            event.immutable(old, &["count", "type", "eventTime", "action", "related", "reportingInstance"]);
            let reporter = event.field("reportingController").holding(&event.value()["reportingComponent"]);
            reporter.unchanged(&old["reportingComponent"]);
        }
    }

    fn columns(&self) -> &[Column] {
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[
            Selectable::Text("involvedObject.kind"),
            Selectable::Text("involvedObject.namespace"),
            Selectable::Text("involvedObject.name"),
            Selectable::Text("involvedObject.uid"),
            Selectable::Text("involvedObject.apiVersion"),
            Selectable::Text("involvedObject.resourceVersion"),
            Selectable::Text("involvedObject.fieldPath"),
            Selectable::Text("reason"),
            Selectable::Text("reportingComponent"),
            Selectable::Text("type"),
            Selectable::Computed("source", |event| {
                first(event, &["source.component", "reportingComponent"]).str().into()
            }),
        ]
    }
}

fn is_strict(context: &Context<'_>) -> bool {
    !context.version.group.is_empty()
}

fn at_most(text: Cursor<'_>, bytes: usize) {
    holds(text, text.str().len() <= bytes, format_args!("can have at most {bytes} characters"));
}

/// Reports `rule` unless it holds. Kubernetes shows an empty string as the value in most of an event's errors.
fn holds(field: Cursor<'_>, rule_holds: bool, rule: impl Display) {
    if !rule_holds {
        field.invalid_showing("", rule);
    }
}

/// The columns of both groups: a cell looks for its field under either name.
pub(crate) const COLUMNS: &[Column] = &[
    Column::text("Last Seen", "Time since it last happened.", Cell::At(last_seen)),
    Column::text("Type", "Normal, or Warning.", Cell::Text("type")),
    Column::text("Reason", "Why it happened, in a word.", Cell::Text("reason")),
    Column::text("Object", "What it is about.", Cell::Of(object)),
    Column::text("Subobject", "Which part of the object.", Cell::Of(|event| about(event)["fieldPath"].str().into()))
        .wide(),
    Column::text("Source", "Who reported it.", Cell::Of(source)).wide(),
    Column::text("Message", "What happened.", Cell::Of(|event| first(event, &["message", "note"]).str().trim().into())),
    Column::text("First Seen", "Time since it first happened.", Cell::At(first_seen)).wide(),
    Column::text("Count", "How often it has happened.", Cell::Of(count)).wide(),
    table::NAME.wide(),
];

/// The first of these fields that holds anything.
fn first<'a>(event: &'a Value, paths: &[&str]) -> &'a Value {
    paths.iter().map(|path| event.at(path)).find(|value| !value.is_zero()).unwrap_or(&Value::Null)
}

fn about(event: &Value) -> &Value {
    first(event, &["involvedObject", "regarding"])
}

fn object(event: &Value) -> Value {
    let kind = about(event)["kind"].str().to_lowercase();
    let name = about(event)["name"].str();
    if name.is_empty() { kind } else { format!("{kind}/{name}") }.into()
}

fn source(event: &Value) -> Value {
    let who =
        first(event, &["source.component", "deprecatedSource.component", "reportingComponent", "reportingController"]);
    match first(event, &["source.host", "deprecatedSource.host", "reportingInstance"]).str() {
        "" => who.str().into(),
        host => format!("{}, {host}", who.str()).into(),
    }
}

fn first_seen(event: &Value, now: Timestamp) -> Value {
    table::since(first(event, &["firstTimestamp", "deprecatedFirstTimestamp", "eventTime"]), now).into()
}

fn last_seen(event: &Value, now: Timestamp) -> Value {
    match first(event, &["lastTimestamp", "deprecatedLastTimestamp"]) {
        _ if event.has("series") => table::since(event.at("series.lastObservedTime"), now).into(),
        Value::Null => first_seen(event, now),
        last => table::since(last, now).into(),
    }
}

fn count(event: &Value) -> Value {
    match event.get("series") {
        Some(series) => series["count"].int().into(),
        None => first(event, &["count", "deprecatedCount"]).as_int().unwrap_or(1).into(),
    }
}

//! Probes and life-cycle hooks.

use roadstead_model::validation::Format;
use roadstead_model::{Cursor, Value};

use crate::port;

/// Of several actions, the first in this order counts and the others are blamed.
const ACTIONS: [&str; 5] = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];

const HEADER_NAME: Format = Format::new(
    |name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
    "a valid HTTP header must consist of letters, digits and '-'",
);

/// A liveness or startup probe, whose failure ends the container.
pub(super) fn fatal(probe: Cursor<'_>) {
    common(probe);
    probe.field("successThreshold").check(probe["successThreshold"].int() == 1, "must be 1");
}

pub(super) fn readiness(probe: Cursor<'_>) {
    common(probe);
    let grace = probe.field("terminationGracePeriodSeconds");
    grace.check(grace.is_null(), "must not be set for readinessProbes");
}

pub(super) fn lifecycle(lifecycle: Cursor<'_>, spec: &Value) {
    for (_, hook) in lifecycle.each_field() {
        handler(hook, spec["terminationGracePeriodSeconds"].int());
    }
}

fn common(probe: Cursor<'_>) {
    handler(probe, 0);
    for (name, field) in probe.each_field().filter(|(_, field)| field.as_int().is_some()) {
        field.at_least((name == "terminationGracePeriodSeconds").into());
    }
}

fn handler(handler: Cursor<'_>, grace_seconds: i64) {
    let mut actions = ACTIONS.into_iter().filter(|kind| handler[*kind].is_set());
    let Some(kind) = actions.next() else { return handler.missing("must specify a handler type") };
    actions.for_each(|extra| handler.field(extra).forbidden("may not specify more than 1 handler type"));
    let action = handler.field(kind);
    match kind {
        "exec" => _ = action.field("command").required(),
        "sleep" => _ = action.holding(&action["seconds"]).within(0..=grace_seconds),
        _ => _ = port::number_or_name(action.field("port")),
    }
    if kind == "httpGet" {
        action.field("scheme").one_of(&["HTTP", "HTTPS"]);
        let headers = action.field("httpHeaders");
        headers.items().iter().for_each(|header| _ = headers.text_is(header["name"].str(), HEADER_NAME));
    }
}

//! Probes and life-cycle hooks.

use roadstead_model::validation::Format;
use roadstead_model::{Cursor, Value};

use crate::phrases::ABOVE_0;
use crate::port;

/// The actions of a probe or hook. If several are set, the first in this order counts and the others are errors.
const ACTIONS: [&str; 5] = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];

const HEADER_NAME: Format = Format::new(
    |name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
    "a valid HTTP header must consist of alphanumeric characters or '-'",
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
        if name == "terminationGracePeriodSeconds" {
            field.positive(ABOVE_0);
        } else {
            field.at_least(0);
        }
    }
}

fn handler(handler: Cursor<'_>, grace_seconds: i64) {
    let mut actions = ACTIONS.into_iter().filter(|kind| handler[*kind].is_set());
    let Some(kind) = actions.next() else { return handler.missing("must specify a handler type") };
    actions.for_each(|extra| handler.field(extra).forbidden("may not specify more than 1 handler type"));
    let action = handler.field(kind);
    match kind {
        "exec" => _ = action.field("command").required(),
        "sleep" => {
            let seconds = action["seconds"].int();
            if !(0..=grace_seconds).contains(&seconds) {
                const RULE: &str = "must be non-negative and less than terminationGracePeriodSeconds";
                action.invalid_showing(seconds, format_args!("{RULE} ({grace_seconds})"));
            }
        }
        _ => _ = port::number_or_name(action.field("port")),
    }
    if kind == "httpGet" {
        action.field("scheme").one_of(&["HTTP", "HTTPS"]);
        let headers = action.field("httpHeaders");
        for header in headers.items() {
            headers.text_is(header["name"].str(), HEADER_NAME);
        }
    }
}

//! PriorityLevelConfiguration.

use roadstead_model::{Cursor, Value};

use super::mandatory;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MAX_QUEUES: i64 = 10_000_000;

/// How many bits of a flow's hash there are to deal its hand of queues from.
const HASH_BITS: f64 = 60.0;

/// Kubernetes uses this annotation to convert from an older version, and refuses it on stored objects.
const RESERVED_ANNOTATION: &str = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares";

pub(super) struct PriorityLevel;

impl Strategy for PriorityLevel {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn apply_defaults(&self, level: &mut Value) {
        for (path, shares) in [("spec.exempt", 0), ("spec.limited", 30)] {
            if let Some(limits) = level.at_mut(path) {
                limits.set_default("nominalConcurrencyShares", shares);
                limits.set_default("lendablePercent", 0);
            }
        }
        if let Some(queuing) = level.at_mut("spec.limited.limitResponse.queuing") {
            queuing.set_default("handSize", 8);
            queuing.set_default("queues", 64);
            queuing.set_default("queueLengthLimit", 50);
        }
    }

    fn validate(&self, level: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        if level.annotation(RESERVED_ANNOTATION).is_some() {
            level.field("metadata.annotations").forbidden(format_args!("{RESERVED_ANNOTATION} is reserved"));
        }
        let spec = level.field("spec");
        let (kind, exempt, limited) = (spec.field("type"), spec.field("exempt"), spec.field("limited"));
        let fits_name = (level.name() == mandatory::EXEMPT) == (kind.str() == "Exempt");
        kind.check(fits_name, "must be Exempt for the level named 'exempt', and for no other");
        match kind.str() {
            "Exempt" => {
                limited.absent("is only for the type Limited");
                validate_shares(exempt);
            }
            "Limited" => {
                exempt.absent("is only for the type Exempt");
                if limited.required_set() {
                    validate_shares(limited);
                    validate_response(limited.field("limitResponse"));
                }
            }
            _ => kind.unsupported(&["Exempt", "Limited"]),
        }
        if let Some(mut fixed) = mandatory::priority_level(level.name()) {
            if level.name() == mandatory::EXEMPT {
                fixed.copy_from(&spec, "exempt");
            }
            spec.check(*spec == fixed, "the spec of a mandatory level is fixed");
        }
    }

    fn validate_status(&self, level: Cursor<'_>, _: &Value, _: &Context<'_>) {
        super::validate_status(level);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Type", "Whether its requests are limited.", Cell::Text("spec.type")),
            Column::text(
                "NominalConcurrencyShares",
                "Its share of the server.",
                Cell::Of(|level| or_none(level.at("spec.limited.nominalConcurrencyShares"))),
            ),
            Column::text("Queues", "How many queues it has.", Cell::Of(|level| queuing(level, "queues"))),
            Column::text("HandSize", "How many a flow may use.", Cell::Of(|level| queuing(level, "handSize"))),
            Column::text("QueueLengthLimit", "How long each is.", Cell::Of(|level| queuing(level, "queueLengthLimit"))),
            AGE,
        ];
        COLUMNS
    }
}

fn validate_shares(limits: Cursor<'_>) {
    limits.field("nominalConcurrencyShares").at_least(0);
    limits.field("lendablePercent").within(0..=100);
    limits.field("borrowingLimitPercent").at_least(0);
}

fn validate_response(response: Cursor<'_>) {
    let (kind, queuing) = (response.field("type"), response.field("queuing"));
    if kind.str() == "Reject" {
        queuing.absent("is only for the type Queue");
    } else if kind.one_of(&["Queue", "Reject"]) && queuing.required_set() {
        let (queues, hand) = (queuing.field("queues"), queuing.field("handSize"));
        queuing.field("queueLengthLimit").at_least(1);
        queues.within(1..=MAX_QUEUES);
        if hand.at_least(1) && hand.check(hand.int() <= queues.int(), "must not be more than queues") {
            let bits = (queues.int() as f64).log2() * hand.int() as f64;
            hand.check(bits <= HASH_BITS, format_args!("handSize * log2(queues) must be at most {HASH_BITS}"));
        }
    }
}

fn queuing(level: &Value, name: &str) -> Value {
    or_none(&level.at("spec.limited.limitResponse.queuing")[name])
}

fn or_none(number: &Value) -> Value {
    number.as_int().map_or("<none>".into(), Value::from)
}

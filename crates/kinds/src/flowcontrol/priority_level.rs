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
        let kind = spec.field("type");
        let exempt = spec.field("exempt");
        let limited = spec.field("limited");
        let fits_name = (level.name() == mandatory::EXEMPT) == (kind.str() == "Exempt");
        kind.check(fits_name, "must be 'Exempt' if and only if `name` is 'exempt'");
        match kind.str() {
            "Exempt" => {
                limited.absent("must be nil if the type is not Limited");
                validate_shares(exempt);
            }
            "Limited" => {
                exempt.absent("must be nil if the type is Limited");
                if limited.needed_set("must not be empty when type is Limited") {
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
            spec.check(*spec == fixed, format_args!("spec of '{}' must equal the fixed value", level.name()));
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
    limits.field("nominalConcurrencyShares").not_negative("must be a non-negative integer");
    limits.field("lendablePercent").within(0..=100);
    limits.field("borrowingLimitPercent").not_negative("if specified, must be a non-negative integer");
}

fn validate_response(response: Cursor<'_>) {
    let kind = response.field("type");
    let queuing = response.field("queuing");
    if kind.str() == "Reject" {
        queuing.absent("must be nil if limited.limitResponse.type is not Limited");
    } else if kind.one_of(&["Queue", "Reject"])
        && queuing.needed_set("must not be empty if limited.limitResponse.type is Limited")
    {
        let queues = queuing.field("queues");
        let hand = queuing.field("handSize");
        const POSITIVE: &str = "must be positive";
        let deck = queues.int();
        let size = hand.int();
        queuing.field("queueLengthLimit").positive(POSITIVE);
        queues.positive(POSITIVE);
        queues.check(deck <= MAX_QUEUES, format_args!("must not be greater than {MAX_QUEUES}"));
        if hand.positive(POSITIVE)
            && hand.check(size <= deck, format_args!("should not be greater than queues ({deck})"))
        {
            let rule = format_args!(
                "required entropy bits of deckSize {deck} and handSize {size} should not be greater than {HASH_BITS}"
            );
            hand.check((deck as f64).log2() * size as f64 <= HASH_BITS, rule);
        }
    }
}

fn queuing(level: &Value, name: &str) -> Value {
    or_none(&level.at("spec.limited.limitResponse.queuing")[name])
}

fn or_none(number: &Value) -> Value {
    number.as_int().map_or("<none>".into(), Value::from)
}

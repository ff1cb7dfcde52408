//! PodDisruptionBudget.

use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, int_or_percent};

pub(super) struct PodDisruptionBudget;

impl Strategy for PodDisruptionBudget {
    fn traits(&self) -> Traits {
        Traits {
            names: PATH_SEGMENT,
            generation: true,
            unconditional_update: false,
            strict_finalizers: false,
            ..Traits::DEFAULT
        }
    }

    fn validate(&self, budget: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = budget.field("spec");
        let has_both = spec.has("minAvailable") && spec.has("maxUnavailable");
        spec.check(!has_both, "minAvailable and maxUnavailable cannot be both set");
        int_or_percent::validate_share(spec.field("minAvailable"));
        int_or_percent::validate_share(spec.field("maxUnavailable"));
        meta::label_selector(spec.field("selector"));
        spec.field("unhealthyPodEvictionPolicy").absent_or_one_of(&["AlwaysAllow", "IfHealthyBudget"]);
    }

    fn validate_status(&self, budget: Cursor<'_>, _: &Value, _: &Context<'_>) {
        let status = budget.field("status");
        meta::conditions(status.field("conditions"));
        for counter in ["disruptionsAllowed", "currentHealthy", "desiredHealthy", "expectedPods"] {
            status.field(counter).at_least(0);
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text(
                "Min Available",
                "How many pods must stay.",
                Cell::Of(|budget| amount(budget.at("spec.minAvailable"))),
            ),
            Column::text(
                "Max Unavailable",
                "How many pods may be missing.",
                Cell::Of(|budget| amount(budget.at("spec.maxUnavailable"))),
            ),
            Column::integer(
                "Allowed Disruptions",
                "How many pods may be evicted now.",
                Cell::Int("status.disruptionsAllowed"),
            ),
            AGE,
        ];
        COLUMNS
    }
}

fn amount(amount: &Value) -> Value {
    match amount {
        Value::Null => "N/A".into(),
        Value::Int(count) => count.to_string().into(),
        percentage => percentage.clone(),
    }
}

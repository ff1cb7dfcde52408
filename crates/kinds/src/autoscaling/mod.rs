//! The `autoscaling` group. HorizontalPodAutoscalers are stored in v2, of which v1 is a view.

mod scale;
mod table;
#[cfg(test)]
mod tests;
mod v1;
mod v2;

use roadstead_model::{Value, value};

use crate::Kinds;

pub(crate) const KINDS: Kinds = &[
    ("v1", "HorizontalPodAutoscaler", &v1::HorizontalPodAutoscaler),
    ("v1", "Scale", &scale::Scale),
    ("v2", "HorizontalPodAutoscaler", &v2::HorizontalPodAutoscaler { counts_generations: false }),
];

/// What an autoscaler without metrics aims for, as a percentage of the CPU that its pods request.
const DEFAULT_CPU_PERCENT: i64 = 80;

/// The one metric that v1 has a field for.
fn cpu_metric(percent: i64) -> Value {
    let target = value!({"type": "Utilization", "averageUtilization": percent});
    value!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

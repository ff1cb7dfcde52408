//! The taints that a pod puts up with.

use roadstead_model::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, Value};

/// Validates a list of tolerations. Kubernetes reports a value that does not suit the operator at the operator.
pub fn validate(list: Cursor<'_>) {
    for toleration in list.each() {
        let key = toleration.field("key");
        let operator = toleration.field("operator");
        let effect = toleration.field("effect");
        key.is_empty_or(QUALIFIED_NAME);
        if key.is_zero() && *operator != "Exists" {
            let rule = "operator must be Exists when `key` is empty, which means \"match all values and all keys\"";
            operator.invalid_showing(operator.str(), rule);
        }
        if toleration.has("tolerationSeconds") && *effect != "NoExecute" {
            effect.invalid_showing(effect.str(), "effect must be 'NoExecute' when `tolerationSeconds` is set");
        }
        match operator.str() {
            "" | "Equal" => _ = operator.text_is(toleration["value"].str(), LABEL_VALUE),
            "Exists" if toleration["value"].is_zero() => {}
            "Exists" => {
                operator.invalid_showing(&toleration["value"], "value must be empty when `operator` is 'Exists'")
            }
            _ => operator.unsupported(&["Equal", "Exists"]),
        }

        effect.absent_or_one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    }
}

/// Whether a toleration covers a taint.
pub fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field: &str| toleration[field].is_zero() || toleration[field] == taint[field];
    let any_value = toleration["operator"] == "Exists";
    covers("effect") && covers("key") && (any_value || toleration["value"].str() == taint["value"].str())
}

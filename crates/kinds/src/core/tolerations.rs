//! The taints that a pod puts up with.

use roadstead_model::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, Value};

/// A list of tolerations. Kubernetes blames the operator for a value that does not suit it.
pub fn validate(list: Cursor<'_>) {
    for toleration in list.each() {
        let (key, operator, effect) =
            (toleration.field("key"), toleration.field("operator"), toleration.field("effect"));
        key.is_empty_or(QUALIFIED_NAME);
        operator.check(!key.is_zero() || *operator == "Exists", "must be Exists when the key is empty");
        match operator.str() {
            "" | "Equal" => _ = operator.text_is(toleration["value"].str(), LABEL_VALUE),
            "Exists" => _ = operator.check(toleration["value"].is_zero(), "Exists takes no value"),
            _ => operator.unsupported(&["Equal", "Exists"]),
        }
        if toleration.has("tolerationSeconds") {
            effect.check(*effect == "NoExecute", "must be NoExecute when tolerationSeconds is set");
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

//! The two flow schemas and two priority levels whose specs are fixed.

use roadstead_model::{User, Value, value};

/// The name of the schema and the level for administrators, who never wait.
pub const EXEMPT: &str = "exempt";

/// The name of the schema and the level for whatever no other schema matches.
pub const CATCH_ALL: &str = "catch-all";

/// The spec that a FlowSchema of this name must have, if there is one.
pub fn flow_schema(name: &str) -> Option<Value> {
    let (precedence, distinguisher, groups): (i64, _, &[&str]) = match name {
        EXEMPT => (1, Value::Null, &[User::MASTERS]),
        CATCH_ALL => (10_000, value!({"type": "ByUser"}), &[User::UNAUTHENTICATED, User::AUTHENTICATED]),
        _ => return None,
    };
    let subjects: Value = groups.iter().map(|group| value!({"kind": "Group", "group": {"name": *group}})).collect();
    Some(value!({
        "priorityLevelConfiguration": {"name": name},
        "matchingPrecedence": precedence,
        "distinguisherMethod": distinguisher,
        "rules": [{
            "subjects": subjects,
            "resourceRules":
                [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "clusterScope": true, "namespaces": ["*"]}],
            "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
        }],
    }))
}

/// The spec that a PriorityLevelConfiguration of this name must have, apart from `exempt`, if there is one.
pub fn priority_level(name: &str) -> Option<Value> {
    match name {
        EXEMPT => Some(value!({"type": "Exempt", "exempt": {"nominalConcurrencyShares": 0, "lendablePercent": 0}})),
        CATCH_ALL => Some(value!({
            "type": "Limited",
            "limited": {"nominalConcurrencyShares": 5, "lendablePercent": 0, "limitResponse": {"type": "Reject"}},
        })),
        _ => None,
    }
}

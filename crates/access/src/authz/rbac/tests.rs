use roadstead_model::Value;

use super::*;

/// `verbs groups resources [names]`, or `verbs /urls`.
fn rule(text: &str) -> PolicyRule {
    let fields: &[&str] = if text.contains(" /") {
        &["verbs", "nonResourceURLs"]
    } else {
        &["verbs", "apiGroups", "resources", "resourceNames"]
    };
    let mut rule = Value::object();
    for (field, words) in fields.iter().zip(text.split(' ')) {
        rule.set(field, Value::from_iter(words.split(',')));
    }
    PolicyRule::from_value(&rule)
}

#[test]
fn rules_cover_only_what_they_grant() {
    for (held, wanted, expected) in [
        ("get apps deployments; list apps deployments", "get,list apps deployments", true),
        ("* * *", "get apps deployments/scale web", true),
        ("get apps */scale", "get apps deployments/scale,*/scale", true),
        ("get apps deployments a,b", "get apps deployments b", true),
        ("get /logs/*", "get /logs/a,/logs/b/*", true),
        ("get,list apps deployments", "* apps deployments", false),
        ("get apps deployments", "get apps deployments/scale", false),
        ("get apps deployments/*", "get apps deployments/scale", false),
        ("get apps deployments/scale", "get apps */scale", false),
        ("get apps deployments a,", "get apps deployments", false),
        ("get apps deployments *", "get apps deployments a", false),
        ("get apps a; list apps b", "get,list apps a,b", false),
        ("* * *", "get /metrics", false),
        ("get /logs", "get /logs*", false),
    ] {
        let rules: Vec<_> = held.split("; ").map(rule).collect();
        let missing = uncovered(&Vec::from_iter(&rules), &[rule(wanted)], 1).unwrap();
        assert_eq!(missing.is_empty(), expected, "{held} over {wanted}");
    }
}

#[test]
fn a_rule_that_stands_for_trillions_of_rights_is_given_up_on() {
    let words = vec!["a"; 2000].join(",");
    let wanted = rule(&[words.as_str(); 4].join(" "));
    assert_eq!(uncovered(&[&rule(&format!("* * * {words}"))], &[wanted], 1).unwrap_err(), TooMany);
}

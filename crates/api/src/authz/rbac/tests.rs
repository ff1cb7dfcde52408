use std::time::Duration;

use roadstead_model::{Value, value};
use roadstead_store::{Options, Store};

use super::coverage::TooMany;
use super::*;
use crate::{Api, Call, DeleteOptions, Settings, Target};

/// `verbs groups resources [names]`, or `verbs /urls`.
fn rule(text: &str) -> Rule {
    let fields: &[&str] = if text.contains(" /") {
        &["verbs", "nonResourceURLs"]
    } else {
        &["verbs", "apiGroups", "resources", "resourceNames"]
    };
    let mut rule = Value::object();
    for (field, words) in fields.iter().zip(text.split(' ')) {
        rule.set(field, Value::from_iter(words.split(',')));
    }
    Rule::from_value(&rule)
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

async fn started(options: Options) -> Api {
    let api = Api::new(Store::in_memory(options), Settings::default()).unwrap();
    api.start().await.unwrap();
    api
}

#[tokio::test]
async fn a_restart_parses_only_the_aggregated_roles() {
    let snapshot = started(Options::default()).await.store().snapshot();
    let seeds = standard::seeds();
    let parsed = seeds.iter().filter(|seed| !standard::is_untouched(&seed.object, &snapshot.get(&seed.key()).unwrap()));
    assert_eq!(parsed.map(|seed| seed.object.name()).collect::<Vec<_>>(), ["admin", "edit", "view"]);
}

#[tokio::test]
async fn decisions_follow_any_sequence_of_bindings_with_or_without_history() {
    const USERS: [&str; 3] = ["ann", "ben", "cy"];
    for history_age in [Duration::from_secs(300), Duration::ZERO] {
        let api = started(Options { history_age, ..Options::default() }).await;
        let call = Call::new(Arc::new(User::new("admin", &[User::MASTERS])), "test");
        let (mut random, mut bound) = (fastrand::Rng::with_seed(7), vec![Vec::<&str>::new(); 4]);
        for _ in 0..400 {
            let number = random.usize(..bound.len());
            let (resource, namespace) = if number % 2 == 0 { (BINDINGS, "default") } else { (CLUSTER_BINDINGS, "") };
            let target = Target::new(api.builtin(resource), namespace, &format!("b{number}"));
            let users: Vec<_> = (0..random.usize(..3)).map(|_| USERS[random.usize(..USERS.len())]).collect();
            if users.is_empty() && !bound[number].is_empty() {
                api.delete(&call, &target, &DeleteOptions::default()).await.unwrap();
            } else {
                let subjects: Value = users.iter().map(|name| value!({"kind": "User", "name": *name})).collect();
                let role = value!({"kind": "ClusterRole", "name": "cluster-admin"});
                let binding = value!({"metadata": {"name": &target.name}, "roleRef": role, "subjects": subjects});
                api.update(&call, &target, binding.into()).await.unwrap();
            }
            bound[number] = users;
            if random.bool() {
                continue;
            }
            for (name, namespace) in USERS.into_iter().flat_map(|name| [(name, "default"), (name, "other")]) {
                let reaches = |number: &usize| number % 2 == 1 || namespace == "default";
                let expected = (0..bound.len()).filter(reaches).any(|number| bound[number].contains(&name));
                let asked = Attributes { verb: "get", resource: "pods", namespace, ..Attributes::default() };
                assert_eq!(api.allows(&User::new(name, &[]), &asked), expected, "{name} in {namespace}: {bound:?}");
            }
        }
    }
}

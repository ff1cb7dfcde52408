use super::Server;
use crate::ownership::{from_scale, step, to_scale};
use crate::{Value, value};

#[test]
fn an_update_owns_the_containers_that_it_makes_and_an_apply_does_not() {
    let whole = || value!({"spec": {"map": {"a": "1"}, "args": ["x"], "ports": [{"port": 53}]}, "status": {"a": 1}});
    let port = r#"{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}}}"#;
    let mut server = Server::new();
    server.apply_whole("one", whole(), false).unwrap();
    let expected = format!(r#"{{"f:spec":{{"f:args":{{}},"f:map":{{"f:a":{{}}}},"f:ports":{port}}}}}"#);
    assert_eq!(server.entries()[0]["fieldsV1"].to_string(), expected);
    let mut server = Server::new();
    server.patch("one", whole());
    server.check(&[concat!(
        r#"one: .spec .spec.args .spec.map .spec.ports .spec.map.a "#,
        r#".spec.ports[port=53,protocol="TCP"] .spec.ports[port=53,protocol="TCP"].port"#
    )]);
}

#[test]
fn a_field_stays_until_its_last_owner_gives_it_up() {
    let mut server = Server::new();
    server.apply("one", value!({"size": 1, "set": ["a", "b"]})).unwrap();
    server.apply("two", value!({"size": 1, "set": ["b"]})).unwrap();
    server.apply("one", value!({"args": ["x"]})).unwrap();
    assert_eq!(*server.at("spec"), value!({"args": ["x"], "set": ["b"], "size": 1}));
    server.apply("two", Value::Null).unwrap();
    assert_eq!(*server.at("spec"), value!({"args": ["x"]}));
    server.check(&["one: .spec.args"]);
}

#[test]
fn conflicts_name_each_owner_and_field_unless_forced() {
    let mut server = Server::new();
    server.apply("one", value!({"size": 1, "map": {"a": "1"}})).unwrap();
    server.patch("editor", value!({"spec": {"args": ["x"]}}));
    let refusal = server.apply("two", value!({"size": 2})).unwrap_err();
    assert_eq!(refusal.message, r#"Apply failed with 1 conflict: conflict with "one": .spec.size"#);
    let cause = value!({"reason": "FieldManagerConflict", "field": ".spec.size", "message": r#"conflict with "one""#});
    assert_eq!((refusal.code, refusal.details["causes"].items()), (409, &[cause][..]));
    let spec = value!({"size": 2, "args": ["y"], "map": {"a": "2"}});
    assert_eq!(
        server.apply("two", spec.clone()).unwrap_err().message,
        "Apply failed with 3 conflicts: conflicts with \"editor\" using v1:\n- .spec.args\n\
         conflicts with \"one\":\n- .spec.size\n- .spec.map.a"
    );
    server.apply_whole("two", value!({"spec": spec}), true).unwrap();
    server.check(&["two: .spec.args .spec.size .spec.map.a"]);
}

#[test]
fn conflicts_are_listed_by_the_values_of_list_keys() {
    let ports = |name| value!({"ports": [{"port": 443, "name": name}, {"port": 80, "name": name}]});
    let mut server = Server::new();
    server.apply("one", ports("a")).unwrap();
    let refusal = server.apply("two", ports("b")).unwrap_err();
    assert_eq!(refusal.details["causes"][0]["field"], r#".spec.ports[port=80,protocol="TCP"].name"#);
}

#[test]
fn applied_items_keep_their_order_among_the_others() {
    let set = |letters: &str| letters.chars().map(String::from).collect::<Value>();
    for (live, applied, expected) in
        [("abc", "x", "abcx"), ("abc", "xb", "axbc"), ("abc", "ca", "bca"), ("abcd", "bx", "abcdx"), ("aba", "a", "ab")]
    {
        let mut server = Server::new();
        server.patch("one", value!({"spec": {"set": set(live)}}));
        server.apply_whole("two", value!({"spec": {"set": set(applied)}}), true).unwrap();
        assert_eq!(*server.at("spec.set"), set(expected), "{applied} over {live}");
    }
}

#[test]
fn items_that_repeat_a_key_are_owned_as_one() {
    let mut server = Server::new();
    server.apply("base", value!({"size": 1})).unwrap();
    server.patch("one", value!({"spec": {"ports": [{"port": 1, "name": "a"}, {"port": 1, "name": "b"}]}}));
    server.check(&["base: .spec.size", r#"one: .spec.ports .spec.ports[port=1,protocol="TCP"]"#]);
    assert!(server.apply("two", value!({"ports": [{"port": 1}]})).unwrap_err().is_conflict());
}

#[test]
fn an_applied_object_must_fit_the_schema() {
    for (spec, fault) in [
        (value!({"sise": 1}), ".spec.sise: field not declared in schema"),
        (value!({"size": "1"}), ".spec.size: expected numeric (int or float), got string"),
        (value!({"args": [1]}), ".spec.args[0]: expected string, got &value.valueUnstructured{Value:1}"),
        (value!({"set": ["a", "a"]}), r#".spec.set: duplicate entries for key [="a"]"#),
        (value!({"ports": [null]}), ".spec.ports: element 0: associative list with keys may not have a null element"),
    ] {
        let refusal = Server::new().apply("one", spec).unwrap_err();
        assert!(refusal.code == 500 && refusal.message.ends_with(fault), "{refusal}");
    }
}

#[test]
fn a_time_changes_only_when_its_manager_writes_a_field() {
    let mut server = Server::new();
    server.apply("one", value!({"size": 1, "args": ["x"]})).unwrap();
    server.apply("one", value!({"size": 1, "args": ["x"]})).unwrap();
    server.apply("two", value!({"size": 1})).unwrap();
    server.patch("editor", value!({"spec": {"args": ["y"]}}));
    server.patch("editor", value!({"spec": {"args": ["y"]}}));
    let times: Vec<_> = server.entries().iter().map(|entry| entry["time"].str()).collect();
    assert_eq!(times, ["", "1970-01-01T00:00:01Z", "1970-01-01T00:00:04Z"]);
}

#[test]
fn an_apply_that_canonical_form_undoes_keeps_its_time_and_place() {
    let mut server = Server::new();
    let applied = || value!({"metadata": {"finalizers": []}, "spec": {"size": 1}});
    server.apply_whole("one", applied(), false).unwrap();
    server.apply("two", value!({"args": ["x"]})).unwrap();
    let before = server.live.clone();
    server.apply_whole("one", applied(), false).unwrap();
    assert_eq!(server.live, before);
}

#[test]
fn the_oldest_updates_are_joined() {
    let mut server = Server::new();
    for n in 0..13 {
        server.patch(&format!("m{n}"), value!({"spec": {"map": {(n.to_string()): "x"}}}));
    }
    let oldest = &server.entries()[0];
    assert_eq!((server.entries().len(), oldest["manager"].str()), (10, "ancient-changes"));
    assert_eq!(oldest["time"], "1970-01-01T00:00:04Z");
    assert_eq!(oldest.at("fieldsV1.f:spec.f:map").entries().keys().collect::<String>(), ".f:0f:1f:2f:3");
}

#[test]
fn a_client_may_rewrite_or_clear_the_entries_except_through_a_subresource() {
    let entry = |operation| {
        let fields = value!({"f:spec": {"f:size": {".": {}}, "x:future": {}}});
        value!([{"manager": "mine", "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields}])
    };
    for (subresource, sent, expected) in [
        ("", entry("Apply"), &["mine: .spec.size"][..]),
        ("", entry("Other"), &["one: .spec.size"]),
        ("", value!(null), &["one: .spec.size"]),
        ("", value!([{}]), &[]),
        ("", value!([]), &[]),
        ("status", value!([{}]), &["one: .spec.size"]),
    ] {
        let mut server = Server::new();
        server.apply("one", value!({"size": 1})).unwrap();
        server.subresource = subresource;
        let mut change = value!({});
        *change.entry("metadata.managedFields") = sent;
        server.patch("editor", change);
        server.check(expected);
    }
}

#[test]
fn an_object_without_entries_is_tracked_from_its_first_apply() {
    let mut server = Server { live: Some(value!({"apiVersion": "v1", "metadata": {"name": "a"}})), ..Server::new() };
    server.patch("editor", value!({"spec": {"size": 1}}));
    server.check(&[]);
    server.apply("one", value!({"args": ["x"]})).unwrap();
    server.check(&["one: .spec.args", "before-first-apply: .spec .spec.size"]);
}

#[test]
fn a_route_owns_only_what_it_can_write() {
    let mut server = Server { unowned: &["spec.size"], ..Server::new() };
    server.apply("one", value!({"size": 1, "args": ["x"]})).unwrap();
    server.check(&["one: .spec.args"]);
}

#[test]
fn kubectl_takes_over_what_its_client_side_apply_left_unchanged() {
    let name = "kubectl.kubernetes.io/last-applied-configuration";
    let last = value!({"apiVersion": "v1", "spec": {"size": 1, "args": ["x"]}});
    let mut server = Server::new();
    server
        .patch("client-side", value!({"metadata": {"annotations": {(name): last.to_string()}}, "spec": &last["spec"]}));
    server.patch("editor", value!({"spec": {"args": ["y"]}}));
    assert!(server.apply("other", value!({"size": 2})).is_err());
    assert!(
        server.apply("kubectl", value!({"size": 2, "args": ["z"]})).unwrap_err().message.ends_with("v1: .spec.args")
    );
    server.apply("kubectl", value!({"size": 2, "any": "<"})).unwrap();
    let expected = r#"{"apiVersion":"v1","metadata":{"name":"a"},"spec":{"any":"\u003c","size":2}}"#;
    assert_eq!(server.at("metadata.annotations")[name].str(), format!("{expected}\n"));
}

#[test]
fn ownership_follows_a_field_into_other_versions() {
    let mut server = Server::new();
    server.apply("one", value!({"size": 1, "args": ["x"]})).unwrap();
    server.version = "v2";
    assert!(server.apply("two", value!({"count": 2})).unwrap_err().message.ends_with(".spec.size"));
    server.apply("two", value!({"count": 1})).unwrap();
    server.apply("one", Value::Null).unwrap();
    assert_eq!(*server.at("spec"), value!({"count": 1}));
    server.version = "v1";
    server.apply("two", value!({"args": ["y"]})).unwrap();
    assert_eq!(*server.at("spec"), value!({"args": ["y"]}));
}

#[test]
fn pruning_respects_the_owners_in_every_version_at_once() {
    let mut server = Server::new();
    server.apply("one", value!({"size": 1})).unwrap();
    server.apply("two", value!({"args": ["x"]})).unwrap();
    server.version = "v2";
    server.apply_whole("one", value!({"metadata": {"labels": {"a": "b"}}}), false).unwrap();
    assert_eq!(*server.at("spec"), value!({"args": ["x"]}));
}

#[test]
fn entries_follow_changes_of_the_definition() {
    let mut server = Server::new();
    server.apply("one", value!({"map": {"a": "1"}})).unwrap();
    server.apply("two", value!({"size": 1})).unwrap();
    let entries = server.live.as_mut().unwrap().each_mut("metadata.managedFields");
    entries[0].set("apiVersion", "v3");
    entries[1].set("apiVersion", "gone");
    server.patch("editor", value!({}));
    server.check(&["one: .spec.map"]);
}

#[test]
fn scaling_takes_the_replica_count_from_its_owner() {
    let mut server = Server::new();
    server.patch("one", value!({"spec": {"size": 1}}));
    let parent = server.live.as_mut().unwrap();
    let mut owners = to_scale(parent, |_| "spec.size".into());
    assert_eq!(owners[0]["fieldsV1"], value!({"f:spec": {"f:replicas": {}}}));
    assert_eq!(owners[0]["apiVersion"], "autoscaling/v1");
    let before = parent.clone();
    from_scale(parent, "v1", |_| "spec.size".into(), &owners);
    assert_eq!(*parent, before);
    let scaler =
        value!({"manager": "hpa", "operation": "Update", "apiVersion": "autoscaling/v1", "subresource": "scale"});
    crate::patch::merge(&mut owners.make_array()[0], scaler);
    from_scale(parent, "v1", |_| "spec.size".into(), &owners);
    server.check(&["hpa: .spec.size", "one: .spec"]);
    assert_eq!(server.entries()[0]["apiVersion"], "v1");
}

#[test]
fn steps_are_spelled_as_kubernetes_spells_them() {
    for (sent, expected) in [
        (r#"k:{ "b": 1, "a": "x" }"#, Ok(Some(r#"k:{"a":"x","b":1}"#.into()))),
        (r#"v:"<é\n\b""#, Ok(Some(r#"v:"\u003cé\n\u0008""#.into()))),
        ("z:later", Ok(None)),
        ("k:[]", Err(step::Unreadable)),
        ("€", Err(step::Unreadable)),
    ] {
        assert_eq!(step::normalize(sent), expected);
    }
}

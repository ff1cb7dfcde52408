//! Lists, gets and documents under `/fleet`.

use roadstead_model::json;

use super::{Fleet, MAPS, brief, map, names};
use crate::harness::widget_crd;
use crate::harness::{CLUSTERS, Client, Server, Value, eventually, value};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

/// The names on all pages, with `between` called after each.
fn walk(client: &Client, query: &str, mut between: impl FnMut()) -> Vec<String> {
    let (mut walked, mut token) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("/fleet{MAPS}?{query}&continue={token}")).ok();
        walked.extend(page["items"].items().iter().map(|it| it.name().to_owned()));
        token = page.at("metadata.continue").str().into();
        if token.is_empty() {
            return walked;
        }
        between();
    }
}

#[test]
fn the_members_objects_are_one_list_with_a_cluster_column() {
    let fleet = Fleet::with_maps();
    let listed = |query: &str| names(&fleet.hub.admin().get(&format!("/fleet{MAPS}?{query}")).ok());
    assert_eq!(listed(""), "a@eu same@eu same@us z@us");
    assert_eq!(listed("clusterSelector=env%3Dprod"), "a@eu same@eu");
    assert_eq!(listed("labelSelector=roadstead.dev/cluster%3Dus"), "same@us z@us");
    assert_eq!(listed("fieldSelector=metadata.name%3Dsame"), "same@eu same@us");
    assert_eq!(listed("fieldSelector=metadata.name!%3Dsame@us"), "a@eu same@eu z@us");
    assert_eq!(listed("sortBy={.data.rank}&sortOrder=desc"), "z@us a@eu same@eu same@us");
    for wrong in ["fieldSelector=data.rank%3D1", "sortBy=.a[", "sortOrder=up", "clusterSelector=%3D%3D", "continue=x"] {
        assert_eq!(fleet.hub.admin().get(&format!("/fleet{MAPS}?{wrong}")).code, 400, "{wrong}");
    }
    let table = fleet.hub.kubectl("--kubeconfig data/admin.kubeconfig --context fleet get configmaps").ok();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(rows[..2], [["NAME", "CLUSTER", "DATA"], ["a@eu", "eu", "1"]]);
    fleet.kubectl("explain configmap.data").prints("Data contains the configuration data");
    fleet.kubectl("explain configmap.data --output plaintext-openapiv2").prints("Data contains the configuration data");
}

#[test]
fn sorted_pages_come_from_one_snapshot_while_the_members_change() {
    let (fleet, mut random) = (Fleet::start(), fastrand::Rng::with_seed(1));
    let (admin, members) = (fleet.hub.admin(), [fleet.eu.admin(), fleet.us.admin()]);
    let mut write = |index: usize| {
        let object = map(&format!("m{}", index / 2), &random.u32(..50).to_string());
        members[index % 2].patch("apply", &format!("{MAPS}/m{}?fieldManager=a", index / 2), &object).ok();
    };
    (0..260).for_each(&mut write);
    for (order, limit) in [("asc", 100), ("desc", 37)] {
        members[0].post(MAPS, &map(order, "")).ok();
        members[1].post(MAPS, &map(order, "")).ok();
        let mut items = Vec::new();
        eventually("the mirror has caught up", || {
            items = admin.get(&format!("/fleet{MAPS}")).ok()["items"].items().to_vec();
            items.iter().filter(|it| it.name().starts_with(order)).count() == 2
        });
        items.sort_by_key(|it| it.at("data.rank").str().to_owned());
        if order == "desc" {
            items.reverse();
        }
        let query = format!("sortBy=.data.rank&sortOrder={order}&limit={limit}");
        let walked = walk(&admin, &query, || {
            (0..300).step_by(7).for_each(&mut write);
            admin.get(&format!("/fleet{MAPS}?{query}")).ok();
        });
        assert_eq!(walked, items.iter().map(Value::name).collect::<Vec<_>>());
    }
}

#[test]
fn long_texts_are_sorted_by_all_their_bytes() {
    let fleet = Fleet::start();
    for (name, last) in [("a", "2"), ("b", "1")] {
        fleet.eu.admin().post(MAPS, &map(name, &("x".repeat(1_000) + last))).ok();
    }
    assert_eq!(walk(&fleet.hub.admin(), "sortBy=.data.rank", || {}), ["b@eu", "a@eu"]);
}

#[test]
fn a_watch_follows_members_as_they_join_change_labels_and_leave() {
    let (fleet, asia) = (Fleet::with_maps(), Server::start_with(&["--controllers=none"]));
    let options = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let mut watch = fleet.hub.admin().watch(&format!("/fleet{MAPS}?watch=true&clusterSelector=env%3Dprod&{options}"));
    assert_eq!(brief(&mut watch, 2), "ADDED a@eu, ADDED same@eu");
    assert_eq!(watch.event()["object"].annotation("k8s.io/initial-events-end"), Some("true"));
    asia.admin().post(MAPS, &map("b", "5")).ok();
    fleet.hub.join("asia", &asia, value!({"env": "prod"}));
    assert_eq!(brief(&mut watch, 1), "ADDED b@asia");
    fleet.hub.kubectl("label cluster us env=prod --overwrite").ok();
    assert_eq!(brief(&mut watch, 2), "ADDED same@us, ADDED z@us");
    fleet.hub.kubectl("label cluster eu env-").ok();
    assert_eq!(brief(&mut watch, 2), "DELETED a@eu, DELETED same@eu");
    fleet.hub.admin().delete(&format!("{CLUSTERS}/asia")).ok();
    assert_eq!(brief(&mut watch, 1), "DELETED b@asia");
    assert_eq!(names(&asia.admin().get(MAPS).ok()), "b");
}

#[test]
fn a_custom_resource_of_one_member_has_its_columns_and_fields_and_the_other_is_named() {
    let fleet = Fleet::start();
    let spec = value!({"type": "object", "properties": {"size": {"type": "integer", "description": "How large."}}});
    let version = value!({
        "name": "v1", "served": true, "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
        "selectableFields": [{"jsonPath": ".spec.size"}],
    });
    let (crds, widgets) = ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "/apis/example.com/v1/widgets");
    fleet.us.admin().post(crds, &widget_crd("Cluster", version)).ok();
    for (name, size) in [("large", 10), ("small", 9)] {
        let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": {"size": size}});
        eventually("the widget is made", || fleet.us.admin().post(widgets, &widget).code == 201);
    }
    let listed = fleet.kubectl("get widgets --field-selector spec.size=9");
    assert!(listed.stderr.contains(r#"cluster "eu" does not serve widgets in example.com/v1"#), "{}", listed.stderr);
    assert_eq!(listed.ok().split_whitespace().collect::<Vec<_>>(), ["NAME", "CLUSTER", "SIZE", "small@us", "us", "9"]);
    assert_eq!(names(&fleet.hub.admin().get(&format!("/fleet{widgets}?sortBy=.spec.size")).ok()), "small@us large@us");
    fleet.kubectl("explain widget.spec.size").prints("How large.");
    fleet
        .kubectl(r#"patch widget small@us --type=json -p [{"op":"add","path":"/metadata/labels/a","value":"b"}]"#)
        .ok();

    let mut watch = fleet.hub.admin().watch(&format!("/fleet{widgets}?watch=true&labelSelector=a"));
    fleet.kubectl("delete crd widgets.example.com@us").ok();
    assert_eq!(brief(&mut watch, 2), "ADDED small@us, DELETED small@us");
}

#[test]
fn the_values_of_secrets_are_fetched_for_each_request() {
    let mut fleet = Fleet::start();
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{SECRETS}"));
    let secret = |name: &str| value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"k": "c2VjcmV0"}});
    fleet.us.kubectl_with_input("apply -f -", &secret("key").to_string()).ok();
    (0..20).for_each(|index| drop(fleet.eu.admin().post(SECRETS, &secret(&format!("s{index}"))).ok()));
    let list = admin.get(&format!("{all}?fieldSelector=type%3DOpaque")).ok();
    assert_eq!(list["items"].items().iter().filter(|it| *it.at("data.k") == "c2VjcmV0").count(), 21);
    let mut watch = admin.watch(&format!("{all}?watch=true&resourceVersion={}", list.resource_version()));
    fleet.us.admin().patch("merge", &format!("{SECRETS}/key"), &value!({"data": {"more": "eA=="}})).ok();
    assert_eq!(watch.event()["object"], admin.get(&format!("{all}/key@us")).ok());

    fleet.us.kill();
    admin.get(&format!("{all}/key@us")).refused(503, "only the metadata");
    let reply = admin.get(&all);
    let frozen = reply.body["items"][0].clone();
    assert_eq!((reply.header("roadstead-unreachable"), reply.body["items"][0].name()), ("us", "key@us"));
    assert!(!frozen.to_string().contains("c2VjcmV0"));
    fleet.us.restart();
    assert_eq!(*watch.event().at("object.data.k"), "c2VjcmV0");
    admin.put(&format!("{all}/key@us"), &frozen).refused(422, "would erase the rest");
}

#[test]
fn beyond_the_cache_size_answers_are_the_same() {
    let mut fleet = Fleet::with_maps();
    let read = |hub: &Server| {
        let mut list = hub.admin().get(&format!("/fleet{MAPS}?sortBy=.data.rank&limit=3")).ok();
        list.each_mut("items").iter_mut().for_each(|it| drop(it.take("metadata.resourceVersion")));
        json::to_vec(&list["items"])
    };
    let mirrored = read(&fleet.hub);
    fleet.hub.restart_with(&["--fleet-cache-size=0"]);
    assert_eq!(read(&fleet.hub), mirrored);
    assert_eq!(walk(&fleet.hub.admin(), "sortBy=.data.rank&limit=1", || {}), ["same@us", "same@eu", "a@eu", "z@us"]);
    fleet.us.kill();
    fleet.hub.admin().get(&format!("/fleet{MAPS}/z@us")).refused(503, "only the metadata");
}

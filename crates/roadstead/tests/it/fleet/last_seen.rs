//! Unreachable is not deleted, even if the hub has restarted meanwhile.

use super::{Fleet, MAPS, await_reason, brief, grant, map, names, passage, rule};
use crate::harness::{CLUSTERS, Server, eventually, value, widget_crd};

/// All that a server has stored, as text.
fn stored(hub: &Server) -> String {
    let backup = hub.admin().get(roadstead_access::authz::BACKUP_PATH);
    assert_eq!(backup.code, 200);
    backup.text()
}

#[test]
fn what_a_list_or_a_watch_has_shown_outlasts_a_crash_of_the_hub_and_the_member_together() {
    let mut fleet = Fleet::with_maps();
    let all = format!("/fleet{MAPS}");
    let since = fleet.hub.admin().get(&all).ok().resource_version().to_owned();
    let mut watch = fleet.hub.admin().watch(&format!("{all}?watch=true&resourceVersion={since}"));
    let mut late = map("late", "5");
    late.set_label("tier", "gold");
    let late = fleet.us.admin().post(MAPS, &late).ok();
    fleet.us.admin().delete(&format!("{MAPS}/z")).ok();
    assert_eq!(brief(&mut watch, 2), "ADDED late@us, DELETED z@us");
    fleet.hub.kill();
    fleet.us.kill();

    for _ in 0..2 {
        fleet.hub.restart();
        let admin = fleet.hub.admin();
        let listed = admin.get(&all);
        assert_eq!(listed.header("roadstead-unreachable"), "us");
        assert_eq!(names(&listed.ok()), "a@eu late@us same@eu same@us");
        assert_eq!(names(&admin.get(&format!("{all}?labelSelector=tier%3Dgold")).ok()), "late@us");
        let recalled = admin.get(&format!("{all}?labelSelector=tier")).ok()["items"][0].clone();
        assert_eq!((recalled.uid(), recalled.annotation("roadstead.dev/body-unavailable")), (late.uid(), Some("true")));
    }
    fleet.kubectl("wait --for=delete configmaps -l roadstead.dev/cluster=us --timeout=30s").fails("unreachable");

    let mut watch = fleet.hub.admin().watch(&format!("{all}?watch=true&labelSelector=tier"));
    assert_eq!(brief(&mut watch, 1), "ADDED late@us");
    fleet.us.restart();
    let event = watch.event();
    assert_eq!((event["type"].str(), event.at("object.data.rank").str()), ("MODIFIED", "5"));
}

#[test]
fn a_members_grants_and_custom_resources_outlast_it_too() {
    let mut fleet = Fleet::with_maps();
    let schema = value!({"openAPIV3Schema": {"type": "object"}});
    let crd = widget_crd("Cluster", value!({"name": "v1", "served": true, "storage": true, "schema": schema}));
    fleet.us.admin().post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}});
    eventually("the widget is made", || fleet.us.admin().post("/apis/example.com/v1/widgets", &widget).code == 201);
    assert_eq!(names(&fleet.hub.admin().get("/fleet/apis/example.com/v1/widgets").ok()), "w@us");
    grant(&fleet.hub, "both", passage(&["eu", "us"]));
    grant(&fleet.us, "maps", rule("", "configmaps", "list"));
    fleet.hub.kubectl("create clusterrolebinding bob --clusterrole=both --user=bob").ok();
    let of_us = format!("/fleet{MAPS}?clusterSelector=env%3Dtest");
    fleet.hub.alice().get(&of_us).ok();

    fleet.us.kill();
    fleet.hub.restart();
    assert_eq!(fleet.kubectl("get widgets -o name").ok(), "widget.example.com/w@us\n");
    assert_eq!(names(&fleet.hub.alice().get(&of_us).ok()), "same@us z@us");
    fleet.hub.bob().get(&of_us).refused(503, "has not said");
}

#[test]
fn a_request_that_chooses_only_members_of_which_nothing_is_known_gets_503() {
    let mut fleet = Fleet::with_maps();
    fleet.us.kill();
    await_reason(&fleet.hub, "us", "Unreachable");
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{MAPS}"));
    for rest in ["?clusterSelector=env%3Dtest", "?clusterSelector=env%3Dtest&watch=true", "/z@us"] {
        admin.get(&format!("{all}{rest}")).refused(503, r#"cluster "us" is unreachable"#);
    }
    let listed = admin.get(&all);
    assert!(listed.header("warning").contains("its objects are missing"), "{:?}", listed.headers);
    assert_eq!(names(&listed.ok()), "a@eu same@eu");
    fleet.kubectl("wait --for=delete configmaps -l gone --timeout=30s").fails(r#"cluster "us" is unreachable"#);
}

#[test]
fn no_value_or_annotation_is_stored_and_the_rest_goes_with_the_member() {
    let fleet = Fleet::start();
    let metadata = value!({"name": "the-key-of-us", "annotations": {"copy": "in-an-annotation"}});
    let secret = value!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"k": "aGlkZGVuIQ=="}});
    fleet.us.kubectl_with_input("apply -f -", &secret.to_string()).ok();
    fleet.us.kubectl_with_input("apply -f -", &map("the-map-of-us", "in-a-map").to_string()).ok();
    fleet.kubectl("get secrets,configmaps -o json").prints("aGlkZGVuIQ==");

    let text = stored(&fleet.hub);
    assert!(text.contains("the-key-of-us") && text.contains("the-map-of-us"));
    for value in ["aGlkZGVuIQ", "in-an-annotation", "in-a-map", "last-applied"] {
        assert!(!text.contains(value), "{value}");
    }
    fleet.hub.admin().delete(&format!("{CLUSTERS}/us")).ok();
    eventually("nothing is stored of the member", || !stored(&fleet.hub).contains("the-key-of-us"));
}

#[test]
fn a_backup_does_not_pass_for_the_last_sight_of_objects_or_grants() {
    let mut fleet = Fleet::with_maps();
    let (all, backup) = (format!("/fleet{MAPS}"), fleet.hub.dir.file("backup"));
    grant(&fleet.hub, "both", passage(&["eu", "us"]));
    for member in [&fleet.eu, &fleet.us] {
        grant(member, "maps", rule("", "configmaps", "list"));
    }
    assert_eq!(names(&fleet.hub.alice().get(&all).ok()), "a@eu same@eu same@us z@us");
    fleet.hub.back_up(&backup, &[]).ok();
    fleet.us.admin().post(MAPS, &map("late", "5")).ok();
    fleet.us.kill();
    fleet.hub.restore_in_place(&backup).ok();

    for _ in 0..2 {
        fleet.hub.restart();
        // Secrets may have been mirrored only after the backup.
        for path in [all.as_str(), "/fleet/api/v1/secrets"] {
            fleet.hub.admin().get(path).refused(503, "its objects are missing");
        }
        fleet.hub.alice().get(&all).refused(503, "has not said");
    }
    assert_eq!(fleet.kubectl("get configmaps -o name").ok(), "configmap/a@eu\nconfigmap/same@eu\n");

    fleet.us.restart();
    await_reason(&fleet.hub, "us", "Reachable");
    eventually("the member answers", || fleet.hub.admin().get(&all).code == 200);
    assert_eq!(names(&fleet.hub.admin().get(&all).ok()), "a@eu late@us same@eu same@us z@us");
}

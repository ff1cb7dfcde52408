//! Members that differ from each other, and mirrors that keep only metadata.

use super::{Fleet, await_reason, brief, names};
use crate::harness::{Endpoint, Reference, Server, Value, eventually, value, widget_crd};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const WIDGETS: &str = "/apis/example.com/v1/widgets";

fn widgets_in(version: &str) -> Value {
    let spec = value!({"type": "object", "properties": {"colour": {"type": "string"}, "size": {"type": "integer"}}});
    value!({
        "name": version, "served": true, "storage": true,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        "selectableFields": [{"jsonPath": ".spec.colour"}, {"jsonPath": ".spec.size"}],
    })
}

fn add_widget(member: &Endpoint, version: &str, name: &str, spec: Value) {
    let api_version = format!("example.com/{version}");
    let widget = value!({"apiVersion": &api_version, "kind": "Widget", "metadata": {"name": name}, "spec": spec});
    let (admin, path) = (member.admin(), format!("/apis/{api_version}/widgets"));
    eventually("the widget is made", || admin.post(&path, &widget).code == 201);
}

#[test]
fn an_object_in_a_version_that_its_member_lacks_is_neither_missing_nor_deleted() {
    let (hub, real, own) = (Server::start(), Reference::start(), Server::start_with(&["--controllers=none"]));
    for (name, member, version) in [("real", &*real, "v1"), ("own", &*own, "v1alpha1")] {
        member.admin().post(CRDS, &widget_crd("Cluster", widgets_in(version))).ok();
        add_widget(member, version, "w", value!({}));
        hub.join(name, member, value!({}));
    }
    let (admin, all) = (hub.admin(), format!("/fleet{WIDGETS}"));
    let lacking =
        "it serves widgets in example.com/v1alpha1, and not in example.com/v1: ask for widgets.v1alpha1.example.com";
    admin.get(&format!("{all}/w@own")).refused(400, lacking);
    admin.delete(&format!("{all}/w@own")).refused(400, lacking);
    admin.get(&format!("{all}?clusterSelector=roadstead.dev/cluster%3Down")).refused(400, lacking);
    admin.delete(&format!("{all}?clusterSelector=roadstead.dev/cluster")).refused(400, lacking);
    admin.get("/fleet/apis/example.com/v1alpha1/widgets/w@real").refused(400, "it serves widgets in example.com/v1,");
    admin.get(&format!("{all}/absent@real")).refused(404, "not found");

    let mut watch = admin.watch(&format!("{all}?watch=true"));
    assert_eq!(brief(&mut watch, 1), "ADDED w@real");
    let mut added = widgets_in("v1");
    added.set("storage", false);
    let crd = format!("{CRDS}/widgets.example.com");
    own.admin().patch("merge", &crd, &value!({"spec": {"versions": [widgets_in("v1alpha1"), added]}})).ok();
    assert_eq!(brief(&mut watch, 1), "ADDED w@own");

    let mut retired = widgets_in("v1");
    retired.set("served", false);
    retired.set("storage", false);
    let moved = value!({"spec": {"versions": [retired, widgets_in("v2")]}});
    real.admin().patch("merge", &crd, &moved).ok();
    eventually("the hub has noticed", || admin.get(&all).header("warning").contains("no longer in example.com/v1"));
    assert_eq!(names(&admin.get(&all).ok()), "w@own w@real");
    admin.get(&format!("{all}/w@real")).refused(400, "it serves widgets in example.com/v2");
    real.admin().delete("/apis/example.com/v2/widgets/w").ok();
    assert_eq!(brief(&mut watch, 1), "DELETED w@real");
}

#[test]
fn a_field_selector_on_a_mirror_of_metadata_selects_what_kube_apiserver_does() {
    let (hub, real) = (Server::start_with(&["--fleet-cache-size=0"]), Reference::start());
    real.admin().post(CRDS, &widget_crd("Cluster", widgets_in("v1"))).ok();
    for (name, spec) in [("a", value!({"colour": "red", "size": 1})), ("b", value!({"size": 2})), ("c", value!({}))] {
        add_widget(&real, "v1", name, spec);
    }
    real.kubectl("run free --image=app --restart=Never").ok();
    real.kubectl(r#"run bound --image=app --overrides={"spec":{"nodeName":"n"}}"#).ok();
    hub.join("real", &real, value!({}));
    hub.admin().get(&format!("/fleet{WIDGETS}")).ok();

    let of_widgets =
        ["spec.colour=red", "spec.colour!=red", "spec.colour=", "spec.size=2", "spec.size!=2,spec.colour="];
    let of_pods = ["spec.nodeName=n", "spec.nodeName=", "spec.restartPolicy!=Never", "status.phase=Pending"];
    for (path, selectors) in [(WIDGETS, &of_widgets[..]), ("/api/v1/pods", &of_pods)] {
        for selector in selectors {
            let path = format!("{path}?fieldSelector={}", selector.replace('=', "%3D"));
            let (wanted, shown) = (real.admin().get(&path).ok(), hub.admin().get(&format!("/fleet{path}")).ok());
            assert_eq!(names(&shown).replace("@real", ""), names(&wanted), "{selector}");
        }
    }
    hub.admin().get(&format!("/fleet{WIDGETS}?fieldSelector=spec.shape%3Dround")).refused(400, "not supported");

    let mut watch = hub.admin().watch(&format!("/fleet{WIDGETS}?watch=true&fieldSelector=spec.colour%3Dred"));
    assert_eq!(brief(&mut watch, 1), "ADDED a@real");
    for (name, colour) in [("a", "blue"), ("b", "red")] {
        real.admin().patch("merge", &format!("{WIDGETS}/{name}"), &value!({"spec": {"colour": colour}})).ok();
    }
    assert_eq!(brief(&mut watch, 2), "DELETED a@real, ADDED b@real");
}

#[test]
fn a_field_of_an_unreachable_members_objects_is_selected_as_last_seen_or_not_at_all() {
    let mut fleet = Fleet::start_with(&["--fleet-cache-size=0"], &["--controllers=none"]);
    for member in [&fleet.eu, &fleet.us] {
        member.admin().post(CRDS, &widget_crd("Cluster", widgets_in("v1"))).ok();
        add_widget(member, "v1", "w", value!({"colour": "red", "size": 1}));
    }
    let select = |hub: &Server, selector: &str| hub.admin().get(&format!("/fleet{WIDGETS}?fieldSelector={selector}"));
    eventually("both are mirrored", || names(&select(&fleet.hub, "spec.colour%3Dred").body) == "w@eu w@us");
    fleet.us.kill();
    fleet.hub.restart();
    await_reason(&fleet.hub, "us", "Unreachable");
    assert_eq!(names(&select(&fleet.hub, "spec.colour%3Dred").ok()), "w@eu w@us");
    assert_eq!(names(&select(&fleet.hub, "spec.colour!%3Dred").ok()), "");
    select(&fleet.hub, "spec.size%3D1").refused(503, r#"cluster "us" has not answered since"#);
}

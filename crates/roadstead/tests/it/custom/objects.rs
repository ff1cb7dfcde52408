//! What a CRD does to its objects.

use super::*;

#[test]
fn an_object_is_pruned_defaulted_and_validated() {
    let (_server, admin) = serving(&[version(
        "v1",
        "size: {type: integer, default: 3, maximum: 9}
zone: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf, message: it stays}]}",
    )]);
    let reply = admin.post(WIDGETS, &widget("a", "{zone: eu, typo: 1}"));
    assert!(reply.header("warning").contains("spec.typo"), "{reply:?}");
    assert_eq!(reply.ok()["spec"], read("{size: 3, zone: eu}"));
    admin.post(&format!("{WIDGETS}?fieldValidation=Strict"), &widget("b", "typo: 1")).refused(400, "unknown field");
    admin.post(WIDGETS, &widget("b", "size: 10")).refused(422, "spec.size in body should be less than or equal to 9");
    admin.patch("merge", WIDGET, &read("spec: {zone: us}")).refused(422, "it stays");
    admin.patch("merge", WIDGET, &read("kind: Gadget")).refused(422, "must be Widget");
    admin.patch("strategic-merge", WIDGET, &read("{}")).refused(415, "");
}

#[test]
fn stored_objects_follow_a_new_schema_without_being_written() {
    let (_server, admin) = serving(&[version("v1", "{size: {type: integer}, old: {type: string}}")]);
    let created = admin.post(WIDGETS, &widget("a", "{size: 20, old: x}")).ok();
    admin.post(WIDGETS, &widget("b", "{size: 1}")).ok();
    let watch = admin.watch(&format!("{WIDGETS}?watch=true"));
    redefine(&admin, &[version("v1", "{size: {type: integer, maximum: 9}, mode: {type: string, default: fast}}")]);
    assert_eq!(watch.count(), 2);

    let (expected, got) = (read("{size: 20, mode: fast}"), admin.get(WIDGET).ok());
    assert_eq!((&got["spec"], got.resource_version()), (&expected, created.resource_version()));
    assert_eq!(admin.get(WIDGETS).ok()["items"][0]["spec"], expected);
    assert_eq!(admin.watch(&format!("{WIDGETS}?watch=true")).event().at("object.spec"), &expected);

    assert_eq!(admin.patch("merge", WIDGET, &read("metadata: {labels: {a: b}}")).ok().generation(), 1);
    assert_eq!(admin.patch("merge", WIDGET, &read("spec: {mode: slow}")).ok().generation(), 2);
    admin.patch("merge", WIDGET, &read("spec: {size: 21}")).refused(422, "spec.size");
}

#[test]
fn status_and_scale_each_write_their_own_part() {
    let mut scalable = version("v1", "replicas: {type: integer}");
    let status = "{type: object, default: {}, properties: {count: {type: integer, default: 0}, pods: {type: string}}}";
    scalable.set("schema.openAPIV3Schema.properties.status", read(status));
    let paths =
        "{specReplicasPath: .spec.replicas, statusReplicasPath: .status.count, labelSelectorPath: .status.pods}";
    scalable.set("subresources", value!({"status": {}, "scale": read(paths)}));
    let columns =
        "[{name: Want, type: integer, jsonPath: .spec.replicas}, {name: Pods, type: string, jsonPath: .status.pods}]";
    scalable.set("additionalPrinterColumns", read(columns));
    let (server, admin) = serving(&[scalable]);
    let (mut object, status, scale) = (widget("a", "{}"), format!("{WIDGET}/status"), format!("{WIDGET}/scale"));
    object.set("status.count", 7);
    assert_eq!(admin.post(WIDGETS, &object).ok()["status"], read("count: 0"));
    admin.get(&scale).refused(500, "does not exist");
    admin.patch("merge", &scale, &read("{}")).refused(400, "cannot be empty");

    let patch = read("{metadata: {labels: {a: b}}, spec: {replicas: 9}, status: {count: 2, pods: app=a}}");
    let written = admin.patch("merge", &status, &patch).ok();
    assert!(written["spec"].is_zero() && written.labels().is_null() && written.generation() == 1, "{written}");
    admin.patch("merge", &status, &read("status: {count: -1}")).refused(422, ".status.count");
    server.kubectl("scale widget a --replicas=4").ok();
    assert_eq!(admin.get(&scale).ok()["status"], read("{replicas: 2, selector: app=a}"));
    let table = server.kubectl("get widgets").ok();
    assert_eq!(table.split_whitespace().collect::<Vec<_>>(), ["NAME", "WANT", "PODS", "a", "4", "app=a"]);
}

#[test]
fn a_field_that_becomes_selectable_selects_stored_objects_in_lists_and_watches() {
    let mut selectable = version("v1", "{colour: {type: string}, size: {type: integer, default: 1}}");
    let (_server, admin) = serving(&[version("v1", "colour: {type: string}")]);
    for (name, colour) in [("a", "red"), ("b", "blue"), ("c", "red"), ("d", "red")] {
        admin.post(WIDGETS, &widget(name, &format!("colour: {colour}"))).ok();
    }
    let red = format!("{WIDGETS}?fieldSelector=spec.colour%3Dred,spec.size%3D1");
    admin.get(&red).refused(400, "field label not supported");
    selectable.set("selectableFields", read("[{jsonPath: .spec.colour}, {jsonPath: .spec.size}]"));
    redefine(&admin, &[selectable]);

    let first = admin.get(&format!("{red}&limit=2")).ok();
    let rest = admin.get(&format!("{red}&limit=2&continue={}", first.at("metadata.continue").str())).ok();
    assert_eq!([names(&first), names(&rest)], [vec!["a", "c"], vec!["d"]]);
    let watch = admin.watch(&format!("{red}&watch=true"));
    admin.patch("merge", WIDGET, &read("spec: {size: 2}")).ok();
    admin.patch("merge", &format!("{WIDGETS}/b"), &read("spec: {colour: red}")).ok();
    assert_eq!(watch.take(5).map(brief).collect::<Vec<_>>(), ["ADDED a", "ADDED c", "ADDED d", "DELETED a", "ADDED b"]);
}

//! Several versions of one resource, converted by renaming or by a webhook.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::harness::{Mock, eventually};

const IN_V2: &str = "/apis/example.com/v2/namespaces/default/widgets";

#[test]
fn versions_share_objects_and_each_shows_what_it_declares() {
    let (mut old, mut hidden) = (version("v1beta1", "size: {type: integer}"), version("v2", "{}"));
    old.set("deprecated", true);
    hidden.set("served", false);
    let fields = "{size: {type: integer}, colour: {type: string}}";
    let mut versions = [old, version("v1", fields), hidden, version("v1alpha1", fields)];
    let (_server, admin) = serving(&versions);
    admin.post(WIDGETS, &widget("a", "{size: 1, colour: red}")).ok();
    let reply = admin.get(&WIDGET.replace("v1", "v1beta1"));
    assert!(reply.header("warning").contains("v1beta1 Widget is deprecated; use example.com/v1 Widget"), "{reply:?}");
    assert_eq!(reply.ok()["spec"], read("size: 1"));
    let alike = admin.get(&WIDGET.replace("v1", "v1alpha1")).ok();
    assert_eq!((alike["apiVersion"].str(), alike.at("spec.colour").str()), ("example.com/v1alpha1", "red"));
    assert_eq!(admin.get(IN_V2).code, 404);
    assert_eq!(admin.get("/apis/example.com").ok().at("preferredVersion.version"), "v1");

    versions.iter_mut().for_each(|version| version.set("storage", version["name"] == "v1beta1"));
    redefine(&admin, &versions);
    assert_eq!(admin.get(WIDGET).ok().at("spec.colour"), "red");
    assert_eq!(admin.patch("merge", WIDGET, &read("spec: {size: 2}")).ok()["spec"], read("size: 2"));
}

/// What a webhook does to its response before it sends it.
type Spoil = Arc<Mutex<fn(&mut Value)>>;

/// Widgets have `size` in v1 and `count` in v2.
fn converting() -> (Server, Client, Mock, Spoil) {
    let spoil: Spoil = Arc::new(Mutex::new(|_| {}));
    let shared = spoil.clone();
    let mock = Mock::start(move |request| {
        let mut review = request.into_body();
        let mut asked = review.take("request");
        let (mut objects, to) = (asked.take("objects"), asked["desiredAPIVersion"].str());
        let [old, new] = if to.ends_with("v1") { ["spec.count", "spec.size"] } else { ["spec.size", "spec.count"] };
        for object in objects.make_array() {
            let moved = object.take(old);
            object.set(new, moved);
            object.set("apiVersion", to);
        }
        let mut response = value!({"uid": &asked["uid"], "convertedObjects": objects, "result": {"status": "Success"}});
        shared.lock().unwrap()(&mut response);
        review.set("response", response);
        (200, review)
    });
    let mut newer = version("v2", "{count: {type: integer}, note: {type: string}}");
    newer.set("selectableFields", read("[{jsonPath: .spec.count}]"));
    let (server, admin) = serving(&[version("v1", "{size: {type: integer}, note: {type: string}}"), newer]);
    let config = value!({"url": &mock.url, "caBundle": BASE64_STANDARD.encode(&mock.ca_bundle)});
    let webhook = value!({"conversionReviewVersions": ["v1"], "clientConfig": config});
    let patch = value!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    admin.patch("merge", CRD, &patch).ok();
    (server, admin, mock, spoil)
}

#[test]
fn a_webhook_converts_in_every_verb() {
    let (_server, admin, _mock, _) = converting();
    let mut watch = admin.watch(&format!("{IN_V2}?watch=true"));
    let mut object = admin.post(IN_V2, &widget_in("v2", "a", "count: 5")).ok();
    admin.post(WIDGETS, &widget("b", "size: 1")).ok();
    assert_eq!(admin.get(WIDGET).ok()["spec"], read("size: 5"));
    assert_eq!(watch.event()["object"], object);
    object.set("spec.count", 6);
    admin.put(&format!("{IN_V2}/a"), &object).ok();
    assert_eq!(names(&admin.get(&format!("{IN_V2}?fieldSelector=spec.count%3D6")).ok()), ["a"]);
    let deleted = admin.delete(IN_V2).ok();
    assert_eq!(deleted["items"].items().iter().map(|it| it.at("spec.count").int()).collect::<Vec<_>>(), [6, 1]);
}

#[test]
fn ownership_follows_a_field_through_a_webhook() {
    let (_server, admin, _mock, _) = converting();
    let apply = |version: &str, manager: &str, spec: &str| {
        let path = format!("{}?fieldManager={manager}", WIDGET.replace("v1", version));
        admin.patch("apply", &path, &widget_in(version, "a", spec))
    };
    apply("v1", "old", "{size: 1, note: x}").ok();
    apply("v2", "new", "count: 2").refused(409, "size");
    apply("v2", "new", "count: 1").ok();
    assert_eq!(apply("v1", "old", "{}").ok()["spec"], read("size: 1"));
    admin.patch("merge", WIDGET, &read("spec: {size: 3}")).ok();
    apply("v2", "new", "count: 1").refused(409, "test");
}

#[test]
fn a_faulty_webhook_fails_only_the_requests_that_need_it() {
    let (_server, admin, mock, spoil) = converting();
    admin.post(WIDGETS, &widget("a", "size: 1")).ok();
    fn first(response: &mut Value) -> &mut Value {
        &mut response.each_mut("convertedObjects")[0]
    }
    type Mistake = fn(&mut Value);
    let faults: [(Mistake, &str); 6] = [
        (|it| it.set("result", read("{status: Failure, message: no way}")), "no way"),
        (|it| it.set("uid", "other"), "response.uid"),
        (|it| it.set("convertedObjects", value!([])), "returned 0 objects"),
        (|it| first(it).set("apiVersion", "example.com/v3"), "expected example.com/v2"),
        (|it| first(it).set("metadata.name", "b"), "metadata.name"),
        (|it| first(it).set("metadata.labels", read("a: 1")), "metadata.labels"),
    ];
    for (fault, cause) in faults {
        *spoil.lock().unwrap() = fault;
        admin.get(IN_V2).refused(500, cause);
    }
    *spoil.lock().unwrap() = |it| {
        first(it).set_label("added", "yes");
        first(it).set_finalizer("example.com/smuggled", true);
    };
    let object = admin.get(&format!("{IN_V2}/a")).ok();
    assert_eq!((object.label("added"), object.finalizers().count()), (Some("yes"), 0));

    drop(mock);
    eventually("the webhook is gone", || admin.get(IN_V2).code == 500);
    assert_eq!(admin.watch(&format!("{IN_V2}?watch=true")).event()["type"], "ERROR");
    admin.patch("merge", WIDGET, &read("spec: {size: 2}")).ok();
    admin.delete(CRD).ok();
    eventually("the definition goes", || admin.get(CRD).code == 404);
}

//! Versions of different shapes, converted by a Conversion.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::harness::{Mock, Reply, eventually};

pub(super) const CONVERSION: &str = "/apis/roadstead.dev/v1/conversions/widgets.example.com";
pub(super) const IN_V2: &str = "/apis/example.com/v2/namespaces/default/widgets";
const CONVERSIONS: &str = "/apis/roadstead.dev/v1/conversions";
const WIDGET_IN_V2: &str = "/apis/example.com/v2/namespaces/default/widgets/a";

const RULES: &str = "
hub: v2
versions:
- name: v1
  moves: [{from: spec.count, to: spec.scale.size}]
  toHub:
  - {path: spec.seconds, when: has(self.spec.timeout), expression: duration(self.spec.timeout).getSeconds()}
  fromHub:
  - {path: spec.timeout, when: has(self.spec.seconds), expression: string(self.spec.seconds) + 's'}
";

/// `legacy` is only in v1, which is stored, and `colour` only in v2.
pub(super) fn shapes() -> [Value; 2] {
    let old = version("v1", "{count: {type: integer}, timeout: {type: string}, legacy: {type: string}}");
    let scale = "{type: object, properties: {size: {type: integer}, most: {type: integer}}}";
    let mut new = version("v2", &format!("{{scale: {scale}, seconds: {{type: integer}}, colour: {{type: string}}}}"));
    new.set("selectableFields", read("[{jsonPath: .spec.colour}]"));
    new.set(
        "subresources",
        read("{status: {}, scale: {specReplicasPath: .spec.scale.size, statusReplicasPath: .status.ready}}"),
    );
    new.set("schema.openAPIV3Schema.properties.status", read("{type: object, properties: {ready: {type: integer}}}"));
    [old, new]
}

pub(super) fn declare(admin: &Client, rules: &str) -> Reply {
    let conversion = value!({
        "apiVersion": "roadstead.dev/v1",
        "kind": "Conversion",
        "metadata": {"name": "widgets.example.com"},
        "spec": read(rules),
    });
    admin.patch("apply", &format!("{CONVERSION}?fieldManager=test"), &conversion)
}

pub(super) fn declare_rules(admin: &Client) {
    declare(admin, RULES).ok();
}

fn converting() -> (Server, Client) {
    let (server, admin) = serving(&shapes());
    declare_rules(&admin);
    (server, admin)
}

fn spec(admin: &Client, path: &str) -> Value {
    admin.get(path).ok().take("spec")
}

#[test]
fn a_conversion_converts_in_every_verb() {
    let (_server, admin) = converting();
    let mut watch = admin.watch(&format!("{IN_V2}?watch=true"));
    admin.post(WIDGETS, &widget("a", "{count: 2, timeout: 2m}")).ok();
    let mut object = watch.event().take("object");
    assert_eq!(object["spec"], read("{scale: {size: 2}, seconds: 120}"));
    object.set("spec.colour", "red");
    assert_eq!(admin.put(&format!("{WIDGET_IN_V2}?dryRun=All"), &object).ok()["spec"], object["spec"]);
    assert_eq!(admin.put(WIDGET_IN_V2, &object).ok(), watch.event()["object"]);
    admin.patch("merge", &format!("{WIDGET_IN_V2}/scale"), &read("spec: {replicas: 5}")).ok();
    admin.patch("merge", &format!("{WIDGET_IN_V2}/status"), &read("status: {ready: 4}")).ok();
    assert_eq!(spec(&admin, WIDGET), read("{count: 5, timeout: 2m}"));

    admin.post(IN_V2, &widget_in("v2", "b", "seconds: 1")).ok();
    assert_eq!(names(&admin.get(&format!("{IN_V2}?fieldSelector=spec.colour%3Dred")).ok()), ["a"]);
    let deleted = admin.delete(IN_V2).ok().take("items");
    assert_eq!((deleted[0].at("status.ready").int(), deleted[1].at("spec.seconds").int()), (4, 1));
}

#[test]
fn what_is_kept_stays_out_of_sight_and_survives_old_clients_restarts_and_finalizers() {
    let (mut server, admin) = converting();
    let mut new = widget_in("v2", "a", "{scale: {most: 9}, colour: crimson}");
    new.set_finalizer("example.com/hold", true);
    admin.post(IN_V2, &new).ok();
    let mut old = admin.get(WIDGET).ok();
    assert!(!old.to_string().contains("crimson"), "{old}");
    assert_eq!(admin.put(WIDGET, &old).ok(), old, "a write that changes nothing made a new version");
    old.set("spec.count", 1);
    admin.put(WIDGET, &old).ok();
    admin.delete(WIDGET).ok();
    server.restart();
    let admin = server.admin();
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("{scale: {size: 1, most: 9}, colour: crimson}"));
    admin.patch("merge", WIDGET_IN_V2, &read("spec: {colour: null}")).ok();
    admin.patch("merge", WIDGET, &read("spec: {count: null}")).ok();
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("scale: {most: 9}"));
}

#[test]
fn history_and_undo_have_the_fields_of_every_version() {
    let (mut server, _) = converting();
    server.restart_with(&["--controllers=*"]);
    let admin = server.admin();
    admin.post(WIDGETS, &widget("a", "{count: 2, legacy: old}")).ok();
    admin.patch("merge", WIDGET_IN_V2, &read("spec: {colour: red}")).ok();
    let newest = admin.get(&format!("{WIDGET_IN_V2}?history=true")).ok().take("items")[0].clone();
    assert_eq!(*newest.at("object.spec"), read("{scale: {size: 2}, colour: red}"));
    assert_eq!(*newest.at("previous.spec"), read("scale: {size: 2}"));

    server.roadstead("undo widget/a").ok();
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("scale: {size: 2}"));
    admin.patch("merge", WIDGET_IN_V2, &read("spec: {colour: blue}")).ok();
    admin.delete(WIDGET).ok();
    server.roadstead("undo widget/a").ok();
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("{scale: {size: 2}, colour: blue}"));
    assert_eq!(spec(&admin, WIDGET), read("{count: 2, legacy: old}"));
}

#[test]
fn what_is_kept_counts_towards_the_size_of_an_object() {
    let (_server, admin) = converting();
    let large = "x".repeat(2 << 20);
    admin.post(WIDGETS, &widget("a", &format!("legacy: {large}"))).ok();
    admin.patch("merge", WIDGET_IN_V2, &value!({"spec": {"colour": large}})).refused(413, "limit");
}

#[test]
fn ownership_follows_moved_and_computed_fields() {
    let (_server, admin) = converting();
    let apply = |version: &str, manager: &str, spec: &str| {
        let path = format!("{}?fieldManager={manager}", WIDGET.replace("v1", version));
        admin.patch("apply", &path, &widget_in(version, "a", spec))
    };
    apply("v1", "old", "{count: 1, timeout: 2m, legacy: x}").ok();
    apply("v2", "new", "scale: {size: 2}").refused(409, "count");
    apply("v2", "new", "seconds: 5").refused(409, "timeout");
    apply("v2", "new", "{scale: {size: 1}, colour: red}").ok();
    assert_eq!(apply("v1", "old", "legacy: x").ok()["spec"], read("{count: 1, legacy: x}"));
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("{scale: {size: 1}, colour: red}"));
    apply("v1", "new", "timeout: 1m").ok();
    assert_eq!(spec(&admin, WIDGET), read("{timeout: 1m, legacy: x}"));

    apply("v1", "old", "count: 1").ok();
    let scale = read("{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: a}, spec: {replicas: 2}}");
    let path = format!("{WIDGET_IN_V2}/scale?fieldManager=scaler");
    admin.patch("apply", &path, &scale).refused(409, "old");
    admin.patch("apply", &format!("{path}&force=true"), &scale).ok();
    apply("v1", "old", "count: 1").refused(409, "scaler");
}

#[test]
fn an_apply_that_gives_up_all_that_it_sees_leaves_the_kept_fields_of_others() {
    let (_server, admin) = converting();
    for (name, theirs, own) in [
        ("a", ("v2", "{colour: red, scale: {most: 1}}"), ("v1", "{count: 1, timeout: 1s}")),
        ("b", ("v1", "legacy: x"), ("v2", "{scale: {size: 1}, colour: red}")),
    ] {
        let path = |version: &str| format!("{}/{name}", WIDGETS.replace("v1", version));
        let apply = |manager: &str, (version, spec): (&str, &str)| {
            let mut object = widget_in(version, name, spec);
            object.make_object().retain(|_, field| field.is_set());
            admin.patch("apply", &format!("{}?fieldManager={manager}", path(version)), &object).ok();
        };
        apply("other", theirs);
        for nothing in ["{}", "null"] {
            apply("own", own);
            apply("own", (own.0, nothing));
            assert_eq!(spec(&admin, &path(theirs.0)), read(theirs.1), "after {nothing} in {}", own.0);
        }
    }
}

#[test]
fn a_write_that_some_version_could_not_show_is_refused() {
    let (_server, admin) = converting();
    let refusal = admin.post(WIDGETS, &widget("a", "timeout: soon")).refused(422, "cannot be converted");
    assert_eq!(refusal.at("details.causes")[0]["field"], "spec.timeout");
    admin.get(WIDGET).refused(404, "not found");
}

#[test]
fn a_webhook_for_another_version_sees_what_is_kept_and_loses_nothing() {
    let (_server, admin) = converting();
    admin.post(IN_V2, &widget_in("v2", "a", "colour: red")).ok();
    let mock = Mock::start(|request| {
        let mut review = request.into_body();
        let asked = review.take("request");
        let patch = BASE64_STANDARD.encode(r#"[{"op": "add", "path": "/spec/scale", "value": {"size": 7}}]"#);
        let allowed = ["object", "oldObject"].iter().all(|it| asked[*it].at("spec.colour") == "red");
        review.set(
            "response",
            value!({"uid": &asked["uid"], "allowed": allowed, "patchType": "JSONPatch", "patch": patch}),
        );
        (200, review)
    });
    let webhook = value!({
        "name": "size.example.com",
        "clientConfig": {"url": &mock.url, "caBundle": BASE64_STANDARD.encode(&mock.ca_bundle)},
        "rules": [{"apiGroups": ["example.com"], "apiVersions": ["v2"], "operations": ["UPDATE"], "resources": ["widgets"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    admin.post(configurations, &value!({"metadata": {"name": "c"}, "webhooks": [webhook]})).ok();
    let patched = admin.patch("merge", WIDGET, &read("spec: {timeout: 2m, legacy: x}")).ok();
    assert_eq!(patched["spec"], read("{count: 7, timeout: 2m, legacy: x}"));
}

#[test]
fn a_conversion_must_fit_its_crd_and_the_stored_objects() {
    let (_server, admin) = serving(&shapes());
    declare(&admin, &RULES.replace("spec.count", "spec.cuont")).refused(422, "is not in the schema of v1");
    declare(&admin, "hub: v3").refused(422, "spec.hub");
    admin.post(WIDGETS, &widget("a", "timeout: soon")).ok();
    declare(&admin, RULES).refused(422, "the Widget default/a cannot be converted to spec.seconds");
    admin.patch("merge", WIDGET, &read("spec: {timeout: 1m}")).ok();
    let watch = admin.watch(&format!("{IN_V2}?watch=true"));
    declare_rules(&admin);
    assert_eq!(watch.map(brief).collect::<Vec<_>>(), ["ADDED a"], "the watch goes on by the old rules");
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("seconds: 60"));
}

#[test]
fn a_conversion_may_come_before_its_crd_and_go_after_it() {
    let server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    let reply = declare(&admin, RULES);
    assert!(reply.code == 201 && reply.header("warning").contains("not checked"), "{reply:?}");
    admin.post(CRDS, &crd("Widget", &shapes())).ok();
    admin.post(WIDGETS, &widget("a", "count: 1")).ok();
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("scale: {size: 1}"));
    admin.delete(CRD).ok();
    admin.delete(CONVERSION).ok();
    eventually("the definition goes", || admin.get(CRD).code == 404);
}

#[test]
fn a_conversion_that_objects_need_is_neither_deleted_nor_broken_unless_the_loss_is_accepted() {
    let (_server, admin) = converting();
    admin.post(WIDGETS, &widget("a", "count: 1")).ok();
    let loss = "the Widget default/a would lose spec.scale.size in v2";
    admin.delete(CONVERSION).refused(409, loss);
    admin.delete(CONVERSIONS).refused(409, loss);
    declare(&admin, &RULES.replace("scale.size", "scale.most")).refused(422, loss);
    let mut versions = shapes();
    versions[0].set("schema.openAPIV3Schema.properties.spec.properties.count.type", "number");
    admin.patch("merge", CRD, &value!({"spec": {"versions": versions.to_vec()}})).refused(422, loss);
    declare(&admin, "{hub: v2, versions: [{name: v1, moves: [{from: spec.count, to: spec.scale.size}]}]}").ok();

    admin.patch("merge", WIDGET_IN_V2, &read("spec: {scale: null, colour: red}")).ok();
    admin.delete(CONVERSION).refused(409, "would lose spec.colour in v2");
    admin.patch("merge", CONVERSION, &read("metadata: {annotations: {roadstead.dev/allow-loss: 'true'}}")).ok();
    admin.delete(CONVERSION).ok();
    assert_eq!(spec(&admin, WIDGET_IN_V2), read("{}"));
}

#[test]
fn a_refusal_tells_nothing_of_an_object_to_whoever_may_not_get_it() {
    let (server, admin) = converting();
    admin.post(WIDGETS, &widget("secret-plan", "count: 1")).ok();
    server.kubectl("create clusterrole c --verb=delete --resource=conversions.roadstead.dev").ok();
    server.kubectl("create clusterrolebinding c --clusterrole=c --user=alice").ok();
    let refusal = server.alice().delete(CONVERSION).refused(409, "details need the right");
    assert!(!refusal.to_string().contains("secret-plan"), "{refusal}");
}

#[test]
fn a_conversion_webhook_takes_precedence() {
    let (_server, admin) = converting();
    admin.post(WIDGETS, &widget("a", "count: 1")).ok();
    let mock = Mock::start(|_| (500, Value::object()));
    let config = value!({"url": &mock.url, "caBundle": BASE64_STANDARD.encode(&mock.ca_bundle)});
    let webhook = value!({"conversionReviewVersions": ["v1"], "clientConfig": config});
    let patch = value!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    assert!(admin.patch("merge", CRD, &patch).header("warning").contains("takes precedence"));
    admin.get(WIDGET_IN_V2).refused(500, "conversion webhook");
    admin.delete(CONVERSION).ok();
}

//! The MigrateStorage operation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::conversion::{CONVERSION, IN_V2, declare_rules, shapes};
use super::*;
use crate::harness::{Mock, Reply, eventually};

const OPERATIONS: &str = "/apis/roadstead.dev/v1/operations";
const OF_WIDGETS: &str =
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: widgets.example.com}";

fn begin(client: &Client, target: &str) -> Reply {
    client.post(OPERATIONS, &value!({"spec": {"action": "MigrateStorage", "target": read(target)}}))
}

fn outcome(client: &Client, operation: &Value) -> Reply {
    client.get(&format!("{OPERATIONS}/{}?waitFor=ready", operation.name()))
}

/// A server with Widgets in v1, whose storage version has then become v2.
fn with_old_widgets(count: usize) -> (Server, Client) {
    let (server, mut versions) = (Server::start(), shapes());
    let admin = server.admin();
    admin.post(CRDS, &crd("Widget", &versions)).ok();
    declare_rules(&admin);
    thread::scope(|scope| {
        for first in 0..8 {
            let create =
                |index| drop(admin.post(WIDGETS, &widget(&format!("w{index}"), "{count: 0, timeout: 2m}")).ok());
            scope.spawn(move || (first..count).step_by(8).for_each(create));
        }
    });
    versions.iter_mut().for_each(|version| version.set("storage", version["name"] == "v2"));
    redefine(&admin, &versions);
    (server, admin)
}

fn stored_versions(admin: &Client) -> Value {
    admin.get(CRD).ok().take("status.storedVersions")
}

#[test]
fn a_migration_loses_no_concurrent_write_and_lets_the_old_version_go() {
    const COUNT: usize = 520;
    let (mut server, admin) = with_old_widgets(COUNT);
    let drop_old = read("[{op: remove, path: /spec/versions/0}]");
    admin.patch("json", CRD, &drop_old).refused(422, "until a storage migration ensures");
    let mut progress = admin.watch(&format!("{OPERATIONS}?watch=true"));
    let (operation, has_ended) = (begin(&admin, OF_WIDGETS).ok(), AtomicBool::new(false));
    let written = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let raise = |index| admin.patch("merge", &format!("{WIDGETS}/w{index}"), &read("spec: {count: 1}")).ok();
            (0..COUNT).take_while(|_| !has_ended.load(Ordering::Relaxed)).map(raise).count()
        });
        outcome(&admin, &operation).ok();
        has_ended.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });
    let mut statuses = progress.by_ref().map(|mut event| event.take("object.status"));
    let first = statuses.find(|status| status.has("progress")).unwrap();
    let last = statuses.find(|status| status["phase"] == "Succeeded").unwrap();
    assert_eq!((first.at("progress.done").int(), last.at("progress.done")), (0, last.at("progress.total")));
    // An object that the client wrote meanwhile counts again if its maker's fields are still in the old version.
    assert!((first.at("progress.total").int()..=(COUNT + written) as i64).contains(&last.at("progress.total").int()));
    assert_eq!(stored_versions(&admin), value!(["v2"]));
    assert_eq!(admin.get(&format!("{WIDGETS}/w0")).ok().at("spec.timeout"), "2m");

    admin.patch("json", CRD, &drop_old).ok();
    admin.delete(CONVERSION).ok();
    server.restart();
    let list = server.admin().get(IN_V2).ok();
    let count = |spec: &str| list["items"].items().iter().filter(|it| it["spec"] == read(spec)).count();
    assert_eq!(count("{scale: {size: 1}, seconds: 120}"), written);
    assert_eq!(count("{scale: {size: 0}, seconds: 120}"), COUNT - written);
}

/// Removes the first version, and applies `spec` to the Widget `a` in the second, as the manager that made it.
fn apply_after_migration(admin: &Client, spec: &str) -> Value {
    outcome(admin, &begin(admin, OF_WIDGETS).ok()).ok();
    admin.patch("json", CRD, &read("[{op: remove, path: /spec/versions/0}]")).ok();
    assert!([200, 404].contains(&admin.delete(CONVERSION).code));

    let mut applied = widget("a", spec);
    applied.set("apiVersion", "example.com/v2");
    admin.patch("apply", &format!("{IN_V2}/a?fieldManager=maker"), &applied).ok()
}

#[test]
fn a_migration_moves_field_managers_to_the_counterparts_of_their_fields() {
    let (_server, admin) = with_old_widgets(0);
    admin.patch("apply", &format!("{WIDGETS}/a?fieldManager=maker"), &widget("a", "{count: 1, timeout: 2m}")).ok();

    assert_eq!(apply_after_migration(&admin, "{seconds: 5}")["spec"], read("{seconds: 5}"));
}

#[test]
fn a_migration_lets_applies_go_on_without_a_conversion() {
    let server = Server::start();
    let admin = server.admin();
    let mut versions = ["v1", "v2"].map(|name| version(name, "{count: {type: integer}, timeout: {type: string}}"));
    admin.post(CRDS, &crd("Widget", &versions)).ok();
    admin.patch("apply", &format!("{WIDGETS}/a?fieldManager=maker"), &widget("a", "{count: 1, timeout: 2m}")).ok();
    versions.iter_mut().for_each(|version| version.set("storage", version["name"] == "v2"));
    redefine(&admin, &versions);

    assert_eq!(apply_after_migration(&admin, "{count: 2}")["spec"], read("{count: 2}"));
}

#[test]
fn objects_of_any_kind_are_stored_again_although_nothing_changes() {
    let server = Server::start();
    let admin = server.admin();
    let paths = ["default", "kube-public"].map(|namespace| format!("/api/v1/namespaces/{namespace}/secrets"));
    let secret = read("{metadata: {name: a}, stringData: {key: word}}");
    let mut secrets = paths.each_ref().map(|path| admin.post(path, &secret).ok());
    for (target, expected) in [
        ("{apiVersion: v1, kind: Secret, namespace: default}", [true, false]),
        ("{apiVersion: v1, kind: Secret}", [true, true]),
    ] {
        outcome(&admin, &begin(&admin, target).ok()).ok();
        for ((path, before), is_rewritten) in paths.iter().zip(&mut secrets).zip(expected) {
            let after = admin.get(&format!("{path}/a")).ok();
            assert_eq!(after.resource_version() != before.resource_version(), is_rewritten, "{path} by {target}");
            before.copy_from(&after, "metadata.resourceVersion");
            assert_eq!(after, *before);
        }
    }
}

#[test]
fn a_migration_that_cannot_convert_says_why_trims_nothing_and_resumes_after_a_restart() {
    let (mut server, admin) = with_old_widgets(1);
    let mock = Mock::start(|_| (500, Value::object()));
    let config = value!({"url": &mock.url, "caBundle": BASE64_STANDARD.encode(&mock.ca_bundle)});
    let webhook = value!({"conversionReviewVersions": ["v1"], "clientConfig": config});
    admin.patch("merge", CRD, &value!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})).ok();
    let operation = begin(&admin, OF_WIDGETS).ok();
    let message = || admin.get(&format!("{OPERATIONS}/{}", operation.name())).ok().take("status.message");
    eventually("it names the webhook", || message().str().contains("conversion webhook"));
    assert_eq!(stored_versions(&admin), value!(["v1", "v2"]));

    server.restart();
    let admin = server.admin();
    admin.patch("merge", CRD, &read("spec: {conversion: null}")).ok();
    outcome(&admin, &operation).ok();
    assert_eq!(stored_versions(&admin), value!(["v2"]));
}

#[test]
fn a_migration_of_one_namespace_trims_nothing() {
    let (_server, admin) = with_old_widgets(1);
    outcome(&admin, &begin(&admin, "{apiVersion: example.com/v1, kind: Widget, namespace: kube-public}").ok()).ok();
    assert_eq!(stored_versions(&admin), value!(["v1", "v2"]));
}

#[test]
fn a_migration_needs_a_sound_target_and_the_rights_to_all_that_it_writes() {
    let (server, admin) = with_old_widgets(1);
    begin(&admin, "{apiVersion: v1, kind: Secret, namespace: default, name: a}").refused(422, "give no name");
    begin(&admin, &OF_WIDGETS.replace("widgets.example.com", "secrets")).refused(422, "Not found");
    let alice = server.alice();
    for (lacking, grant) in [
        ("cannot list", "--verb=list --resource=widgets"),
        ("cannot update", "--verb=update --resource=widgets"),
        ("cannot patch", "--verb=patch --resource=customresourcedefinitions/status"),
    ] {
        begin(&alice, OF_WIDGETS).refused(403, lacking);
        let name = lacking.replace(' ', "-");
        server.kubectl(&format!("create clusterrole {name} {grant}")).ok();
        server.kubectl(&format!("create clusterrolebinding {name} --clusterrole={name} --user=alice")).ok();
    }
    outcome(&alice, &begin(&alice, OF_WIDGETS).ok()).ok();
}

//! CRDs come, conflict and go.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::harness::eventually;

fn plain(kind: &str) -> Value {
    crd(kind, &[version("v1", "{}")])
}

#[test]
fn a_crd_is_usable_when_acknowledged_and_after_a_restart() {
    let (mut server, admin) = serving(&[version("v1", "size: {type: integer, description: How big it is.}")]);
    admin.post(WIDGETS, &widget("a", "size: 1")).ok();
    let stored = admin.get(CRD).ok();
    assert!(stored.condition_holds("Established") && stored.condition_holds("NamesAccepted"), "{stored}");
    assert_eq!(stored.at("status.acceptedNames"), stored.at("spec.names"));

    admin.patch("merge", CRD, &read("spec: {names: {shortNames: [wd], categories: [parts]}}")).ok();
    let settled = admin.get(CRD).ok();
    server.restart();
    server.kubectl("get wd").prints("AGE");
    server.kubectl("get parts -o name").prints("widget.example.com/a");
    server.kubectl("explain widget.spec.size").prints("How big it is.");
    assert_eq!(server.admin().get(CRD).ok(), settled);
}

#[test]
fn a_name_that_is_taken_is_accepted_once_it_is_free() {
    let (_server, admin) = serving(&[version("v1", "{}")]);
    let (mut rival, gadgets) = (plain("Gadget"), "/apis/example.com/v1/gadgets");
    rival.set("spec.names.shortNames", value!(["widget"]));
    admin.post(CRDS, &rival).ok();
    let stored = admin.get(&format!("{CRDS}/gadgets.example.com")).ok();
    assert_eq!(stored.condition("NamesAccepted").unwrap()["reason"], "ShortNamesConflict");
    assert_eq!(admin.get(gadgets).code, 404);
    admin.delete(CRD).ok();
    eventually("the rival is served", || admin.get(gadgets).code == 200);
}

#[test]
fn a_crd_neither_shadows_a_built_in_resource_nor_deletes_its_objects() {
    let (_server, admin) = serving(&[version("v1", "{}")]);
    let (group, leases) = ("coordination.k8s.io", "/apis/coordination.k8s.io/v1/namespaces/default/leases");
    admin.post(leases, &read("{metadata: {name: a}, spec: {holderIdentity: me}}")).ok();
    for kind in ["Lease", "Baton"] {
        let mut guest = crd_in(group, kind, &[version("v1", "{}")]);
        guest.set_annotation("api-approved.kubernetes.io", "unapproved, a test");
        admin.post(CRDS, &guest).ok();
    }
    let path = format!("{CRDS}/leases.{group}");
    assert!(!admin.get(&path).ok().condition_holds("Established"));
    let forged = read("status: {conditions: [{type: Established, status: 'True'}]}");
    admin.patch("merge", &format!("{path}/status"), &forged).ok();
    let listed = admin.get(&format!("/apis/{group}/v1")).ok();
    assert_eq!(listed["resources"].items().iter().map(|it| it["name"].str()).collect::<Vec<_>>(), ["leases", "batons"]);

    admin.delete(&path).ok();
    eventually("the definition goes", || admin.get(&path).code == 404);
    assert_eq!(admin.get(&format!("{leases}/a")).ok().at("spec.holderIdentity"), "me");
}

#[test]
fn removal_waits_for_finalizers_across_a_restart_and_then_ends_watches() {
    let (mut server, admin) = serving(&[version("v1", "{}")]);
    let mut held = widget("a", "{}");
    held.set_finalizer("example.com/hold", true);
    admin.post(WIDGETS, &held).ok();
    admin.post(WIDGETS, &widget("plain", "{}")).ok();
    admin.delete(CRD).ok();
    admin.post(WIDGETS, &widget("late", "{}")).refused(403, "terminating");
    server.restart();
    let admin = server.admin();
    eventually("only the held one is left", || {
        let list = admin.get(WIDGETS).ok();
        names(&list) == ["a"] && list["items"][0].is_deleting()
    });
    assert!(admin.get(CRD).ok().condition_holds("Terminating"));

    let watch = admin.watch(&format!("{WIDGETS}?watch=true"));
    admin.patch("merge", WIDGET, &read("metadata: {finalizers: []}")).ok();
    assert_eq!(watch.map(brief).collect::<Vec<_>>(), ["ADDED a", "DELETED a"]);
    assert_eq!([CRD, WIDGETS, "/apis/example.com"].map(|path| admin.get(path).code), [404; 3]);
}

#[test]
fn no_object_outlives_its_crd_and_no_sibling_fails_while_crds_churn() {
    let (_server, admin) = serving(&[version("v1", "{}")]);
    let (gadgets, is_done) = ("/apis/example.com/v1/namespaces/default/gadgets", AtomicBool::new(false));
    let mut watch = admin.watch(&format!("{WIDGETS}?watch=true"));
    let rounds = || (0..).take_while(|_| !is_done.load(Ordering::Relaxed));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in rounds() {
                admin.post(WIDGETS, &widget(&format!("w{round}"), "{}")).ok();
                admin.get("/apis/example.com/v1").ok();
                admin.get("/api/v1/namespaces/default").ok();
            }
        });
        scope.spawn(|| {
            let gadget = read("{apiVersion: example.com/v1, kind: Gadget, metadata: {generateName: g-}}");
            rounds().for_each(|_: u64| assert!([201, 403, 404].contains(&admin.post(gadgets, &gadget).code)));
        });
        let churn = scope.spawn(|| {
            for round in 0..8 {
                let created = admin.post(CRDS, &plain("Gadget")).ok();
                // The object that is being written must survive changes to its own CRD too.
                admin.patch("merge", CRD, &value!({"metadata": {"labels": {"round": round.to_string()}}})).ok();
                let revision = |object: &Value| object.resource_version().parse::<u64>().unwrap();
                assert!(admin.get(gadgets).ok()["items"].items().iter().all(|it| revision(it) > revision(&created)));
                admin.delete(&format!("{CRDS}/gadgets.example.com")).ok();
                eventually("the route goes", || admin.get(gadgets).code == 404);
            }
        });
        let outcome = churn.join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    admin.post(WIDGETS, &widget("last", "{}")).ok();
    assert!(watch.any(|event| event["object"].name() == "last"), "the sibling's watch has ended");
}

#[test]
fn quotas_the_garbage_collector_and_namespace_deletion_see_custom_kinds() {
    let server = Server::start();
    let (admin, widgets) = (server.admin(), "/apis/example.com/v1/namespaces/shop/widgets");
    server.kubectl("create namespace shop").ok();
    server.kubectl("-n shop create quota few --hard=count/widgets.example.com=2").ok();
    admin.post(CRDS, &plain("Widget")).ok();
    let used = || admin.get("/api/v1/namespaces/shop/resourcequotas/few").ok().take("status.used");
    eventually("the quota knows the kind", || used()["count/widgets.example.com"] == "0");

    let (owner, mut child) = (admin.post(widgets, &widget("owner", "{}")).ok(), widget("child", "{}"));
    let reference = value!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "owner", "uid": owner.uid()});
    child.push("metadata.ownerReferences", reference);
    admin.post(widgets, &child).ok();
    admin.post(widgets, &widget("third", "{}")).refused(403, "exceeded quota");
    server.kubectl("-n shop delete widget owner --cascade=foreground").ok();
    assert!(names(&admin.get(widgets).ok()).is_empty());

    eventually("there is room again", || admin.post(widgets, &widget("third", "{}")).code == 201);
    server.kubectl("delete namespace shop").ok();
    assert!(names(&admin.get(widgets).ok()).is_empty());
}

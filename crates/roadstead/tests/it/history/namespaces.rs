//! The undo of a deleted Namespace or CRD, with what went with it.

use super::*;
use crate::harness::widget_crd;

const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";
const JOBS: &str = "/apis/batch/v1/namespaces/shop/jobs";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

fn define_widgets(admin: &Client) {
    let schema = value!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = value!({"name": "v1", "served": true, "storage": true, "schema": schema});
    admin.post(CRDS, &widget_crd("Namespaced", version)).ok();
}

fn widget(name: &str) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}})
}

#[test]
fn a_namespace_comes_back_with_what_went_with_it() {
    let (server, admin) = shop(&["--simulated-nodes=1"]);
    let account = format!("{SHOP}/serviceaccounts/default");
    eventually("the account is there", || admin.get(&account).code == 200);
    admin.patch("merge", &account, &value!({"imagePullSecrets": [{"name": "registry"}]})).ok();
    define_widgets(&admin);
    admin.post(WIDGETS, &widget("w")).ok();
    for line in [
        "create configmap before",
        "delete configmap before",
        "create secret generic db --from-literal=k=v",
        "create serviceaccount robot",
        "create role reader --verb=get --resource=pods",
        "create rolebinding reader --role=reader --serviceaccount=shop:robot",
        "create deployment web --image=v1 --replicas=2",
        "expose deployment web --port=80",
        r#"run bare --image=v1 --overrides={"spec":{"serviceAccountName":"robot"}}"#,
        "create job done --image=v1",
        "create quota all --hard=pods=10",
    ] {
        server.kubectl(&format!("{line} -n shop")).ok();
    }
    admin.get(&format!("{JOBS}/done?waitFor=ready")).ok();
    let template = value!({"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "v1"}]}});
    admin.post(JOBS, &value!({"metadata": {"name": "waiting"}, "spec": {"suspend": true, "template": template}})).ok();
    let address = admin.get(&format!("{SERVICES}/web")).ok().take("spec.clusterIP");

    admin.delete(SHOP).ok();
    let status = undo(&admin, "Namespace", "shop", "Incomplete");
    assert_eq!(column(status["unrestored"].items(), "name"), ["db"], "{status}");
    assert_eq!(column(status["caveats"].items(), "name"), ["done"], "{status}");
    assert!(status["message"].str().ends_with("could not bring back secrets/db"), "{status}");

    for (path, code) in [("configmaps/before", 404), ("secrets/db", 404), ("resourcequotas/all", 200)] {
        assert_eq!(admin.get(&format!("{SHOP}/{path}")).code, code, "{path}");
    }
    server.kubectl("get -n shop widget/w job/waiting rolebinding/reader").ok();
    assert_eq!(*admin.get(&format!("{SERVICES}/web")).ok().at("spec.clusterIP"), address);
    assert!(admin.get(&account).ok().has("imagePullSecrets"));
    admin.get(&format!("{PODS}/bare?waitFor=ready")).ok();
    admin.get("/apis/apps/v1/namespaces/shop/deployments/web?waitFor=ready").ok();
}

#[test]
fn a_claim_gets_its_retained_volume_and_a_lost_one_is_named() {
    let (_server, admin) = shop(&["--simulated-nodes=1"]);
    let bound = |name: &str| admin.get(&format!("{CLAIMS}/{name}?waitFor=ready")).ok().take("spec.volumeName");
    for name in ["kept", "lost"] {
        let spec = value!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        admin.post(CLAIMS, &value!({"metadata": {"name": name}, "spec": spec})).ok();
    }
    let (kept, lost) = (bound("kept"), bound("lost"));
    admin.post(OPERATIONS, &undo_of("PersistentVolumeClaim", "kept")).refused(422, "no earlier state");
    let volume = format!("/api/v1/persistentvolumes/{}", kept.str());
    admin.patch("merge", &volume, &value!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}})).ok();

    delete_and_wait(&admin, SHOP);
    let status = undo(&admin, "Namespace", "shop", "Incomplete");
    assert_eq!(column(status["unrestored"].items(), "name"), ["lost"], "{status}");
    assert!(bound("kept") == kept && bound("lost") != lost);
}

#[test]
fn a_stateful_set_that_took_its_claim_with_it_gets_the_retained_volume() {
    let (server, admin) = shop(&["--simulated-nodes=1"]);
    let (stateful_sets, claim) = ("/apis/apps/v1/namespaces/shop/statefulsets", format!("{CLAIMS}/data-db-0"));
    admin.post(stateful_sets, &crate::changes::owner_of_claims()).ok();
    let volume = || {
        admin.get(&format!("{stateful_sets}/db?waitFor=ready")).ok();
        crate::harness::eventually("the claim is owned", || admin.get(&claim).ok().controller().is_some());
        admin.get(&claim).ok().at("spec.volumeName").str().to_owned()
    };
    let first = volume();
    let retain = value!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}});
    admin.patch("merge", &format!("/api/v1/persistentvolumes/{first}"), &retain).ok();

    admin.delete(&format!("{stateful_sets}/db")).ok();
    let said = server.roadstead("undo statefulset/db -n shop").ok();
    assert!(said.contains("1 of the 1 objects"), "{said}");
    assert_eq!(volume(), first);

    delete_and_wait(&admin, SHOP);
    undo(&admin, "Namespace", "shop", "Succeeded");
    assert_eq!(volume(), first);
}

#[test]
fn a_claim_that_was_scaled_away_comes_back_by_its_name_or_with_its_stateful_set() {
    let (server, admin) = shop(&["--simulated-nodes=1"]);
    let (stateful_sets, claim) = ("/apis/apps/v1/namespaces/shop/statefulsets", format!("{CLAIMS}/data-db-1"));
    let mut set = crate::changes::owner_of_claims();
    set.set("spec.replicas", 2);
    set.set("spec.persistentVolumeClaimRetentionPolicy", value!({"whenScaled": "Delete"}));
    admin.post(stateful_sets, &set).ok();
    let volume = || {
        admin.get(&format!("{stateful_sets}/db?waitFor=ready")).ok();
        admin.get(&claim).ok().at("spec.volumeName").str().to_owned()
    };
    let first = volume();
    let reclaim = |policy: &str| {
        let patch = value!({"spec": {"persistentVolumeReclaimPolicy": policy}});
        admin.patch("merge", &format!("/api/v1/persistentvolumes/{first}"), &patch).ok();
    };
    let scale_down = || {
        server.kubectl("scale statefulset db -n shop --replicas=1").ok();
        admin.get(&format!("{claim}?waitFor=deleted")).ok();
    };

    reclaim("Retain");
    for targets in [&["statefulset/db"][..], &["pvc/data-db-1", "statefulset/db"]] {
        scale_down();
        for target in targets {
            server.roadstead(&format!("undo {target} -n shop")).ok();
        }
        assert_eq!(volume(), first);
    }

    reclaim("Delete");
    scale_down();
    server.roadstead("undo statefulset/db -n shop").fails("the claim is back without its data");
}

#[test]
fn the_secret_of_a_controller_is_named_as_lost() {
    let (_server, admin) = shop(&[]);
    write_map(&admin, &["1"]);
    let uid = admin.get(MAP).ok().take("metadata.uid");
    let owner = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": uid, "controller": true});
    admin
        .post(SECRETS, &value!({"metadata": {"name": "db", "ownerReferences": [owner]}, "stringData": {"k": "1"}}))
        .ok();

    delete_and_wait(&admin, SHOP);
    let status = undo(&admin, "Namespace", "shop", "Incomplete");
    assert_eq!(column(status["unrestored"].items(), "name"), ["db"], "{status}");
}

#[test]
fn what_was_made_or_deleted_since_is_left_as_it_is() {
    let (_server, admin) = shop(&[]);
    write_map(&admin, &["old"]);
    for name in ["missing", "unwanted"] {
        admin.post(MAPS, &named(name)).ok();
    }
    delete_and_wait(&admin, SHOP);
    admin.post(NAMESPACES, &named("shop")).ok();
    write_map(&admin, &["new"]);
    admin.post(MAPS, &named("unwanted")).ok();
    admin.delete(&format!("{MAPS}/unwanted")).ok();

    let status = undo(&admin, "Namespace", "shop", "Incomplete");
    assert_eq!(column(status["unrestored"].items(), "name"), ["a"], "{status}");
    assert_eq!(["missing", "unwanted"].map(|name| admin.get(&format!("{MAPS}/{name}")).code), [200, 404]);
    assert_eq!(map_value(&admin), "new");
}

#[test]
fn a_definition_comes_back_with_its_objects() {
    let (server, admin) = shop(&[]);
    define_widgets(&admin);
    // More than a page of history, and than a batch of writes.
    for number in 0..600 {
        admin.post(WIDGETS, &widget(&format!("w{number}"))).ok();
    }
    admin.delete(&format!("{WIDGETS}/w0")).ok();
    delete_and_wait(&admin, &format!("{CRDS}/widgets.example.com"));
    server.roadstead("history -n shop --limit=1").prints("deleted widgets.example.com/w");

    server.roadstead("undo crd/widgets.example.com").prints("599 of the 599 objects");
    assert_eq!(admin.get(WIDGETS).ok()["items"].items().len(), 599);
}

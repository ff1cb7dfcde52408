//! Copies that nothing orders removed stay, and are listed.

use super::*;
use crate::harness::widget_crd;

/// The cluster and the name of each orphan.
fn orphans(fleet: &Fleet) -> Vec<String> {
    let table = fleet.hub.roadstead("orphans").ok();
    let place = |line: &str| {
        let mut words = line.split_whitespace();
        format!("{} {}", words.next().unwrap(), words.find(|word| word.contains('/')).unwrap())
    };
    table.lines().skip(1).map(place).collect()
}

#[test]
fn a_former_member_that_joins_again_keeps_what_it_has() {
    let fleet = Fleet::start();
    fleet.propagate(
        "maps",
        &["v1 ConfigMap"],
        value!({"clusterSelector": {"matchExpressions": [{"key": "env", "operator": "Exists"}]}}),
    );
    let [kept, deleted] = ["a", "b"].map(|name| fleet.spread_map(name));
    assert!(fleet.admin.delete(&format!("{CLUSTERS}/us")).header("warning").contains("keep running"));
    fleet.admin.delete(&deleted).ok();
    fleet.hub.join("us", &fleet.us, value!({}));
    fleet.catch_up();
    assert_eq!([fleet.have(&kept), fleet.have(&deleted)], [[true, true], [false, true]]);
    assert_eq!(orphans(&fleet), ["us configmap/a", "us configmap/b"]);
}

#[test]
fn a_source_that_gains_an_owner_keeps_its_copies_and_the_policy_says_so() {
    let fleet = Fleet::start();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    let [path, owner] = ["a", "owner"].map(|name| fleet.spread_map(name));
    let owner = value!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": on(&fleet.hub, &owner).uid()});
    fleet.change(&path, value!({"metadata": {"ownerReferences": [owner]}}));
    assert!(fleet.await_phase("maps", "eu", "Failed")["message"].str().contains("has gained an owner"));
    fleet.admin.delete(&path).ok();
    fleet.catch_up();
    assert_eq!(fleet.have(&path), [true, true]);
}

#[test]
fn claims_crds_and_adopted_objects_outlast_their_selection() {
    let fleet = Fleet::start();
    add_namespace(&fleet.us);
    fleet.us.admin().post(MAPS, &map("adopted", "own")).ok();
    let version =
        value!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    fleet.admin.post(CRDS, &widget_crd("Namespaced", version)).ok();
    fleet.admin.post(CLAIMS, &claim("data")).ok();
    fleet.relabel("us", "prod");
    let spec = value!({"clusterSelector": selecting("prod"), "onConflict": "Adopt"});
    let crds = policy("base", &["apiextensions.k8s.io/v1 CustomResourceDefinition"], spec.clone());
    fleet.admin.post(CLUSTER_POLICIES, &crds).ok();
    fleet.propagate("all", &["v1 ConfigMap", "v1 PersistentVolumeClaim"], spec);
    let [_, made] = ["adopted", "made"].map(|name| fleet.spread_map(name));
    fleet.settle(&format!("{POLICIES}/all"));
    fleet.settle(&format!("{CLUSTER_POLICIES}/base"));

    fleet.relabel("us", "off");
    eventually("the plain copy is gone", || fleet.have(&made) == [true, false]);
    let left =
        ["us customresourcedefinition/widgets.example.com", "us configmap/adopted", "us persistentvolumeclaim/data"];
    eventually("the others are orphans", || orphans(&fleet) == left);

    fleet.admin.delete(&format!("{CLAIMS}/data")).ok();
    eventually("the selected copy is gone", || fleet.have(&format!("{CLAIMS}/data")) == [false, true]);
    fleet.catch_up();
    assert_eq!(orphans(&fleet), left);
}

#[test]
fn marks_alone_never_get_an_object_removed() {
    let fleet = Fleet::start();
    add_namespace(&fleet.us);
    let own = fleet.us.admin().post(MAPS, &map("a", "own")).ok();
    fleet.propagate("maps", &["v1 ConfigMap"], value!({}));
    fleet.propagate("claims", &["v1 PersistentVolumeClaim"], value!({"clusterSelector": selecting("prod")}));
    fleet.admin.post(MAPS, &map("a", "1")).ok();
    fleet.admin.post(CLAIMS, &claim("data")).ok();
    let (path, data) = (format!("{MAPS}/a"), format!("{CLAIMS}/data"));
    fleet.settle(&data);
    fleet.await_phase("maps", "eu", "Ready");
    fleet.await_phase("maps", "us", "Conflict");

    fleet.us.admin().post(CLAIMS, &exported(on(&fleet.eu, &data))).ok();
    fleet.us.admin().patch("merge", &path, &value!({"metadata": exported(on(&fleet.eu, &path)).take("metadata")})).ok();
    fleet.catch_up();
    for source in [&path, &data] {
        fleet.admin.delete(source).ok();
        eventually("the real copy is gone", || !fleet.have(source)[0]);
    }
    fleet.catch_up();
    assert_eq!([fleet.have(&path), fleet.have(&data)], [[false, true]; 2]);
    assert_eq!(on(&fleet.us, &path)["data"], own["data"]);
}

#[test]
fn deleting_a_file_says_when_copies_stay_and_orphans_are_deleted_only_when_asked() {
    let fleet = Fleet::start();
    let mut first = policy("maps", &["v1 ConfigMap a"], value!({}));
    first.set("apiVersion", "roadstead.dev/v1");
    first.set("kind", "Propagation");
    let file = format!("{first}\n{}", map("a", "1"));
    fleet.hub.kubectl_with_input("-n shop create -f -", &file).ok();
    fleet.propagate("other", &["v1 ConfigMap b"], value!({}));
    let (path, selected) = (format!("{MAPS}/a"), fleet.spread_map("b"));
    fleet.settle(&path);
    assert!(orphans(&fleet).is_empty());

    let deletion = fleet.hub.kubectl_with_input("-n shop delete -f -", &file);
    assert_eq!(deletion.stderr.matches("`roadstead orphans` lists them").count(), 2, "{deletion:#?}");
    assert_eq!(orphans(&fleet), ["eu configmap/a", "us configmap/a"]);
    assert_eq!(fleet.hub.roadstead("orphans -n default").ok(), "");
    assert_eq!(fleet.hub.roadstead("orphans --as=alice").ok(), "");
    fleet.hub.roadstead("orphans --delete").fails("--yes");

    allow(&fleet.hub, "*", "clusters/proxy.roadstead.dev");
    allow(&fleet.eu, "get,list", "configmaps");
    fleet.hub.roadstead("orphans --delete --yes --as=alice").fails("cannot delete resource");
    assert_eq!(fleet.have(&path), [true, true]);
    fleet.hub.roadstead("orphans -n shop --delete --yes").prints("configmap/a in shop on us deleted");
    assert_eq!([fleet.have(&path), fleet.have(&selected)], [[false; 2], [true; 2]]);
}

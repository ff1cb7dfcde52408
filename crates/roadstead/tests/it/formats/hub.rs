//! The copies that an earlier release has made come through the upgrade untouched.
//!
//! The sample is the store of a hub, and a backup of each member. It has no credentials. `us` was away when the source
//! `doomed` was deleted, `left` has lost its policy, and `eu` has an object `taken` of its own.

use std::fs;

use super::{FORMATS, keep, restored, with_store};
use crate::harness::{ADMIN_TOKEN, STORE_FILES, Server, Value, eventually};

const MEMBERS: [&str; 2] = ["eu", "us"];

const CRDS: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
";

const POLICIES: &str = "
apiVersion: roadstead.dev/v1
kind: ClusterPropagation
metadata: {name: base}
spec:
  resources:
  - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: testers}
---
apiVersion: roadstead.dev/v1
kind: Propagation
metadata: {name: shop, namespace: shop}
spec:
  resources:
  - {apiVersion: apps/v1, kind: Deployment}
  - {apiVersion: batch/v1, kind: Job}
  - {apiVersion: example.com/v1, kind: Widget}
  - {apiVersion: v1, kind: ConfigMap, labelSelector: {matchExpressions: [{key: apart, operator: DoesNotExist}]}}
  - {apiVersion: v1, kind: PersistentVolumeClaim}
  - {apiVersion: v1, kind: Secret}
  - {apiVersion: v1, kind: Service}
  replicas: {mode: Divide}
  overrides:
  - clusterSelector: {matchLabels: {env: us}}
    kind: Widget
    patch: [{op: replace, path: /size, value: 1}]
---
apiVersion: roadstead.dev/v1
kind: Propagation
metadata: {name: former, namespace: shop}
spec: {resources: [{apiVersion: v1, kind: ConfigMap, name: left}]}
---
apiVersion: roadstead.dev/v1
kind: Propagation
metadata: {name: rival, namespace: shop}
spec: {resources: [{apiVersion: v1, kind: ConfigMap, name: taken}]}
";

const SOURCES: &str = "
apiVersion: example.com/v1
kind: Widget
metadata: {name: small}
size: 3
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: left, labels: {apart: 'yes'}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: taken, labels: {apart: 'yes'}}}
";

/// The objects on a member that a policy selects or has selected, but for `doomed`.
fn objects(member: &Server) -> Vec<Value> {
    let kinds = "deploy,job,widget,cm,pvc,secret,svc,crd,clusterrolebinding";
    let list = member.kubectl(&format!("-n shop get {kinds} -o json --show-managed-fields")).ok();
    let mut list = roadstead_model::json::parse(list.as_bytes()).unwrap().value;
    let is_concerned = |it: &Value| it.label("roadstead.dev/hub").is_some() || it.name() == "taken";
    list.entry("items").make_array().drain(..).filter(|it| is_concerned(it) && it.name() != "doomed").collect()
}

fn has(member: &Server, name: &str) -> bool {
    member.admin().get(&format!("/api/v1/namespaces/shop/configmaps/{name}")).code == 200
}

#[test]
fn the_copies_of_a_hub_of_each_format_stay_untouched_and_are_kept_in_step() {
    for format in FORMATS {
        let mut members = MEMBERS.map(|name| restored(format, &format!("hub/{name}.backup")));
        members.iter_mut().for_each(|member| member.restart_with(&["--controllers=none"]));
        let before = members.each_ref().map(objects);
        assert_eq!(before.each_ref().map(Vec::len), [11, 11]);

        let mut hub = with_store(format, "hub/");
        hub.restart();
        for (name, member) in MEMBERS.iter().zip(&members) {
            hub.store_kubeconfig(name, &member.standalone_kubeconfig(ADMIN_TOKEN));
        }
        eventually("the earlier order is carried out", || !has(&members[1], "doomed"));
        hub.kubectl("-n shop create configmap later").ok();
        for object in ["configmap/later", "propagation/shop", "clusterpropagation/base"] {
            hub.roadstead(&format!("wait -n shop {object}")).ok();
        }
        let orphans = hub.roadstead("orphans").ok();
        assert_eq!((orphans.lines().count(), orphans.matches("configmap/left").count()), (3, 2), "{orphans}");
        hub.kubectl("-n shop delete configmap later").ok();
        eventually("the later copies are gone", || !members.iter().any(|member| has(member, "later")));
        assert_eq!(members.each_ref().map(objects), before);

        hub.kubectl("-n shop delete configmap settings taken left").ok();
        let present = || members.each_ref().map(|member| ["settings", "taken", "left"].map(|name| has(member, name)));
        eventually("only the copies go", || present() == [[false, true, true], [false, false, true]]);
    }
}

#[test]
#[ignore = "a chore, which `cargo xtask samples` runs"]
fn write_a_sample_of_the_present_format() {
    let (mut hub, mut members) = (Server::start(), MEMBERS.map(|_| Server::start_with(&["--simulated-nodes=1"])));
    for (name, member) in MEMBERS.iter().zip(&members) {
        hub.join(name, member, roadstead_model::value!({"env": *name}));
    }
    members[0].kubectl("create namespace shop").ok();
    members[0].kubectl("-n shop create configmap taken --from-literal=k=own").ok();
    for manifests in [CRDS, POLICIES] {
        hub.kubectl_with_input("apply -f -", manifests).ok();
    }
    hub.kubectl_with_input("-n shop apply --server-side -f -", SOURCES).ok();
    for line in [
        "deployment web --image=app --replicas=3",
        "service clusterip web --tcp=80",
        "job once --image=app",
        "secret generic key --from-literal=k=sample",
        "configmap settings --from-literal=k=1",
        "configmap doomed",
        "clusterrolebinding testers --clusterrole=view --user=alice",
    ] {
        hub.kubectl(&format!("-n shop create {line}")).ok();
    }
    for object in ["shop/configmaps/doomed", "shop/configmaps/left"] {
        hub.admin().get(&format!("/api/v1/namespaces/{object}?waitFor=ready")).ok();
    }
    for policy in ["namespaces/shop/propagations/shop", "clusterpropagations/base"] {
        hub.admin().get(&format!("/apis/roadstead.dev/v1/{policy}?waitFor=ready")).ok();
    }
    eventually("every copy is there", || members.iter().all(|member| objects(member).len() == 11));
    hub.kubectl("-n shop delete propagation former").ok();

    members[1].kill();
    hub.kubectl("-n shop delete configmap doomed").ok();
    eventually("one copy is gone", || !has(&members[0], "doomed"));
    hub.kubectl("delete secrets eu us").ok();
    hub.stop("TERM").ok();
    for name in STORE_FILES {
        keep(&format!("hub/{name}"), &fs::read(hub.data_dir().join(name)).unwrap());
    }
    members[1].restart();
    for (name, member) in MEMBERS.iter().zip(&members) {
        member.back_up(&member.dir.file("backup"), &[]).ok();
        keep(&format!("hub/{name}.backup"), &fs::read(member.dir.file("backup")).unwrap());
    }
}

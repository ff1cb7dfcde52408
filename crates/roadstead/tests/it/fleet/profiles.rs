//! Members as ClusterProfiles.

use super::{await_reason, names};
use crate::harness::{CLUSTERS, Server, Value, eventually, eventually_some, value};

const PROFILES: &str = "/apis/multicluster.x-k8s.io/v1alpha1/namespaces/roadstead-system/clusterprofiles";

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterprofiles.multicluster.x-k8s.io}
spec:
  group: multicluster.x-k8s.io
  scope: Namespaced
  names: {kind: ClusterProfile, plural: clusterprofiles}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

#[track_caller]
fn await_profile(hub: &Server, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    eventually_some(what, || {
        Some(hub.admin().get(&format!("{PROFILES}/eu"))).filter(|it| it.code == 200).map(|it| it.ok()).filter(&holds)
    })
}

#[test]
fn each_member_has_a_profile_from_when_the_crd_is_installed() {
    let (hub, mut eu) = (Server::start(), Server::start_with(&["--controllers=none"]));
    let admin = hub.admin();
    hub.join("eu", &eu, value!({"env": "prod"}));
    hub.store_kubeconfig("twin", &eu.standalone_kubeconfig(crate::harness::ADMIN_TOKEN));
    hub.add_cluster("twin", value!({}));
    await_reason(&hub, "twin", "Duplicate");
    assert_eq!(admin.get("/api/v1/namespaces/roadstead-system").code, 404);

    hub.kubectl_with_input("apply -f -", CRD).ok();
    let profile = await_profile(&hub, "it is healthy", |it| it.condition_holds("ControlPlaneHealthy"));
    let cluster = admin.get(&format!("{CLUSTERS}/eu")).ok();
    assert_eq!(*profile.labels(), value!({"env": "prod", "x-k8s.io/cluster-manager": "roadstead"}));
    assert_eq!(profile["spec"], value!({"clusterManager": {"name": "roadstead"}, "displayName": "eu"}));
    assert_eq!(format!("v{}", profile.at("status.version.kubernetes").str()), cluster.at("status.version").str());
    let id = value!([{"name": "cluster.clusterset.k8s.io", "value": cluster.at("status.id")}]);
    assert_eq!(*profile.at("status.properties"), id);
    assert!(profile.condition_holds("Joined"));
    assert_eq!(names(&admin.get(PROFILES).ok()), "eu");

    let foreign = value!({"clusterManager": {"name": "another"}});
    let kind = "ClusterProfile";
    let version = "multicluster.x-k8s.io/v1alpha1";
    admin
        .post(PROFILES, &value!({"apiVersion": version, "kind": kind, "metadata": {"name": "us"}, "spec": &foreign}))
        .ok();
    hub.add_cluster("us", value!({}));

    admin.delete(&format!("{PROFILES}/eu")).ok();
    hub.kubectl("label cluster eu env- ring=1").ok();
    eu.kill();
    await_profile(&hub, "it follows its Cluster", |it| {
        let is_down = it.condition("ControlPlaneHealthy").is_some_and(|health| health["status"] == "False");
        is_down && it.label("env").is_none() && it.label("ring") == Some("1")
    });

    hub.kubectl("delete cluster eu twin us").ok();
    eventually("only the other manager's is left", || names(&admin.get(PROFILES).ok()) == "us");
    assert_eq!(admin.get(&format!("{PROFILES}/us")).ok()["spec"], foreign);
}

//! Copies of claims that are not bound.

use super::*;

#[test]
fn a_claim_that_waits_for_its_first_consumer_holds_up_neither_its_workload_nor_its_policy() {
    let fleet = Fleet::start();
    let class = value!({
        "metadata": {"name": "lazy"},
        "provisioner": "example.com/disk",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    for member in [&fleet.eu, &fleet.us] {
        member.admin().post("/apis/storage.k8s.io/v1/storageclasses", &class).ok();
    }
    let (mut lazy, path) = (claim("data"), format!("{CLAIMS}/data"));
    lazy.set("spec.storageClassName", "lazy");
    fleet.admin.post(CLAIMS, &lazy).ok();
    fleet.propagate("all", &["v1 PersistentVolumeClaim", "apps/v1 Deployment"], value!({}));
    assert_eq!(*fleet.settle(&path).at("status.phase"), "Pending");
    fleet.await_reason("all", "Ready");
    assert!(fleet.hub.roadstead("wait pvc/data -n shop").ok().contains("is ready"));

    // From here on the member owes it a volume.
    fleet.us.kubectl("annotate pvc data -n shop volume.kubernetes.io/selected-node=one").ok();
    assert!(fleet.await_phase("all", "us", "Applied")["message"].str().contains("not bound"));

    let mut mounting = web(1);
    let volume = value!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    mounting.push("spec.template.spec.volumes", volume);
    fleet.admin.post(DEPLOYMENTS, &mounting).ok();
    eventually("the workload is on both members", || fleet.have(WEB) == [true, true]);
}

#[test]
fn a_claim_whose_class_a_member_lacks_is_not_ready_until_the_class_says_that_it_waits() {
    let fleet = Fleet::start();
    let (mut data, path) = (claim("data"), format!("{CLAIMS}/data"));
    data.set("spec.storageClassName", "late");
    fleet.propagate("claims", &["v1 PersistentVolumeClaim"], value!({"clusterSelector": selecting("prod")}));
    fleet.admin.post(CLAIMS, &data).ok();
    assert!(fleet.await_phase("claims", "eu", "Applied")["message"].str().contains("of the class \"late\""));

    let class = value!({"metadata": {"name": "late"}, "provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"});
    fleet.eu.admin().post("/apis/storage.k8s.io/v1/storageclasses", &class).ok();
    fleet.settle(&path);
}

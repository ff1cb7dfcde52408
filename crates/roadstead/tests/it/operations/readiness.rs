//! What counts as ready among the kinds that have no `Ready` condition.

use super::*;

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

fn claim(name: &str, class: &str) -> Value {
    let resources = value!({"requests": {"storage": "1Gi"}});
    let spec = value!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": resources});
    value!({"metadata": {"name": name}, "spec": spec})
}

fn class(name: &str, mode: &str) -> Value {
    value!({"metadata": {"name": name}, "provisioner": "example.com/disk", "volumeBindingMode": mode})
}

#[test]
fn a_claim_is_ready_once_it_is_bound() {
    let (server, admin) = cluster();
    admin.post(CLASSES, &class("eager", "Immediate")).ok();
    for (name, class, why) in
        [("a", "", "has no StorageClass"), ("b", "eager", "of the class"), ("c", "typo", "does not exist")]
    {
        admin.post(CLAIMS, &claim(name, class)).ok();
        admin.get(&format!("{CLAIMS}/{name}?waitFor=ready&timeoutSeconds=0")).refused(504, why);
    }
    assert_eq!(server.roadstead("wait pvc/b --timeout=0").status.code(), Some(3));

    admin.post(CLAIMS, &claim("d", "simulated")).ok();
    assert_eq!(*ready(&admin, &format!("{CLAIMS}/d")).at("status.phase"), "Bound");
}

#[test]
fn a_claim_has_settled_while_it_waits_for_its_first_consumer() {
    let (server, admin) = cluster();
    let operation = accepted(asynchronous(&admin).post(CLAIMS, &claim("a", "lazy")));
    let path = format!("{CLAIMS}/a");
    std::thread::scope(|scope| {
        scope.spawn(|| ready(&admin, &path));
        eventually("the wait has begun", || server.long_running_requests() == 1);
        admin.post(CLASSES, &class("lazy", "WaitForFirstConsumer")).ok();
    });
    ends(&admin, &operation, "Succeeded");
    assert!(server.roadstead("wait pvc/a --timeout=0").ok().contains("is ready"));

    server.kubectl("annotate pvc a volume.kubernetes.io/selected-node=one").ok();
    admin.get(&format!("{path}?waitFor=ready&timeoutSeconds=0")).refused(504, "not bound");
}

#[test]
fn a_load_balancer_is_ready_once_it_has_an_address() {
    let server = Server::start();
    let (admin, services) = (server.admin(), "/api/v1/namespaces/default/services");
    let spec = value!({"type": "LoadBalancer", "ports": [{"port": 80}]});
    admin.post(services, &value!({"metadata": {"name": "edge"}, "spec": spec})).ok();
    admin.get(&format!("{services}/edge?waitFor=ready&timeoutSeconds=0")).refused(504, "no address");

    let status = value!({"status": {"loadBalancer": {"ingress": [{"hostname": "edge.example.com"}]}}});
    admin.patch("merge", &format!("{services}/edge/status"), &status).ok();
    ready(&admin, &format!("{services}/edge"));
}

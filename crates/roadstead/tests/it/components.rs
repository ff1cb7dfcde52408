//! ComponentStatus.

use roadstead_model::time::{self, Timestamp};

use crate::harness::{Server, Value, value};

const COMPONENTS: &str = "/api/v1/componentstatuses";

#[test]
fn a_component_is_healthy_if_the_server_is_it_or_its_lease_is_held() {
    let server = Server::start();
    let admin = server.admin();
    let health = |query: &str| {
        let list = admin.get(&format!("{COMPONENTS}?{query}")).ok();
        let line = |it: &Value| format!("{}={}", it.name(), it["conditions"][0]["status"].str());
        list["items"].items().iter().map(line).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(health(""), "controller-manager=True etcd-0=True scheduler=False");

    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    let spec = value!({"holderIdentity": "a", "leaseDurationSeconds": 600, "renewTime": "2020-01-01T00:00:00.000000Z"});
    admin.post(leases, &value!({"metadata": {"name": "kube-scheduler"}, "spec": spec})).ok();
    assert_eq!(health("fieldSelector=metadata.name=scheduler"), "scheduler=False");
    let renewal = value!({"spec": {"renewTime": time::format_micro(Timestamp::now())}});
    admin.patch("merge", &format!("{leases}/kube-scheduler"), &renewal).ok();
    assert_eq!(health("fieldSelector=metadata.name=scheduler"), "scheduler=True");

    assert_eq!(health("labelSelector=a"), "");
    assert!(server.kubectl("get cs").ok().contains("Healthy"));
    assert!(server.kubectl("get cs etcd-0 -o yaml").ok().contains("message: ok"));
    admin.with_header("accept", "application/vnd.kubernetes.protobuf").get(COMPONENTS).ok();
    admin.get(&format!("{COMPONENTS}/other")).refused(404, r#"componentstatus "other" not found"#);
}

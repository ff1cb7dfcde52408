//! An etcd whose space alarm is raised.

use super::MAPS;
use crate::harness::{Etcd, EtcdRelease, eventually, value};

#[test]
fn a_full_etcd_is_emptied_through_the_api() {
    let etcd = Etcd::start_release(EtcdRelease::Current, 1, "http", &["--quota-backend-bytes=8000000"]);
    let mut server = etcd.replica(0, &[]);
    eventually("pods are admitted", || server.kubectl("get serviceaccount default").status.success());
    for line in ["run web --image=web", "create service nodeport web --tcp=80", "create secret generic web"] {
        server.kubectl(line).ok();
    }
    let large = value!({"metadata": {"generateName": "large-"}, "data": {"a": "x".repeat(900_000)}});
    let admin = server.admin();
    eventually("etcd is full", || admin.post(MAPS, &large).code == 503);
    admin.post(MAPS, &large).refused(503, "etcd is out of space");
    assert!(admin.get("/readyz?verbose").text().contains("warn: etcd is out of space"));
    assert!(admin.get("/metrics").text().contains("\nroadstead_etcd_space_alarm 1\n"));
    assert_eq!(["/livez", "/readyz"].map(|probe| admin.get(probe).code), [200, 200]);
    server.kubectl("delete pod,service,secret web").ok();

    server.restart();
    let (admin, other) = (server.admin(), etcd.replica(0, &[]));
    admin.delete(MAPS).ok();
    assert!(other.admin().get(MAPS).ok()["items"].items().is_empty());

    etcd.make_room();
    eventually("writes work again", || admin.post(MAPS, &large).code == 201);
    let port = || {
        admin.get("/api/v1/namespaces/default/services/kubernetes").ok().at("spec.ports").items()[0]["targetPort"].int()
    };
    eventually("the newcomer has stored what it could not at its start", || port() == i64::from(other.port));
    eventually("the controllers work again", || admin.get(&format!("{MAPS}/kube-root-ca.crt")).code == 200);
}

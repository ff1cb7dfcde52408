//! Kubernetes' own controller manager and scheduler, on Roadstead's API.

use crate::harness::{Process, Server, eventually, value};

#[test]
fn the_stock_controller_manager_and_scheduler_run_a_deployment() {
    let server = Server::start_with(&["--controllers", "none"]);
    let admin = server.admin();
    let room = value!({"cpu": "8", "memory": "8Gi", "pods": "110"});
    let status = value!({"capacity": &room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
    admin.post("/api/v1/nodes", &value!({"metadata": {"name": "node"}, "status": status})).ok();
    server.kubectl("taint node node node.kubernetes.io/not-ready-").ok();
    let start = |name, flags: &[&str]| {
        let common = ["--secure-port=0", "--leader-elect=false", "--kubeconfig"];
        Process::spawn(server.command(name).args(flags).args(common).arg(server.kubeconfig()))
    };
    let components = [
        start("kube-controller-manager", &["--controllers=*,-nodelifecycle", "--flex-volume-plugin-dir=plugins"]),
        start("kube-scheduler", &[]),
    ];

    let bound = || admin.get("/api/v1/pods?fieldSelector=spec.nodeName%3Dnode").ok()["items"].items().to_vec();
    server.kubectl("create deployment web --image web --replicas 2").ok();
    eventually("two pods are made and bound", || bound().len() == 2);
    server.kubectl("delete deployment web").ok();
    eventually("the garbage collector deletes them", || bound().iter().all(|pod| pod.is_deleting()));

    for log in components.map(|component| component.stderr()) {
        for complaint in
            ["Failed to watch", "could not find the requested resource", "unable to decode", "tracked_since"]
        {
            assert!(!log.contains(complaint), "{log}");
        }
    }
}

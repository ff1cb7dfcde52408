//! `--simulated-nodes`

use crate::harness::{Server, eventually};

#[test]
fn a_pod_waits_for_a_node_then_runs_has_a_log_and_goes() {
    let server = Server::start_with(&["--simulated-nodes=1", "--disable-admission-plugins=ServiceAccount"]);
    let admin = server.admin();
    eventually("the node is there", || admin.get("/api/v1/nodes/simulated-1").code == 200);
    server.kubectl("cordon simulated-1").ok();
    server.kubectl("run web --image=app").ok();
    eventually("an Event says why the pod waits", || {
        admin.get("/api/v1/namespaces/default/events").text().contains("1 node(s) were unschedulable")
    });
    assert_eq!(admin.get("/api/v1/namespaces/default/pods/web/log").code, 204);
    server.kubectl("uncordon simulated-1").ok();
    server.kubectl("wait --for=condition=Ready pod/web --timeout=60s").ok();
    server.kubectl("logs web").prints("This pod is simulated");
    server.kubectl("exec web -- true").fails("This pod is simulated");
    admin.get("/api/v1/namespaces/default/pods/web/proxy/").refused(503, "is simulated");
    admin.get("/api/v1/nodes/simulated-1/proxy/").refused(503, "is simulated");
    server.kubectl("delete pod web --timeout=20s").ok();
}

#[test]
fn the_nodes_follow_the_flag_across_restarts() {
    let mut server = Server::stopped();
    for nodes in [3, 1, 0] {
        server.restart_with(&[&format!("--simulated-nodes={nodes}")]);
        let admin = server.admin();
        eventually("the nodes are as many", || admin.get("/api/v1/nodes").ok()["items"].items().len() == nodes);
    }
}

#[test]
fn helm_waits_for_a_chart_with_a_load_balancer() {
    let server = Server::start_with(&["--simulated-nodes=1"]);
    server.helm("create chart").ok();
    server.helm("install site chart --set service.type=LoadBalancer --wait --timeout=50s").ok();
}

//! What a kubelet can reach.

use super::CORE;
use crate::harness::{ADMIN_TOKEN, Client, Scratch, Server, Value, value};

/// A server with the nodes `a` and `b`, each with a pod and a secret of its name, and the client of `a`'s kubelet.
fn cluster(flags: &[&str]) -> (Server, Client) {
    let dir = Scratch::new();
    let users = format!("{},admin,1,system:masters\nnode-token,system:node:a,2,system:nodes\n", ADMIN_TOKEN);
    let server = Server::start_with(&[&["--token-auth-file", &dir.write("tokens", &users)], flags].concat());
    let admin = server.admin();
    for name in ["a", "b"] {
        admin.post("/api/v1/nodes", &value!({"metadata": {"name": name}})).ok();
        admin.post(&format!("{CORE}/secrets"), &value!({"metadata": {"name": name}})).ok();
        let volumes = value!([{"name": "s", "secret": {"secretName": name}}, {"name": "c", "persistentVolumeClaim": {"claimName": name}}]);
        admin.post(&format!("{CORE}/pods"), &pod(name, name, volumes)).ok();
    }
    let kubelet = server.anonymous().with_token("node-token");
    (server, kubelet)
}

fn pod(name: &str, node: &str, volumes: Value) -> Value {
    value!({"metadata": {"name": name}, "spec": {"nodeName": node, "containers": [{"name": "c", "image": "i"}], "volumes": volumes}})
}

#[test]
fn a_node_reads_only_what_its_pods_need() {
    let (server, kubelet) = cluster(&[]);
    for name in ["a", "b"] {
        let csi = value!({"driver": "d", "volumeHandle": name, "nodeStageSecretRef": {"namespace": "kube-system", "name": name}});
        let (modes, size) = (value!(["ReadWriteOnce"]), value!({"storage": "1Gi"}));
        let volume = value!({"accessModes": &modes, "capacity": &size, "csi": csi, "claimRef": {"namespace": "default", "name": name}});
        server.admin().post("/api/v1/persistentvolumes", &value!({"metadata": {"name": name}, "spec": volume})).ok();
        let spec = value!({"accessModes": modes, "resources": {"requests": size}, "volumeName": name});
        server
            .admin()
            .post(&format!("{CORE}/persistentvolumeclaims"), &value!({"metadata": {"name": name}, "spec": spec}))
            .ok();
    }
    for path in [
        "/api/v1/nodes/",
        "/api/v1/persistentvolumes/",
        "/api/v1/pods?fieldSelector=spec.nodeName%3D",
        "/api/v1/namespaces/default/pods/",
        "/api/v1/namespaces/default/persistentvolumeclaims/",
        "/api/v1/namespaces/default/secrets/",
        "/api/v1/namespaces/default/secrets?fieldSelector=metadata.name%3D",
        "/api/v1/namespaces/kube-system/secrets/",
        "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/",
    ] {
        assert_ne!(kubelet.get(&format!("{path}a")).code, 403, "{path}");
        kubelet.get(&format!("{path}b")).refused(403, "forbidden");
    }
    kubelet.get("/api/v1/services").ok();
    for path in ["/api/v1/secrets", "/api/v1/secrets?fieldSelector=metadata.name%3Da", "/api/v1/pods", "/api/v1/nodes"]
    {
        kubelet.get(path).refused(403, "forbidden");
    }
    kubelet.delete(&format!("{CORE}/pods/a?gracePeriodSeconds=0")).ok();
    kubelet.get(&format!("{CORE}/secrets/a")).refused(403, "no relationship");
}

#[test]
fn a_node_writes_only_what_is_its_own() {
    let (_server, kubelet) = cluster(&[]);
    let label = |key: &str| value!({"metadata": {"labels": {(key): "x"}}});
    for key in ["team", "kubernetes.io/hostname", "pool.node.kubernetes.io/a", "notkubernetes.io/a"] {
        kubelet.patch("merge", "/api/v1/nodes/a", &label(key)).ok();
    }
    for key in ["node-restriction.kubernetes.io/a", "node-role.kubernetes.io/control-plane", "k8s.io/a"] {
        kubelet.patch("merge", "/api/v1/nodes/a/status", &label(key)).refused(403, key);
    }
    kubelet.patch("merge", "/api/v1/nodes/b", &label("team")).refused(403, "own name");
    let taint = value!({"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}});
    kubelet.patch("merge", "/api/v1/nodes/a", &taint).refused(403, "spec.taints");

    let (pods, running) = (format!("{CORE}/pods"), value!({"status": {"phase": "Running"}}));
    kubelet.patch("merge", &format!("{pods}/a/status"), &running).ok();
    kubelet.patch("merge", &format!("{pods}/a/status"), &label("app")).refused(403, "labels");
    kubelet.patch("merge", &format!("{pods}/b/status"), &running).refused(403, "spec.nodeName");
    kubelet.post(&format!("{pods}/b/eviction"), &value!({"metadata": {"name": "b"}})).refused(403, "spec.nodeName");
    kubelet.delete(&format!("{pods}/b")).refused(403, "spec.nodeName");

    let uid = kubelet.get("/api/v1/nodes/a").ok().take("metadata.uid");
    let mirror = |node, volumes| {
        let mut pod = pod("static", node, volumes);
        pod.set_annotation("kubernetes.io/config.mirror", "hash");
        pod.push(
            "metadata.ownerReferences",
            value!({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": &uid, "controller": true}),
        );
        pod
    };
    kubelet.post(&pods, &pod("plain", "a", Value::Null)).refused(403, "mirror pods");
    kubelet.post(&pods, &mirror("b", Value::Null)).refused(403, "spec.nodeName");
    kubelet
        .post(&pods, &mirror("a", value!([{"name": "c", "configMap": {"name": "c"}}])))
        .refused(403, "other API objects");
    kubelet.post(&pods, &mirror("a", Value::Null)).ok();
}

#[test]
fn node_restriction_can_be_switched_off() {
    let (_server, kubelet) = cluster(&["--disable-admission-plugins=NodeRestriction"]);
    kubelet.patch("merge", "/api/v1/nodes/b", &value!({"metadata": {"labels": {"team": "x"}}})).ok();
}

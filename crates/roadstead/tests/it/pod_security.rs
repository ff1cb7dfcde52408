//! The Pod Security Standards, as a namespace's labels choose them.

use crate::harness::{Client, Reply, Server, Value, value};

const NAMESPACE: &str = "/api/v1/namespaces/default";
const PODS: &str = "/api/v1/namespaces/default/pods";

fn label(client: &Client, mode: &str, level: &str) -> Reply {
    let mut patch = Value::object();
    patch.set_label(&format!("pod-security.kubernetes.io/{mode}"), level);
    client.patch("merge", NAMESPACE, &patch)
}

fn host_pod(name: &str) -> Value {
    value!({"metadata": {"name": name}, "spec": {"hostPID": true, "containers": [{"name": "a", "image": "a"}]}})
}

#[test]
fn a_tighter_label_refuses_new_pods_and_images_but_only_warns_of_the_rest() {
    let server = Server::start_with(&["--disable-admission-plugins=ServiceAccount"]);
    let (admin, old) = (server.admin(), format!("{PODS}/a"));
    admin.post(PODS, &host_pod("a")).ok();
    label(&admin, "enforce", "strict").refused(422, "must be one of");
    label(&admin, "warn", "baseline").ok();
    assert!(admin.post(PODS, &host_pod("b")).header("warning").contains("would violate PodSecurity"));

    let tightened = label(&admin, "enforce", "baseline");
    let warnings: Vec<_> = tightened.headers.get_all("warning").iter().map(|it| it.to_str().unwrap()).collect();
    assert_eq!(warnings[1..], [r#"299 - "a (and 1 other pod): host namespaces""#]);

    let refusal = r#"violates PodSecurity "baseline:latest": host namespaces"#;
    admin.post(PODS, &host_pod("c")).refused(403, refusal);
    admin.patch("merge", &old, &value!({"metadata": {"labels": {"a": "b"}}})).ok();
    let containers = value!([{"name": "debug", "image": "b"}]);
    let debug = value!({"spec": {"ephemeralContainers": containers}});
    admin.patch("merge", &format!("{old}/ephemeralcontainers"), &debug).refused(403, refusal);
    let image = value!({"spec": {"containers": [{"name": "a", "image": "b"}]}});
    admin.patch("strategic-merge", &old, &image).refused(403, refusal);

    let template = value!({"metadata": {"name": "t"}, "template": host_pod("t")});
    let reply = admin.post(&format!("{NAMESPACE}/podtemplates"), &template);
    assert!(reply.code == 201 && reply.header("warning").contains("host namespaces"), "{reply:?}");
}

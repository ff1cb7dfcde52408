//! A target that the hub propagates.

use super::*;

#[test]
fn nothing_is_done_to_a_copy_that_its_policy_would_undo() {
    let (hub, (member, there)) = (Server::start(), cluster());
    let admin = hub.admin();
    hub.join("a", &member, Value::object());
    admin.post(&format!("{APPS}/deployments"), &workload("Deployment", "web")).ok();
    let policies = "/apis/roadstead.dev/v1/namespaces/default/propagations";
    let resources = value!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
    admin.post(policies, &value!({"metadata": {"name": "app"}, "spec": {"resources": resources}})).ok();
    ready(&admin, WEB);
    release(&admin, WEB, "v2");

    let [restart, rollback] = ["Restart", "Rollback"].map(|it| in_cluster("a", it, "Deployment", "web", Value::Null));
    admin.post(OPERATIONS, &rollback).refused(422, "a copy that propagation/app would change back");
    ends(&admin, &submit(&admin, &restart), "Succeeded");

    hub.kubectl("rollout restart deploy/web").ok();
    let stamp = |client: &Client| client.get(WEB).ok().take("spec.template.metadata.annotations");
    eventually("the copy has its source's stamp", || stamp(&there) == stamp(&admin));
    admin.post(OPERATIONS, &restart).refused(422, "restart its source");

    ready(&there, WEB);
    admin.patch("merge", &format!("{policies}/app"), &value!({"spec": {"paused": true}})).ok();
    let to_first = in_cluster("a", "Rollback", "Deployment", "web", value!({"toRevision": 1}));
    ends(&admin, &submit(&admin, &to_first), "Succeeded");
    assert_eq!(image_of(&there.get(WEB).ok()), "v1");
}

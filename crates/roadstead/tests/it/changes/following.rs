//! One Operation follows all of a change set.

use super::*;

fn crashing(deployment: Value) -> Value {
    let annotated = with(deployment, "spec.template.metadata.annotations", value!({"roadstead.dev/simulate": "crash"}));
    with(annotated, "spec.progressDeadlineSeconds", 1)
}

#[track_caller]
fn ended(client: &Client, name: &str) -> Value {
    eventually_some("the operation has ended", || {
        let operation = client.get(&format!("/apis/roadstead.dev/v1/operations/{name}")).ok();
        (*operation.at("status.phase") != "Running").then_some(operation)
    })
}

#[test]
fn respond_async_ends_when_every_object_is_ready_or_gone() {
    let mut server = Server::start_with(&["--simulated-nodes=1"]);
    let admin = server.admin().with_header("prefer", "respond-async");
    let held = with(map("held", ""), "metadata.finalizers", value!(["example.com/hold"]));
    admin.post(MAPS, &held).ok();

    let reply = send(&admin, "", value!({"apply": [map("a", ""), web("v1")], "delete": [reference(&held)]}));
    assert_eq!((reply.code, &reply.body["kind"]), (202, &value!("Operation")));
    eventually("only the deletion is left", || {
        let status =
            server.admin().get(reply.header("location").trim_start_matches(server.prefix())).ok().take("status");
        status["progress"] == value!({"done": 2, "total": 3})
            && status["message"].str().starts_with("configmap/default/held")
    });
    assert_eq!(admin.get(WEB).ok().at("status.readyReplicas").int(), 1);

    server.restart();
    server.admin().patch("merge", &format!("{MAPS}/held"), &value!({"metadata": {"finalizers": null}})).ok();
    assert_eq!(*ended(&server.admin(), reply.body.name()).at("status.phase"), "Succeeded");
}

#[test]
fn the_first_object_that_fails_ends_the_operation() {
    let server = Server::start_with(&["--simulated-nodes=1"]);
    grant(&server, "apps", "deployments", "create,patch");
    let alice = server.alice();

    let answer = send(&alice, "", value!({"apply": [crashing(web("v1"))], "follow": {}})).ok();
    assert_eq!(actions(&answer), ["Create web"]);
    let status = ended(&alice, answer.at("status.operation").str()).take("status");
    assert!(status["phase"] == "Failed" && status["message"].str().starts_with("deployment/default/web: "), "{status}");
}

#[test]
fn only_a_change_to_what_was_applied_supersedes_the_operation() {
    let mut server = Server::start_with(&["--controllers=none"]);
    let admin = server.admin();
    let deployment = |name: &str| with(with(web("v1"), "metadata.name", name), "spec.replicas", 1);
    let follow = |name: &str| {
        let answer = send(&admin, "", value!({"apply": [deployment(name)], "follow": {}})).ok();
        answer.at("status.operation").str().to_owned()
    };
    let [scaled, reapplied, edited] = ["web", "reapplied", "edited"].map(follow);

    let note = value!({"metadata": {"annotations": {"by": "controller"}}});
    admin.patch("merge", &format!("{WEB}/scale"), &value!({"spec": {"replicas": 2}})).ok();
    admin.patch("merge", WEB, &with(note.clone(), "spec.template", note)).ok();
    apply(&admin, &[with(deployment("reapplied"), "spec.replicas", 2)]).ok();
    server.kubectl("set image deployment/edited app=v2").ok();

    server.restart_with(&["--simulated-nodes=1"]);
    for (name, reason) in [(scaled, "Succeeded"), (reapplied, "Superseded"), (edited, "Superseded")] {
        assert_eq!(*ended(&server.admin(), &name).at("status.reason"), reason);
    }
}
